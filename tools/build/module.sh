#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# module.sh [KERNEL]: a directory with vhfi.ko, and its parameters' names in the file
# "parameters". If the kernel has gcov, the module is instrumented, and the directory also holds:
#
#   gcov/                the notes files, beside the sources they were made from
#   built-in-directory   the path under /sys/kernel/debug/gcov that has the counts

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/kbuild.sh
. "$scripts/kbuild.sh"

select_kernel "${1-}"
inputs=("${module_inputs[@]}" tools/build/module.sh)

# product DIR: the module's directory, for the sources in DIR.
product() {
	echo "$cache/module/$(key "$kernel_key" "$(digest "$1" "${inputs[@]}")")"
}

compile() {
	mirror "$work" "$objects"
	kbuild "$objects" GCOV_PROFILE=y
	install -Dm644 "$objects/drivers/infiniband/hw/vhfi/vhfi.ko" "$work/out/vhfi.ko"
	tr '\0' '\n' <"$work/out/vhfi.ko" | sed -n 's/^parmtype=\([^:]*\):.*/\1/p' |
		sort -u >"$work/out/parameters"
	cd "$objects"
	[[ $(find . -name '*.gcno') ]] || return 0
	mkdir "$work/out/gcov"
	find . \( -name '*.gcno' -o -name '*.[ch]' \) ! -name '*.mod.*' ! -name '.module-common.*' \
		-exec cp --parents -t "$work/out/gcov" {} +
	echo "$objects" >"$work/out/built-in-directory"
}

finish_if_built "$(product "$top")"
lock module
work=$cache/work/module
objects=$cache/module-objects/$kernel_key
snapshot "$work" "${inputs[@]}"
product=$(product "$work")
finish_if_built "$product"
use_kernel_root
step module "building vhfi.ko" compile
grep -E -A4 'warning:|WARNING:' "$cache/logs/module.log" >&2 || true
touch "$objects"
prune "$cache/module"
prune "$cache/module-objects"
publish "$work/out" "$product"
