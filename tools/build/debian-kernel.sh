#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# debian-kernel.sh 6.1|6.12|latest: Debian's kernel, unpacked and never installed.
# kernel.sh describes the product.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/archive.sh
. "$scripts/archive.sh"
# shellcheck source=tools/build/arrange.sh
. "$scripts/arrange.sh"

series=$1
# These are unpacked, so that they load quickly. The guests get all the others as they come.
modules=(virtio_console virtio_net 9p 9pnet_virtio overlay
	rdmavt ib_uverbs ib_umad rdma_ucm ib_ipoib rdma_rxe crc32_generic
	tcp_diag udp_diag unix_diag loop brd sch_netem
	rpcrdma nfsd nfsv3 nfsv4 nvme_rdma nvmet_rdma
	crct10dif_generic crc64_rocksoft_generic)
distro=debian13 pocket='' decompress=zstd
case $series in
6.1) distro=debian12 decompress=xz ;;
latest) pocket=backports ;;
esac
product=$cache/kernel/$(key "$distro" "$series" "${early[*]}" "${modules[*]}" all)

# parts PACKAGE...: the packages of one kernel's release that these need, directly or not.
parts() {
	apt-cache "${apt_options[@]}" depends --recurse --important "$@" |
		grep -E '^linux-.*-[0-9]+\.[0-9]+' | grep -v unsigned | sort -u
}

fetch() {
	local names deb

	cd "$work"
	private_apt "$work/apt" deb "$distro" "$pocket"
	mapfile -t names < <(parts linux-image-amd64 linux-headers-amd64)
	apt-get "${apt_options[@]}" download "${names[@]}"
	mkdir out
	for deb in *.deb; do
		case $deb in
		linux-headers-* | linux-kbuild-*) dpkg-deb -x "$deb" out/packages ;;
		*) dpkg-deb -x "$deb" image ;;
		esac
	done
	printf '%s\n' "${names[@]}" | sed -n 's/^linux-image-//p' >out/release
}

# The x86 boot protocol gives the place and size of the compressed kernel,
# which is followed by four bytes of length.
unpack_vmlinux() {
	local file sectors offset length

	file=$(find image -type f -name 'vmlinuz*')
	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$file")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$file")
	dd if="$file" iflag=skip_bytes,count_bytes bs=1M status=none \
		skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4)) |
		"${in_root[@]}" "$decompress" -d >out/vmlinux
}

arrange() {
	local release from to name

	cd "$work"
	release=$(<out/release)
	from=$(find image -type d -path "*/lib/modules/$release")
	to=out/lib/modules/$release
	unpack_vmlinux
	keep_early
	for name in "${modules[@]}"; do
		keep "$name"
	done
	for name in "${kept[@]}"; do
		rm -f "$from/${name#"$to"/}"{,.xz}
	done
	cp -rl "$from/kernel" "$from"/modules.{builtin,builtin.modinfo,order} "$to"
	make_modules_disk
	rm -rf apt image ./*.deb
}

finish_if_built "$product"
lock "kernel-$series"
finish_if_built "$product"
"$scripts/packages.sh" run
work=$(scratch "kernel-$series")
step "kernel-$series-fetch" "fetching Debian's Linux $series (once; about a minute)" fetch
use_root debian13
step "kernel-$series-arrange" "unpacking the kernel and its modules" arrange
publish "$work/out" "$product"
