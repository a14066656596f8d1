#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# debs.sh [DISTRO] NAME...: what the guests' disk lacks in order to have these Debian
# packages. The product is a directory with debs/, where the command then keeps
# a disk that has them installed.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/archive.sh
. "$scripts/archive.sh"

distro=debian12
if [[ ${suites[$1]-} ]]; then
	distro=$1
	shift
fi
image=$("$scripts/image.sh" "$distro")
# Each version of a bundle has its image at the same path.
product=$cache/extras/$(key "$image" "$(<"$top/VERSION")" "$@")

read_lists() {
	private_apt "$work/apt" deb "$distro"
	"${in_root[@]}" debugfs -R 'cat /var/lib/dpkg/status' "$image" >"$work/apt/status"
	[[ -s $work/apt/status ]]
}

# Pattern-Only stops apt from treating a name as a regular expression.
apt_install() {
	apt-get -c "$work/apt/apt.conf" -o APT::Cmd::Pattern-Only=true -o Debug::NoLocking=true \
		-y --no-install-recommends --no-remove --no-upgrade install "$@"
}

download() {
	apt_install --download-only "$@"
	mkdir -p "$work/out/debs"
	find "$work/apt/cache" -name '*.deb' -exec mv -t "$work/out/debs" {} +
	rm -rf "$work/apt"
}

finish_if_built "$product"
lock extras
finish_if_built "$product"
use_root debian13 "$image"
work=$(scratch extras)
step extras-lists "reading Debian's package lists" read_lists
refusal=$(apt_install --simulate "$@" 2>&1) ||
	die "cannot add $* to the guests: $(sed -n '/^E: /{s///p;q}' <<<"$refusal")"
step extras-download "fetching $*" download "$@"
prune "$cache/extras"
publish "$work/out" "$product"
