#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The product is the source of Debian 13's rdma-core, for the headers that a provider needs.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/archive.sh
. "$scripts/archive.sh"

product=$cache/rdma-core/${suites[debian13]}

fetch() {
	cd "$work"
	private_apt "$work/apt" deb-src debian13
	apt-get "${apt_options[@]}" source --tar-only rdma-core
	mkdir out
	tar -xf rdma-core_*.orig.tar.* -C out --strip-components=1 --no-same-owner
	rm -r apt rdma-core_*
}

finish_if_built "$product"
lock rdma-core
finish_if_built "$product"
work=$(scratch rdma-core)
step rdma-core "fetching Debian's rdma-core source" fetch
publish "$work/out" "$product"
