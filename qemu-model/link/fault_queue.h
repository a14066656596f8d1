/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The packets of one direction that fault rules have delayed, held or copied.
 */
#ifndef VHFI_LINK_FAULT_QUEUE_H
#define VHFI_LINK_FAULT_QUEUE_H

#include "link/record.h"

#define VHFI_FAULT_QUEUE_PACKETS     8192
/* How long a reordered packet waits for another to overtake it. */
#define VHFI_REORDER_WAIT_MS    10

/* Zeroed, with @record and @direction set, it is empty. */
typedef struct VhfiFaultQueue {
    VhfiRecord *record;
    VhfiDirection direction;
    GQueue ready;       /* these rejoin the stream before any new packet */
    GQueue reordered;   /* newest first */
    GQueue delayed;     /* soonest first */
    GQueue held;
} VhfiFaultQueue;

/*
 * Applies @rule, which may be NULL, to a packet.  Returns whether the packet
 * itself continues now.  Any packets that this makes ready go after it.
 */
bool vhfi_fault_queue_apply(VhfiFaultQueue *queue, const VhfiRule *rule,
                            VhfiPacket *packet, int64_t now);
/* Makes a copy ready at once.  The caller has checked the room. */
void vhfi_fault_queue_insert(VhfiFaultQueue *queue, const VhfiPacket *packet);
unsigned vhfi_fault_queue_room(const VhfiFaultQueue *queue);

void vhfi_fault_queue_release_held(VhfiFaultQueue *queue);
void vhfi_fault_queue_release_due(VhfiFaultQueue *queue, int64_t now);
void vhfi_fault_queue_release_all(VhfiFaultQueue *queue);
int64_t vhfi_fault_queue_next_due(const VhfiFaultQueue *queue);

/* The first ready packet, or NULL.  One that is taken is for g_free(). */
VhfiPacket *vhfi_fault_queue_peek(VhfiFaultQueue *queue);
VhfiPacket *vhfi_fault_queue_take(VhfiFaultQueue *queue);

void vhfi_fault_queue_destroy(VhfiFaultQueue *queue);

#endif
