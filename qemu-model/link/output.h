/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A transmit ring, and the rate at which it may be filled.  When full it
 * pushes back, for one packet lifetime at most.
 */
#ifndef VHFI_LINK_OUTPUT_H
#define VHFI_LINK_OUTPUT_H

#include <glib.h>
#include "link/ring.h"
#include "link/wait.h"

/*
 * Bits a second.  At a lower rate, an ACK would wait behind an adapter's queued
 * data for longer than a QP's retries last.
 */
#define VHFI_MIN_LINK_RATE  100000000
/* How far a port may run ahead of its rate, so as not to sleep per packet. */
#define VHFI_RUN_AHEAD_US   200

typedef enum VhfiOutputState {
    VHFI_OUTPUT_OPEN,
    VHFI_OUTPUT_BUSY,       /* earlier packets still occupy the link */
    VHFI_OUTPUT_FULL,
    VHFI_OUTPUT_STALLED,    /* full for a lifetime */
    VHFI_OUTPUT_DOWN,
} VhfiOutputState;

typedef struct VhfiOutput {
    VhfiRing ring;
    /* Bits a second, or zero for no limit. */
    uint64_t rate;
    /* What the last look found, and when that was. */
    VhfiOutputState state;
    int64_t looked_at;
    /* While it is full: when the lifetime ends. */
    int64_t stalls_at;
    /* When the link will have sent all that was put, in nanoseconds. */
    int64_t idle_at_ns;
    /* Microseconds for which it has been found full.  Its owner takes them. */
    uint64_t waited;
} VhfiOutput;

bool vhfi_link_rate_check(uint64_t rate, GError **error);

/* Call this when there is a packet to send. */
VhfiOutputState vhfi_output_state(VhfiOutput *output, int64_t now,
                                  int64_t lifetime);
/* The output must be open.  @bytes may already be in its next frame. */
void vhfi_output_put(VhfiOutput *output, const void *bytes, uint32_t length,
                     bool bad_icrc);
/* Forgets that it was busy or full, as after a pause or on a new link. */
void vhfi_output_restart(VhfiOutput *output);

/* Asks the peer for a wake-up if the ring is full, or takes that back. */
void vhfi_output_want_wake_up(VhfiOutput *output, bool wanted);
/* When time alone will change its state, or VHFI_NEVER. */
int64_t vhfi_output_due(const VhfiOutput *output, int64_t now);

static inline bool vhfi_output_must_wait(VhfiOutputState state)
{
    return state == VHFI_OUTPUT_BUSY || state == VHFI_OUTPUT_FULL;
}

#endif
