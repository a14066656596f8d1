/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * With --root a node still boots from its disk, where the agent and vhfi's own
 * commands run. Only the user's commands enter the host's directory.
 */
#ifndef VHFI_AGENT_ROOT_H
#define VHFI_AGENT_ROOT_H

#define ROOT_STATE	"/run/vhfi"
/* The host's directory under its scratch layer. It exists only with --root. */
#define ROOT		ROOT_STATE "/root"
#define ROOT_SCRATCH	"/var/lib/vhfi/scratch"	/* as in boot.sh */
/* Links that run the disk's programs from within ROOT. They come last in PATH. */
#define ROOT_LINKS	ROOT_STATE "/bin"
#define DISK_PATH	"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

#endif
