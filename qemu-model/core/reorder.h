/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The reorder buffer.  TID data that comes early waits here and is placed in
 * its turn, so that memory changes in the same order with loss as without.
 */
#ifndef VHFI_CORE_REORDER_H
#define VHFI_CORE_REORDER_H

#include "core/tid.h"
#include "link/record.h"

typedef struct VhfiBuffered VhfiBuffered;

typedef struct VhfiReorderFlow {
    /* Indexed by sequence number.  NULL until the flow first needs it. */
    VhfiBuffered **packets;
    unsigned count;
    /* The PSN after the highest that is buffered. */
    uint32_t end;
    /* The first gap has been reported again since the flow last advanced. */
    bool reported_again;
} VhfiReorderFlow;

/* Zeroed, with @record set, it is empty. */
typedef struct VhfiReorder {
    VhfiRecord *record;
    VhfiReorderFlow flows[VHFI_FLOWS];
    unsigned count;
    /* Buffers are reused, because giving them back would cost page faults. */
    VhfiBuffered *spare;
    /* The flow that has just placed a packet, and the PSN that it expects. */
    VhfiReorderFlow *advanced;
    uint32_t expected;
    /* A bit for each flow that is to be probed. */
    uint32_t probed_flows;
    unsigned probes;
    int64_t active_at;
} VhfiReorder;

/* Consecutive packets that have not arrived. */
typedef struct VhfiGap {
    uint32_t psn;
    uint32_t packets;
} VhfiGap;

typedef enum VhfiReorderVerdict {
    VHFI_REORDER_BUFFERED,
    VHFI_REORDER_DUPLICATE,
    VHFI_REORDER_NO_ROOM,
} VhfiReorderVerdict;

/* These two count the packets that they discard as dropped. */
void vhfi_reorder_reset(VhfiReorder *reorder);
void vhfi_reorder_discard(VhfiReorder *reorder, unsigned flow);

void vhfi_reorder_note_slot(VhfiReorder *reorder, const struct vhfi_desc *desc,
                            int64_t now);
void vhfi_reorder_note_placed(VhfiReorder *reorder,
                              const VhfiTidOutcome *outcome, int64_t now);
/* For a packet that is ahead.  Report @gap if it has any packets. */
VhfiReorderVerdict vhfi_reorder_add(VhfiReorder *reorder,
                                    const VhfiPacket *packet,
                                    const VhfiTidOutcome *outcome, int64_t now,
                                    VhfiGap *gap);
/*
 * A packet whose turn has come, or NULL.  Call this before receiving another.
 * The packet lasts until the next one is added.
 */
const VhfiPacket *vhfi_reorder_take(VhfiReorder *reorder);

int64_t vhfi_reorder_probe_due(const VhfiReorder *reorder);
/* Returns a bit for each flow that is to be probed now. */
uint32_t vhfi_reorder_begin_probe(VhfiReorder *reorder, int64_t now);
/* What to ask for.  @slot is that of the packet which the flow expects. */
VhfiGap vhfi_reorder_probe(const VhfiReorder *reorder, const VhfiSlot *slot,
                           uint32_t expected);

#endif
