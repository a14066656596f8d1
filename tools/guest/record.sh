#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-record KIB EVENT...: the guest's half of `vhfi trace`.  It records in a
# tracing instance of its own, and answers one request a line until its input
# ends.  Each answer's last line begins with "=".

set -eu
name=vhfi-record-$$
instance=/sys/kernel/tracing/instances/$name

# Only a process in another session outlives the SIGKILL that the host's death brings.
# shellcheck disable=SC2016
exec 3> >(setsid sh -c 'cat; while [ -d "$0" ]; do rmdir "$0" || sleep 1; done' \
	"$instance" >/dev/null 2>&1)
trap 'rmdir "$instance" 2>/dev/null || true' EXIT

options=(-b "$1")
for event in "${@:2}"; do
	# A module's events exist only once it is loaded.
	[[ $event != rpcrdma* ]] || modprobe rpcrdma
	options+=(-e "$event")
done
# Every guest's TSC runs at the host's rate, so the nodes' clocks cannot drift apart.
trace-cmd start -B "$name" -C x86-tsc "${options[@]}" >&2
echo 0 >"$instance/options/irq-info"
echo "= $(sed -n '/^cpu MHz/{s/.*: //p;q}' /proc/cpuinfo)"

while read -r request; do
	case $request in
	now)
		stats=$(<"$instance/per_cpu/cpu0/stats")
		stats=${stats#*now ts: }
		echo "= ${stats%%$'\n'*}"
		;;
	read)
		# trace_pipe has no end, so dd fails once it is empty.
		if dd if="$instance/trace_pipe" iflag=nonblock bs=64k count=256 2>/dev/null; then
			echo "= more"
		else
			echo "= empty"
		fi
		;;
	stop)
		trace-cmd stop -B "$name" >&2
		echo "= stopped"
		;;
	esac
done
