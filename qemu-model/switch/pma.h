/* SPDX-License-Identifier: GPL-2.0-only */
/* The switch's performance management agent. */
#ifndef VHFI_SWITCH_PMA_H
#define VHFI_SWITCH_PMA_H

#include "switch/state.h"

/* Both counter attributes begin with these. */
enum {
    COUNTERS_PORT_SELECT    = MAD_FIELD(8, 8),
    COUNTERS_SELECT         = MAD_FIELD(16, 16),
};

#define COUNTERS_ALL_PORTS 0xff

MadStatus vhfi_pma_serve(VhfiNodeState *state, const MadRequest *request);

#endif
