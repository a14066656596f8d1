#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# initrd.sh [KERNEL]: the initrd, with everything of vhfi's in a guest: init, and an archive
# with the agent, its scripts and settings, vhfi.ko and the provider, which is
# unpacked over the root.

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

# depmod runs here because it would take the guest minutes. Even here it takes seconds, so its
# index is kept until vhfi.ko needs other modules or answers to other names.
add_module() {
	local release modules links index

	release=$(<"$kernel/release")
	modules=usr/lib/modules/$release
	mkdir -p "overlay/$modules/extra"
	"${in_root[@]}" objcopy --strip-debug "$module/vhfi.ko" "overlay/$modules/extra/vhfi.ko"
	links=$("${in_root[@]}" modinfo "$module/vhfi.ko" | grep -E '^(depends|alias|softdep):')
	index=$cache/module-index/$(key "$kernel" "$links")
	if [[ ! -d $index ]]; then
		mkdir -p all/lib index "${index%/*}"
		cp -rs "$kernel/lib/modules" all/lib
		cp -r "overlay/$modules/extra" "all/lib/modules/$release"
		"${in_root[@]}" depmod -b all "$release"
		# kmod reads only the binary forms of the two largest.
		find "all/lib/modules/$release" -maxdepth 1 -type f ! -name modules.alias \
			! -name modules.symbols -exec mv -t index {} +
		prune "${index%/*}"
		mv -T index "$index"
	fi
	cp "$index"/* "overlay/$modules"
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
	for script in boot ipoib listening opensm record reset sshd watch-cm; do
		install "tools/guest/$script.sh" "overlay/usr/sbin/vhfi-$script"
	done
	add_module
	"${in_root[@]}" install -Ds -m644 -t overlay/usr/lib/x86_64-linux-gnu/libibverbs "$provider"/*.so
	cp -r tools/guest/etc overlay
	tar -cf initrd/overlay.tar --owner=0 --group=0 --mode=go=u-w -C overlay etc usr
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
