/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Unicast takes a shortest path, and the LID chooses among equal ones.
 * Multicast follows a spanning tree to every guest.
 */
#include "switch/routes.h"

#define UNREACHED UINT_MAX

static VhfiNode *switch_at(const VhfiNode *node, unsigned port)
{
    VhfiNode *peer = node->ends[port].peer;

    return peer && vhfi_state_is_switch(&peer->crossbar.state) ? peer : NULL;
}

/* Sets each switch's hops.  Returns those that reach @root, nearest first. */
static GPtrArray *measure(VhfiFabric *fabric, VhfiNode *root)
{
    GPtrArray *reached = g_ptr_array_new();

    VHFI_FOR_EACH_NODE(fabric, node) {
        node->hops = node == root ? 0 : UNREACHED;
    }
    g_ptr_array_add(reached, root);
    for (unsigned i = 0; i < reached->len; i++) {
        VhfiNode *node = reached->pdata[i];

        VHFI_FOR_EACH_PORT(node, port) {
            VhfiNode *next = switch_at(node, port);

            if (next && next->hops == UNREACHED) {
                next->hops = node->hops + 1;
                g_ptr_array_add(reached, next);
            }
        }
    }
    return reached;
}

/* Lists the ports that lead one hop nearer, and returns how many there are. */
static unsigned nearer_ports(const VhfiNode *node, uint8_t *ports)
{
    unsigned count = 0;

    VHFI_FOR_EACH_PORT(node, port) {
        const VhfiNode *next = switch_at(node, port);

        if (next && next->hops < node->hops) {
            ports[count++] = port;
        }
    }
    return count;
}

/* The LID that a switch's port leads straight to, or zero. */
static uint16_t lid_at(const VhfiNode *node, unsigned port)
{
    const VhfiCableEnd *end = &node->ends[port];

    if (port == VHFI_MANAGEMENT_PORT) {
        return vhfi_state_own(&node->crossbar.state, PORT_LID);
    }
    if (end->peer && !switch_at(node, port)) {
        const VhfiNodeState *adapter = &end->peer->crossbar.state;

        return vhfi_mad_get(adapter->ports[end->peer_port].info, PORT_LID);
    }
    return end->guest_lid;
}

/* If each level of a tree chose alike, most of its top would stay idle. */
static unsigned choose(const VhfiNode *node, uint16_t lid, unsigned count)
{
    return (lid + lid / count * node->hops) % count;
}

static void route_to(const VhfiNode *root, const GPtrArray *reached)
{
    unsigned num_ports = root->crossbar.state.id.num_ports;
    uint16_t lids[VHFI_MAX_PORTS + 1];

    for (unsigned port = 0; port <= num_ports; port++) {
        lids[port] = lid_at(root, port);
    }
    for (unsigned i = 0; i < reached->len; i++) {
        VhfiNode *node = reached->pdata[i];
        VhfiNodeState *state = &node->crossbar.state;
        uint8_t ways[VHFI_MAX_PORTS];
        unsigned count = nearer_ports(node, ways);

        for (unsigned port = 0; port <= num_ports; port++) {
            uint16_t lid = lids[port];

            if (lid) {
                state->linear[lid] = count ? ways[choose(node, lid, count)]
                                           : port;
                state->linear_top = MAX(state->linear_top, lid);
            }
        }
    }
}

static void span(const GPtrArray *reached)
{
    for (unsigned i = 0; i < reached->len; i++) {
        VhfiNode *node = reached->pdata[i];
        VhfiPortSet *flooded = &node->crossbar.state.flooded;
        uint8_t ways[VHFI_MAX_PORTS];

        /* Port 0 marks a switch as part of a tree.  It gets no multicast. */
        vhfi_ports_put(flooded, VHFI_MANAGEMENT_PORT, true);
        VHFI_FOR_EACH_PORT(node, port) {
            if (node->ends[port].cable) {
                vhfi_ports_put(flooded, port, true);
            }
        }
        if (nearer_ports(node, ways)) {
            const VhfiCableEnd *up = &node->ends[ways[0]];

            vhfi_ports_put(flooded, ways[0], true);
            vhfi_ports_put(&up->peer->crossbar.state.flooded, up->peer_port,
                           true);
        }
    }
}

void vhfi_routes_preset(VhfiFabric *fabric)
{
    VHFI_FOR_EACH_NODE(fabric, root) {
        const VhfiNodeState *state = &root->crossbar.state;
        g_autoptr(GPtrArray) reached = NULL;

        if (!vhfi_state_is_switch(state)) {
            continue;
        }
        reached = measure(fabric, root);
        route_to(root, reached);
        if (vhfi_ports_is_empty(&state->flooded)) {
            span(reached);
        }
    }
}
