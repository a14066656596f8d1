#!/bin/dash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-watch-cm: keep rdma_cm's latest events in an ftrace instance, for `vhfi explain`.
# modprobe runs this when it loads rdma_cm. Some kernels lack some of these events.

cd /sys/kernel/tracing && mkdir instances/vhfi-cm 2>/dev/null || exit 0
# These two can fail with no event. A probe from before a reload of rdma_cm would stay dead.
for call in resolve_addr bind_addr; do
	echo "-:vhfi_cm/$call" >>kprobe_events
	echo "r:vhfi_cm/$call rdma_$call error=\$retval:s32" >>kprobe_events
done 2>/dev/null

cd instances/vhfi-cm || exit 0
echo 128 >buffer_size_kb
echo boot >trace_clock
echo 1 >options/record-tgid
{
	echo 'error < 0' >events/vhfi_cm/filter
	echo 1 >events/vhfi_cm/enable
	for event in send_req send_rep sent_dreq event_handler id_destroy; do
		echo 1 >events/rdma_cma/cm_$event/enable
	done
} 2>/dev/null
exit 0
