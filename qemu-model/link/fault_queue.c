/* SPDX-License-Identifier: GPL-2.0-only */
/* Carrying out fault actions. */
#include <string.h>
#include "link/fault_queue.h"
#include "link/wait.h"

typedef struct QueuedPacket {
    VhfiPacket packet;  /* first, so that freeing it frees the whole */
    int64_t due;
    uint8_t bytes[];
} QueuedPacket;

static QueuedPacket *copy_packet(const VhfiPacket *packet, int64_t due)
{
    QueuedPacket *queued = g_malloc(sizeof(*queued) + packet->length);

    memcpy(queued->bytes, packet->bytes, packet->length);
    queued->packet = *packet;
    queued->packet.bytes = queued->bytes;
    queued->due = due;
    return queued;
}

static int64_t due_of(const GList *link)
{
    return link ? ((const QueuedPacket *)link->data)->due : VHFI_NEVER;
}

static void make_ready(VhfiFaultQueue *queue, GQueue *list)
{
    while (list->head) {
        g_queue_push_tail_link(&queue->ready, g_queue_pop_head_link(list));
    }
}

/* The search starts at the end, which is nearly always the place. */
static void insert_by_due(GQueue *list, QueuedPacket *queued)
{
    GList *before = list->tail;

    while (before && due_of(before) > queued->due) {
        before = before->prev;
    }
    g_queue_insert_after(list, before, queued);
}

static void drop(VhfiFaultQueue *queue, const VhfiRule *rule,
                 const VhfiPacket *packet)
{
    vhfi_record_drop(queue->record, VHFI_DEVICE_COUNTER_drop_fault,
                     queue->direction, packet, rule);
}

static void enqueue(VhfiFaultQueue *queue, const VhfiRule *rule,
                    const VhfiPacket *packet, int64_t now)
{
    int64_t ms = rule->has[VHFI_KEY_MS] ? rule->value[VHFI_KEY_MS]
                                        : VHFI_REORDER_WAIT_MS;
    QueuedPacket *queued;

    if (!vhfi_fault_queue_room(queue)) {
        drop(queue, rule, packet);
        return;
    }
    vhfi_record_hit(queue->record, queue->direction, packet, rule);
    queued = copy_packet(packet, now + ms * G_TIME_SPAN_MILLISECOND);
    switch (rule->action) {
    case VHFI_ACTION_REORDER:
        g_queue_push_head(&queue->reordered, queued);
        break;
    case VHFI_ACTION_DELAY:
        insert_by_due(&queue->delayed, queued);
        break;
    case VHFI_ACTION_HOLD:
        g_queue_push_tail(&queue->held, queued);
        break;
    default:
        g_queue_push_tail(&queue->ready, queued);
        break;
    }
}

static bool act(VhfiFaultQueue *queue, const VhfiRule *rule, VhfiPacket *packet,
                int64_t now)
{
    switch (rule->action) {
    case VHFI_ACTION_DROP:
    case VHFI_ACTION_BLACKHOLE:
        drop(queue, rule, packet);
        return false;
    case VHFI_ACTION_CORRUPT:
        vhfi_record_hit(queue->record, queue->direction, packet, rule);
        packet->bad_icrc = true;
        return true;
    case VHFI_ACTION_DUPLICATE:
        enqueue(queue, rule, packet, now);
        return true;
    default:
        enqueue(queue, rule, packet, now);
        return false;
    }
}

bool vhfi_fault_queue_apply(VhfiFaultQueue *queue, const VhfiRule *rule,
                            VhfiPacket *packet, int64_t now)
{
    if (rule && !act(queue, rule, packet, now)) {
        return false;
    }
    make_ready(queue, &queue->reordered);
    return true;
}

void vhfi_fault_queue_insert(VhfiFaultQueue *queue, const VhfiPacket *packet)
{
    g_queue_push_tail(&queue->ready, copy_packet(packet, 0));
}

unsigned vhfi_fault_queue_room(const VhfiFaultQueue *queue)
{
    return VHFI_FAULT_QUEUE_PACKETS - queue->ready.length -
           queue->reordered.length - queue->delayed.length -
           queue->held.length;
}

void vhfi_fault_queue_release_held(VhfiFaultQueue *queue)
{
    make_ready(queue, &queue->held);
}

void vhfi_fault_queue_release_due(VhfiFaultQueue *queue, int64_t now)
{
    if (due_of(queue->reordered.tail) <= now) {
        make_ready(queue, &queue->reordered);
    }
    while (due_of(queue->delayed.head) <= now) {
        g_queue_push_tail_link(&queue->ready,
                               g_queue_pop_head_link(&queue->delayed));
    }
}

int64_t vhfi_fault_queue_next_due(const VhfiFaultQueue *queue)
{
    return MIN(due_of(queue->reordered.tail), due_of(queue->delayed.head));
}

VhfiPacket *vhfi_fault_queue_peek(VhfiFaultQueue *queue)
{
    return queue->ready.head ? queue->ready.head->data : NULL;
}

VhfiPacket *vhfi_fault_queue_take(VhfiFaultQueue *queue)
{
    return queue->ready.head ? g_queue_pop_head(&queue->ready) : NULL;
}

void vhfi_fault_queue_release_all(VhfiFaultQueue *queue)
{
    make_ready(queue, &queue->reordered);
    make_ready(queue, &queue->delayed);
    make_ready(queue, &queue->held);
}

void vhfi_fault_queue_destroy(VhfiFaultQueue *queue)
{
    vhfi_fault_queue_release_all(queue);
    while (queue->ready.head) {
        g_free(g_queue_pop_head(&queue->ready));
    }
}
