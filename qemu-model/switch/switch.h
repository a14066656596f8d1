/* SPDX-License-Identifier: GPL-2.0-only */
/* A whole fabric, with its control socket.  docs/device.md has more. */
#ifndef VHFI_SWITCH_SWITCH_H
#define VHFI_SWITCH_SWITCH_H

#include "switch/fabric.h"

typedef struct VhfiSwitch VhfiSwitch;

typedef struct VhfiSwitchConfig {
    /* The sockets are made in here. */
    const char *directory;
    const char *wiring;
    /* Bits a second, or zero for no limit. */
    uint64_t link_rate;
    /* May be NULL. */
    const char *capture;
    uint32_t snaplen;
} VhfiSwitchConfig;

VhfiSwitch *vhfi_switch_new(const VhfiSwitchConfig *config, GError **error);
void vhfi_switch_free(VhfiSwitch *sw);
VhfiFabric *vhfi_switch_fabric(VhfiSwitch *sw);

/*
 * Does a batch of work.  If there was none it returns false, and the caller
 * sleeps on @wait and then finishes the wait.
 */
bool vhfi_switch_work(VhfiSwitch *sw, int64_t now, VhfiWait *wait);
void vhfi_switch_finish_wait(VhfiSwitch *sw, const VhfiWait *wait);

#endif
