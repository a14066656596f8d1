#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# build.sh DISTRO: builds the tests' programs against that guest's libraries, and prints their
# directory.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../../tools/build/lib.sh"

distro=$1
directory=tests/guest
inputs=("$directory" include/vhfi/abi.h)
product=$cache/test-programs/$(key "$distro" "$(digest "$top" "${inputs[@]}")")

compile() {
	snapshot "$work" "${inputs[@]}"
	"${in_root[@]}" make -j "$(nproc)" -C "$work/$directory" O="$work/out"
}

finish_if_built "$product"
lock test-programs
finish_if_built "$product"
work=$cache/work/test-programs
use_root "$distro"
step test-programs "building the tests' programs for $distro" compile
prune "$cache/test-programs"
publish "$work/out" "$product"
