#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The vfio-user server. The product is a directory with vhfi-vfio-user, a script that runs the
# unmodified QEMU of Debian 13's backports on any host, and that QEMU's firmware/.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

root=$("$scripts/root.sh" vfio-user)
inputs=(qemu-model/{core,link,program,vfio-user} include/vhfi tools/build/vfio-user.sh)

# product DIR: the program's name, for the sources in DIR.
product() {
	echo "$cache/vfio-user/$(key "$root" "$(digest "$1" "${inputs[@]}")")"
}

# libvfio-user has no package of its own, and comes with the source of Debian's QEMU.
compile() {
	local flags=(-std=gnu11 -O2 -g -D_GNU_SOURCE) libraries files

	cd "$work"
	read -ra libraries < <("${in_root[@]}" pkg-config --static --cflags --libs glib-2.0 json-c)
	mapfile -t files < <(find "$library/lib" -name '*.c' ! -name tran_pipe.c | sort)
	mkdir out
	"${in_root[@]}" gcc -r -o library.o "${flags[@]}" -I"$library/include" -I/usr/include/json-c \
		"${files[@]}"
	"${in_root[@]}" gcc -static -o out/vhfi-vfio-user "${flags[@]}" -flto -Wall -Wextra \
		-fno-strict-aliasing -Iinclude -Iqemu-model -isystem "$library/include" \
		qemu-model/{vfio-user,program,core,link}/*.c library.o "${libraries[@]}"
}

wrap_qemu() {
	local lib=$root/usr/lib/x86_64-linux-gnu

	mkdir "$work/out/firmware"
	cp "$root"/usr/share/{seabios/bios-256k,qemu/{kvmvapic,linuxboot_dma,pvh}}.bin "$work/out/firmware"
	cat >"$work/out/qemu-system-x86_64" <<-END
		#!/bin/bash
		export QEMU_MODULE_DIR=${lib@Q}/qemu
		exec ${lib@Q}/ld-linux-x86-64.so.2 --library-path ${lib@Q} ${root@Q}/usr/bin/qemu-system-x86_64 "\$@"
	END
	chmod +x "$work/out/qemu-system-x86_64"
}

finish_if_built "$(product "$top")"
lock vfio-user
work=$cache/work/vfio-user
snapshot "$work" "${inputs[@]}"
product=$(product "$work")
finish_if_built "$product"
library=$("$scripts/qemu-base.sh" backports)/source/subprojects/libvfio-user
use_root vfio-user
step vfio-user "building the vfio-user server" compile
wrap_qemu
prune "$cache/vfio-user"
publish "$work/out" "$product"
