#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# qemu-base.sh [backports]: Debian 13's QEMU source, or that of its backports, configured with
# an empty hw/vhfi. The product holds source/ and build/, in which qemu.sh builds.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/archive.sh
. "$scripts/archive.sh"

[[ $* =~ ^(backports)?$ ]] || die "usage: qemu-base.sh [backports]"
pocket=${1-}
suite=${suites[debian13]}${pocket:+-$pocket}
devices=(Q35 SERIAL_ISA VIRTIO_PCI VIRTIO_BLK VIRTIO_NET VIRTIO_SERIAL
	VIRTIO_RNG VIRTIO_9P VTD PCIE_PORT)
# A static program runs on any host.
flags=(--target-list=x86_64-softmmu --static --without-default-features
	--without-default-devices --with-devices-x86_64=vhfi
	--enable-tcg --enable-kvm --enable-virtfs --enable-attr
	--disable-docs --disable-tools --disable-debug-info --disable-download
	--disable-qom-cast-debug --disable-install-blobs)
tree=$cache/qemu-base/$(key "$suite" "${devices[@]}" "${flags[@]}")

fetch() {
	rm -rf "$tree"
	mkdir -p "$tree/download"
	cd "$tree/download"
	private_apt "$PWD/apt" deb-src debian13 "$pocket"
	apt-get "${apt_options[@]}" source --download-only qemu
	"${in_root[@]}" env TAR_OPTIONS=--no-same-owner dpkg-source --no-copy -x qemu_*.dsc "$tree/source"
	if [[ $pocket ]]; then
		# QEMU 11's configure needs this, and only the backports have it.
		private_apt "$PWD/apt" deb debian13 "$pocket"
		apt-get "${apt_options[@]}" download python3-qemu-qmp
		dpkg-deb -x python3-qemu-qmp_*.deb "$tree/python"
	fi
	rm -rf "$tree/download"
}

configure() {
	cd "$tree/source"
	printf 'CONFIG_%s=y\n' "${devices[@]}" >configs/devices/x86_64-softmmu/vhfi.mak
	mkdir hw/vhfi ../build
	touch hw/vhfi/{meson.build,trace-events}
	echo "subdir('vhfi')" >>hw/meson.build
	sed -i "s|^\( *\)'hw/virtio',\$|\1'hw/vhfi',\n&|" meson.build
	cd ../build
	"${in_root[@]}" env PYTHONPATH="$tree/python/usr/lib/python3/dist-packages" \
		../source/configure "${flags[@]}"
	touch "$tree/configured"
}

# The tree holds absolute paths and cannot be renamed into place, so a stamp marks its end.
[[ -e $tree/configured ]] || lock "qemu-base${pocket:+-$pocket}"
if [[ ! -e $tree/configured ]]; then
	use_root debian13
	step "qemu-fetch${pocket:+-$pocket}" "fetching Debian's QEMU source" fetch
	step "qemu-configure${pocket:+-$pocket}" "configuring QEMU" configure
fi
echo "$tree"
