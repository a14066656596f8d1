#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The switch. The product is a directory with vhfi-switch.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

finish_if_prebuilt .
inputs=(qemu-model/{link,program,switch} include/vhfi tools/build/switch.sh)

# product DIR: the program's name, for the sources in DIR.
product() {
	echo "$cache/switch/$(digest "$1" "${inputs[@]}")"
}

compile() {
	local glib

	cd "$work"
	read -ra glib < <("${in_root[@]}" pkg-config --static --cflags --libs glib-2.0)
	mkdir out
	"${in_root[@]}" gcc -static -std=gnu11 -O2 -g -flto -Wall -Wextra -fno-strict-aliasing \
		-D_GNU_SOURCE -Iinclude -Iqemu-model -o out/vhfi-switch \
		qemu-model/{switch,program,link}/*.c "${glib[@]}"
}

finish_if_built "$(product "$top")"
lock switch
work=$cache/work/switch
snapshot "$work" "${inputs[@]}"
product=$(product "$work")
finish_if_built "$product"
use_root debian13
step switch "building the switch" compile
prune "$cache/switch"
publish "$work/out" "$product"
