#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Builds the Debian packages into build/, and prints their paths.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"

# Build in a copy, because dpkg-buildpackage writes in its tree and in the parent of
# that, and its tools cannot take every path that a checkout may have.
build() {
	cd "$work/vhfi"
	# The compiler is in the build root, so the host needs no build-essential.
	dpkg-buildpackage --build=binary --no-sign --no-pre-clean --ignore-builtin-builddeps
}

"$scripts/packages.sh" deb
# Build these first, to show their progress and to keep dpkg's compiler flags out of the cache.
"$scripts/qemu.sh" >/dev/null
"$scripts/switch.sh" >/dev/null
"$scripts/provider.sh" >/dev/null

lock deb
work=$(scratch deb)
cd "$top"
shopt -s extglob
snapshot "$work/vhfi" ./!(build|tests)
step deb "building the packages" build
mkdir -p build
rm -f build/vhfi{,-dkms,-provider}_*.deb
mv "$work"/*.deb build
rm -rf "$work"
say "the packages are ready; install one with 'sudo apt install PATH'"
printf '%s\n' "$top"/build/vhfi{,-dkms,-provider}_*.deb
