/* SPDX-License-Identifier: GPL-2.0-only */
/* Flows and slots: placing TID payload straight in its destination. */
#ifndef VHFI_CORE_TID_H
#define VHFI_CORE_TID_H

#include <stdatomic.h>
#include "core/extents.h"
#include "link/packet.h"

typedef struct VhfiFlow {
    /*
     * The guest reads this, so it advances only after the payload is written.
     */
    _Atomic uint32_t expected;
    bool gap_reported;
} VhfiFlow;

typedef struct VhfiSlot {
    bool valid;
    bool selective;
    uint8_t flow;
    uint16_t peer_lid;
    uint32_t mtu;
    uint32_t first_psn;
    uint32_t tag;
    VhfiExtents memory;
} VhfiSlot;

typedef struct VhfiTid {
    VhfiFlow flows[VHFI_FLOWS];
    VhfiSlot slots[VHFI_SLOTS];
} VhfiTid;

typedef enum VhfiTidVerdict {
    VHFI_TID_PLACED,
    VHFI_TID_MALFORMED,
    VHFI_TID_WRONG_GENERATION,
    VHFI_TID_BEHIND,
    VHFI_TID_WRONG_SLOT,
    VHFI_TID_AHEAD,
    VHFI_TID_DMA_FAILED,
} VhfiTidVerdict;

/* This is valid only for VHFI_TID_PLACED and VHFI_TID_AHEAD. */
typedef struct VhfiTidOutcome {
    bool report;
    bool selective;
    uint8_t flow;
    uint32_t psn;
    uint32_t tag;
    uint32_t expected;
    uint32_t payload;
} VhfiTidOutcome;

void vhfi_tid_reset(VhfiTid *tid);
void vhfi_tid_revoke(VhfiTid *tid, unsigned flow);

/* The extents have been checked.  Returns what else is wrong, or NULL. */
const char *vhfi_tid_check_slot(const struct vhfi_desc *desc);
void vhfi_tid_bind(VhfiTid *tid, const struct vhfi_desc *desc);

/* The packet is whole, and is TID data. */
VhfiTidVerdict vhfi_tid_receive(VhfiTid *tid, const VhfiHost *host,
                                const VhfiPacket *packet,
                                VhfiTidOutcome *outcome);
/* A packet was dropped for being ahead.  Returns whether to report it. */
bool vhfi_tid_note_gap(VhfiTid *tid, unsigned flow);

/* The slot of the packet that the flow expects, or NULL. */
const VhfiSlot *vhfi_tid_current_slot(const VhfiTid *tid, unsigned flow);

static inline uint32_t vhfi_slot_last_psn(const VhfiSlot *slot)
{
    return slot->first_psn + (slot->memory.length - 1) / slot->mtu;
}

#endif
