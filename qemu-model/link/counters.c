/* SPDX-License-Identifier: GPL-2.0 */
/* Counters as text. */
#include <glib.h>
#include <inttypes.h>
#include "link/counters.h"

#define COUNTER_NAME(name) [VHFI_DEVICE_COUNTER_##name] = #name,
static const char *const names[] = { VHFI_DEVICE_COUNTERS(COUNTER_NAME) };

char *vhfi_counters_format(const VhfiCounters *counters)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_string_append_printf(text, "%s %" PRIu64 "\n", names[i],
                               atomic_load(&counters->values[i]));
    }
    return g_string_free(text, FALSE);
}
