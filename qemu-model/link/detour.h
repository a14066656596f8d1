/* SPDX-License-Identifier: GPL-2.0 */
/* The packets that faults have taken out of one direction's stream. */
#ifndef VHFI_LINK_DETOUR_H
#define VHFI_LINK_DETOUR_H

#include "link/record.h"

#define VHFI_DETOUR_PACKETS     8192
/* How long a reordered packet waits for another to overtake it. */
#define VHFI_REORDER_WAIT_MS    10

/* Zeroed, with @record and @direction set, it is empty. */
typedef struct VhfiDetour {
    VhfiRecord *record;
    VhfiDirection direction;
    GQueue ready;       /* these rejoin the stream before any new packet */
    GQueue reordered;   /* newest first */
    GQueue delayed;     /* soonest first */
    GQueue held;
} VhfiDetour;

/*
 * Does to a packet what @rule says, if there is one.  Returns whether the
 * packet itself goes on now; whatever that makes ready follows it.
 */
bool vhfi_detour_apply(VhfiDetour *detour, const VhfiRule *rule,
                       VhfiPacket *packet, int64_t now);
/* Makes a copy ready at once.  The caller has checked the room. */
void vhfi_detour_insert(VhfiDetour *detour, const VhfiPacket *packet);
unsigned vhfi_detour_room(const VhfiDetour *detour);

void vhfi_detour_release_held(VhfiDetour *detour);
void vhfi_detour_release_due(VhfiDetour *detour, int64_t now);
int64_t vhfi_detour_next_due(const VhfiDetour *detour);

/* The first ready packet, or NULL.  One that is taken is for g_free(). */
VhfiPacket *vhfi_detour_peek(VhfiDetour *detour);
VhfiPacket *vhfi_detour_take(VhfiDetour *detour);

void vhfi_detour_destroy(VhfiDetour *detour);

#endif
