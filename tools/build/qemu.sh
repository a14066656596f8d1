#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# QEMU with the vhfi device. The product is a directory with the binary.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

finish_if_prebuilt
cd "$top"
inputs=(qemu-model/{*.[ch],meson.build,core,link} include/vhfi)
tree=$("$scripts/qemu-base.sh")

# product DIR: the binary's name, for the sources in DIR.
product() {
	echo "$cache/qemu/$(key "$tree" "$(digest "$1" "${inputs[@]}")")"
}

compile() {
	mirror "$work/qemu-model" "$tree/source/hw/vhfi"
	mirror "$work/include/vhfi" "$tree/source/include/vhfi"
	ninja -C "$tree/build" -j "$(nproc)" qemu-system-x86_64
	install -D "$tree/build/qemu-system-x86_64" "$work/out/qemu-system-x86_64"
}

finish_if_built "$(product "$top")"
lock qemu
work=$cache/work/qemu
snapshot "$work" "${inputs[@]}"
product=$(product "$work")
finish_if_built "$product"
step qemu "building the device into QEMU" compile
prune "$cache/qemu"
publish "$work/out" "$product"
