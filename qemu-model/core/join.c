// SPDX-License-Identifier: GPL-2.0-only
/* Finding the packets that can be joined. */
#include <vhfi/psn.h>
#include "core/extents.h"
#include "core/join.h"

#define PER_PACKET_FLAGS (VHFI_BTH_SOLICITED | VHFI_BTH_PAD)

/* Returns the MIDDLE opcode that may follow this one, or zero. */
static uint8_t middle_opcode(uint8_t opcode)
{
    switch (opcode & ~VHFI_TRANSPORT_UC) {
    case VHFI_OP_SEND_FIRST:
    case VHFI_OP_WRITE_FIRST:
        return opcode + 1;
    case VHFI_OP_SEND_MIDDLE:
    case VHFI_OP_WRITE_MIDDLE:
        return opcode;
    default:
        return 0;
    }
}

/* Negative for a packet that is too short. */
static int32_t payload_length(const VhfiPacket *packet)
{
    const struct vhfi_bth *bth = &packet->header.tid.bth;
    bool has_reth = (bth->opcode & ~VHFI_TRANSPORT_UC) == VHFI_OP_WRITE_FIRST;

    return packet->length - VHFI_BASE_HEADERS -
           (has_reth ? sizeof(struct vhfi_reth) : 0) -
           VHFI_FIELD_GET(VHFI_BTH_PAD, bth->flags) - VHFI_ICRC_SIZE;
}

static bool continues(const VhfiJoin *join, const VhfiPacket *packet)
{
    const struct vhfi_lrh *lrh = &packet->header.lrh;
    const struct vhfi_bth *bth = &packet->header.tid.bth;
    uint8_t middle = middle_opcode(join->bth.opcode);
    int32_t payload = payload_length(packet);

    return lrh->flags == join->lrh.flags && lrh->dlid == join->lrh.dlid &&
           lrh->slid == join->lrh.slid && bth->pkey == join->bth.pkey &&
           bth->qp == join->bth.qp &&
           !((bth->flags ^ join->bth.flags) & ~PER_PACKET_FLAGS) &&
           vhfi_psn_diff(be32toh(bth->psn), be32toh(join->bth.psn)) == 1 &&
           (bth->opcode == middle ? payload == (int32_t)join->mtu :
            bth->opcode == middle + 1 && payload > 0 &&
            payload <= (int32_t)join->mtu);
}

uint32_t vhfi_join_add(VhfiJoin *join, const VhfiPacket *packet)
{
    const struct vhfi_bth *bth = &packet->header.tid.bth;

    join->joined = join->open && continues(join, packet) ? join->joined + 1 : 0;
    join->mtu = payload_length(packet);
    join->lrh = packet->header.lrh;
    join->bth = *bth;
    /* Only the last may need an answer, so that its BTH can stand for all. */
    join->open = (be16toh(join->lrh.flags) & VHFI_LRH_NEXT) ==
                 VHFI_LRH_NEXT_BTH &&
                 middle_opcode(bth->opcode) && vhfi_mtu_is_valid(join->mtu) &&
                 !(be32toh(bth->psn) & VHFI_BTH_ACK_REQ) &&
                 !(be32toh(bth->qp) & VHFI_BTH_FECN) &&
                 join->joined + 1 < VHFI_MAX_JOINED;
    return join->joined;
}
