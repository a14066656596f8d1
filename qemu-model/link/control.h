/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The socket by which an operator controls a process.  One client at a time
 * sends one message, and gets one back.  No call blocks.
 */
#ifndef VHFI_LINK_CONTROL_H
#define VHFI_LINK_CONTROL_H

#include <glib.h>
#include "link/wait.h"

typedef struct VhfiControl VhfiControl;
/* Appends the answer to @reply, or returns false. */
typedef bool VhfiControlHandler(void *opaque, const char *request,
                                GString *reply, GError **error);

VhfiControl *vhfi_control_new(const char *path, VhfiControlHandler *handler,
                              void *opaque, GError **error);
void vhfi_control_free(VhfiControl *control);

/* Returns whether it has answered a request.  Cheap when nothing is due. */
bool vhfi_control_service(VhfiControl *control, int64_t now);
void vhfi_control_prepare_wait(const VhfiControl *control, VhfiWait *wait);
void vhfi_control_finish_wait(VhfiControl *control, const VhfiWait *wait);

#endif
