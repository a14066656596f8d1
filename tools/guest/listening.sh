#!/bin/dash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-listening NAME=VALUE: print "yes" if a process with that in its
# environment listens on a TCP port. Connecting to find out would use up the
# one connection that a perftest server accepts.

for pid in $(ss -Hltnp | grep -oP 'pid=\K[0-9]+'); do
	if grep -qsxzF "$1" "/proc/$pid/environ"; then
		echo yes
	fi
done
