/* SPDX-License-Identifier: GPL-2.0 */
/*
 * TID receive.  A flow accepts only the packet that it expects, and a slot
 * only the exact bytes that belong at that packet's place.
 */
#include <vhfi/psn.h>
#include "core/tid.h"

#define SLOT_FLAGS  (VHFI_DESC_IRQ | VHFI_DESC_FLOW_START)
/* Programs poll the end of a buffer, so this much is written last. */
#define TAIL_BYTES  8

/* What a data packet's headers claim. */
typedef struct Claim {
    unsigned flow;
    unsigned slot;
    uint16_t slid;
    uint32_t psn;
    uint32_t offset;
    uint32_t payload;
    bool suppress;
} Claim;

static void set_flow(VhfiFlow *flow, uint32_t expected)
{
    atomic_store_explicit(&flow->expected, expected, memory_order_release);
    flow->gap_reported = false;
}

void vhfi_tid_revoke(VhfiTid *tid, unsigned flow)
{
    set_flow(&tid->flows[flow], vhfi_flow_psn(VHFI_FLOW_GEN_IDLE, 0));
    for (unsigned i = 0; i < VHFI_SLOTS; i++) {
        if (tid->slots[i].flow == flow) {
            tid->slots[i].valid = false;
        }
    }
}

void vhfi_tid_reset(VhfiTid *tid)
{
    for (unsigned flow = 0; flow < VHFI_FLOWS; flow++) {
        vhfi_tid_revoke(tid, flow);
    }
}

const char *vhfi_tid_check_slot(const struct vhfi_desc *desc)
{
    uint32_t length = le32toh(desc->length);
    uint32_t mtu = le16toh(desc->slot.mtu);
    uint32_t psn = le32toh(desc->slot.flow_psn);

    if (le16toh(desc->flags) & ~SLOT_FLAGS) {
        return "unknown flag";
    }
    if (le16toh(desc->slot.slot) >= VHFI_SLOTS) {
        return "no such slot";
    }
    if (desc->slot.flow >= VHFI_FLOWS) {
        return "no such flow";
    }
    if (!vhfi_mtu_is_valid(mtu)) {
        return "bad MTU";
    }
    if (!length) {
        return "an empty segment";
    }
    if (psn > VHFI_PSN_MASK ||
        vhfi_flow_generation(psn) == VHFI_FLOW_GEN_IDLE) {
        return "bad generation";
    }
    if (vhfi_flow_seq(psn) + (length + mtu - 1) / mtu > VHFI_FLOW_SEQ_LIMIT) {
        return "the segment runs past its generation";
    }
    return NULL;
}

void vhfi_tid_bind(VhfiTid *tid, const struct vhfi_desc *desc)
{
    VhfiSlot *slot = &tid->slots[le16toh(desc->slot.slot)];

    slot->valid = true;
    slot->flow = desc->slot.flow;
    slot->peer_lid = le16toh(desc->slot.peer_lid);
    slot->mtu = le16toh(desc->slot.mtu);
    slot->first_psn = le32toh(desc->slot.flow_psn);
    slot->tag = le32toh(desc->slot.tag);
    vhfi_extents_init(&slot->memory, desc);
    if (le16toh(desc->flags) & VHFI_DESC_FLOW_START) {
        set_flow(&tid->flows[slot->flow], slot->first_psn);
    }
}

static bool parse_claim(const VhfiPacket *packet, Claim *claim)
{
    const VhfiTidHeader *header = &packet->header.tid;
    uint32_t kdeth = le32toh(header->data.kdeth.tid);
    uint32_t overhead = sizeof(*header) + VHFI_ICRC_SIZE +
                        VHFI_FIELD_GET(VHFI_BTH_PAD, header->bth.flags);

    *claim = (Claim) {
        .flow = VHFI_FIELD_GET(VHFI_KDETH_QP_FLOW, be32toh(header->bth.qp)),
        .slot = VHFI_FIELD_GET(VHFI_KDETH_SLOT, kdeth),
        .slid = be16toh(header->lrh.slid),
        .psn = be32toh(header->bth.psn) & VHFI_PSN_MASK,
        .offset = VHFI_FIELD_GET(VHFI_KDETH_OFFSET, kdeth) *
                  VHFI_KDETH_OFFSET_UNIT,
        .payload = packet->length - overhead,
        .suppress = kdeth & VHFI_KDETH_SUPPRESS,
    };
    return packet->length >= overhead &&
           VHFI_FIELD_GET(VHFI_KDETH_VERSION, kdeth) == VHFI_KDETH_VERSION_1 &&
           le16toh(header->data.kdeth.jkey) == VHFI_KDETH_JKEY &&
           (kdeth & VHFI_KDETH_OFFSET_MODE);
}

static bool fits_slot(const VhfiSlot *slot, const Claim *claim)
{
    /* A slot lies within one generation, so its PSN range implies that. */
    uint64_t offset = (uint64_t)(claim->psn - slot->first_psn) * slot->mtu;

    return slot->valid && slot->flow == claim->flow &&
           slot->peer_lid == claim->slid && offset < slot->memory.length &&
           claim->offset == offset &&
           claim->payload == MIN(slot->mtu, slot->memory.length - offset);
}

static bool fills_slot(const VhfiSlot *slot, const Claim *claim)
{
    return claim->offset + claim->payload == slot->memory.length;
}

static bool place(VhfiSlot *slot, const VhfiHost *host, const Claim *claim,
                  const uint8_t *payload)
{
    uint32_t tail = fills_slot(slot, claim) ? MIN(claim->payload, TAIL_BYTES)
                                            : 0;
    uint32_t body = claim->payload - tail;

    return vhfi_extents_write(&slot->memory, host, vhfi_dma_write,
                              claim->offset, payload, body) &&
           vhfi_extents_write(&slot->memory, host, vhfi_dma_store,
                              claim->offset + body, payload + body, tail);
}

/* What the packet deserves; VHFI_TID_PLACED means that it should be. */
static VhfiTidVerdict judge(const VhfiTid *tid, const Claim *claim)
{
    uint32_t expected = tid->flows[claim->flow].expected;
    uint32_t generation = vhfi_flow_generation(claim->psn);

    if (generation != vhfi_flow_generation(expected) ||
        generation == VHFI_FLOW_GEN_IDLE) {
        return VHFI_TID_WRONG_GENERATION;
    }
    if (claim->psn < expected) {
        return VHFI_TID_BEHIND;
    }
    if (claim->slot >= VHFI_SLOTS ||
        !fits_slot(&tid->slots[claim->slot], claim)) {
        return VHFI_TID_WRONG_SLOT;
    }
    return claim->psn == expected ? VHFI_TID_PLACED : VHFI_TID_AHEAD;
}

VhfiTidVerdict vhfi_tid_receive(VhfiTid *tid, const VhfiHost *host,
                                const VhfiPacket *packet,
                                VhfiTidOutcome *outcome)
{
    VhfiTidVerdict verdict;
    VhfiFlow *flow;
    VhfiSlot *slot;
    Claim claim;

    *outcome = (VhfiTidOutcome) { 0 };
    verdict = parse_claim(packet, &claim) ? judge(tid, &claim)
                                          : VHFI_TID_MALFORMED;
    if (verdict != VHFI_TID_PLACED && verdict != VHFI_TID_AHEAD) {
        return verdict;
    }
    flow = &tid->flows[claim.flow];
    slot = &tid->slots[claim.slot];
    if (verdict == VHFI_TID_AHEAD) {
        outcome->report = !flow->gap_reported;
        flow->gap_reported = true;
    } else if (place(slot, host, &claim,
                     packet->bytes + sizeof(VhfiTidHeader))) {
        set_flow(flow, claim.psn + 1);
        slot->valid = !fills_slot(slot, &claim);
        outcome->report = !slot->valid || !claim.suppress;
    } else {
        return VHFI_TID_DMA_FAILED;
    }
    outcome->flow = claim.flow;
    outcome->tag = slot->tag;
    outcome->expected = flow->expected;
    outcome->payload = claim.payload;
    return verdict;
}
