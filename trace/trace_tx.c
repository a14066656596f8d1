// SPDX-License-Identifier: GPL-2.0
/* Apart from trace.c, because one file cannot register an enum for two trace systems. */
#include "vhfi.h"

#define CREATE_TRACE_POINTS
#include "trace_tx.h"
