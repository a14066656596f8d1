/* SPDX-License-Identifier: GPL-2.0-only */
/* The properties that control a running port.  docs/device.md lists them. */
#ifndef VHFI_LINK_PROPERTIES_H
#define VHFI_LINK_PROPERTIES_H

#include "link/port.h"

/*
 * A property is text or a boolean, and has the functions of that kind with
 * which it can be read or written.  Call them between the port's batches.
 */
typedef struct VhfiProperty {
    const char *name;
    /* The text is for g_free(). */
    char *(*get_text)(VhfiPort *port);
    bool (*set_text)(VhfiPort *port, const char *text, GError **error);
    bool (*get_bool)(const VhfiPort *port);
    bool (*set_bool)(VhfiPort *port, bool value, GError **error);
} VhfiProperty;

/* The last has no name. */
extern const VhfiProperty vhfi_port_properties[];

#endif
