/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One end of a packet ring.  Each end keeps a private count and publishes it in
 * batches.  It validates the other end's count, and trusts no shared state.
 */
#ifndef VHFI_LINK_RING_H
#define VHFI_LINK_RING_H

#include <stdbool.h>
#include <vhfi/link.h>

typedef struct VhfiRing {
    struct vhfi_link_frame *frames;     /* NULL while detached */
    struct vhfi_link_cursor *ours;
    struct vhfi_link_cursor *theirs;
    uint32_t size;                      /* in frames; a power of two */
    /* How far this end may be ahead of the other. */
    uint32_t lead;
    uint32_t count;
    uint32_t published;
    /* The count at which to look at the other end again. */
    uint32_t limit;
    /* The other end has published an impossible count. */
    bool broken;
} VhfiRing;

void vhfi_ring_init_producer(VhfiRing *ring, struct vhfi_link_ring *shared);
void vhfi_ring_init_consumer(VhfiRing *ring, struct vhfi_link_ring *shared);
/* A ring with both ends in this process.  Free it with g_aligned_free(). */
struct vhfi_link_ring *vhfi_ring_new(uint32_t size);
/* Makes such a ring empty, and attaches its ends. */
void vhfi_ring_attach(struct vhfi_link_ring *shared, uint32_t size,
                      VhfiRing *producer, VhfiRing *consumer);

/* The next frame to fill or to read, or NULL if there is none yet. */
struct vhfi_link_frame *vhfi_ring_peek(VhfiRing *ring);
/* As vhfi_ring_peek(), for the frame that is @skip after that one. */
struct vhfi_link_frame *vhfi_ring_peek_past(VhfiRing *ring, uint32_t skip);

/* The frame stays this end's until vhfi_ring_publish(). */
static inline void vhfi_ring_advance(VhfiRing *ring)
{
    ring->count++;
}

/* Lets an end that is awake go on.  vhfi_ring_publish() must still follow. */
void vhfi_ring_show(VhfiRing *ring);
/* Returns whether the other end must be woken. */
bool vhfi_ring_publish(VhfiRing *ring);
void vhfi_ring_set_sleeping(VhfiRing *ring, bool sleeping);

#endif
