/* SPDX-License-Identifier: GPL-2.0-only */
/* The text from which a fabric is built.  docs/device.md has its lines. */
#ifndef VHFI_SWITCH_WIRING_H
#define VHFI_SWITCH_WIRING_H

#include <vhfi/link.h>
#include "switch/fabric.h"

/* The switch that needs no wiring file.  It routes LID N to port N. */
#define VHFI_SWITCH_PORTS   36
#define VHFI_SWITCH_LID     (VHFI_SWITCH_PORTS + 1)
/* This is above every adapter's default GUID, which is the base plus a LID. */
#define VHFI_SWITCH_GUID    (VHFI_GUID_BASE + 0x10000)

/* Returns the text for that switch, for g_free(). */
char *vhfi_wiring_of_one_switch(unsigned num_ports);
/* Adds the nodes and cables.  The sockets are made in @directory. */
bool vhfi_wiring_build(VhfiFabric *fabric, const char *text,
                       const char *directory, GError **error);

#endif
