#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# image.sh [DISTRO]: the guests' root disk, stock Debian with the RDMA tools. It holds no kernel
# and nothing of ours, so that changing either leaves it valid. Guests run no
# service manager, so none of its servers starts by itself.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/build/archive.sh
. "$scripts/archive.sh"

distro=${1:-debian12}
[[ ${suites[$distro]-} ]] || die "usage: image.sh [debian12|debian13]"
packages=(rdma-core ibverbs-utils ibverbs-providers perftest infiniband-diags
	iproute2 iputils-ping pciutils kmod trace-cmd procps mount util-linux
	bash less strace linux-perf e2fsprogs xxhash netbase
	opensm rdmacm-utils python3-pyverbs qperf libfabric-bin ucx-utils
	nfs-kernel-server nfs-common nvme-cli
	openmpi-bin python3-mpi4py openssh-client openssh-server)
# shellcheck disable=SC2016  # mmdebstrap gives its hook the root as $1
options=(--variant=apt --dpkgopt='path-include=/usr/share/doc/rdma-core/tests*'
	--customize-hook='rm -f "$1"/etc/ssh/ssh_host_*')
size=4G
product=$cache/image/$(key "$distro" "$size" "${packages[@]}" "${options[@]}").ext4

install_debian() {
	bootstrap "$distro" "${options[@]}" --include="${packages[*]}" >"$work/root.tar"
}

# Some of the files' names are not ASCII.
make_disk() {
	cd "$work"
	"${in_root[@]}" env LC_ALL=C.UTF-8 "${make_ext4[@]}" -d root.tar root.ext4 "$size"
	rm root.tar
}

finish_if_prebuilt "image-$distro"
finish_if_built "$product"
lock "image-$distro"
finish_if_built "$product"
"$scripts/packages.sh" run
work=$(scratch "image-$distro")
step "image-$distro" "installing Debian for the guests (once; about 2 minutes)" install_debian
use_root debian13
step "image-$distro-disk" "making the guests' disk" make_disk
publish "$work/root.ext4" "$product"
