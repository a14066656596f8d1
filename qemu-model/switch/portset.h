/* SPDX-License-Identifier: GPL-2.0-only */
/* A set of one node's port numbers. */
#ifndef VHFI_SWITCH_PORTSET_H
#define VHFI_SWITCH_PORTSET_H

#include <stdbool.h>
#include <stdint.h>

#define VHFI_MANAGEMENT_PORT    0
#define VHFI_MAX_PORTS          254
#define VHFI_NO_PORT            0xff

typedef struct VhfiPortSet {
    uint64_t words[(VHFI_NO_PORT + 1) / 64];
} VhfiPortSet;

static inline bool vhfi_ports_has(const VhfiPortSet *set, unsigned port)
{
    return set->words[port / 64] >> port % 64 & 1;
}

static inline void vhfi_ports_put(VhfiPortSet *set, unsigned port, bool member)
{
    set->words[port / 64] &= ~(1ULL << port % 64);
    set->words[port / 64] |= (uint64_t)member << port % 64;
}

/* The lowest member from @port on, or VHFI_NO_PORT. */
static inline unsigned vhfi_ports_next(const VhfiPortSet *set, unsigned port)
{
    for (; port < VHFI_NO_PORT; port = (port / 64 + 1) * 64) {
        uint64_t rest = set->words[port / 64] >> port % 64;

        if (rest) {
            return port + __builtin_ctzll(rest);
        }
    }
    return VHFI_NO_PORT;
}

static inline bool vhfi_ports_is_empty(const VhfiPortSet *set)
{
    return vhfi_ports_next(set, 0) == VHFI_NO_PORT;
}

#endif
