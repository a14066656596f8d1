#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A CI job: builds rdma_read.c on the host and runs it in a lab, on a clean
# link and then on one that loses packets. The program and a capture are left
# in ./ci-output. github-workflow.yml runs this job.

set -euo pipefail
here=$(dirname "$(realpath "$0")")
PATH=$here/../tools:$PATH

mkdir -p ci-output
cc -O2 -Wall -o ci-output/rdma_read "$here/rdma_read.c" -libverbs

vhfi run --share ci-output --capture ci-output/lab.pcap --snaplen 128 -- bash -ec '
	# The lab ends with this script, so ask it now why a request failed.
	trap "vhfi explain" ERR
	vhfi perftest -- /share/rdma_read
	vhfi fault add node2 drop,dir=rx,opcode=TID_READ_RESP,rate=0.02,seed=7
	vhfi perftest -- /share/rdma_read
	vhfi fault list'
