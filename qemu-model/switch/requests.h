/* SPDX-License-Identifier: GPL-2.0-only */
/* What the operator can ask of a fabric.  docs/device.md has the requests. */
#ifndef VHFI_SWITCH_REQUESTS_H
#define VHFI_SWITCH_REQUESTS_H

#include "link/control.h"

/* Its opaque pointer is a VhfiFabric. */
VhfiControlHandler vhfi_fabric_answer;

#endif
