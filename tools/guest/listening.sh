#!/bin/dash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-listening NAME=VALUE: if a process with that in its environment listens,
# by TCP or rdma_cm, print the host name that reaches it. Connecting to find out
# would use up the one connection that a perftest server accepts.

mark=$1
read -r host </etc/hostname

# report NAME: print NAME if a pid on standard input has $mark in its environment.
report() {
	while read -r pid; do
		if grep -qsxzF "$mark" "/proc/$pid/environ"; then
			echo "$1"
			return 0
		fi
	done
	return 1
}

ss -Hltnp | grep -oP 'pid=\K[0-9]+' | report "$host" && exit
[ -e /dev/infiniband/rdma_cm ] || exit 0
[ ! -d /sys/module/ib_ipoib ] || host=$host-ib
rdma resource show cm_id | grep -oP ' LISTEN .* pid \K[0-9]+' | report "$host" || true
