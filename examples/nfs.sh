#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Writes a file from node2 to node1 by NFS/RDMA, and reads it back.
#
#   tools/vhfi run --sm -- examples/nfs.sh

set -euo pipefail
here=$(dirname "$(realpath "$0")")
PATH=$here/../tools:$PATH

"$here/nfs-mount.sh" node1-ib vers=4.2

vhfi exec node2 -- bash -e <<'END'
trap 'rm -f /run/original /mnt/nfs/example; umount /mnt/nfs' EXIT
findmnt --noheadings --output SOURCE,OPTIONS /mnt/nfs
head -c 16M /dev/urandom >/run/original

# The server fetches what is written by RDMA READ, and sends what is read by
# RDMA WRITE. Direct I/O keeps the client's cache out of it.
dd if=/run/original of=/mnt/nfs/example bs=1M oflag=direct
dd if=/mnt/nfs/example bs=1M iflag=direct | cmp - /run/original
echo "read back what was written"
END

vhfi exec node1 -- bash -e <<'END'
cd /sys/bus/pci/drivers/vhfi/*/infiniband/*/ports/1/hw_counters
echo "node1 has done $(<tid_reads) READs by TID RDMA"
END
