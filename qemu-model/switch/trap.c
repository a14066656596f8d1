/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A trap is repeated until it is repressed, but not for ever: the SM may be
 * gone, and the next one will find PortStateChange set.
 */
#include "switch/trap.h"

void vhfi_trap_raise(VhfiNodeState *state)
{
    vhfi_mad_put(state->info, SWITCH_PORT_STATE_CHANGE, 1);
    if (vhfi_state_own(state, PORT_SM_LID)) {
        state->trap = (VhfiTrap) {
            .transaction = state->trap.transaction + 1,
            .sends_left = VHFI_TRAP_SENDS,
        };
    }
}

void vhfi_trap_repress(VhfiNodeState *state, uint64_t transaction)
{
    if (transaction == state->trap.transaction) {
        state->trap.sends_left = 0;
    }
}

int64_t vhfi_trap_due(const VhfiNodeState *state)
{
    return state->trap.sends_left ? state->trap.due : VHFI_NEVER;
}

static void build_mad(const VhfiNodeState *state, uint8_t *mad)
{
    uint16_t lid = vhfi_state_own(state, PORT_LID);
    uint8_t *notice = mad + MAD_DATA;

    vhfi_mad_put(mad, MAD_BASE_VERSION, MAD_VERSION);
    vhfi_mad_put(mad, MAD_CLASS, CLASS_SUBNET);
    vhfi_mad_put(mad, MAD_CLASS_VERSION, MAD_VERSION);
    vhfi_mad_put(mad, MAD_METHOD, METHOD_TRAP);
    vhfi_mad_put(mad, MAD_TRANSACTION, state->trap.transaction);
    vhfi_mad_put(mad, MAD_ATTRIBUTE, ATTR_NOTICE);
    vhfi_mad_put(mad, SMP_M_KEY, vhfi_state_own(state, PORT_M_KEY));
    vhfi_mad_put(notice, NOTICE_IS_GENERIC, 1);
    vhfi_mad_put(notice, NOTICE_TYPE, NOTICE_URGENT);
    vhfi_mad_put(notice, NOTICE_PRODUCER, NODE_TYPE_SWITCH);
    vhfi_mad_put(notice, NOTICE_TRAP_NUMBER, TRAP_LINK_CHANGE);
    vhfi_mad_put(notice, NOTICE_ISSUER_LID, lid);
    vhfi_mad_put(notice, NOTICE_SWITCH_LID, lid);
}

unsigned vhfi_trap_build(VhfiNodeState *state, int64_t now,
                         VhfiMadPacket *packet)
{
    uint16_t sm_lid = vhfi_state_own(state, PORT_SM_LID);

    state->trap.sends_left--;
    state->trap.due = now + VHFI_TRAP_INTERVAL_US;
    *packet = (VhfiMadPacket) {
        .lrh.flags = htobe16(VHFI_FIELD_PUT(VHFI_LRH_VL, VHFI_VL_MANAGEMENT) |
                             VHFI_LRH_NEXT_BTH),
        .lrh.dlid = htobe16(sm_lid),
        .lrh.words = htobe16(sizeof(*packet) / 4),
        .lrh.slid = htobe16(vhfi_state_own(state, PORT_LID)),
        .bth.opcode = VHFI_OP_UD_SEND_ONLY,
        .bth.pkey = htobe16(PKEY_DEFAULT),
    };
    build_mad(state, packet->mad);
    return vhfi_state_port_to(state, sm_lid);
}
