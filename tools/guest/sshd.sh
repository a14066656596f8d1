#!/bin/dash
# SPDX-License-Identifier: GPL-2.0-only
#
# vhfi-sshd: unless port 22 has a server, start one that lets root in with no password.
# Only the lab's own nodes can reach it. The agent runs this when ssh knocks.

set -eu
key=/etc/ssh/ssh_host_ed25519_key

[ -z "$(ss -Hltn sport = 22)" ] || exit 0
[ -e $key ] || ssh-keygen -q -t ed25519 -N '' -f $key
sed -i 's/^root:[*!]*:/root::/' /etc/shadow
mkdir -p /run/sshd
exec /usr/sbin/sshd -h $key -o UsePAM=no -o PermitRootLogin=yes -o PermitEmptyPasswords=yes
