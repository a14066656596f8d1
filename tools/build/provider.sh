#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The product is a directory with the provider for Debian 13 guests, libvhfi-rdmavN.so.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

inputs=(provider include/vhfi/{abi,refusal,wire}.h tools/build/provider.sh)

# product DIR: the provider's directory, for the sources in DIR.
product() {
	echo "$cache/provider/$(digest "$1" "${inputs[@]}")"
}

compile() {
	"${in_root[@]}" make -C "$work/provider" RDMA_CORE="$rdma_core" O="$work/out"
	rm -r "$work/out/private"
}

finish_if_built "$(product "$top")"
rdma_core=$("$scripts/rdma-core.sh")
lock provider
work=$cache/work/provider
snapshot "$work" "${inputs[@]}"
product=$(product "$work")
finish_if_built "$product"
use_root debian13
step provider "building the provider" compile
prune "$cache/provider"
publish "$work/out" "$product"
