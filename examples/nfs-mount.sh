#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# nfs-mount.sh [ADDRESS [OPTIONS]]: serve node1's /srv/nfs over RDMA, unless that
# is done already, and mount it at node2's /mnt/nfs with these mount options.
#
# ADDRESS is node1's, and chooses the adapter: node1-ib (the default) for vhfi,
# or node1 for a Soft-RoCE device on eth0.

set -euo pipefail
PATH=$(dirname "$(realpath "$0")")/../tools:$PATH
address=${1:-node1-ib}
options=${2:-vers=4.2}

if [[ $address == *-ib ]] && ! vhfi exec node2 -- test -d /sys/module/ib_ipoib; then
	echo "NFS over vhfi needs a lab from 'vhfi up --sm'" >&2
	exit 1
fi

vhfi exec node1 -- bash -e <<'END'
if grep -qs '^rdma 20049' /proc/fs/nfsd/portlist; then
	exit
fi
modprobe -a nfsd rpcrdma
mount -t nfsd nfsd /proc/fs/nfsd
# A server with over 4 GiB of memory allows calls of 1 MiB. A guest would stop at 128 KiB.
echo 1048576 >/proc/fs/nfsd/max_block_size
mount --mkdir -t tmpfs nfs /srv/nfs
mount --mkdir -t rpc_pipefs sunrpc /run/rpc_pipefs
mkdir -p /run/rpcbind

# nfsdcld tells a new server that it has no former clients to wait 90 s for.
# The server gives it only a second, so it must be watching before that starts.
nfsdcld
until grep -qs ^inotify /proc/"$(pidof nfsdcld)"/fdinfo/*; do
	pidof -q nfsdcld
	sleep 0.1
done

rpcbind
exportfs -i -o rw,fsid=0,insecure,no_root_squash,no_subtree_check '*:/srv/nfs'
rpc.mountd
rpc.nfsd --rdma=20049
END

# Version 3 names the server's directory; version 4 starts at the export with fsid 0.
case ,$options, in
*vers=3,*) path=/srv/nfs options+=,nolock ;;
*) path=/ ;;
esac

vhfi exec node2 -- modprobe -a nfsv3 nfsv4 rpcrdma
vhfi exec node2 -- mount --mkdir -t nfs -o "proto=rdma,port=20049,$options" \
	"$address:$path" /mnt/nfs
