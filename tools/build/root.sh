#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# root.sh ROOT: a Debian system to build in, so that the host needs no compiler. The product
# is a directory that belongs to the user; use_root in lib.sh enters it. ROOT is one of:
#
#   debian13   builds QEMU, the switch, kernels, the driver and programs for Debian 13 guests
#   debian12   builds the driver for Debian 12's kernel, and programs for Debian 12 guests
#   check      has the linters, the sanitizers and the fuzzers' compiler
#   vfio-user  builds vhfi-vfio-user, and has the backports' QEMU as Debian built it

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/archive.sh
. "$scripts/archive.sh"

name=${1-}
distro=debian13
packages=(gcc libc6-dev make libelf-dev libdw1 libssl3 kmod libibverbs-dev librdmacm-dev)
options=()
case $name in
debian12) distro=debian12 ;;
debian13)
	packages+=(pkgconf libglib2.0-dev dpkg-dev meson ninja-build python3-venv python3-wheel
		python3-pip python3-pycotap flex bison libfdt-dev seabios qemu-system-data
		bc lz4 zstd xz-utils cpio e2fsprogs libarchive13t64)
	;;
check)
	packages+=(pkgconf libglib2.0-dev perl sparse flake8 mypy python3-argcomplete python3-pytest
		shellcheck lua-check clang libclang-rt-dev llvm)
	;;
vfio-user)
	packages+=(pkgconf libglib2.0-dev libjson-c-dev qemu-system-x86)
	suite=${suites[$distro]}
	options=(--setup-hook="sed -i '/ $suite main\$/{p;s// $suite-backports main/}' \"\$1\"/etc/apt/sources.list"
		--aptopt="APT::Default-Release \"$suite-backports\"")
	;;
*) die "no root '$name'; choose from debian13, debian12, check and vfio-user" ;;
esac
product=$cache/root/$name-$(key "$distro" "${packages[@]}")

# Without --ignore-zeros, tar may exit while mmdebstrap still writes the archive's padding.
unpack() {
	bootstrap "$distro" --variant=essential --include="${packages[*]}" "${options[@]}" |
		tar -xC "$work" --ignore-zeros --no-same-owner --no-same-permissions --exclude='./dev/*'
}

finish_if_built "$product"
lock "root-$name"
finish_if_built "$product"
"$scripts/packages.sh" run
work=$(scratch "root-$name")
step "root-$name" "installing the $name build root (once; about a minute)" unpack
prune "$cache/root"
publish "$work" "$product"
