#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-trace start|read|stop: record the driver's events in a tracing instance
# of our own, which leaves the user's tracing as it is.

set -eu
instance=/sys/kernel/tracing/instances/vhfi-perftest

stop() {
	[[ ! -d $instance ]] || rmdir "$instance"
}

start() {
	stop
	mkdir "$instance"
	cd "$instance"
	echo 8192 >buffer_size_kb
	# When the buffer fills, the start of a run is the part to keep.
	echo 0 >options/overwrite
	echo 0 >options/irq-info
	for system in vhfi_rc vhfi_tx vhfi_tid vhfi_ibhdrs; do
		echo 1 >"events/$system/enable"
	done
}

read_events() {
	cd "$instance"
	echo 0 >tracing_on
	if grep -q '^dropped events: [1-9]' per_cpu/*/stats; then
		echo "vhfi: the trace buffer of $HOSTNAME filled; later events are missing" >&2
	fi
	# trace_pipe has no end, so dd stops by failing once it is empty.
	dd if=trace_pipe iflag=nonblock bs=64k 2>/dev/null || true
}

case ${1-} in
start) start ;;
read) read_events ;;
stop) stop ;;
*) echo "usage: vhfi-trace start|read|stop" >&2 && exit 2 ;;
esac
