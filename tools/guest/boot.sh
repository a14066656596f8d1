#!/bin/dash
# SPDX-License-Identifier: GPL-2.0-only
#
# Sets a guest up as process 1, then becomes the agent. The vhfi_* variables
# come from the kernel's command line. Starting a program is slow on an
# emulated CPU, so this starts few.

set -eu
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
: "${vhfi_node:?}"

# The kernel has booted on one CPU; tools/vhfilab/lab/machine.py says why.
for online in /sys/devices/system/cpu/cpu[1-9]*/online; do
	[ ! -e "$online" ] || echo 1 >"$online"
done

# The adapter's node description starts with the host name.
echo "node$vhfi_node" >/proc/sys/kernel/hostname
modprobe -a virtio_console virtio_net ib_uverbs ib_umad vhfi

echo "node$vhfi_node" >/etc/hostname
: >/etc/resolv.conf
{
	echo "127.0.0.1 localhost"
	# Name as many nodes and adapters as a lab can have.
	number=1
	while [ "$number" -le 36 ]; do
		echo "10.0.0.$number node$number"
		echo "10.1.0.$number node$number-ib"
		for unit in 1 2 3; do
			echo "10.1.$unit.$number node$number-ib$unit"
		done
		number=$((number + 1))
	done
} >/etc/hosts

# provider/hfi1verbs.driver says why this chooses vhfi's provider.
if [ "${vhfi_provider-}" = vhfi ]; then
	printf 'driver %s\n' hfi1verbs vhfi >/etc/libibverbs.d/hfi1verbs.driver
fi

ip -batch - <<END
link set lo up
address add 10.0.0.$vhfi_node/24 dev eth0
link set eth0 mtu 9000 up
END

# Only mappings are cached, and only while their file is in use; see refresh.c. Linux 6.1
# does that without directio, and ignores the options that it does not know.
options=trans=virtio,version=9p2000.L,msize=512000,cache=mmap,directio
if [ "${vhfi_share-}" ]; then
	mount --mkdir -t 9p -o "$options" share /share
fi
if [ "${vhfi_root-}" ]; then
	layers=/var/lib/vhfi
	mkdir -p $layers/host $layers/scratch $layers/work /run/vhfi/root
	mount -t 9p -o "$options,ro,noxattr" root $layers/host
	options=lowerdir=$layers/host,upperdir=$layers/scratch,workdir=$layers/work
	mount -t overlay -o "$options,noatime,redirect_dir=on,index=off,xino=off" root /run/vhfi/root
	vhfi-root
fi

ln -s /proc/self/fd /dev/fd
ln -s /proc/self/fd/0 /dev/stdin
ln -s /proc/self/fd/1 /dev/stdout
ln -s /proc/self/fd/2 /dev/stderr

# Linux 6.1 never expands the main trace buffer once an instance's has been sized. This write expands it.
echo >>/sys/kernel/tracing/set_event
# A kernel may have rdma_cm built in.
[ ! -d /sys/kernel/tracing/events/rdma_cma ] || vhfi-watch-cm

ulimit -l unlimited
exec env -i PATH="$PATH" HOME=/root USER=root LOGNAME=root SHELL=/bin/bash LANG=C.UTF-8 \
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 vhfi-agent
