/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The socket by which an operator pulls cables and reads the record.
 * docs/switch.md has its requests.  No call blocks.
 */
#ifndef VHFI_SWITCH_CONTROL_H
#define VHFI_SWITCH_CONTROL_H

#include "switch/fabric.h"

typedef struct VhfiControl VhfiControl;

VhfiControl *vhfi_control_new(const char *path, VhfiFabric *fabric,
                              GError **error);
void vhfi_control_free(VhfiControl *control);

/* Returns whether it has answered a request.  Cheap when nothing is due. */
bool vhfi_control_service(VhfiControl *control, int64_t now);
void vhfi_control_prepare_wait(const VhfiControl *control, VhfiWait *wait);
void vhfi_control_finish_wait(VhfiControl *control, const VhfiWait *wait);

#endif
