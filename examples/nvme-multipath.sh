#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Offers a RAM disk of node1 over both of its adapters. fio on node2 writes and
# verifies it without a pause, while each of the four cables is pulled in turn.
#
#   tools/vhfi run --adapters 2 --sm --package fio -- examples/nvme-multipath.sh

set -euo pipefail
PATH=$(dirname "$(realpath "$0")")/../tools:$PATH
nqn=nqn.2014-08.org.example:vhfi

# on NODE [NAME=VALUE...]: run the script on standard input there.
on() {
	vhfi exec "$1" -- env nqn=$nqn "${@:2}" bash -e
}

# await_paths COUNT: wait until just so many paths are live, and fio has written some more.
await_paths() {
	on node2 count="$1" <<'END'
await() {
	until eval "$1"; do
		[[ ! -e /run/fio.status ]] || { cat /run/fio.log; exit 1; }
		((SECONDS < 120)) || { echo "gave up waiting for: $1" >&2; exit 1; }
		sleep 0.5
	done
}
writes() {
	awk '/^ *[0-9]+ +[0-9]+ nvme[0-9]+c/ { sum += $8 } END { print sum }' /proc/diskstats
}
await '(($(cat /sys/class/nvme/nvme*/state | grep -c live) == count))'
before=$(writes)
await '(($(writes) > before + 100))'
END
}

clean_up() {
	on node2 <<'END'
pkill -x fio || true
nvme disconnect --nqn $nqn
END
	on node1 <<'END'
cd /sys/kernel/config/nvmet
rm -f ports/{1,2}/subsystems/$nqn
rmdir ports/{1,2} subsystems/$nqn/namespaces/1 subsystems/$nqn
modprobe -r brd
END
}

if ! on node2 <<<'[[ -d /sys/class/net/ib1 && -x /usr/bin/fio ]]'; then
	echo "this needs a lab from 'vhfi up --adapters 2 --sm --package fio'" >&2
	exit 1
fi

trap clean_up EXIT
on node1 <<'END'
modprobe nvmet_rdma
modprobe brd rd_nr=1 rd_size=8192
mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
cd /sys/kernel/config/nvmet
mkdir subsystems/$nqn subsystems/$nqn/namespaces/1
echo 1 >subsystems/$nqn/attr_allow_any_host
echo -n /dev/ram0 >subsystems/$nqn/namespaces/1/device_path
echo 1 >subsystems/$nqn/namespaces/1/enable

port=1
for host in node1-ib node1-ib1; do
	mkdir ports/$port
	echo rdma >ports/$port/addr_trtype
	echo ipv4 >ports/$port/addr_adrfam
	getent hosts $host | cut -d ' ' -f 1 >ports/$port/addr_traddr
	echo 4420 >ports/$port/addr_trsvcid
	ln -s $PWD/subsystems/$nqn ports/$port/subsystems/
	port=$((port + 1))
done
END

on node2 <<'END'
modprobe nvme_rdma
for host in node1-ib node1-ib1; do
	nvme connect --transport rdma --traddr "$(getent hosts $host | cut -d ' ' -f 1)" --trsvcid 4420 \
		--nqn $nqn --keep-alive-tmo 60 --reconnect-delay 1 --queue-size 16
done
# With both paths in use, each pull cuts requests off.
echo round-robin >/sys/class/nvme-subsystem/nvme-subsys0/iopolicy
timeout 60 sh -c 'until [ -b /dev/nvme0n1 ]; do sleep 0.1; done'

rm -f /run/fio.status
setsid sh -c 'fio --name=verified --filename=/dev/nvme0n1 --direct=1 --ioengine=libaio \
	--iodepth=8 --rw=randwrite --bs=32k --verify=crc32c --verify_backlog=32 --verify_fatal=1 \
	--time_based --runtime=1h; echo $? >/run/fio.status' </dev/null >/run/fio.log 2>&1 &
END

await_paths 2
for cable in node2 node2/1 node1 node1/1; do
	vhfi cable pull $cable
	await_paths 1
	echo "fio goes on without the cable of $cable"
	vhfi cable plug $cable
	await_paths 2
done

on node2 <<'END'
pkill -INT -ox fio
until [[ -s /run/fio.status ]]; do sleep 0.1; done
cat /run/fio.log
grep -q 'err= 0' /run/fio.log
END
