/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Joining the packets of one SEND or WRITE, as GRO does.  An emulated CPU then
 * has work for each message, not each packet.
 */
#ifndef VHFI_CORE_JOIN_H
#define VHFI_CORE_JOIN_H

#include "link/packet.h"

/* Zeroed, it has nothing to continue. */
typedef struct VhfiJoin {
    bool open;
    /* How many packets follow the first. */
    uint32_t joined;
    uint32_t mtu;
    /* The last packet's headers. */
    struct vhfi_lrh lrh;
    struct vhfi_bth bth;
} VhfiJoin;

/*
 * For each eager packet, which is whole.  Returns how many packets before it
 * it is joined to.
 */
uint32_t vhfi_join_add(VhfiJoin *join, const VhfiPacket *packet);

#endif
