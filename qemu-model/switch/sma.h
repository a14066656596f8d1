/* SPDX-License-Identifier: GPL-2.0-only */
/* The switch's subnet management agent. */
#ifndef VHFI_SWITCH_SMA_H
#define VHFI_SWITCH_SMA_H

#include "switch/state.h"

MadStatus vhfi_sma_serve(VhfiNodeState *state, const MadRequest *request);

#endif
