/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that management can see or change: ports, tables and counters.  It holds
 * no pointer or descriptor, and the functions on it do no input or output.
 */
#ifndef VHFI_SWITCH_STATE_H
#define VHFI_SWITCH_STATE_H

#include <vhfi/link.h>
#include "switch/attributes.h"

#define VHFI_SWITCH_MAX_PORTS   36
/* Initially LID N is routed to port N. */
#define VHFI_SWITCH_LID         (VHFI_SWITCH_MAX_PORTS + 1)
/* This is above every adapter's default GUID, which is the base plus a LID. */
#define VHFI_SWITCH_GUID        (VHFI_GUID_BASE + 0x10000)
#define VHFI_SWITCH_GROUPS      1024
#define VHFI_MANAGEMENT_PORT    0
#define VHFI_NO_PORT            0xff

/* Bit N stands for port N. */
typedef uint64_t VhfiPortSet;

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
    VHFI_SWITCH_COUNTERS
} VhfiSwitchCounter;

typedef struct VhfiPortState {
    PortState state;
    bool disabled;
    /* PortInfo, less the states and the arrival port. */
    uint8_t info[SMP_DATA_SIZE];
    uint64_t counters[VHFI_SWITCH_COUNTERS];
} VhfiPortState;

typedef struct VhfiTrap {
    uint64_t transaction;
    unsigned sends_left;
    int64_t due;
} VhfiTrap;

typedef struct VhfiSwitchState {
    unsigned num_ports;
    VhfiPortState ports[VHFI_SWITCH_MAX_PORTS + 1];
    /* SwitchInfo, less the top of the linear table. */
    uint8_t info[SMP_DATA_SIZE];
    uint8_t pkeys[SMP_DATA_SIZE];
    uint16_t linear_top;
    uint8_t linear[VHFI_LID_MULTICAST_BASE];
    bool floods;
    VhfiPortSet groups[VHFI_SWITCH_GROUPS];
    VhfiTrap trap;
} VhfiSwitchState;

/* Sets up the tables.  vhfi_port_info_init() then sets up the ports. */
void vhfi_state_init(VhfiSwitchState *state, unsigned num_ports);
/* Returns a field of port 0's PortInfo, which applies to the whole switch. */
uint64_t vhfi_state_own(const VhfiSwitchState *state, MadField field);

/* The port that leads to a unicast LID, or VHFI_NO_PORT. */
unsigned vhfi_state_port_to(const VhfiSwitchState *state, uint16_t dlid);
/*
 * Returns a packet's output ports, never @arrival.  Empty if it has no route.
 */
VhfiPortSet vhfi_state_route(const VhfiSwitchState *state, unsigned arrival,
                             uint16_t dlid);

#endif
