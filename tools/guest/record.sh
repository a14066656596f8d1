#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-record KIB CLOCK OVERWRITE EVENT...: record events in a new ftrace instance,
# for `vhfi trace` and `vhfi perftest --trace`. Then answer one request a line until
# the input ends. Each answer's last line begins with "=". The host's end is
# tools/vhfilab/tracing/recorder.py.

set -eu
name=vhfi-record-$$
instance=/sys/kernel/tracing/instances/$name

# If the host's command dies, the agent kills this script's session. A process in
# another session then removes the instance.
# shellcheck disable=SC2016
exec 3> >(setsid sh -c 'cat; while [ -d "$0" ]; do rmdir "$0" || sleep 1; done' \
	"$instance" >/dev/null 2>&1)
trap 'rmdir "$instance" 2>/dev/null || true' EXIT

options=(-b "$1" -C "$2")
for event in "${@:4}"; do
	# A module's events exist only once it is loaded.
	[[ $event != rpcrdma* ]] || modprobe rpcrdma
	options+=(-e "$event")
done
trace-cmd start -B "$name" "${options[@]}" >&2
echo "$3" >"$instance/options/overwrite"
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
		# trace_pipe never gives end of file. Once it is empty, dd fails with EAGAIN.
		if dd if="$instance/trace_pipe" iflag=nonblock bs=64k count=256 2>/dev/null; then
			echo "= more"
		else
			echo "= empty"
		fi
		;;
	stop)
		echo 0 >"$instance/tracing_on"
		if grep -q '^dropped events: [1-9]' "$instance"/per_cpu/*/stats; then
			echo "= dropped"
		else
			echo "= stopped"
		fi
		;;
	esac
done
