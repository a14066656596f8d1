#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-opensm [OPTION...]: start opensm with these further options, in place of
# the one that an earlier call started, and return once the subnet is up or it
# stands by for another node's.

set -eu
state=/run/vhfi-opensm
log=/var/log/opensm.log
timeout=180

fail() {
	echo "vhfi: $1; see $log on $HOSTNAME" >&2
	exit 1
}

running() {
	local name status

	read -r _ name status _ 2>/dev/null <"/proc/$1/stat" &&
		[[ $name == "(opensm)" && $status != Z ]]
}

# The port admits one subnet manager at a time.
if [[ -e $state/pid ]] && pid=$(<$state/pid) && running "$pid"; then
	kill -KILL "$pid"
	while [[ -e /proc/$pid ]]; do
		((SECONDS < timeout)) || fail "the earlier opensm did not end"
		sleep 0.1
	done
fi

# An old guid2lid would override the LIDs that the ports have now.
rm -rf $state
mkdir $state
export OSM_CACHE_DIR=$state

cat >$state/opensm.conf <<END
# Sweep often: on a direct cable no switch sends a trap when the link returns.
sweep_interval 2
# Guests that share a busy host's CPUs can be slow to answer.
transaction_timeout 1000
transaction_retries 5
# rdma_cm's ACK timeout is one more than this: 134 ms instead of 2.1 s.
subnet_timeout 14
force_log_flush TRUE
log_file $log
partition_config_file $state/partitions.conf
END
# MTU code 5 is 4096 bytes.
echo 'Default=0x7fff, ipoib, mtu=5 : ALL=full;' >$state/partitions.conf

: >$log
setsid opensm --config $state/opensm.conf "$@" </dev/null >$state/output 2>&1 &
pid=$!
echo $pid >$state/pid

until [[ $(<$log) =~ "SUBNET UP"|"Entering STANDBY" ]]; do
	if [[ ! -e /proc/$pid ]]; then
		cat $state/output >>$log
		fail "opensm ended before the subnet was up"
	fi
	((SECONDS < timeout)) || fail "opensm did not bring the subnet up within $timeout s"
	sleep 0.2
done
