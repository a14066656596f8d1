/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that management can see or change of one node: a switch, or an adapter
 * that has no guest.  It holds no pointer or descriptor, and the functions on
 * it do no input or output.
 */
#ifndef VHFI_SWITCH_STATE_H
#define VHFI_SWITCH_STATE_H

#include "switch/attributes.h"
#include "switch/portset.h"

#define VHFI_SWITCH_GROUPS 1024

typedef enum VhfiSwitchCounter {
    COUNT_LINK_DOWNED,
    COUNT_RX_ERRORS,
    COUNT_RELAY_ERRORS,
    COUNT_TX_DISCARDS,
    COUNT_VL15_DROPPED,
    COUNT_TX_WORDS,
    COUNT_RX_WORDS,
    COUNT_TX_PACKETS,
    COUNT_RX_PACKETS,
    COUNT_TX_UNICAST,
    COUNT_RX_UNICAST,
    COUNT_TX_MULTICAST,
    COUNT_RX_MULTICAST,
    COUNT_TX_WAIT,
    VHFI_SWITCH_COUNTERS
} VhfiSwitchCounter;

typedef struct VhfiPortState {
    PortState state;
    bool disabled;
    /* A manager has taken it down to INIT, and the far end is yet to hear. */
    bool retrained;
    /* PortInfo, less the states and the arrival port. */
    uint8_t info[SMP_DATA_SIZE];
    /* These two are only for a port that has a LID. */
    uint64_t guid;
    uint8_t pkeys[SMP_DATA_SIZE];
    uint64_t counters[VHFI_SWITCH_COUNTERS];
} VhfiPortState;

typedef struct VhfiTrap {
    uint64_t transaction;
    unsigned sends_left;
    int64_t due;
} VhfiTrap;

/* What NodeInfo and NodeDescription give. */
typedef struct VhfiIdentity {
    NodeType type;
    unsigned num_ports;
    uint64_t guid;
    uint64_t system_guid;
    uint32_t vendor;
    uint16_t device;
    char description[SMP_DATA_SIZE];
} VhfiIdentity;

typedef struct VhfiNodeState {
    VhfiIdentity id;
    VhfiTrap trap;
    /* SwitchInfo, less the top of the linear table. */
    uint8_t info[SMP_DATA_SIZE];
    uint16_t linear_top;
    /* Until the multicast table is set, every group has @flooded as members. */
    bool floods;
    VhfiPortSet flooded;
    VhfiPortState ports[VHFI_MAX_PORTS + 1];
    uint8_t linear[VHFI_LID_MULTICAST_BASE];
    VhfiPortSet groups[VHFI_SWITCH_GROUPS];
} VhfiNodeState;

static inline bool vhfi_state_is_switch(const VhfiNodeState *state)
{
    return state->id.type == NODE_TYPE_SWITCH;
}

/* @state must be zeroed.  vhfi_port_info_init() then sets up the ports. */
void vhfi_state_init(VhfiNodeState *state, const VhfiIdentity *id);
/* The port whose LID answers for @port: on a switch, that is port 0. */
unsigned vhfi_state_end_port(const VhfiNodeState *state, unsigned port);
/* Returns a field of port 0's PortInfo, which applies to the whole switch. */
uint64_t vhfi_state_own(const VhfiNodeState *state, MadField field);

/* The port of a switch that leads to a unicast LID, or VHFI_NO_PORT. */
unsigned vhfi_state_port_to(const VhfiNodeState *state, uint16_t dlid);
/*
 * Returns a packet's output ports, never @arrival.  Empty if it has no route.
 * VHFI_MANAGEMENT_PORT stands for the node itself.
 */
VhfiPortSet vhfi_state_route(const VhfiNodeState *state, unsigned arrival,
                             uint16_t dlid);

#endif
