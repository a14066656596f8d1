#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The guests' root disk: stock Debian with the RDMA tools. It holds no kernel
# and nothing of ours, so that changing either leaves it valid. Guests run no
# service manager, so none of its servers starts by itself.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

packages=(rdma-core ibverbs-utils ibverbs-providers perftest infiniband-diags
	iproute2 iputils-ping pciutils kmod trace-cmd procps mount util-linux
	bash less strace linux-perf e2fsprogs xxhash netbase
	opensm rdmacm-utils python3-pyverbs qperf libfabric-bin
	nfs-kernel-server nfs-common nvme-cli
	openmpi-bin python3-mpi4py openssh-client openssh-server)
# shellcheck disable=SC2016  # mmdebstrap gives its hook the root as $1
options=(--variant=apt --architectures=amd64
	--dpkgopt='path-exclude=/usr/share/doc/*'
	--dpkgopt='path-include=/usr/share/doc/*/copyright'
	--dpkgopt='path-include=/usr/share/doc/rdma-core/tests*'
	--dpkgopt='path-exclude=/usr/share/info/*'
	--dpkgopt='path-exclude=/usr/share/locale/*'
	--dpkgopt='path-exclude=/usr/share/man/*'
	--customize-hook='rm -f "$1"/etc/ssh/ssh_host_*')
size=4G
product=$cache/image/$(key "$suite" "$size" "${packages[@]}" "${options[@]}").ext4

bootstrap() {
	debian_sources deb >"$work/sources.list"
	mmdebstrap "${options[@]}" --include="${packages[*]}" --format=tar \
		--aptopt='Acquire::Retries "3"' "$suite" - - \
		<"$work/sources.list" >"$work/root.tar"
}

# fakeroot carries the files' owners from the archive to the disk.
make_disk() {
	cd "$work"
	mkdir root
	fakeroot -s owners tar -xf root.tar -C root --numeric-owner --exclude='./dev/*'
	fakeroot -i owners mke2fs -q -t ext4 -O ^has_journal,^metadata_csum \
		-d root root.ext4 "$size"
	rm -rf root root.tar
}

finish_if_built "$product"
lock image
finish_if_built "$product"
"$scripts/packages.sh" run
work=$(scratch image)
step image-bootstrap "installing Debian for the guests (once; about 4 minutes)" bootstrap
step image-disk "making the guests' disk" make_disk
publish "$work/root.ext4" "$product"
