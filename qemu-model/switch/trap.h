/* SPDX-License-Identifier: GPL-2.0-only */
/* Trap 128, which tells the subnet manager that a link has changed. */
#ifndef VHFI_SWITCH_TRAP_H
#define VHFI_SWITCH_TRAP_H

#include "link/wait.h"
#include "switch/state.h"

#define VHFI_TRAP_SENDS         8
#define VHFI_TRAP_INTERVAL_US   G_TIME_SPAN_SECOND

/*
 * Sets PortStateChange, and schedules the trap if there is a subnet manager.
 * Only a switch knows of one by its port 0.
 */
void vhfi_trap_raise(VhfiNodeState *state);
void vhfi_trap_repress(VhfiNodeState *state, uint64_t transaction);
/* VHFI_NEVER if there is nothing to send. */
int64_t vhfi_trap_due(const VhfiNodeState *state);
/* Builds the trap that is due, and returns its port or VHFI_NO_PORT. */
unsigned vhfi_trap_build(VhfiNodeState *state, int64_t now,
                         VhfiMadPacket *packet);

#endif
