/* SPDX-License-Identifier: GPL-2.0-only */
/* The PortInfo attribute, and the port states that it drives. */
#ifndef VHFI_SWITCH_PORTINFO_H
#define VHFI_SWITCH_PORTINFO_H

#include "switch/state.h"

void vhfi_port_info_init(VhfiNodeState *state);
/* For port 0 of a switch, and for each port of an adapter that has a cable. */
void vhfi_port_info_set_address(VhfiNodeState *state, unsigned number,
                                uint64_t guid, uint16_t lid);
/* Call this when a port's link has come up or gone down. */
void vhfi_port_info_set_link(VhfiNodeState *state, unsigned port, bool up);
MadStatus vhfi_port_info_serve(VhfiNodeState *state,
                               const MadRequest *request);

#endif
