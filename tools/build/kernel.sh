#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# kernel.sh [KERNEL [OPTION...]]: a kernel that the guests can boot. KERNEL is
# one of Debian's series, "debug" or a built tree, which must also have these
# configuration options. The product is a directory:
#
#   release        what uname -r says
#   vmlinux        uncompressed, for QEMU's PVH entry; a tree gives bzImage
#   packages/      the headers and kbuild, of Debian's kernels
#   lib/modules/   the modules that the guests get
#   modules.ext4   the same as a disk
#   early/         the modules that reach the root disk, named in load order

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

tree=$(kernel_tree "${1-}")
[[ $tree ]] || exec "$scripts/debian-kernel.sh" "${1:-$default_series}"
exec "$scripts/tree-kernel.sh" "$tree" "${@:2}"
