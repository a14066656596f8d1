/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * TID receive.  A flow accepts only the packet that it expects, and a slot
 * only the exact bytes that belong at that packet's place.
 */
#include <vhfi/psn.h>
#include "core/tid.h"

#define SLOT_FLAGS (VHFI_DESC_IRQ | VHFI_DESC_FLOW_START | \
                    VHFI_DESC_SELECTIVE | VHFI_DESC_PROBE)

/* The fields of a data packet's headers, not yet checked. */
typedef struct TidFields {
    unsigned flow;
    unsigned slot;
    uint16_t slid;
    uint32_t psn;
    uint32_t offset;
    uint32_t payload;
    bool suppress;
} TidFields;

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
    uint16_t flags = le16toh(desc->flags);
    uint32_t end;

    if (flags & ~SLOT_FLAGS) {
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
    end = psn + (length + mtu - 1) / mtu;
    if (flags & VHFI_DESC_SELECTIVE ?
        end >= vhfi_flow_psn(VHFI_FLOW_GEN_IDLE, 0) :
        vhfi_flow_generation(end) != vhfi_flow_generation(psn)) {
        return "the segment runs past its generation";
    }
    return NULL;
}

void vhfi_tid_bind(VhfiTid *tid, const struct vhfi_desc *desc)
{
    VhfiSlot *slot = &tid->slots[le16toh(desc->slot.slot)];

    slot->valid = true;
    slot->selective = le16toh(desc->flags) & VHFI_DESC_SELECTIVE;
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

static bool parse_fields(const VhfiPacket *packet, TidFields *fields)
{
    const VhfiTidHeader *header = &packet->header.tid;
    uint32_t kdeth = le32toh(header->data.kdeth.tid);
    uint32_t overhead = sizeof(*header) + VHFI_ICRC_SIZE +
                        VHFI_FIELD_GET(VHFI_BTH_PAD, header->bth.flags);

    *fields = (TidFields) {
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

static bool fits_slot(const VhfiSlot *slot, const TidFields *fields)
{
    uint64_t offset = (uint64_t)(fields->psn - slot->first_psn) * slot->mtu;

    return slot->valid && slot->flow == fields->flow &&
           slot->peer_lid == fields->slid && offset < slot->memory.length &&
           fields->offset == offset &&
           fields->payload == MIN(slot->mtu, slot->memory.length - offset);
}

static bool fills_slot(const VhfiSlot *slot, const TidFields *fields)
{
    return fields->offset + fields->payload == slot->memory.length;
}

/* Checks the packet.  VHFI_TID_PLACED means that the caller should place it. */
static VhfiTidVerdict classify(const VhfiTid *tid, const TidFields *fields)
{
    uint32_t expected = tid->flows[fields->flow].expected;
    uint32_t generation = vhfi_flow_generation(expected);
    bool fits = fields->slot < VHFI_SLOTS &&
                fits_slot(&tid->slots[fields->slot], fields);

    if (generation == VHFI_FLOW_GEN_IDLE) {
        return VHFI_TID_WRONG_GENERATION;
    }
    if (fits && tid->slots[fields->slot].selective && fields->psn > expected) {
        return VHFI_TID_AHEAD;
    }
    if (vhfi_flow_generation(fields->psn) != generation) {
        return VHFI_TID_WRONG_GENERATION;
    }
    if (fields->psn < expected) {
        return VHFI_TID_BEHIND;
    }
    if (!fits) {
        return VHFI_TID_WRONG_SLOT;
    }
    return fields->psn == expected ? VHFI_TID_PLACED : VHFI_TID_AHEAD;
}

VhfiTidVerdict vhfi_tid_receive(VhfiTid *tid, const VhfiHost *host,
                                const VhfiPacket *packet,
                                VhfiTidOutcome *outcome)
{
    VhfiTidVerdict verdict;
    VhfiFlow *flow;
    VhfiSlot *slot;
    TidFields fields;

    *outcome = (VhfiTidOutcome) { 0 };
    verdict = parse_fields(packet, &fields) ? classify(tid, &fields)
                                          : VHFI_TID_MALFORMED;
    if (verdict != VHFI_TID_PLACED && verdict != VHFI_TID_AHEAD) {
        return verdict;
    }
    flow = &tid->flows[fields.flow];
    slot = &tid->slots[fields.slot];
    if (verdict == VHFI_TID_PLACED) {
        if (!vhfi_extents_write(&slot->memory, host, fields.offset,
                                packet->bytes + sizeof(VhfiTidHeader),
                                fields.payload)) {
            return VHFI_TID_DMA_FAILED;
        }
        set_flow(flow, fields.psn + 1);
        slot->valid = !fills_slot(slot, &fields);
        outcome->report = !slot->valid || !fields.suppress;
    }
    outcome->selective = slot->selective;
    outcome->flow = fields.flow;
    outcome->psn = fields.psn;
    outcome->tag = slot->tag;
    outcome->expected = flow->expected;
    outcome->payload = fields.payload;
    return verdict;
}

bool vhfi_tid_note_gap(VhfiTid *tid, unsigned flow)
{
    bool first = !tid->flows[flow].gap_reported;

    tid->flows[flow].gap_reported = true;
    return first;
}

const VhfiSlot *vhfi_tid_current_slot(const VhfiTid *tid, unsigned flow)
{
    uint32_t expected = tid->flows[flow].expected;

    for (const VhfiSlot *slot = tid->slots; slot < tid->slots + VHFI_SLOTS;
         slot++) {
        if (slot->valid && slot->flow == flow && slot->first_psn <= expected &&
            expected <= vhfi_slot_last_psn(slot)) {
            return slot;
        }
    }
    return NULL;
}
