/* SPDX-License-Identifier: GPL-2.0-only */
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

/* Returns the line to log, which the caller frees, or NULL to log nothing. */
static inline char *vhfi_warning_text(VhfiWarnings *warnings, int64_t now,
                                      const char *message)
{
    int64_t refilled_at = MAX(warnings->refilled_at, now) +
                          VHFI_WARNING_INTERVAL_US;
    uint64_t skipped = warnings->skipped;

    if (refilled_at - now > VHFI_WARNING_BURST * VHFI_WARNING_INTERVAL_US) {
        warnings->skipped++;
        return NULL;
    }
    *warnings = (VhfiWarnings) { .refilled_at = refilled_at };
    if (!skipped) {
        return g_strdup_printf("vhfi: %s", message);
    }
    return g_strdup_printf("vhfi: %s (and %" PRIu64
                           " earlier warnings not shown)", message, skipped);
}

static inline void G_GNUC_PRINTF(3, 4)
vhfi_warn(VhfiWarnings *warnings, int64_t now, const char *format, ...)
{
    g_autofree char *message = NULL;
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    text = vhfi_warning_text(warnings, now, message);
    if (text) {
        g_warning("%s", text);
    }
}

#endif
