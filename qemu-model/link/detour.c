/* SPDX-License-Identifier: GPL-2.0 */
/* Carrying out fault actions. */
#include <string.h>
#include "link/detour.h"
#include "link/wait.h"

typedef struct Parked {
    VhfiPacket packet;  /* first, so that freeing it frees the whole */
    int64_t due;
    uint8_t bytes[];
} Parked;

static Parked *copy_packet(const VhfiPacket *packet, int64_t due)
{
    Parked *parked = g_malloc(sizeof(*parked) + packet->length);

    memcpy(parked->bytes, packet->bytes, packet->length);
    parked->packet = *packet;
    parked->packet.bytes = parked->bytes;
    parked->due = due;
    return parked;
}

static int64_t due_of(const GList *link)
{
    return link ? ((const Parked *)link->data)->due : VHFI_NEVER;
}

static void make_ready(VhfiDetour *detour, GQueue *queue)
{
    while (queue->head) {
        g_queue_push_tail_link(&detour->ready, g_queue_pop_head_link(queue));
    }
}

/* The search starts at the end, which is nearly always the place. */
static void insert_by_due(GQueue *queue, Parked *parked)
{
    GList *before = queue->tail;

    while (before && due_of(before) > parked->due) {
        before = before->prev;
    }
    g_queue_insert_after(queue, before, parked);
}

static void drop(VhfiDetour *detour, const VhfiRule *rule,
                 const VhfiPacket *packet)
{
    vhfi_record_drop(detour->record, VHFI_DEVICE_COUNTER_drop_fault,
                     detour->direction, packet, rule);
}

static void park(VhfiDetour *detour, const VhfiRule *rule,
                 const VhfiPacket *packet, int64_t now)
{
    int64_t ms = rule->has[VHFI_KEY_MS] ? rule->value[VHFI_KEY_MS]
                                        : VHFI_REORDER_WAIT_MS;
    Parked *parked;

    if (!vhfi_detour_room(detour)) {
        drop(detour, rule, packet);
        return;
    }
    vhfi_record_hit(detour->record, detour->direction, packet, rule);
    parked = copy_packet(packet, now + ms * G_TIME_SPAN_MILLISECOND);
    switch (rule->action) {
    case VHFI_ACTION_REORDER:
        g_queue_push_head(&detour->reordered, parked);
        break;
    case VHFI_ACTION_DELAY:
        insert_by_due(&detour->delayed, parked);
        break;
    case VHFI_ACTION_HOLD:
        g_queue_push_tail(&detour->held, parked);
        break;
    default:
        g_queue_push_tail(&detour->ready, parked);
        break;
    }
}

static bool act(VhfiDetour *detour, const VhfiRule *rule, VhfiPacket *packet,
                int64_t now)
{
    switch (rule->action) {
    case VHFI_ACTION_DROP:
        drop(detour, rule, packet);
        return false;
    case VHFI_ACTION_CORRUPT:
        vhfi_record_hit(detour->record, detour->direction, packet, rule);
        packet->bad_icrc = true;
        return true;
    case VHFI_ACTION_DUPLICATE:
        park(detour, rule, packet, now);
        return true;
    default:
        park(detour, rule, packet, now);
        return false;
    }
}

bool vhfi_detour_apply(VhfiDetour *detour, const VhfiRule *rule,
                       VhfiPacket *packet, int64_t now)
{
    if (rule && !act(detour, rule, packet, now)) {
        return false;
    }
    make_ready(detour, &detour->reordered);
    return true;
}

void vhfi_detour_insert(VhfiDetour *detour, const VhfiPacket *packet)
{
    g_queue_push_tail(&detour->ready, copy_packet(packet, 0));
}

unsigned vhfi_detour_room(const VhfiDetour *detour)
{
    return VHFI_DETOUR_PACKETS - detour->ready.length -
           detour->reordered.length - detour->delayed.length -
           detour->held.length;
}

void vhfi_detour_release_held(VhfiDetour *detour)
{
    make_ready(detour, &detour->held);
}

void vhfi_detour_release_due(VhfiDetour *detour, int64_t now)
{
    if (due_of(detour->reordered.tail) <= now) {
        make_ready(detour, &detour->reordered);
    }
    while (due_of(detour->delayed.head) <= now) {
        g_queue_push_tail_link(&detour->ready,
                               g_queue_pop_head_link(&detour->delayed));
    }
}

int64_t vhfi_detour_next_due(const VhfiDetour *detour)
{
    return MIN(due_of(detour->reordered.tail), due_of(detour->delayed.head));
}

VhfiPacket *vhfi_detour_peek(VhfiDetour *detour)
{
    return detour->ready.head ? detour->ready.head->data : NULL;
}

VhfiPacket *vhfi_detour_take(VhfiDetour *detour)
{
    return detour->ready.head ? g_queue_pop_head(&detour->ready) : NULL;
}

void vhfi_detour_destroy(VhfiDetour *detour)
{
    make_ready(detour, &detour->reordered);
    make_ready(detour, &detour->delayed);
    make_ready(detour, &detour->held);
    while (detour->ready.head) {
        g_free(g_queue_pop_head(&detour->ready));
    }
}
