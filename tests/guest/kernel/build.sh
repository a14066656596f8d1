#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Builds vhfi_test_client.ko for the tests' kernel and prints its directory.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../../../tools/build/lib.sh"
# shellcheck source=tools/build/kbuild.sh
. "$scripts/kbuild.sh"

select_kernel "${VHFI_TEST_KERNEL-}"
directory=tests/guest/kernel
product=$cache/test-client/$(key "$kernel_key" "$(digest "$top" "$directory")")

compile() {
	snapshot "$work" "$directory"
	kbuild "$work/$directory"
	install -Dm644 -t "$work/out" "$work/$directory/vhfi_test_client.ko"
}

finish_if_built "$product"
lock test-client
finish_if_built "$product"
work=$cache/work/test-client
use_kernel_root
step test-client "building vhfi_test_client.ko" compile
prune "$cache/test-client"
publish "$work/out" "$product"
