/* SPDX-License-Identifier: GPL-2.0-only */
/* A crossbar with a listening cable on each port.  docs/switch.md has more. */
#ifndef VHFI_SWITCH_SWITCH_H
#define VHFI_SWITCH_SWITCH_H

#include "link/wait.h"
#include "switch/state.h"

typedef struct VhfiSwitch VhfiSwitch;

typedef struct VhfiSwitchConfig {
    /* Port N's socket is portN.sock in here. */
    const char *directory;
    unsigned num_ports;
    /* May be NULL. */
    const char *capture;
    uint32_t snaplen;
} VhfiSwitchConfig;

VhfiSwitch *vhfi_switch_new(const VhfiSwitchConfig *config, GError **error);
void vhfi_switch_free(VhfiSwitch *sw);
const VhfiSwitchState *vhfi_switch_state(const VhfiSwitch *sw);

/*
 * Does a batch of work.  If there was none it returns false, and the caller
 * sleeps on @wait and then finishes the wait.
 */
bool vhfi_switch_work(VhfiSwitch *sw, int64_t now, VhfiWait *wait);
void vhfi_switch_finish_wait(VhfiSwitch *sw, const VhfiWait *wait);

#endif
