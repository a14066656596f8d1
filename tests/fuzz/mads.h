/* SPDX-License-Identifier: GPL-2.0-only */
/* Management packets for a switch, as the input chooses them. */
#ifndef VHFI_FUZZ_MADS_H
#define VHFI_FUZZ_MADS_H

#include "switch/state.h"

VhfiMadPacket pick_mad(const VhfiNodeState *state, unsigned from);

#endif
