/* SPDX-License-Identifier: GPL-2.0-only */
/* Building a valid MAD of each class and attribute, and then spoiling it. */
#include <string.h>
#include "input.h"
#include "mads.h"
#include "switch/pma.h"

static unsigned pick_port(const VhfiNodeState *state)
{
    return near(pick(MIN(state->id.num_ports, 4) + 1));
}

static void put_port_info(const VhfiNodeState *state, uint8_t *mad)
{
    unsigned port = pick_port(state);
    uint8_t *data = mad + MAD_DATA;

    vhfi_mad_put(mad, MAD_MODIFIER, port);
    memcpy(data, state->ports[port % G_N_ELEMENTS(state->ports)].info,
           SMP_DATA_SIZE);
    vhfi_mad_put(data, PORT_SM_LID, pick_port(state));
    vhfi_mad_put(data, PORT_STATE, pick(STATE_ACTIVE + 1));
    vhfi_mad_put(data, PORT_PHYSICAL_STATE, pick(PHYSICAL_DISABLED + 1));
}

static void put_subnet_attribute(const VhfiNodeState *state, uint8_t *mad)
{
    static const uint16_t attributes[] = {
        ATTR_NODE_INFO, ATTR_NODE_DESCRIPTION, ATTR_SWITCH_INFO, ATTR_GUID_INFO,
        ATTR_PORT_INFO, ATTR_PORT_INFO, ATTR_PKEY_TABLE, ATTR_LINEAR_TABLE,
        ATTR_MULTICAST_TABLE,
    };
    /* The last block of each table, and the last ports of a multicast one. */
    static const uint32_t modifiers[] = { 0, 0, 0, 31, 767, 0x20000000 };
    uint16_t attribute = PICK(attributes);
    uint8_t *data = mad + MAD_DATA;

    vhfi_mad_put(mad, MAD_ATTRIBUTE, attribute);
    vhfi_mad_put(mad, MAD_MODIFIER, near(PICK(modifiers)));
    if (attribute == ATTR_PORT_INFO) {
        put_port_info(state, mad);
    } else if (attribute == ATTR_SWITCH_INFO) {
        vhfi_mad_put(data, SWITCH_LINEAR_TOP, near(sizeof(state->linear) - 1));
        vhfi_mad_put(data, SWITCH_PORT_STATE_CHANGE, pick(2));
    } else if (attribute == ATTR_LINEAR_TABLE) {
        memcpy(data, state->linear, SMP_DATA_SIZE);
        data[pick(5)] = pick_port(state);
    } else {
        vhfi_mad_put(data, MAD_FIELD(0, 32), any(4));
    }
}

static void make_directed(const VhfiNodeState *state, VhfiMadPacket *packet)
{
    unsigned hops = one_in(8) ? SMP_MAX_HOPS : 1 + pick(3);
    unsigned hop = hops - pick(2);
    uint8_t *mad = packet->mad;

    packet->lrh.dlid = htobe16(VHFI_LID_PERMISSIVE);
    vhfi_mad_put(mad, MAD_CLASS, CLASS_DIRECTED);
    vhfi_mad_put(mad, SMP_RETURNING, one_in(4));
    vhfi_mad_put(mad, SMP_HOP_COUNT, near(hops));
    vhfi_mad_put(mad, SMP_HOP_POINTER, near(hop));
    vhfi_mad_put(mad, SMP_DR_SLID, pick_port(state));
    vhfi_mad_put(mad, SMP_DR_DLID,
                 one_in(4) ? pick_port(state) : VHFI_LID_PERMISSIVE);
    memset(mad + SMP_INITIAL_PATH, pick_port(state),
           MAD_SIZE - SMP_INITIAL_PATH);
}

static void make_performance(const VhfiNodeState *state,
                             VhfiMadPacket *packet)
{
    static const uint16_t attributes[] = {
        ATTR_CLASS_PORT_INFO, ATTR_PORT_COUNTERS, ATTR_PORT_COUNTERS_EXT
    };
    uint8_t *data = packet->mad + MAD_DATA;

    packet->lrh.flags = htobe16(VHFI_LRH_NEXT_BTH);
    packet->bth.qp = htobe32(QPN_GSI);
    packet->deth.qkey = htobe32(QKEY_GSI);
    vhfi_mad_put(packet->mad, MAD_CLASS, CLASS_PERFORMANCE);
    vhfi_mad_put(packet->mad, MAD_ATTRIBUTE, PICK(attributes));
    vhfi_mad_put(data, COUNTERS_PORT_SELECT,
                 one_in(4) ? COUNTERS_ALL_PORTS : pick_port(state));
    vhfi_mad_put(data, COUNTERS_SELECT, any(2));
}

VhfiMadPacket pick_mad(const VhfiNodeState *state, unsigned from)
{
    static const uint8_t methods[] = {
        METHOD_GET, METHOD_SET, METHOD_SET, METHOD_TRAP_REPRESS
    };
    VhfiMadPacket packet = {
        .lrh.flags = htobe16(VHFI_LRH_VL | VHFI_LRH_NEXT_BTH),
        .lrh.dlid = htobe16(one_in(8) ? pick_port(state)
                                      : vhfi_state_own(state, PORT_LID)),
        .lrh.words = htobe16(sizeof(packet) / 4),
        .lrh.slid = htobe16(from),
        .bth.opcode = VHFI_OP_UD_SEND_ONLY,
    };

    vhfi_mad_put(packet.mad, MAD_BASE_VERSION, MAD_VERSION);
    vhfi_mad_put(packet.mad, MAD_CLASS, CLASS_SUBNET);
    vhfi_mad_put(packet.mad, MAD_CLASS_VERSION, MAD_VERSION);
    vhfi_mad_put(packet.mad, MAD_METHOD, PICK(methods));
    vhfi_mad_put(packet.mad, MAD_TRANSACTION, pick(4));
    if (one_in(4)) {
        make_performance(state, &packet);
    } else {
        put_subnet_attribute(state, packet.mad);
        if (one_in(2)) {
            make_directed(state, &packet);
        }
    }
    damage(&packet, offsetof(VhfiMadPacket, mad[MAD_DATA]));
    damage(packet.mad + MAD_DATA, SMP_DATA_SIZE);
    return packet;
}
