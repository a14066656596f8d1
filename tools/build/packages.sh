#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# packages.sh [--list|--missing] GROUP: install the group's host packages that
# are missing, or say how to. The options only print names, and need no cache.

set -euo pipefail
here=$(dirname "$0")

# To make the guests and boot them.
run='build-essential python3 debian-archive-keyring libelf1 libdw1 seabios
	qemu-system-data mmdebstrap uidmap fakeroot e2fsprogs kmod cpio xz-utils zstd'
# To build QEMU and the switch as well, unless they came ready-built.
demo=$run
[[ -d $here/../../prebuilt ]] ||
	demo+=' dpkg-dev pkgconf meson ninja-build flex bison libglib2.0-dev
		libpixman-1-dev zlib1g-dev libfdt-dev libcap-ng-dev libattr1-dev'
# For the shell completion of an installed vhfi.
install="$demo python3-argcomplete"
deb="$install debhelper dh-dkms dh-python"
test="$deb python3-pytest libibverbs-dev librdmacm-dev tshark flake8 mypy
	shellcheck sparse perl lintian lua-check man-db git"
declare -A groups=([run]=$run [demo]=$demo [install]=$install [deb]=$deb [test]=$test
	[debug]="$run bc bison flex libelf-dev lz4"
	[fuzz]="$demo clang libclang-rt-dev llvm")

group=${*: -1}
if [[ $# == 0 || -z $group || -z ${groups[$group]-} ]]; then
	echo "usage: packages.sh [--list|--missing] GROUP, one of: ${!groups[*]}" >&2
	exit 2
fi

wanted() {
	tr -s '[:space:]' '\n' <<<"${groups[$group]}" | sort -u
}

not_installed() {
	wanted | grep -vxFf <(dpkg-query -Wf '${db:Status-Status} ${Package}\n' |
		sed -n 's/^installed //p') || true
}

case $1 in
--list) wanted && exit ;;
--missing) not_installed && exit ;;
esac

# shellcheck source=tools/build/lib.sh
. "$here/lib.sh"
require_debian

install_missing() {
	"${as_root[@]}" apt-get update
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y \
		-o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}"
}

mapfile -t missing < <(not_installed)
# The builds find Debian's archive through the host's package lists.
[[ ${#missing[@]} != 0 || -z $(debian_sources deb) ]] || exit 0

as_root=()
if ((EUID)); then
	as_root=(sudo -n)
	command='sudo apt-get update'
	((!${#missing[@]})) ||
		command+=" && sudo apt-get install --no-install-recommends ${missing[*]}"
	sudo -n true 2>/dev/null || die "the host needs packages; run: $command"
fi
lock packages
step packages "installing host packages: ${missing[*]:-the package lists}" install_missing
[[ -n $(debian_sources deb) ]] || die "apt has no source for Debian 12's main archive"
