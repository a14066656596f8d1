#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Sends large messages from node2 to node1 with UCX, which spreads each one over
# both adapters, and prints what each adapter has sent.
#
#   tools/vhfi run --adapters 2 -- examples/ucx-rails.sh

set -euo pipefail
PATH=$(dirname "$(realpath "$0")")/../tools:$PATH

if ! vhfi exec node2 -- test -d /sys/class/infiniband/vhfi_1; then
	echo "this needs a lab from 'vhfi up --adapters 2'" >&2
	exit 1
fi

vhfi perftest -- env UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=vhfi_0:1,vhfi_1:1 \
	ucx_perftest -P 0 -t tag_bw -s 1048576 -n 200 -w 10

vhfi exec node2 -- bash -e <<'END'
cd /sys/class/infiniband
for adapter in vhfi_*; do
	echo "$adapter has sent $(($(<$adapter/ports/1/counters/port_xmit_data) * 4 >> 20)) MiB"
done
END
