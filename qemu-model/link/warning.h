/* SPDX-License-Identifier: GPL-2.0 */
/* Warnings that a guest or a peer can provoke, and must not fill a log with. */
#ifndef VHFI_LINK_WARNING_H
#define VHFI_LINK_WARNING_H

#include <glib.h>
#include <inttypes.h>

/* After a burst of this many, one warning passes in each interval. */
#define VHFI_WARNING_BURST          64
#define VHFI_WARNING_INTERVAL_US    G_TIME_SPAN_SECOND

/* Zeroed, it allows a whole burst.  One thread at a time may use it. */
typedef struct VhfiWarnings {
    /* When a whole burst will be allowed again. */
    int64_t refilled_at;
    uint64_t skipped;
} VhfiWarnings;

static inline void G_GNUC_PRINTF(3, 4)
vhfi_warn(VhfiWarnings *warnings, int64_t now, const char *format, ...)
{
    int64_t refilled_at = MAX(warnings->refilled_at, now) +
                        VHFI_WARNING_INTERVAL_US;
    g_autofree char *text = NULL;
    va_list args;

    if (refilled_at - now > VHFI_WARNING_BURST * VHFI_WARNING_INTERVAL_US) {
        warnings->skipped++;
        return;
    }
    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    if (warnings->skipped) {
        g_warning("vhfi: %s (and %" PRIu64 " earlier warnings not shown)", text,
                  warnings->skipped);
    } else {
        g_warning("vhfi: %s", text);
    }
    *warnings = (VhfiWarnings) { .refilled_at = refilled_at };
}

#endif
