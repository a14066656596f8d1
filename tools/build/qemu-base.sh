#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Debian's QEMU source, configured and built with an empty hw/vhfi.
# The product is the build tree, which qemu.sh goes on to use.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

devices=(Q35 SERIAL_ISA VIRTIO_PCI VIRTIO_BLK VIRTIO_NET VIRTIO_SERIAL
	VIRTIO_RNG VIRTIO_9P VTD PCIE_PORT)
flags=(--target-list=x86_64-softmmu --without-default-features
	--without-default-devices --with-devices-x86_64=vhfi
	--enable-tcg --enable-kvm --enable-virtfs --enable-attr --enable-cap-ng
	--enable-fdt=system --disable-docs --disable-tools --disable-debug-info
	--disable-qom-cast-debug --disable-install-blobs
	--with-git-submodules=ignore)
tree=$cache/qemu-base/$(key "$suite" "${devices[@]}" "${flags[@]}")

fetch() {
	rm -rf "$tree"
	mkdir -p "$tree/download"
	cd "$tree/download"
	private_apt "$PWD/apt" deb-src
	apt-get "${apt_options[@]}" source --download-only qemu
	dpkg-source --no-copy -x qemu_*.dsc "$tree/source"
	rm -rf "$tree/download"
}

configure() {
	cd "$tree/source"
	printf 'CONFIG_%s=y\n' "${devices[@]}" >configs/devices/x86_64-softmmu/vhfi.mak
	mkdir hw/vhfi ../build
	touch hw/vhfi/meson.build
	echo "subdir('vhfi')" >>hw/meson.build
	cd ../build
	../source/configure "${flags[@]}"
	touch "$tree/configured"
}

# The tree holds absolute paths and cannot be renamed into place, so stamps
# mark its stages. They also let an interrupted build resume.
[[ -e $tree/built ]] || lock qemu-base
if [[ ! -e $tree/built ]]; then
	"$scripts/packages.sh" demo
	if [[ ! -e $tree/configured ]]; then
		step qemu-fetch "fetching Debian's QEMU source" fetch
		step qemu-configure "configuring QEMU" configure
	fi
	step qemu-base "building QEMU (once; about 5 minutes on two cores)" \
		ninja -C "$tree/build" -j "$(nproc)" qemu-system-x86_64
	touch "$tree/built"
fi
echo "$tree"
