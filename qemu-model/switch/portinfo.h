/* SPDX-License-Identifier: GPL-2.0 */
/* The PortInfo attribute, and the port states that it drives. */
#ifndef VHFI_SWITCH_PORTINFO_H
#define VHFI_SWITCH_PORTINFO_H

#include "switch/state.h"

void vhfi_port_info_init(VhfiPortState *port);
void vhfi_port_info_init_management(VhfiPortState *port);
MadStatus vhfi_port_info_serve(VhfiSwitchState *state,
                               const MadRequest *request);

#endif
