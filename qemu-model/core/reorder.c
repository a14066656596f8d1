// SPDX-License-Identifier: GPL-2.0-only
/*
 * Buffering early TID data, and finding out which packets are missing.
 *
 * A gap is reported when a packet arrives beyond it.  What is sent again can be
 * lost too.  Gaps are filled in order, so the first is reported again when a
 * later one fills.  Nothing follows a lost tail, so that needs a probe.
 */
#include <string.h>
#include <vhfi/psn.h>
#include "core/reorder.h"
#include "link/wait.h"

#define SEQUENCES (VHFI_FLOW_SEQ_MASK + 1)

struct VhfiBuffered {
    VhfiPacket packet;
    VhfiBuffered *next_spare;
    uint8_t bytes[VHFI_MAX_PACKET];
};

static VhfiBuffered **place_of(const VhfiReorderFlow *flow, uint32_t psn)
{
    return &flow->packets[vhfi_flow_seq(psn)];
}

static const VhfiPacket *take(VhfiReorder *reorder, VhfiReorderFlow *flow,
                              uint32_t psn)
{
    VhfiBuffered *buffered = g_steal_pointer(place_of(flow, psn));

    if (!buffered) {
        return NULL;
    }
    flow->count--;
    reorder->count--;
    buffered->next_spare = reorder->spare;
    reorder->spare = buffered;
    return &buffered->packet;
}

void vhfi_reorder_discard(VhfiReorder *reorder, unsigned index)
{
    VhfiReorderFlow *flow = &reorder->flows[index];

    /* This goes round once from the end, which visits the packets in order. */
    for (uint32_t psn = flow->end; flow->count; psn++) {
        const VhfiPacket *packet = take(reorder, flow, psn);

        if (packet) {
            vhfi_drop(reorder->record, drop_tid_sequence, VHFI_RX, packet);
        }
    }
    flow->reported_again = false;
    reorder->probed_flows &= ~(1U << index);
}

void vhfi_reorder_reset(VhfiReorder *reorder)
{
    for (unsigned flow = 0; flow < VHFI_FLOWS; flow++) {
        vhfi_reorder_discard(reorder, flow);
        g_clear_pointer(&reorder->flows[flow].packets, g_free);
    }
    while (reorder->spare) {
        VhfiBuffered *buffered = reorder->spare;

        reorder->spare = buffered->next_spare;
        g_free(buffered);
    }
}

static void note_activity(VhfiReorder *reorder, int64_t now)
{
    reorder->active_at = now;
    reorder->probes = 0;
}

void vhfi_reorder_note_slot(VhfiReorder *reorder, const struct vhfi_desc *desc,
                            int64_t now)
{
    uint16_t flags = le16toh(desc->flags);
    unsigned flow = desc->slot.flow;

    if (flags & VHFI_DESC_FLOW_START) {
        vhfi_reorder_discard(reorder, flow);
    }
    if (flags & VHFI_DESC_PROBE) {
        reorder->probed_flows |= 1U << flow;
        note_activity(reorder, now);
    } else {
        reorder->probed_flows &= ~(1U << flow);
    }
}

void vhfi_reorder_note_placed(VhfiReorder *reorder,
                              const VhfiTidOutcome *outcome, int64_t now)
{
    reorder->advanced = &reorder->flows[outcome->flow];
    reorder->advanced->reported_again = false;
    reorder->expected = outcome->expected;
    note_activity(reorder, now);
}

/* The flow has a packet in the buffer. */
static VhfiGap first_gap(const VhfiReorderFlow *flow, uint32_t expected)
{
    VhfiGap gap = { .psn = expected };

    while (!*place_of(flow, expected + gap.packets)) {
        gap.packets++;
    }
    return gap;
}

/* Call this before the packet at @psn is added. */
static VhfiGap revealed_gap(VhfiReorderFlow *flow, uint32_t expected,
                            uint32_t psn)
{
    uint32_t end = flow->count ? flow->end : expected;
    VhfiGap gap;

    if (psn >= end) {
        flow->end = psn + 1;
        return (VhfiGap) { end, psn - end };
    }
    if (flow->reported_again) {
        return (VhfiGap) { 0 };
    }
    flow->reported_again = true;
    gap = first_gap(flow, expected);
    gap.packets = MIN(gap.packets, psn - expected);
    return gap;
}

static VhfiBuffered *copy_packet(VhfiReorder *reorder, const VhfiPacket *packet)
{
    VhfiBuffered *buffered = reorder->spare;

    if (buffered) {
        reorder->spare = buffered->next_spare;
    } else {
        buffered = g_new(VhfiBuffered, 1);
    }
    memcpy(buffered->bytes, packet->bytes, packet->length);
    buffered->packet = *packet;
    buffered->packet.bytes = buffered->bytes;
    return buffered;
}

VhfiReorderVerdict vhfi_reorder_add(VhfiReorder *reorder,
                                    const VhfiPacket *packet,
                                    const VhfiTidOutcome *outcome, int64_t now,
                                    VhfiGap *gap)
{
    VhfiReorderFlow *flow = &reorder->flows[outcome->flow];

    if (outcome->psn - outcome->expected >= SEQUENCES) {
        return VHFI_REORDER_NO_ROOM;
    }
    if (!flow->packets) {
        flow->packets = g_new0(VhfiBuffered *, SEQUENCES);
    }
    if (*place_of(flow, outcome->psn)) {
        return VHFI_REORDER_DUPLICATE;
    }
    if (reorder->count == VHFI_REORDER_PACKETS) {
        return VHFI_REORDER_NO_ROOM;
    }
    *gap = revealed_gap(flow, outcome->expected, outcome->psn);
    *place_of(flow, outcome->psn) = copy_packet(reorder, packet);
    flow->count++;
    reorder->count++;
    note_activity(reorder, now);
    return VHFI_REORDER_BUFFERED;
}

const VhfiPacket *vhfi_reorder_take(VhfiReorder *reorder)
{
    VhfiReorderFlow *flow = g_steal_pointer(&reorder->advanced);

    return flow && flow->count ? take(reorder, flow, reorder->expected) : NULL;
}

int64_t vhfi_reorder_probe_due(const VhfiReorder *reorder)
{
    if (!reorder->probed_flows || reorder->probes == VHFI_PROBES) {
        return VHFI_NEVER;
    }
    return reorder->active_at + (VHFI_PROBE_US << reorder->probes);
}

uint32_t vhfi_reorder_begin_probe(VhfiReorder *reorder, int64_t now)
{
    if (now < vhfi_reorder_probe_due(reorder)) {
        return 0;
    }
    /* A thread that the host has held up makes one probe, not several. */
    while (now >= vhfi_reorder_probe_due(reorder)) {
        reorder->probes++;
    }
    return reorder->probed_flows;
}

VhfiGap vhfi_reorder_probe(const VhfiReorder *reorder, const VhfiSlot *slot,
                           uint32_t expected)
{
    const VhfiReorderFlow *flow = &reorder->flows[slot->flow];

    /* The data may only be late.  Its last packet reveals any gap before it. */
    return flow->count ? first_gap(flow, expected)
                       : (VhfiGap) { vhfi_slot_last_psn(slot), 1 };
}
