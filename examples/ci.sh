#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A CI job: builds rdma_read.c and runs it in a lab, on a clean link and then
# on one that loses packets. The program and a capture are left in ./ci-output.
# github-workflow.yml runs this job.
#
# It compiles in vhfi's build root, which has the guests' libraries. On a host
# whose libraries are no newer than those, CC=cc saves making that root.

set -euo pipefail
here=$(dirname "$(realpath "$0")")
PATH=$here/../tools:$PATH
tools=$(dirname "$(realpath "$(command -v vhfi)")")
distro=debian13

compiler=("$tools/build/enter.sh" "$distro" gcc)
[[ -z ${CC-} ]] || read -ra compiler <<<"$CC"

# The build root sees only the working directory.
mkdir -p ci-output
"${compiler[@]}" -O2 -Wall -o ci-output/rdma_read -x c - -libverbs <"$here/rdma_read.c"

vhfi run --distro "$distro" --share ci-output \
	--capture ci-output/lab.pcap --snaplen 128 -- bash -ec '
	# The lab ends with this script, so ask it now why a request failed.
	trap "vhfi explain" ERR
	vhfi perftest -- /share/rdma_read
	vhfi fault add node2 drop,dir=rx,opcode=TID_READ_RESP,rate=0.02,seed=7
	vhfi perftest -- /share/rdma_read
	vhfi fault list'
