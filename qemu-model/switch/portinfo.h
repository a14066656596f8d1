/* SPDX-License-Identifier: GPL-2.0-only */
/* The PortInfo attribute, and the port states that it drives. */
#ifndef VHFI_SWITCH_PORTINFO_H
#define VHFI_SWITCH_PORTINFO_H

#include "switch/state.h"

void vhfi_port_info_init(VhfiSwitchState *state);
/* Call this when a port's link has come up or gone down. */
void vhfi_port_info_set_link(VhfiSwitchState *state, unsigned port, bool up);
MadStatus vhfi_port_info_serve(VhfiSwitchState *state,
                               const MadRequest *request);

#endif
