/* SPDX-License-Identifier: GPL-2.0-only */
/* SIGINT and SIGTERM, for the programs that hold ports. */
#ifndef VHFI_PROGRAM_STOP_SIGNAL_H
#define VHFI_PROGRAM_STOP_SIGNAL_H

#include <glib.h>
#include <stdbool.h>

bool vhfi_stop_signal_catch(GError **error);
/* A busy thread asks this, and a sleeping one watches the descriptor. */
bool vhfi_stop_signal_has_come(void);
int vhfi_stop_signal_fd(void);

#endif
