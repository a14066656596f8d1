#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Builds the bundle into build/, and prints its path. It is an installation that also has
# the default guest, so that it boots a lab without building. XZ_OPT=-0 packs it faster.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"

name=vhfi-$(<"$top/VERSION")-x86_64
distro=debian13
export DESTDIR='' PREFIX=$cache/work/bundle/$name
# shellcheck source=tools/package/layout.sh
. "$top/tools/package/layout.sh"

install_portably() {
	"$top/tools/package/install.sh"
	# Neither the place of the host's Python is known, nor its version.
	install "$top/tools/vhfi" "$tree/tools"
	find "$tree" -name __pycache__ -prune -exec rm -r {} +
}

# The names are those that lab/products.py looks for.
add_guest() {
	mkdir "$programs"/{kernel,module}-"$default_series"
	cp --sparse=always "$image" "$programs/image-$distro"
	cp --sparse=always "$kernel"/{vmlinux,modules.ext4} "$programs/kernel-$default_series"
	cp "$module/parameters" "$programs/module-$default_series"
	cp "$initrd" "$programs/initrd-$default_series"
	cp "$memcpy" "$programs/memcpy"
}

# shellcheck disable=SC2016  # dpkg-query expands these
add_guest_notices() {
	local headers version

	headers=$kernel/packages/usr/share/doc/linux-headers-$(<"$kernel/release")
	version=$(gzip -dc "$headers/changelog.Debian.gz" | changelog_version)
	install -m644 "$headers/copyright" "$notices/licences/linux"
	"${in_root[@]}" debugfs -R 'cat /var/lib/dpkg/status' "$image" >"$work/status"
	[[ -s $work/status ]]
	{
		sed "1,2d; s/@VERSION@/$version/" "$top/tools/package/guest-source.in"
		ask_dpkg "$work" '  ${Package} ${Version}, from ${source:Package} ${source:Version}'
	} >"$notices/guest-source"
}

pack() {
	install_portably
	add_guest
	add_guest_notices
	XZ_OPT="-3 -T0 ${XZ_OPT-}" tar -cJf "$work/$name.tar.xz" --sparse --sort=name \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go=u-w -C "$work" "$name"
}

"$scripts/packages.sh" install
# Build these first, to show their progress.
"$scripts/qemu.sh" >/dev/null
"$scripts/switch.sh" >/dev/null
kernel=$("$scripts/kernel.sh" "$default_series")
image=$("$scripts/image.sh" "$distro")
module=$("$scripts/module.sh" "$default_series")
initrd=$("$scripts/initrd.sh" "$default_series")
memcpy=$("$scripts/memcpy.sh")

lock bundle
work=$(scratch bundle)
use_root debian13
step bundle "packing the bundle (about two minutes)" pack
mkdir -p "$top/build"
rm -f "$top"/build/vhfi-*-x86_64.tar.xz
mv "$work/$name.tar.xz" "$top/build"
rm -rf "$work"
echo "$top/build/$name.tar.xz"
