# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# How to run the kernel's build system on the driver. Source it after lib.sh.

module_inputs=(Kbuild drivers include trace)

# select_kernel KERNEL: build against KERNEL: an argument of kernel.sh, or a directory of headers.
select_kernel() {
	local kernel headers common

	# A module needs its kernel's compiler. For a tree of the user's, that is the host's.
	case $1 in
	6.1) kernel_root=debian12 ;;
	'' | "$default_series" | latest | debug) kernel_root=debian13 ;;
	*) kernel_root='' ;;
	esac
	headers=$(kernel_tree "$1")
	if [[ ! $headers ]]; then
		kernel=$("$scripts/kernel.sh" "$1")
		headers=$kernel/packages/usr/src/linux-headers-$(<"$kernel/release")
	fi
	kernel_make=(-C "$headers")
	# Debian's headers name both directories under /usr/src, wherever they are unpacked.
	common=${headers%-amd64}-common/Makefile
	[[ ! -f $common ]] || kernel_make+=(-f "$common" O="$headers")
	kernel_key=$(key "$headers" "$(digest "$headers" Module.symvers \
		include/generated/autoconf.h include/rdma arch/x86/boot/bzImage)")
}

use_kernel_root() {
	in_root=()
	[[ -z $kernel_root ]] || use_root "$kernel_root"
}

# kbuild DIR [VARIABLE=VALUE...]: build the copy of the driver in DIR, in the root that is in use.
kbuild() {
	# The module gets no BTF, so the kernel need not warn that pahole is missing.
	"${in_root[@]}" make "${kernel_make[@]}" -j "$(nproc)" -k M="$1" \
		CONFIG_DEBUG_INFO_BTF_MODULES= PAHOLE_VERSION="\$(CONFIG_PAHOLE_VERSION)" "${@:2}" modules
}
