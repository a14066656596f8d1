#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Removes vhfi from $DESTDIR$PREFIX. The users' caches stay.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"
# shellcheck source=tools/package/layout.sh
. "$top/tools/package/layout.sh"

[[ -e $tree ]] || die "vhfi is not installed in '$root'"
check_destination
rm -rf -- "${installed[@]}"
say "removed from $root"
