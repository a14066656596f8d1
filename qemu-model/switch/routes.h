/* SPDX-License-Identifier: GPL-2.0-only */
/* The routes with which a fabric starts, so that it needs no subnet manager. */
#ifndef VHFI_SWITCH_ROUTES_H
#define VHFI_SWITCH_ROUTES_H

#include "switch/fabric.h"

void vhfi_routes_preset(VhfiFabric *fabric);

#endif
