/* SPDX-License-Identifier: GPL-2.0-only */
/* What becomes of a packet that is addressed to a node. */
#ifndef VHFI_SWITCH_AGENT_H
#define VHFI_SWITCH_AGENT_H

#include "switch/state.h"

typedef struct VhfiVerdict {
    enum {
        VERDICT_REFUSED,
        VERDICT_CONSUMED,
        VERDICT_RELAY,
        VERDICT_REPLY,
    } action;
    /* For a relay or a reply.  It need not be a port that exists. */
    unsigned port;
} VhfiVerdict;

/* Turns @packet, which may hold anything, into the one to send. */
VhfiVerdict vhfi_agent_receive(VhfiNodeState *state, unsigned arrival,
                               VhfiMadPacket *packet);

#endif
