/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Checks MADs, follows directed routes and addresses replies.  A directed
 * route may have a part routed by LID before it, and another after it.
 */
#include "switch/agent.h"
#include "switch/pma.h"
#include "switch/sma.h"
#include "switch/trap.h"

static const VhfiVerdict refused = { .action = VERDICT_REFUSED };

static bool is_mad(const VhfiMadPacket *packet)
{
    unsigned flags = be16toh(packet->lrh.flags);
    unsigned qpn = be32toh(packet->bth.qp) & VHFI_BTH_QPN;
    unsigned class = vhfi_mad_get(packet->mad, MAD_CLASS);
    bool on_vl15 = vhfi_lrh_is_vl15(&packet->lrh);

    if ((flags & VHFI_LRH_NEXT) != VHFI_LRH_NEXT_BTH ||
        packet->bth.opcode != VHFI_OP_UD_SEND_ONLY ||
        (be16toh(packet->lrh.dlid) == VHFI_LID_PERMISSIVE &&
         class != CLASS_DIRECTED)) {
        return false;
    }
    if (class == CLASS_SUBNET || class == CLASS_DIRECTED) {
        return on_vl15 && qpn == QPN_SMI;
    }
    return !on_vl15 && qpn == QPN_GSI && be32toh(packet->deth.qkey) == QKEY_GSI;
}

static MadStatus serve(VhfiNodeState *state, unsigned arrival, uint8_t *mad)
{
    const MadRequest request = {
        .set = vhfi_mad_get(mad, MAD_METHOD) == METHOD_SET,
        .attribute = vhfi_mad_get(mad, MAD_ATTRIBUTE),
        .modifier = vhfi_mad_get(mad, MAD_MODIFIER),
        .arrival_port = arrival,
        .data = mad + MAD_DATA,
    };

    if (vhfi_mad_get(mad, MAD_BASE_VERSION) != MAD_VERSION ||
        vhfi_mad_get(mad, MAD_CLASS_VERSION) != MAD_VERSION) {
        return STATUS_BAD_VERSION;
    }
    switch (vhfi_mad_get(mad, MAD_CLASS)) {
    case CLASS_SUBNET:
    case CLASS_DIRECTED:
        return vhfi_sma_serve(state, &request);
    case CLASS_PERFORMANCE:
        return vhfi_pma_serve(state, &request);
    default:
        return STATUS_UNSUPPORTED;
    }
}

/* Returns the port by which the reply leaves. */
static unsigned address_reply(const VhfiNodeState *state, unsigned arrival,
                              VhfiMadPacket *packet)
{
    const VhfiMadPacket request = *packet;

    packet->bth.qp = request.deth.src_qp & htobe32(VHFI_BTH_QPN);
    packet->deth.src_qp = request.bth.qp & htobe32(VHFI_BTH_QPN);
    packet->lrh.slid = request.lrh.dlid;
    if (be16toh(request.lrh.dlid) == VHFI_LID_PERMISSIVE) {
        return arrival;
    }
    packet->lrh.dlid = request.lrh.slid;
    return vhfi_state_is_switch(state) ?
           vhfi_state_port_to(state, be16toh(request.lrh.slid)) : arrival;
}

static VhfiVerdict deliver(VhfiNodeState *state, unsigned arrival,
                           VhfiMadPacket *packet)
{
    uint8_t *mad = packet->mad;
    unsigned class = vhfi_mad_get(mad, MAD_CLASS);
    unsigned method = vhfi_mad_get(mad, MAD_METHOD);

    if (class == CLASS_SUBNET && method == METHOD_TRAP_REPRESS) {
        vhfi_trap_repress(state, vhfi_mad_get(mad, MAD_TRANSACTION));
        return (VhfiVerdict) { .action = VERDICT_CONSUMED };
    }
    if (method != METHOD_GET && method != METHOD_SET) {
        return refused;
    }
    vhfi_mad_put(mad, MAD_STATUS, serve(state, arrival, mad));
    vhfi_mad_put(mad, MAD_METHOD, METHOD_GET_RESPONSE);
    vhfi_mad_put(mad, SMP_RETURNING, class == CLASS_DIRECTED);
    return (VhfiVerdict) { VERDICT_REPLY,
                           address_reply(state, arrival, packet) };
}

static VhfiVerdict relay_by_path(VhfiMadPacket *packet, unsigned path,
                                 unsigned hop)
{
    vhfi_mad_put(packet->mad, SMP_HOP_POINTER, hop);
    packet->lrh.dlid = htobe16(VHFI_LID_PERMISSIVE);
    packet->lrh.slid = htobe16(VHFI_LID_PERMISSIVE);
    return (VhfiVerdict) { VERDICT_RELAY, packet->mad[path + hop] };
}

static VhfiVerdict relay_by_lid(const VhfiNodeState *state,
                                VhfiMadPacket *packet, uint16_t dlid,
                                unsigned hop)
{
    vhfi_mad_put(packet->mad, SMP_HOP_POINTER, hop);
    packet->lrh.dlid = htobe16(dlid);
    packet->lrh.slid = htobe16(vhfi_state_own(state, PORT_LID));
    return (VhfiVerdict) { VERDICT_RELAY, vhfi_state_port_to(state, dlid) };
}

static VhfiVerdict route_outbound(VhfiNodeState *state, unsigned arrival,
                                  VhfiMadPacket *packet, unsigned hop,
                                  unsigned hops)
{
    uint16_t dlid = vhfi_mad_get(packet->mad, SMP_DR_DLID);

    if (hop >= 1 && hop <= hops) {
        packet->mad[SMP_RETURN_PATH + hop] = arrival;
    }
    if (hop < hops) {
        return relay_by_path(packet, SMP_INITIAL_PATH, hop + 1);
    }
    if (hop == hops && dlid != VHFI_LID_PERMISSIVE &&
        dlid != vhfi_state_own(state, PORT_LID)) {
        return relay_by_lid(state, packet, dlid, hop + 1);
    }
    return deliver(state, arrival, packet);
}

static VhfiVerdict route_returning(const VhfiNodeState *state,
                                   VhfiMadPacket *packet, unsigned hop)
{
    if (hop > 1) {
        return relay_by_path(packet, SMP_RETURN_PATH, hop - 1);
    }
    if (hop == 1) {
        return relay_by_lid(state, packet,
                            vhfi_mad_get(packet->mad, SMP_DR_SLID), 0);
    }
    return refused;
}

static VhfiVerdict follow_route(VhfiNodeState *state, unsigned arrival,
                                VhfiMadPacket *packet)
{
    unsigned hop = vhfi_mad_get(packet->mad, SMP_HOP_POINTER);
    unsigned hops = vhfi_mad_get(packet->mad, SMP_HOP_COUNT);

    if (hops > SMP_MAX_HOPS || hop > hops + 1) {
        return refused;
    }
    /* An adapter forwards nothing. */
    if (!vhfi_state_is_switch(state)) {
        if (hop == hops) {
            packet->mad[SMP_RETURN_PATH + hop] = arrival;
        }
        return hop < hops || vhfi_mad_get(packet->mad, SMP_RETURNING) ?
               refused : deliver(state, arrival, packet);
    }
    if (vhfi_mad_get(packet->mad, SMP_RETURNING)) {
        return route_returning(state, packet, hop);
    }
    return route_outbound(state, arrival, packet, hop, hops);
}

VhfiVerdict vhfi_agent_receive(VhfiNodeState *state, unsigned arrival,
                               VhfiMadPacket *packet)
{
    if (!is_mad(packet)) {
        return refused;
    }
    if (vhfi_mad_get(packet->mad, MAD_CLASS) == CLASS_DIRECTED) {
        return follow_route(state, arrival, packet);
    }
    return deliver(state, arrival, packet);
}
