#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-ipoib [datagram|connected]: bring the adapter's IPoIB interface up in that
# mode, with this node's address, and return once node1-ib answers. The subnet
# needs a manager.

set -eu
declare -l mode
read -r mode <<<"${*:-datagram}"
timeout=180

case $mode in
datagram) mtu=4092 ;;
connected) mtu=65520 ;;
*) echo "usage: vhfi-ipoib [datagram|connected]" >&2 && exit 2 ;;
esac

# await FAILURE COMMAND...
await() {
	until "${@:2}" >/dev/null 2>&1; do
		if ((SECONDS >= timeout)); then
			echo "vhfi: $1 within $timeout s on $HOSTNAME; is opensm running?" >&2
			exit 1
		fi
		sleep 0.2
	done
}

has_carrier() {
	[[ $(<"$interface/carrier") == 1 ]]
}

[[ -d /sys/module/ib_ipoib ]] || modprobe ib_ipoib
# The interface may have been renamed. One that has a parent is a partition's.
for interface in /sys/bus/pci/drivers/vhfi/*/net/*; do
	[[ -e $interface/parent ]] || break
done
if [[ ! -e $interface ]]; then
	echo "vhfi: $HOSTNAME has no vhfi driver or no adapter" >&2
	exit 1
fi
name=${interface##*/}
read -r address _ < <(getent hosts "$HOSTNAME-ib")

[[ $(<"$interface/mode") == "$mode" ]] || echo "$mode" >"$interface/mode"
ip -batch - <<END
address replace $address/24 dev $name
link set dev $name up
END
await "$name did not join its broadcast group" has_carrier
# In datagram mode the group limits the MTU, so it is known only now.
ip link set dev "$name" mtu "$mtu"
await "node1-ib did not answer" ping -c 1 -W 1 node1-ib
