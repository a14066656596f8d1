/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Copying the payloads of joined packets out of the receive ring.  It runs in
 * the guest's thread, so it uses none of the adapter's state.
 */
#ifndef VHFI_CORE_COPY_H
#define VHFI_CORE_COPY_H

#include "core/host.h"

/* Executes the VHFI_DESC_COPY at @addr.  Returns what went wrong, or NULL. */
const char *vhfi_copy_execute(const VhfiHost *host, uint64_t addr);

#endif
