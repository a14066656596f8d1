#!/bin/dash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-reset [TICK PID]: kill the processes that have started since an earlier call printed
# these two, or else empty the records of errors and print them.

set -eu

# describe PID: set its flags, its start in clock ticks, and whether it is a zombie.
describe() {
	read -r stat 2>/dev/null <"/proc/$1/stat" || return
	# The name may hold any character, so count the fields from its end.
	# shellcheck disable=SC2086
	set -- ${stat##*) }
	state=$1 flags=$7 start=${20}
}

if [ $# = 0 ]; then
	for record in /sys/kernel/debug/vhfi/*/record /sys/kernel/tracing/instances/vhfi-cm/trace; do
		[ ! -e "$record" ] || echo >"$record"
	done
	describe $$
	echo "$start $$"
	exit
fi

kernel_thread=0x200000
opensm=
[ ! -e /run/vhfi-opensm/pid ] || read -r opensm </run/vhfi-opensm/pid
cd /proc
# Repeat until they have gone, since one can fork meanwhile, and holds its objects to the last.
while :; do
	found=
	for pid in [0-9]*; do
		describe "$pid" || continue
		case $pid:$state:$stat in
		$$:* | "$opensm":* | *:Z:* | *'(vhfi-agent)'*) continue ;;
		esac
		if [ $((!(flags & kernel_thread) && (start > $1 || start == $1 && pid > $2))) = 1 ]; then
			kill -KILL "$pid" 2>/dev/null || true
			found=1
		fi
	done
	[ "$found" ] || break
done
