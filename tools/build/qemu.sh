#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# qemu.sh [backports]: QEMU with the vhfi device. The product is a directory with the binary
# and, in firmware/, what it loads into a guest.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/model.sh
. "$scripts/model.sh"

finish_if_prebuilt .
tree=$("$scripts/qemu-base.sh" "$@")
firmware=(/usr/share/seabios/bios-256k.bin /usr/share/qemu/{kvmvapic,linuxboot_dma,pvh}.bin)

# product DIR: the binary's name, for the sources in DIR.
product() {
	echo "$cache/qemu/$(key "$tree" "${firmware[@]}" "$(digest "$1" "${model_inputs[@]}")")"
}

compile() {
	build_in_qemu "$work" "$tree" qemu-system-x86_64
	install -Dt "$work/out" "$tree/build/qemu-system-x86_64"
	"${in_root[@]}" install -Dm644 -t "$work/out/firmware" "${firmware[@]}"
}

finish_if_built "$(product "$top")"
lock "qemu${1:+-$1}"
work=$cache/work/qemu${1:+-$1}
snapshot "$work" "${model_inputs[@]}"
product=$(product "$work")
finish_if_built "$product"
use_root debian13
what="QEMU (once; about 5 minutes on two cores)"
[[ ! -e $tree/build/qemu-system-x86_64 ]] || what="the device into QEMU"
step "qemu${1:+-$1}" "building $what" compile
prune "$cache/qemu"
publish "$work/out" "$product"
