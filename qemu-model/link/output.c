/* SPDX-License-Identifier: GPL-2.0-only */
/* Filling a ring at the link's rate, and timing how long it stays full. */
#include <string.h>
#include "link/error.h"
#include "link/output.h"
#include "link/packet.h"

#define NS_PER_US       1000
#define BIT_NS_PER_BYTE (8 * NS_PER_US * (uint64_t)G_USEC_PER_SEC)
/* The most that a port makes up for, when the host has let it sleep late. */
#define CATCH_UP_US     (20 * G_TIME_SPAN_MILLISECOND)
/* A port that has had nothing to send for this long makes up for nothing. */
#define IDLE_US         G_TIME_SPAN_MILLISECOND
/*
 * With a rate, a ring holds only what takes this long to send.  More would make
 * QPs time out, and less would run dry while the host runs something else.
 */
#define QUEUE_US        (8 * G_TIME_SPAN_MILLISECOND)

bool vhfi_link_rate_check(uint64_t rate, GError **error)
{
    if (rate && rate < VHFI_MIN_LINK_RATE) {
        vhfi_set_error(error, "a link rate is at least %u bits a second",
                       VHFI_MIN_LINK_RATE);
        return false;
    }
    return true;
}

static bool has_room(VhfiOutput *output)
{
    uint32_t size = output->ring.size;
    uint64_t queue = output->rate / (G_USEC_PER_SEC / QUEUE_US) /
                     (8 * VHFI_MAX_PACKET);

    return vhfi_ring_peek_past(&output->ring,
                               queue && queue < size ? size - queue : 0);
}

/* Time counts towards the next packets only while one waits for the link. */
static void pass_time(VhfiOutput *output, int64_t now)
{
    int64_t behind = CATCH_UP_US * NS_PER_US;

    if (output->state == VHFI_OUTPUT_FULL) {
        output->waited += MIN(now, output->stalls_at) - output->looked_at;
    }
    if (output->state != VHFI_OUTPUT_BUSY) {
        behind = now - output->looked_at > IDLE_US ? 0 :
                 MAX(output->looked_at * NS_PER_US - output->idle_at_ns, 0);
    }
    output->idle_at_ns = MAX(output->idle_at_ns, now * NS_PER_US - behind);
    output->looked_at = now;
}

static VhfiOutputState look(VhfiOutput *output, int64_t now, int64_t lifetime)
{
    bool was_busy = output->state == VHFI_OUTPUT_BUSY;

    if (!output->ring.frames) {
        return VHFI_OUTPUT_DOWN;
    }
    if (output->idle_at_ns / NS_PER_US >
        now + (was_busy ? 0 : VHFI_RUN_AHEAD_US)) {
        return VHFI_OUTPUT_BUSY;
    }
    if (has_room(output)) {
        return VHFI_OUTPUT_OPEN;
    }
    if (output->state != VHFI_OUTPUT_FULL &&
        output->state != VHFI_OUTPUT_STALLED) {
        output->stalls_at = now + lifetime;
    }
    return now < output->stalls_at ? VHFI_OUTPUT_FULL : VHFI_OUTPUT_STALLED;
}

VhfiOutputState vhfi_output_state(VhfiOutput *output, int64_t now,
                                  int64_t lifetime)
{
    if (now > output->looked_at) {
        pass_time(output, now);
    }
    output->state = look(output, now, lifetime);
    return output->state;
}

void vhfi_output_put(VhfiOutput *output, const void *bytes, uint32_t length,
                     bool bad_icrc)
{
    struct vhfi_link_frame *frame = vhfi_ring_peek(&output->ring);

    if (bytes != frame->packet) {
        memcpy(frame->packet, bytes, length);
    }
    frame->length = length;
    frame->flags = bad_icrc ? VHFI_FRAME_BAD_ICRC : 0;
    vhfi_ring_advance(&output->ring);
    if (output->rate) {
        output->idle_at_ns += (length + VHFI_VCRC_SIZE) * BIT_NS_PER_BYTE /
                              output->rate;
    }
}

void vhfi_output_restart(VhfiOutput *output)
{
    output->state = VHFI_OUTPUT_OPEN;
}

void vhfi_output_want_wake_up(VhfiOutput *output, bool wanted)
{
    vhfi_ring_set_sleeping(&output->ring, wanted && !has_room(output));
}

int64_t vhfi_output_due(const VhfiOutput *output, int64_t now)
{
    int64_t due = output->state == VHFI_OUTPUT_FULL ? output->stalls_at :
                  output->state == VHFI_OUTPUT_BUSY ?
                  output->idle_at_ns / NS_PER_US : VHFI_NEVER;

    return due > now ? due : VHFI_NEVER;
}
