/* SPDX-License-Identifier: GPL-2.0-only */
/* Counters as text. */
#include <glib.h>
#include <inttypes.h>
#include "link/counters.h"

#define COUNTER_NAME(name) { #name },
static const struct {
    const char *name;
} counter_list[] = { VHFI_DEVICE_COUNTERS(COUNTER_NAME) };

const char *vhfi_counter_name(enum vhfi_device_counter counter)
{
    return counter_list[counter].name;
}

char *vhfi_counters_format(const VhfiCounters *counters)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(counter_list); i++) {
        g_string_append_printf(text, "%s %" PRIu64 "\n", counter_list[i].name,
                               atomic_load(&counters->values[i]));
    }
    return g_string_free(text, FALSE);
}
