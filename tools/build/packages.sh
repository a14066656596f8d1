#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# packages.sh [--list|--missing|--command] GROUP: install the group's host packages that are
# missing, or say how to. The options only print, and need no cache: all of the names, the
# missing ones, or the command that installs those.

set -euo pipefail
here=$(dirname "$0")
PATH=/usr/sbin:/usr/bin:/sbin:/bin

# To make the build roots and the guests, with the file that each is needed for.
declare -A needed=([make]=/usr/bin/make [python3]=/usr/bin/python3 [mmdebstrap]=/usr/bin/mmdebstrap
	[bubblewrap]=/usr/bin/bwrap [uidmap]=/usr/bin/newuidmap [xz-utils]=/usr/bin/xz
	[debian-archive-keyring]=/usr/share/keyrings/debian-archive-keyring.gpg)
declare -A in_fedora=([uidmap]=shadow-utils [xz-utils]=xz [debian-archive-keyring]=debian-keyring)

run=${!needed[*]}
# For the shell completion of an installed vhfi.
install="$run python3-argcomplete"
deb="$install dpkg-dev debhelper dh-dkms dh-python"
test="$deb python3-pytest python3-venv gcc tshark graphviz lintian man-db git"
# For the test of the Containerfile.
release="$test buildah"
declare -A groups=([run]=$run [install]=$install [deb]=$deb [test]=$test [release]=$release)

group=${*: -1}
if [[ $# == 0 || -z $group || -z ${groups[$group]-} ]]; then
	echo "usage: packages.sh [--list|--missing|--command] GROUP, one of: ${!groups[*]}" >&2
	exit 2
fi

wanted() {
	tr ' ' '\n' <<<"${groups[$group]}" | sort -u
}

# mmdebstrap brings apt and dpkg to any host, so those do not tell.
uses_apt() {
	[[ -e /etc/debian_version ]]
}

uses_dnf() {
	[[ -x /usr/bin/dnf ]]
}

not_installed() {
	local name

	for name in $(wanted); do
		if [[ ${needed[$name]-} ]]; then
			[[ -e ${needed[$name]} ]] || echo "$name"
		elif uses_apt; then
			[[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] ||
				echo "$name"
		elif uses_dnf; then
			rpm --quiet -q "$name" || echo "$name"
		fi
	done
}

install_command() {
	local name names=()

	if uses_apt; then
		echo "sudo apt-get update && sudo apt-get install --no-install-recommends ${missing[*]}"
	elif uses_dnf; then
		for name in "${missing[@]}"; do
			names+=("${in_fedora[$name]-$name}")
		done
		echo "sudo dnf install ${names[*]}"
	else
		echo "your package manager, for what Debian calls ${missing[*]}"
	fi
}

install_missing() {
	"${as_root[@]}" apt-get update
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y \
		-o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}"
}

[[ $1 != --list ]] || { wanted && exit; }
mapfile -t missing < <(not_installed)
((${#missing[@]})) || exit 0
case $1 in
--missing) printf '%s\n' "${missing[@]}" && exit ;;
--command) install_command && exit ;;
esac

# shellcheck source=tools/build/lib.sh
. "$here/lib.sh"

as_root=()
((!EUID)) || as_root=(sudo -n)
if ! uses_apt || ! "${as_root[@]}" true 2>/dev/null; then
	die "the host needs packages; run: $(install_command)"
fi
lock packages
step packages "installing host packages: ${missing[*]}" install_missing
