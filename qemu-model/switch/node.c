/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeping a node's links up, and running its crossbar.  A cable between two
 * nodes is a pair of short rings in this process.
 */
#include "switch/node.h"
#include "switch/trap.h"

/* About a real port's buffer.  An adapter without a guest needs only a few. */
#define SWITCH_FRAMES   32
#define ADAPTER_FRAMES  4

VhfiNode *vhfi_node_new(const VhfiIdentity *id, uint64_t rate,
                        VhfiRecord *record)
{
    VhfiNode *node = g_new0(VhfiNode, 1);

    node->ends = g_new0(VhfiCableEnd, id->num_ports + 1);
    vhfi_crossbar_init(&node->crossbar, id, rate, record);
    return node;
}

void vhfi_node_free(VhfiNode *node)
{
    VHFI_FOR_EACH_PORT(node, port) {
        g_clear_pointer(&node->ends[port].cable, vhfi_cable_free);
        g_aligned_free(node->ends[port].ring);
    }
    vhfi_crossbar_destroy(&node->crossbar);
    g_free(node->ends);
    g_free(node);
}

static uint32_t ring_size(const VhfiNode *a, const VhfiNode *b)
{
    return vhfi_state_is_switch(&a->crossbar.state) &&
           vhfi_state_is_switch(&b->crossbar.state) ? SWITCH_FRAMES
                                                    : ADAPTER_FRAMES;
}

static void connect_end(VhfiNode *node, unsigned port, VhfiNode *peer,
                        unsigned peer_port)
{
    uint32_t size = ring_size(node, peer);

    node->ends[port] = (VhfiCableEnd) {
        .peer = peer, .peer_port = peer_port, .ring = vhfi_ring_new(size)
    };
    if (size == SWITCH_FRAMES) {
        node->crossbar.outputs[port].lifetime = VHFI_TRUNK_LIFETIME_US;
        /* With longer turns, a guest would get more than a switch can offer. */
        node->crossbar.turn = size;
    }
}

void vhfi_node_connect(VhfiNode *a, unsigned a_port, VhfiNode *b,
                       unsigned b_port)
{
    connect_end(a, a_port, b, b_port);
    connect_end(b, b_port, a, a_port);
}

bool vhfi_node_listen(VhfiNode *node, unsigned port, const char *path,
                      uint16_t guest_lid, GError **error)
{
    VhfiCableEnd *end = &node->ends[port];

    end->guest_lid = guest_lid;
    end->cable = vhfi_cable_new(path, true,
                                &node->crossbar.outputs[port].output.ring,
                                &node->crossbar.inputs[port].ring, error);
    node->has_guests = true;
    return end->cable;
}

/* Attaches or detaches the ring that leaves by @port. */
static void set_direction(VhfiNode *node, unsigned port, bool up)
{
    const VhfiCableEnd *end = &node->ends[port];
    VhfiCrossbar *far = &end->peer->crossbar;
    VhfiEgress *egress = &node->crossbar.outputs[port];
    VhfiRing *consumer = &far->inputs[end->peer_port].ring;

    if (up) {
        vhfi_ring_attach(end->ring, ring_size(node, end->peer),
                         &egress->output.ring, consumer);
    } else {
        vhfi_crossbar_record_lost(far, end->peer_port, egress);
        egress->output.ring = (VhfiRing) { 0 };
        *consumer = (VhfiRing) { 0 };
    }
    vhfi_crossbar_set_link(&node->crossbar, port, up);
    node->due = 0;
}

/* Returns whether the link has changed. */
static bool update_link(VhfiNode *node, unsigned port)
{
    const VhfiCableEnd *end = &node->ends[port];
    bool was_up = node->crossbar.inputs[port].ring.frames;
    bool up = !end->pulled && !node->crossbar.state.ports[port].disabled &&
              !end->peer->crossbar.state.ports[end->peer_port].disabled;

    if (up != was_up) {
        set_direction(node, port, up);
        set_direction(end->peer, end->peer_port, up);
    }
    return up != was_up;
}

/* These two return whether anything has happened. */
static bool service_peer(VhfiNode *node, unsigned port, int64_t now)
{
    const VhfiCableEnd *end = &node->ends[port];
    VhfiCrossbar *far = &end->peer->crossbar;
    VhfiPortState *own = &node->crossbar.state.ports[port];
    bool moved = update_link(node, port);

    /* An adapter has no trap for this, so its peer tells the manager. */
    if (own->retrained) {
        own->retrained = false;
        vhfi_trap_raise(&far->state);
        end->peer->due = 0;
        moved = true;
    }
    return vhfi_crossbar_take_queued(&node->crossbar, port, far,
                                     end->peer_port, now) || moved;
}

static bool service_guest(VhfiNode *node, unsigned port, int64_t now)
{
    VhfiCableEnd *end = &node->ends[port];
    VhfiCrossbar *crossbar = &node->crossbar;
    uint32_t changes;

    vhfi_cable_set_plugged(end->cable, !crossbar->state.ports[port].disabled);
    vhfi_cable_service(end->cable, now);
    changes = vhfi_cable_link_changes(end->cable);
    if (changes == end->link_changes_seen) {
        return false;
    }
    end->link_changes_seen = changes;
    vhfi_crossbar_set_link(crossbar, port, changes & 1);
    if (crossbar->capture) {
        vhfi_capture_repair(crossbar->capture);
    }
    return true;
}

void vhfi_node_set_pulled(VhfiNode *node, unsigned port, bool pulled)
{
    VhfiCableEnd *end = &node->ends[port];

    end->pulled = pulled;
    end->peer->ends[end->peer_port].pulled = pulled;
    update_link(node, port);
}

static void publish(VhfiNode *node, unsigned port)
{
    const VhfiCableEnd *end = &node->ends[port];
    VhfiRing *tx = &node->crossbar.outputs[port].output.ring;
    VhfiRing *rx = &node->crossbar.inputs[port].ring;

    if (end->cable) {
        vhfi_cable_publish(end->cable);
    } else if (tx->count != tx->published || rx->count != rx->published ||
               node->crossbar.outputs[port].num_mads) {
        vhfi_ring_publish(tx);
        vhfi_ring_publish(rx);
        end->peer->due = 0;
    }
}

bool vhfi_node_step(VhfiNode *node, int64_t now)
{
    bool moved = false;

    if (!node->has_guests && now < node->due) {
        return false;
    }
    VHFI_FOR_EACH_PORT(node, port) {
        if (node->ends[port].cable) {
            moved |= service_guest(node, port, now);
        } else if (node->ends[port].peer) {
            moved |= service_peer(node, port, now);
        }
    }
    moved |= vhfi_crossbar_step(&node->crossbar, now);
    if (!moved) {
        node->due = vhfi_crossbar_due(&node->crossbar);
        return false;
    }
    /* The capture comes first, so that no reply precedes its request there. */
    if (node->crossbar.capture) {
        vhfi_capture_flush(node->crossbar.capture);
    }
    VHFI_FOR_EACH_PORT(node, port) {
        publish(node, port);
    }
    node->due = 0;
    return true;
}

void vhfi_node_want_wake_ups(VhfiNode *node, bool wanted)
{
    if (!node->has_guests) {
        return;
    }
    VHFI_FOR_EACH_PORT(node, port) {
        if (node->ends[port].cable) {
            vhfi_ring_set_sleeping(&node->crossbar.inputs[port].ring, wanted);
            vhfi_output_want_wake_up(&node->crossbar.outputs[port].output,
                                     wanted);
        }
    }
}

void vhfi_node_prepare_wait(VhfiNode *node, VhfiWait *wait)
{
    vhfi_wait_until(wait, node->due);
    if (!node->has_guests) {
        return;
    }
    VHFI_FOR_EACH_PORT(node, port) {
        if (node->ends[port].cable) {
            vhfi_cable_prepare_wait(node->ends[port].cable, wait);
        }
    }
}

void vhfi_node_finish_wait(VhfiNode *node, const VhfiWait *wait)
{
    if (!node->has_guests) {
        return;
    }
    vhfi_node_want_wake_ups(node, false);
    VHFI_FOR_EACH_PORT(node, port) {
        if (node->ends[port].cable) {
            vhfi_cable_finish_wait(node->ends[port].cable, wait);
        }
    }
}
