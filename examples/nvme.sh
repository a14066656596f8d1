#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Offers a RAM disk of node1 as an NVMe namespace over RDMA. node2 connects,
# fills it and reads it back.
#
#   tools/vhfi run --sm -- examples/nvme.sh

set -euo pipefail
PATH=$(dirname "$(realpath "$0")")/../tools:$PATH
nqn=nqn.2014-08.org.example:vhfi
mib=32

# on NODE: run the script on standard input there.
on() {
	vhfi exec "$1" -- env nqn=$nqn mib=$mib bash -e
}

remove_target() {
	on node1 <<'END'
cd /sys/kernel/config/nvmet
rm -f ports/1/subsystems/$nqn
rmdir ports/1 subsystems/$nqn/namespaces/1 subsystems/$nqn
modprobe -r brd
END
}

if ! vhfi exec node2 -- test -d /sys/module/ib_ipoib; then
	echo "NVMe over RDMA needs a lab from 'vhfi up --sm'" >&2
	exit 1
fi

trap remove_target EXIT
on node1 <<'END'
modprobe nvmet_rdma
modprobe brd rd_nr=1 rd_size=$((mib * 1024))
mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
cd /sys/kernel/config/nvmet
mkdir subsystems/$nqn subsystems/$nqn/namespaces/1 ports/1

echo 1 >subsystems/$nqn/attr_allow_any_host
echo -n /dev/ram0 >subsystems/$nqn/namespaces/1/device_path
echo 1 >subsystems/$nqn/namespaces/1/enable

read -r address _ < <(getent hosts node1-ib)
echo rdma >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo $address >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s $PWD/subsystems/$nqn ports/1/subsystems/
END

on node2 <<'END'
modprobe nvme_rdma
read -r address _ < <(getent hosts node1-ib)
# The usual keep-alive time of 5 s is short for an emulated CPU.
nvme connect --transport rdma --traddr $address --trsvcid 4420 --nqn $nqn --keep-alive-tmo 60
trap 'rm -f /run/original; nvme disconnect --nqn $nqn' EXIT

# The kernel looks for namespaces in the background.
disk=/dev/nvme0n1
timeout 60 sh -c "until [ -b $disk ]; do sleep 0.1; done"
nvme list

head -c ${mib}M /dev/urandom >/run/original
dd if=/run/original of=$disk bs=1M oflag=direct
dd if=$disk bs=1M iflag=direct | cmp - /run/original
echo "read back what was written"
echo "$(xxh64sum </run/original) on node2"
END

on node1 <<'END'
echo "$(xxh64sum </dev/ram0) on node1"
END
