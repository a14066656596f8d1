#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Debian's kernel source, built with debug-kernel.config. The product is the
# tree. It is built in place, so that an interrupted build goes on where it
# stopped, and it counts as built once it holds the configuration's key.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/archive.sh
. "$scripts/archive.sh"

fragment=$scripts/debug-kernel.config
tree=$cache/debug-kernel/${suites[debian13]}-$default_series
stamp=$tree/.vhfi-built
wanted=$(key "$(grep CONFIG_ "$fragment" | sort)")

finish_if_current() {
	[[ ! -f $stamp || $(<"$stamp") != "$wanted" ]] || finish_if_built "$tree"
}

fetch() {
	local name=linux-source-$default_series

	cd "$work"
	private_apt "$work/apt" deb debian13
	apt-get "${apt_options[@]}" download "$name"
	dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/$name.tar.xz" | xz -dT0 | tar -x --no-same-owner
	mkdir -p "$(dirname "$tree")"
	mv -T "$name" "$tree"
	rm -rf apt ./*.deb
}

configure() {
	cd "$tree"
	"${in_root[@]}" make tinyconfig
	cat "$fragment" >>.config
	"${in_root[@]}" make olddefconfig
	if grep ^CONFIG_ "$fragment" | grep -vxFf .config; then
		die "the kernel's configuration did not take these options"
	fi
}

finish_if_current
lock debug-kernel
finish_if_current
use_root debian13
if [[ ! -d $tree ]]; then
	work=$(scratch debug-kernel)
	step debug-kernel-fetch "fetching the source of Debian's Linux $default_series" fetch
fi
rm -f "$stamp"
step debug-kernel-configure "configuring the debug kernel" configure
step debug-kernel "building the debug kernel (once; about 25 CPU minutes)" \
	"${in_root[@]}" make -C "$tree" -j "$(nproc)" bzImage modules
echo "$wanted" >"$stamp"
finish_if_current
