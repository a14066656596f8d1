/* SPDX-License-Identifier: GPL-2.0-only */
/* A node's initial state, and route look-up. */
#include <string.h>
#include "switch/state.h"

/* An adapter never touches the tables, so they take no memory. */
void vhfi_state_init(VhfiNodeState *state, const VhfiIdentity *id)
{
    state->id = *id;
    if (vhfi_state_is_switch(state)) {
        state->floods = true;
        memset(state->linear, VHFI_NO_PORT, sizeof(state->linear));
        vhfi_mad_put(state->info, SWITCH_LINEAR_CAP, sizeof(state->linear));
        vhfi_mad_put(state->info, SWITCH_MULTICAST_CAP, VHFI_SWITCH_GROUPS);
    }
}

unsigned vhfi_state_end_port(const VhfiNodeState *state, unsigned port)
{
    return vhfi_state_is_switch(state) ? VHFI_MANAGEMENT_PORT : port;
}

uint64_t vhfi_state_own(const VhfiNodeState *state, MadField field)
{
    return vhfi_mad_get(state->ports[VHFI_MANAGEMENT_PORT].info, field);
}

unsigned vhfi_state_port_to(const VhfiNodeState *state, uint16_t dlid)
{
    if (dlid > state->linear_top || state->linear[dlid] > state->id.num_ports) {
        return VHFI_NO_PORT;
    }
    return state->linear[dlid];
}

static VhfiPortSet members(const VhfiNodeState *state, unsigned arrival,
                           unsigned group)
{
    VhfiPortSet ports = { 0 };

    /* Flooding what comes from outside the spanning tree would make a loop. */
    if (state->floods && vhfi_ports_has(&state->flooded, arrival)) {
        ports = state->flooded;
    } else if (!state->floods && group < VHFI_SWITCH_GROUPS) {
        ports = state->groups[group];
    }
    vhfi_ports_put(&ports, VHFI_MANAGEMENT_PORT, false);
    return ports;
}

static unsigned unicast_port(const VhfiNodeState *state, unsigned arrival,
                             uint16_t dlid)
{
    if (dlid == VHFI_LID_PERMISSIVE) {
        return VHFI_MANAGEMENT_PORT;
    }
    if (vhfi_state_is_switch(state)) {
        return vhfi_state_port_to(state, dlid);
    }
    return dlid == vhfi_mad_get(state->ports[arrival].info, PORT_LID) ?
           VHFI_MANAGEMENT_PORT : VHFI_NO_PORT;
}

VhfiPortSet vhfi_state_route(const VhfiNodeState *state, unsigned arrival,
                             uint16_t dlid)
{
    VhfiPortSet ports = { 0 };

    if (vhfi_lid_is_multicast(dlid)) {
        ports = members(state, arrival, dlid - VHFI_LID_MULTICAST_BASE);
    } else {
        unsigned port = unicast_port(state, arrival, dlid);

        vhfi_ports_put(&ports, port, port != VHFI_NO_PORT);
    }
    vhfi_ports_put(&ports, arrival, false);
    return ports;
}
