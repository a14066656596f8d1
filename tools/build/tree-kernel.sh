#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# tree-kernel.sh TREE [OPTION...]: the kernel that was built in TREE, with all
# its modules. TREE is only read. kernel.sh describes the product.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/arrange.sh
. "$scripts/arrange.sh"

tree=$1
image=arch/x86/boot/bzImage
required=(X86_64 ACPI PCI_MSI MODULES BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT
	MULTIUSER FUTEX SIGNALFD UNIX98_PTYS SERIAL_8250_CONSOLE
	DEVTMPFS TMPFS PROC_SYSCTL SYSFS DEBUG_FS EVENT_TRACING EXT4_FS INET
	VIRTIO_PCI VIRTIO_BLK VIRTIO_CONSOLE VIRTIO_NET
	INFINIBAND_RDMAVT INFINIBAND_USER_ACCESS INFINIBAND_USER_MAD "${@:2}")

check_tree() {
	local option file missing=()

	for option in "${required[@]}"; do
		grep -qx "CONFIG_$option=[ym]" "$tree/.config" || missing+=("CONFIG_$option")
	done
	((!${#missing[@]})) || die "the kernel in '$tree' needs ${missing[*]}"
	! grep -qx CONFIG_MODULE_SIG_FORCE=y "$tree/.config" ||
		die "the kernel in '$tree' must not set CONFIG_MODULE_SIG_FORCE: vhfi.ko is unsigned"
	for file in "$image" Module.symvers modules.order; do
		[[ -f $tree/$file ]] ||
			die "'$tree' has no $file; run 'make bzImage modules' there"
	done
}

# Since Linux 6.2 the list names objects, not modules.
module_files() {
	sed 's/\.o$/.ko/' "$tree/modules.order"
}

arrange() {
	local release from to file

	cd "$work"
	release=$(<"$tree/include/config/kernel.release")
	to=out/lib/modules/$release from=$to
	mkdir -p "$to"
	echo "$release" >out/release
	cp "$tree/$image" out
	cp "$tree"/modules.{builtin,builtin.modinfo} "$to"
	module_files | sed 's|^|kernel/|' >"$to/modules.order"
	while read -r file; do
		mkdir -p "$to/kernel/${file%/*}"
		install -m644 "$tree/$file" "$to/kernel/$file"
		"${in_root[@]}" "${strip_module[@]}" "$to/kernel/$file"
	done < <(module_files)
	keep_early
	make_modules_disk
}

check_tree
# The files are too large to hash, so the cache key uses their modification times.
times=$(cd "$tree" && module_files | xargs stat -c '%n %s %y' "$image" 2>/dev/null | sha256sum) ||
	die "'$tree' lacks some of its modules; run 'make modules' there"
product=$cache/tree-kernel/$(key "$tree" "$times")

finish_if_built "$product"
lock tree-kernel
finish_if_built "$product"
use_root debian13
work=$(scratch tree-kernel)
step tree-kernel "collecting the kernel and its modules from $tree" arrange
prune "$cache/tree-kernel"
publish "$work/out" "$product"
