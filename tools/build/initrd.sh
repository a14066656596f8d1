#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# initrd.sh [KERNEL]: the initrd, with everything of vhfi's in a guest: init, and an archive
# with the agent, the boot script, vhfi.ko and the provider that is unpacked over the root.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

inputs=(tools/guest tools/build/initrd.sh)
kernel=$("$scripts/kernel.sh" "${1-}")
module=$("$scripts/module.sh" "${1-}")
provider=$("$scripts/provider.sh")

# product DIR: the initrd's name, for the sources in DIR.
product() {
	echo "$cache/initrd/$(key "$kernel" "$module" "$provider" "$(digest "$1" "${inputs[@]}")").cpio"
}

# depmod runs here because it would take the guest seconds.
add_module() {
	local modules

	modules=lib/modules/$(<"$kernel/release")
	mkdir overlay/usr/lib
	cp -rs "$kernel/lib/modules" overlay/usr/lib
	mkdir "overlay/usr/$modules/extra"
	"${in_root[@]}" objcopy --strip-debug "$module/vhfi.ko" "overlay/usr/$modules/extra/vhfi.ko"
	"${in_root[@]}" depmod -b overlay/usr "$(<"$kernel/release")"
	find overlay -type l -delete
	find overlay -type d -empty -delete
}

# The programs are static, so that they run in any root.
assemble() {
	local cc=("${in_root[@]}" gcc -static -O2 -s -Wall -Wextra -D_GNU_SOURCE) script

	cd "$work"
	mkdir -p initrd/{dev,root} overlay/usr/sbin
	"${cc[@]}" -o initrd/init tools/guest/init.c
	"${cc[@]}" -o overlay/usr/sbin/vhfi-agent tools/guest/{agent,command,port,refresh}.c
	"${cc[@]}" -o overlay/usr/sbin/vhfi-root tools/guest/root.c
	"${cc[@]}" -o overlay/usr/sbin/reboot tools/guest/power.c
	ln overlay/usr/sbin/{reboot,poweroff}
	for script in boot ipoib listening opensm record; do
		install "tools/guest/$script.sh" "overlay/usr/sbin/vhfi-$script"
	done
	add_module
	"${in_root[@]}" install -Ds -m644 -t overlay/usr/lib/x86_64-linux-gnu/libibverbs "$provider"/*.so
	tar -cf initrd/overlay.tar --owner=0 --group=0 -C overlay usr
	cp -r "$kernel/early" initrd/modules
	(cd initrd && find . | "${in_root[@]}" cpio -o -H newc -R 0:0) >initrd.cpio
}

finish_if_built "$(product "$top")"
lock initrd
work=$cache/work/initrd
snapshot "$work" "${inputs[@]}"
product=$(product "$work")
finish_if_built "$product"
use_root debian13
step initrd "packing the initrd" assemble
prune "$cache/initrd"
publish "$work/initrd.cpio" "$product"
