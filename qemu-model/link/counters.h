/* SPDX-License-Identifier: GPL-2.0-only */
/* A port's counters.  One thread at a time adds to them; any may read. */
#ifndef VHFI_LINK_COUNTERS_H
#define VHFI_LINK_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>
#include <vhfi/device.h>

typedef struct VhfiCounters {
    _Atomic uint64_t values[VHFI_NUM_DEVICE_COUNTERS];
} VhfiCounters;

/* With one writer, a locked addition would only cost time. */
static inline void vhfi_counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    uint64_t value = atomic_load_explicit(counter, memory_order_relaxed);

    atomic_store_explicit(counter, value + amount, memory_order_relaxed);
}

#define vhfi_count(counters, name, amount) \
    vhfi_counter_add(&(counters)->values[VHFI_DEVICE_COUNTER_##name], amount)

const char *vhfi_counter_name(enum vhfi_device_counter counter);
/* Lines of "name value", for g_free(). */
char *vhfi_counters_format(const VhfiCounters *counters);

#endif
