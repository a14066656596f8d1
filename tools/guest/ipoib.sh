#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-ipoib [datagram|connected]: bring each adapter's IPoIB interface up in that
# mode, with this node's addresses, and return once node1-ib answers. The
# subnet needs a manager.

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

# bring_up HOST: give $interface the address of HOST.
bring_up() {
	local name=${interface##*/} address

	read -r address _ < <(getent hosts "$1")
	[[ $(<"$interface/mode") == "$mode" ]] || echo "$mode" >"$interface/mode"
	# The interfaces share a broadcast group, and each must answer only for itself.
	echo 1 >"/proc/sys/net/ipv4/conf/$name/arp_ignore"
	ip -batch - <<-END
		address replace $address/24 dev $name
		link set dev $name up
	END
	await "$name did not join its broadcast group" has_carrier
	# In datagram mode the group limits the MTU, so it is known only now.
	ip link set dev "$name" mtu "$mtu"
}

[[ -d /sys/module/ib_ipoib ]] || modprobe ib_ipoib
unit=0
# An interface may have been renamed. One that has a parent is a partition's.
for interface in /sys/bus/pci/drivers/vhfi/*/net/*; do
	[[ -e $interface && ! -e $interface/parent ]] || continue
	bring_up "$HOSTNAME-ib${unit#0}"
	unit=$((unit + 1))
done
if ((!unit)); then
	echo "vhfi: $HOSTNAME has no vhfi driver or no adapter" >&2
	exit 1
fi
await "node1-ib did not answer" ping -c 1 -W 1 node1-ib
