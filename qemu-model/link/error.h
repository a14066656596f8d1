/* SPDX-License-Identifier: GPL-2.0-only */
/* Errors are one line for a person to read, so they have no codes. */
#ifndef VHFI_LINK_ERROR_H
#define VHFI_LINK_ERROR_H

#include <glib.h>

#define vhfi_set_error(error, ...) \
    g_set_error(error, g_quark_from_static_string("vhfi"), 0, __VA_ARGS__)

#endif
