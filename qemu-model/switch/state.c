/* SPDX-License-Identifier: GPL-2.0-only */
/* The switch's initial state, and route look-up. */
#include <string.h>
#include "switch/state.h"

void vhfi_state_init(VhfiSwitchState *state, unsigned num_ports)
{
    memset(state, 0, sizeof(*state));
    state->num_ports = num_ports;
    state->floods = true;
    state->linear_top = VHFI_SWITCH_LID;
    memset(state->linear, VHFI_NO_PORT, sizeof(state->linear));
    state->linear[VHFI_SWITCH_LID] = VHFI_MANAGEMENT_PORT;
    for (unsigned port = 1; port <= num_ports; port++) {
        state->linear[port] = port;
    }
    vhfi_mad_put(state->info, SWITCH_LINEAR_CAP, sizeof(state->linear));
    vhfi_mad_put(state->info, SWITCH_MULTICAST_CAP, VHFI_SWITCH_GROUPS);
    vhfi_mad_put(state->pkeys, MAD_FIELD(0, 16), PKEY_DEFAULT);
}

uint64_t vhfi_state_own(const VhfiSwitchState *state, MadField field)
{
    return vhfi_mad_get(state->ports[VHFI_MANAGEMENT_PORT].info, field);
}

/* Every port but port 0. */
static VhfiPortSet external_ports(const VhfiSwitchState *state)
{
    return ((1ULL << state->num_ports) - 1) << 1;
}

unsigned vhfi_state_port_to(const VhfiSwitchState *state, uint16_t dlid)
{
    if (dlid > state->linear_top || state->linear[dlid] > state->num_ports) {
        return VHFI_NO_PORT;
    }
    return state->linear[dlid];
}

static VhfiPortSet members(const VhfiSwitchState *state, unsigned group)
{
    VhfiPortSet external = external_ports(state);

    if (state->floods) {
        return external;
    }
    return group < VHFI_SWITCH_GROUPS ? state->groups[group] & external : 0;
}

VhfiPortSet vhfi_state_route(const VhfiSwitchState *state, unsigned arrival,
                             uint16_t dlid)
{
    unsigned port;

    if (vhfi_lid_is_multicast(dlid)) {
        return members(state, dlid - VHFI_LID_MULTICAST_BASE) &
               ~(1ULL << arrival);
    }
    port = dlid == VHFI_LID_PERMISSIVE ? VHFI_MANAGEMENT_PORT
                                       : vhfi_state_port_to(state, dlid);
    return port == VHFI_NO_PORT || port == arrival ? 0 : 1ULL << port;
}
