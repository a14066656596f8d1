/* SPDX-License-Identifier: GPL-2.0-only */
/* Packet rings with one producer and one consumer. */
#include <glib.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include "link/ring.h"

void vhfi_ring_init_producer(VhfiRing *ring, struct vhfi_link_ring *shared)
{
    *ring = (VhfiRing) {
        .frames = shared->frames,
        .size = VHFI_LINK_FRAMES,
        .ours = &shared->producer,
        .theirs = &shared->consumer,
        .lead = VHFI_LINK_FRAMES,
    };
}

void vhfi_ring_init_consumer(VhfiRing *ring, struct vhfi_link_ring *shared)
{
    *ring = (VhfiRing) {
        .frames = shared->frames,
        .size = VHFI_LINK_FRAMES,
        .ours = &shared->consumer,
        .theirs = &shared->producer,
    };
}

/* The frames are left untouched, so those never used take no memory. */
struct vhfi_link_ring *vhfi_ring_new(uint32_t size)
{
    return g_aligned_alloc(1, offsetof(struct vhfi_link_ring, frames) +
                           size * sizeof(struct vhfi_link_frame),
                           VHFI_CACHE_LINE);
}

void vhfi_ring_attach(struct vhfi_link_ring *shared, uint32_t size,
                      VhfiRing *producer, VhfiRing *consumer)
{
    memset(shared, 0, offsetof(struct vhfi_link_ring, frames));
    vhfi_ring_init_producer(producer, shared);
    vhfi_ring_init_consumer(consumer, shared);
    producer->lead = size;
    producer->size = size;
    consumer->size = size;
}

static void refresh_limit(VhfiRing *ring)
{
    uint32_t limit = atomic_load(&ring->theirs->count) + ring->lead;

    /* A count that went back would take away frames that are in use. */
    if (limit - ring->limit > ring->count + ring->size - ring->limit) {
        ring->broken = true;
    } else {
        ring->limit = limit;
    }
}

struct vhfi_link_frame *vhfi_ring_peek_past(VhfiRing *ring, uint32_t skip)
{
    if (ring->frames && ring->limit - ring->count <= skip) {
        refresh_limit(ring);
    }
    if (ring->limit - ring->count <= skip) {
        return NULL;
    }
    return &ring->frames[(ring->count + skip) & (ring->size - 1)];
}

struct vhfi_link_frame *vhfi_ring_peek(VhfiRing *ring)
{
    return vhfi_ring_peek_past(ring, 0);
}

void vhfi_ring_show(VhfiRing *ring)
{
    if (ring->frames) {
        atomic_store_explicit(&ring->ours->count, ring->count,
                              memory_order_release);
    }
}

/*
 * The accesses here, in refresh_limit() and in vhfi_ring_set_sleeping() are
 * sequentially consistent: either the sleeper sees the count, or we see it.
 */
bool vhfi_ring_publish(VhfiRing *ring)
{
    if (ring->count == ring->published) {
        return false;
    }
    ring->published = ring->count;
    atomic_store(&ring->ours->count, ring->count);
    return atomic_load(&ring->theirs->sleeping) &&
           atomic_exchange(&ring->theirs->sleeping, false);
}

void vhfi_ring_set_sleeping(VhfiRing *ring, bool sleeping)
{
    if (ring->frames && atomic_load(&ring->ours->sleeping) != sleeping) {
        atomic_store(&ring->ours->sleeping, sleeping);
    }
}
