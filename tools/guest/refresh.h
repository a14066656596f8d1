/* SPDX-License-Identifier: GPL-2.0-only */
/* Showing the host's files as they are now, though 9p never tells of a change. */
#ifndef VHFI_AGENT_REFRESH_H
#define VHFI_AGENT_REFRESH_H

void refresh_root(void);
void refresh_mapped(void);

#endif
