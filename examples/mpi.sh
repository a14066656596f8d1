#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# mpi.sh [PROGRAM.py]: runs an mpi4py program, by default mpi_exchange.py, with
# one rank on each of four nodes, over libfabric. A plain mpirun would use UCX.
#
#   tools/vhfi run --nodes 4 --sm -- examples/mpi.sh

set -euo pipefail
here=$(dirname "$(realpath "$0")")
PATH=$here/../tools:$PATH
program=${1:-$here/mpi_exchange.py}
nodes=(node1 node2 node3 node4)

if ! vhfi exec "${nodes[-1]}" -- test -d /sys/module/ib_ipoib; then
	echo "the job needs a lab from 'vhfi up --nodes ${#nodes[@]} --sm'" >&2
	exit 1
fi

for node in "${nodes[@]}"; do
	vhfi exec "$node" -- sh -c 'cat >job.py' <"$program"
done

# Each rank looks up the name of its node's IPoIB interface.
# shellcheck disable=SC2016
rank='set -- $(ip -brief address show to 10.1.0.0/24); FI_VERBS_IFACE=$1 exec python3 job.py'

# Messages go through libfabric's verbs provider and nothing else, so the job
# fails rather than fall back to TCP. Only its start-up uses eth0.
# Under Debian 13's Open MPI, libfabric's cache of MRs misses memory that free()
# returns to the kernel, and data then lands in the old pages. So the cache is off.
vhfi exec node1 -- mpirun --host "$(IFS=, && echo "${nodes[*]}")" \
	--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'verbs;ofi_rxm' \
	--mca btl self --mca osc '^ucx,rdma' --mca oob_tcp_if_include eth0 --mca plm_rsh_no_tree_spawn 1 \
	-x 'FI_PROVIDER=verbs,ofi_rxm' -x FI_UNIVERSE_SIZE=${#nodes[@]} -x FI_MR_CACHE_MAX_COUNT=0 \
	sh -c "$rank" </dev/null
