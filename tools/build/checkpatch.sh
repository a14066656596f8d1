#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A directory with the kernel's checkpatch.pl, which only Debian's kernel
# source package has.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/archive.sh
. "$scripts/archive.sh"

package=linux-source-$default_series
files=(checkpatch.pl spelling.txt const_structs.checkpatch)
product=$cache/checkpatch/$(key debian13 "$package" "${files[@]}")

fetch() {
	cd "$work"
	private_apt "$work/apt" deb debian13
	apt-get "${apt_options[@]}" download "$package"
	dpkg-deb -x ./*.deb .
	tar -xf "usr/src/$package.tar.xz" --strip-components=1 "${files[@]/#/$package/scripts/}"
	rm -rf apt usr ./*.deb
}

finish_if_built "$product"
lock checkpatch
finish_if_built "$product"
work=$(scratch checkpatch)
step checkpatch "fetching checkpatch (once; about a minute)" fetch
publish "$work/scripts" "$product"
