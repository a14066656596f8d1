# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# How to run QEMU's build system on the device. Source it after lib.sh.

model_inputs=("$top"/qemu-model/*.[ch] qemu-model/{trace-events,meson.build,core,link} include/vhfi)
model_inputs=("${model_inputs[@]#"$top"/}")

# build_in_qemu DIR TREE TARGET...: build with the copy of the device that is in DIR, in a tree
# of qemu-base.sh. Hold that tree's lock, and use the root debian13.
build_in_qemu() {
	mirror "$1/qemu-model" "$2/source/hw/vhfi"
	mirror "$1/include/vhfi" "$2/source/include/vhfi"
	"${in_root[@]}" ninja -C "$2/build" -j "$(nproc)" "${@:3}"
}
