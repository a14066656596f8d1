#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# debian-kernel.sh SERIES: Debian's kernel, unpacked and never installed.
# kernel.sh describes the product.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/arrange.sh
. "$scripts/arrange.sh"

series=$1
modules=(virtio_console virtio_net 9p 9pnet_virtio
	rdmavt ib_uverbs ib_umad rdma_ucm ib_ipoib rdma_rxe crc32_generic
	tcp_diag udp_diag unix_diag loop brd sch_netem
	rpcrdma nfsd nfsv3 nfsv4 nvme_rdma nvmet_rdma
	crct10dif_generic crc64_rocksoft_generic)
product=$cache/kernel/$(key "$suite" "$series" "${early[*]}" "${modules[*]}")

case $series in
6.1) metapackage=linux-image-amd64 decompress=xz ;;
*) metapackage=linux-image-$series-amd64 decompress=zstd ;;
esac

# dependency PACKAGE PREFIX: print PACKAGE's dependency whose name starts with PREFIX.
dependency() {
	apt-cache "${apt_options[@]}" depends "$1" | sed -n "s/^ *Depends: \($2.*\)/\1/p"
}

fetch() {
	local image headers common kbuild deb

	cd "$work"
	private_apt "$work/apt" deb
	image=$(dependency "$metapackage" linux-image-)
	headers=linux-headers-${image#linux-image-}
	common=$(dependency "$headers" linux-headers-)
	kbuild=$(dependency "$headers" linux-kbuild-)
	apt-get "${apt_options[@]}" download "$image" "$headers" "$common" "$kbuild"
	mkdir out
	echo "${image#linux-image-}" >out/release
	dpkg-deb -x linux-image-*.deb image
	for deb in linux-headers-*.deb linux-kbuild-*.deb; do
		dpkg-deb -x "$deb" out/packages
	done
}

# The x86 boot protocol gives the place and size of the compressed kernel,
# which is followed by four bytes of length.
unpack_vmlinux() {
	local file=image/boot/vmlinuz-$release sectors offset length

	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$file")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$file")
	dd if="$file" iflag=skip_bytes,count_bytes bs=1M status=none \
		skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4)) |
		"$decompress" -d >out/vmlinux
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
	cp "$from"/modules.{builtin,builtin.modinfo,order} "$to"
	make_modules_disk
	rm -rf apt image ./*.deb
}

finish_if_built "$product"
lock kernel
finish_if_built "$product"
"$scripts/packages.sh" run
work=$(scratch kernel)
step kernel-fetch "fetching Debian's Linux $series (once; about a minute)" fetch
step kernel-arrange "unpacking the kernel and its modules" arrange
publish "$work/out" "$product"
