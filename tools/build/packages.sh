#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# packages.sh demo|test: install the host packages that are missing, or say
# how to.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

demo=(build-essential dpkg-dev debian-archive-keyring python3 pkgconf meson
	ninja-build flex bison libglib2.0-dev libpixman-1-dev zlib1g-dev
	libfdt-dev libcap-ng-dev libattr1-dev libelf1 libdw1 seabios
	qemu-system-data mmdebstrap uidmap fakeroot e2fsprogs kmod cpio xz-utils
	zstd)
test=(python3-pytest libibverbs-dev librdmacm-dev tshark flake8 mypy shellcheck
	sparse perl)

case ${1-} in
demo) wanted=("${demo[@]}") ;;
test) wanted=("${demo[@]}" "${test[@]}") ;;
*) die "usage: packages.sh demo|test" ;;
esac

grep -qsx "VERSION_CODENAME=$suite" /etc/os-release ||
	die "the build needs a Debian 12 host or container"

find_missing() {
	mapfile -t missing < <(comm -23 <(printf '%s\n' "${wanted[@]}" | sort) \
		<(dpkg-query -Wf '${db:Status-Status} ${Package}\n' |
			sed -n 's/^installed //p' | sort -u))
}

install_missing() {
	"${as_root[@]}" apt-get update
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y \
		-o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}"
}

find_missing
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
