#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The product is a program that times the host's memcpy, as a baseline for the benchmark.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

source=tools/vhfilab/bench/memcpy.c
product=$cache/memcpy/$(digest "$top" "$source" tools/build/memcpy.sh)

finish_if_built "$product"
lock memcpy
finish_if_built "$product"
work=$(scratch memcpy)
cp "$top/$source" "$work"
use_root debian13
step memcpy "building the memcpy benchmark" \
	"${in_root[@]}" gcc -static -O2 -Wall -Wextra -o "$work/memcpy" "$work/memcpy.c"
prune "$cache/memcpy"
publish "$work/memcpy" "$product"
