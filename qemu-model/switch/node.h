/* SPDX-License-Identifier: GPL-2.0-only */
/* A switch or an adapter without a guest, and the cables in its ports. */
#ifndef VHFI_SWITCH_NODE_H
#define VHFI_SWITCH_NODE_H

#include "link/cable.h"
#include "switch/forward.h"

typedef struct VhfiNode VhfiNode;

/* A port's cable, if any, leads to a guest's adapter or to another node. */
typedef struct VhfiCableEnd {
    VhfiCable *cable;
    uint32_t link_changes_seen;
    /* The LID with which the guest starts. */
    uint16_t guest_lid;

    VhfiNode *peer;
    unsigned peer_port;
    /* What this end sends to @peer. */
    struct vhfi_link_ring *ring;
    bool pulled;
} VhfiCableEnd;

struct VhfiNode {
    /* By port number. */
    VhfiCableEnd *ends;
    bool has_guests;
    /* Unless it has guests, it has no work before this time. */
    int64_t due;
    /* For routes.c: the cables between it and the switch being routed to. */
    unsigned hops;
    VhfiCrossbar crossbar;
};

#define VHFI_FOR_EACH_PORT(node, port) \
    for (unsigned port = 1; port <= (node)->crossbar.state.id.num_ports; port++)

VhfiNode *vhfi_node_new(const VhfiIdentity *id, uint64_t rate,
                        VhfiRecord *record);
void vhfi_node_free(VhfiNode *node);

/* The ports must exist and be free. */
void vhfi_node_connect(VhfiNode *a, unsigned a_port, VhfiNode *b,
                       unsigned b_port);
bool vhfi_node_listen(VhfiNode *node, unsigned port, const char *path,
                      uint16_t guest_lid, GError **error);
/* For a cable to another node.  Either end will do. */
void vhfi_node_set_pulled(VhfiNode *node, unsigned port, bool pulled);

/* Does a batch of work, if any is due, and returns whether anything moved. */
bool vhfi_node_step(VhfiNode *node, int64_t now);
/* Asks the guests to wake us when they move, or takes that back. */
void vhfi_node_want_wake_ups(VhfiNode *node, bool wanted);
void vhfi_node_prepare_wait(VhfiNode *node, VhfiWait *wait);
void vhfi_node_finish_wait(VhfiNode *node, const VhfiWait *wait);

#endif
