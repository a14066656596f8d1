/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The adapter as a PCI Express function that one vfio-user client at a time
 * can attach.  One thread does everything.
 */
#ifndef VHFI_VFIO_USER_FUNCTION_H
#define VHFI_VFIO_USER_FUNCTION_H

#include "link/port.h"

typedef struct VhfiFunction VhfiFunction;

/* @port remains the caller's.  Its link is down while no client is attached. */
VhfiFunction *vhfi_function_new(const char *path, VhfiPort *port, uint16_t lid,
                                uint64_t guid, GError **error);
void vhfi_function_free(VhfiFunction *function);

/* These are as vhfi_adapter_work() and vhfi_adapter_finish_wait(). */
bool vhfi_function_work(VhfiFunction *function, VhfiWait *wait);
void vhfi_function_finish_wait(VhfiFunction *function, const VhfiWait *wait);

#endif
