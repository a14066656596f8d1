/* SPDX-License-Identifier: GPL-2.0-only */
/* A port's properties on a control socket: "get NAME" and "set NAME VALUE". */
#ifndef VHFI_VFIO_USER_REQUESTS_H
#define VHFI_VFIO_USER_REQUESTS_H

#include "link/control.h"

/* Its opaque pointer is a VhfiPort. */
VhfiControlHandler vhfi_port_answer;

#endif
