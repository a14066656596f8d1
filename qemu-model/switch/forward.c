/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A data packet is copied once, from ring to ring.  While its output is full
 * it stays where it is, which pushes back on its sender, and VL15 packets are
 * picked out from behind it.
 */
#include <string.h>
#include "switch/agent.h"
#include "switch/forward.h"
#include "switch/portinfo.h"
#include "switch/trap.h"

/* Large batches mean fewer context switches when processes share a core. */
#define BATCH (VHFI_LINK_FRAMES / 2)

/*
 * The fields that routing uses, copied out of memory that the peer can change.
 */
typedef struct Arrival {
    struct vhfi_lrh lrh;
    VhfiTransit packet;
} Arrival;

void vhfi_crossbar_init(VhfiCrossbar *crossbar, const VhfiIdentity *id,
                        uint64_t rate, VhfiRecord *record)
{
    vhfi_state_init(&crossbar->state, id);
    vhfi_port_info_init(&crossbar->state);
    crossbar->turn = BATCH;
    crossbar->inputs = g_new0(VhfiIngress, id->num_ports + 1);
    crossbar->outputs = g_new0(VhfiEgress, id->num_ports + 1);
    for (unsigned port = 1; port <= id->num_ports; port++) {
        VhfiEgress *egress = &crossbar->outputs[port];

        crossbar->service_order[port - 1] = port;
        egress->output.rate = rate;
        egress->lifetime = VHFI_SWITCH_LIFETIME_US;
        egress->port = &crossbar->state.ports[port];
        egress->id = (VhfiPortId) { id->guid, port };
        egress->record = record;
    }
}

void vhfi_crossbar_destroy(VhfiCrossbar *crossbar)
{
    g_free(crossbar->inputs);
    g_free(crossbar->outputs);
}

/* Call this when a packet that waited for a port has gone some other way. */
static void end_wait(VhfiCrossbar *crossbar, unsigned port)
{
    for (unsigned from = 1; from <= crossbar->state.id.num_ports; from++) {
        if (vhfi_ports_has(&crossbar->inputs[from].pending, port)) {
            return;
        }
    }
    vhfi_output_restart(&crossbar->outputs[port].output);
}

void vhfi_crossbar_set_link(VhfiCrossbar *crossbar, unsigned port, bool up)
{
    VhfiPortSet *pending = &crossbar->inputs[port].pending;

    for (unsigned to; (to = vhfi_ports_next(pending, 0)) != VHFI_NO_PORT;) {
        vhfi_ports_put(pending, to, false);
        end_wait(crossbar, to);
    }
    crossbar->inputs[port].searched = 0;
    vhfi_egress_reset(&crossbar->outputs[port]);
    vhfi_port_info_set_link(&crossbar->state, port, up);
}

static void count(VhfiCrossbar *crossbar, unsigned port,
                  VhfiSwitchCounter counter, uint64_t amount)
{
    crossbar->state.ports[port].counters[counter] += amount;
}

static void drop_arrival(VhfiCrossbar *crossbar, unsigned from,
                         VhfiSwitchCounter counter, const char *event,
                         const VhfiTransit *packet)
{
    count(crossbar, from, counter, 1);
    vhfi_egress_record(&crossbar->outputs[from], event, VHFI_RX, packet);
}

/* A routing failure is counted on the port @from. */
static void send_mad(VhfiCrossbar *crossbar, unsigned from, unsigned to,
                     const VhfiMadPacket *packet)
{
    if (to == VHFI_MANAGEMENT_PORT || to > crossbar->state.id.num_ports) {
        count(crossbar, from, COUNT_RELAY_ERRORS, 1);
    } else {
        vhfi_egress_send_mad(&crossbar->outputs[to], packet, crossbar->now);
    }
}

static void originate(VhfiCrossbar *crossbar, unsigned to,
                      const VhfiMadPacket *mad)
{
    if (crossbar->capture) {
        VhfiPacket packet;

        vhfi_packet_init(&packet, (const uint8_t *)mad, sizeof(*mad));
        vhfi_capture_add(crossbar->capture, &packet);
    }
    send_mad(crossbar, VHFI_MANAGEMENT_PORT, to, mad);
}

static void call_agent(VhfiCrossbar *crossbar, unsigned from,
                       const VhfiTransit *packet, VhfiMadPacket *mad)
{
    VhfiVerdict verdict = vhfi_agent_receive(&crossbar->state, from, mad);

    switch (verdict.action) {
    case VERDICT_REFUSED:
        drop_arrival(crossbar, from, COUNT_RX_ERRORS, "drop_not_management",
                     packet);
        break;
    case VERDICT_CONSUMED:
        break;
    case VERDICT_RELAY:
        send_mad(crossbar, from, verdict.port, mad);
        break;
    case VERDICT_REPLY:
        originate(crossbar, verdict.port, mad);
        break;
    }
}

static void take_mad(VhfiCrossbar *crossbar, unsigned from, unsigned to,
                     const Arrival *arrival)
{
    const VhfiTransit *packet = &arrival->packet;
    VhfiMadPacket mad;

    if (packet->length != sizeof(mad) || packet->bad_icrc ||
        packet->multicast) {
        drop_arrival(crossbar, from, COUNT_RX_ERRORS, "drop_not_management",
                     packet);
        return;
    }
    memcpy(&mad, packet->bytes, sizeof(mad));
    mad.lrh = arrival->lrh;
    if (to == VHFI_MANAGEMENT_PORT) {
        call_agent(crossbar, from, packet, &mad);
    } else {
        send_mad(crossbar, from, to, &mad);
    }
}

static Arrival open_frame(const struct vhfi_link_frame *frame)
{
    Arrival arrival = {
        .packet.bytes = frame->packet,
        .packet.length = __atomic_load_n(&frame->length, __ATOMIC_RELAXED),
        .packet.bad_icrc = frame->flags & VHFI_FRAME_BAD_ICRC,
    };
    uint64_t lrh = __atomic_load_n((const uint64_t *)frame->packet,
                                   __ATOMIC_RELAXED);

    memcpy(&arrival.lrh, &lrh, sizeof(arrival.lrh));
    arrival.packet.multicast = vhfi_lid_is_multicast(be16toh(arrival.lrh.dlid));
    return arrival;
}

static bool admit(VhfiCrossbar *crossbar, unsigned from, const Arrival *arrival)
{
    const VhfiTransit *packet = &arrival->packet;

    if (packet->length < sizeof(arrival->lrh) + VHFI_ICRC_SIZE ||
        packet->length > VHFI_MAX_PACKET ||
        packet->length != be16toh(arrival->lrh.words) * 4U) {
        count(crossbar, from, COUNT_RX_ERRORS, 1);
        return false;
    }
    if (crossbar->state.ports[from].state < STATE_ARMED &&
        !vhfi_lrh_is_vl15(&arrival->lrh)) {
        drop_arrival(crossbar, from, COUNT_RX_ERRORS, "drop_port_state",
                     packet);
        return false;
    }
    count(crossbar, from, COUNT_RX_WORDS, packet->length / 4);
    count(crossbar, from, COUNT_RX_PACKETS, 1);
    count(crossbar, from,
          packet->multicast ? COUNT_RX_MULTICAST : COUNT_RX_UNICAST, 1);
    return true;
}

/* Deals with a MAD at once.  For data, returns the ports that it goes to. */
static VhfiPortSet receive(VhfiCrossbar *crossbar, unsigned from,
                           const Arrival *arrival)
{
    static const VhfiPortSet none;
    VhfiPortSet ports;
    unsigned first;

    if (!admit(crossbar, from, arrival)) {
        return none;
    }
    ports = vhfi_state_route(&crossbar->state, from,
                             be16toh(arrival->lrh.dlid));
    first = vhfi_ports_next(&ports, 0);
    if (first == VHFI_NO_PORT) {
        /* A group with no other member is no error. */
        if (!arrival->packet.multicast) {
            drop_arrival(crossbar, from, COUNT_RELAY_ERRORS, "drop_no_route",
                         &arrival->packet);
        }
    } else if (vhfi_lrh_is_vl15(&arrival->lrh) ||
               first == VHFI_MANAGEMENT_PORT) {
        take_mad(crossbar, from, first, arrival);
        return none;
    }
    return ports;
}

static bool take_vl15_from_behind(VhfiCrossbar *crossbar, unsigned from)
{
    VhfiIngress *input = &crossbar->inputs[from];
    const struct vhfi_link_frame *frame;
    bool moved = false;

    while ((frame = vhfi_ring_peek_past(&input->ring, input->searched))) {
        Arrival arrival = open_frame(frame);

        input->searched++;
        if (vhfi_lrh_is_vl15(&arrival.lrh)) {
            receive(crossbar, from, &arrival);
            moved = true;
        }
    }
    return moved;
}

/* Returns false if the ring is empty. */
static bool open_head(VhfiCrossbar *crossbar, unsigned from)
{
    VhfiIngress *input = &crossbar->inputs[from];
    const struct vhfi_link_frame *frame = vhfi_ring_peek(&input->ring);
    Arrival arrival;

    if (!frame) {
        return false;
    }
    arrival = open_frame(frame);
    if (!input->searched || !vhfi_lrh_is_vl15(&arrival.lrh)) {
        input->head = arrival.packet;
        input->pending = receive(crossbar, from, &arrival);
    }
    input->searched = MAX(input->searched, 1);
    return true;
}

/* Returns whether the packet has finished with any of its ports. */
static bool offer_head(VhfiCrossbar *crossbar, VhfiIngress *input)
{
    bool moved = false;

    for (unsigned port = 0;
         (port = vhfi_ports_next(&input->pending, port)) != VHFI_NO_PORT;
         port++) {
        if (vhfi_egress_offer(&crossbar->outputs[port], &input->head,
                              crossbar->now)) {
            vhfi_ports_put(&input->pending, port, false);
            moved = true;
        }
    }
    return moved;
}

static bool serve_input(VhfiCrossbar *crossbar, unsigned from)
{
    VhfiIngress *input = &crossbar->inputs[from];
    bool moved = false;

    for (unsigned i = 0; i < crossbar->turn; i++) {
        if (vhfi_ports_is_empty(&input->pending) &&
            !open_head(crossbar, from)) {
            break;
        }
        moved |= offer_head(crossbar, input);
        if (!vhfi_ports_is_empty(&input->pending)) {
            return take_vl15_from_behind(crossbar, from) || moved;
        }
        vhfi_ring_advance(&input->ring);
        input->searched--;
        moved = true;
    }
    return moved;
}

/* An input that forwards goes to the back, so none monopolises an output. */
static bool serve_inputs(VhfiCrossbar *crossbar)
{
    uint8_t served[VHFI_MAX_PORTS];
    unsigned num_served = 0;
    unsigned num_waiting = 0;

    for (unsigned i = 0; i < crossbar->state.id.num_ports; i++) {
        unsigned port = crossbar->service_order[i];

        if (serve_input(crossbar, port)) {
            served[num_served++] = port;
        } else {
            crossbar->service_order[num_waiting++] = port;
        }
    }
    memcpy(crossbar->service_order + num_waiting, served, num_served);
    return num_served;
}

bool vhfi_crossbar_step(VhfiCrossbar *crossbar, int64_t now)
{
    bool moved = false;

    crossbar->now = now;
    for (unsigned port = 1; port <= crossbar->state.id.num_ports; port++) {
        moved |= vhfi_egress_drain(&crossbar->outputs[port], now);
    }
    moved |= serve_inputs(crossbar);
    if (vhfi_trap_due(&crossbar->state) <= now) {
        VhfiMadPacket trap;
        unsigned port = vhfi_trap_build(&crossbar->state, now, &trap);

        originate(crossbar, port, &trap);
        moved = true;
    }
    return moved;
}

bool vhfi_crossbar_take_queued(VhfiCrossbar *crossbar, unsigned port,
                               VhfiCrossbar *far, unsigned far_port,
                               int64_t now)
{
    VhfiEgress *sender = &far->outputs[far_port];
    VhfiMadPacket mad;
    unsigned taken = 0;

    crossbar->now = now;
    /* The bound is for a route that leads back into the same queue. */
    for (; taken < VHFI_MAD_QUEUE && vhfi_egress_take_mad(sender, &mad);
         taken++) {
        const Arrival arrival = {
            .lrh = mad.lrh,
            .packet = { .bytes = (const uint8_t *)&mad, .length = sizeof(mad) },
        };
        VhfiPortSet ports = receive(crossbar, port, &arrival);

        if (!vhfi_ports_is_empty(&ports)) {
            send_mad(crossbar, port, vhfi_ports_next(&ports, 0), &mad);
        }
    }
    if (taken) {
        end_wait(far, far_port);
    }
    return taken;
}

int64_t vhfi_crossbar_due(const VhfiCrossbar *crossbar)
{
    int64_t due = vhfi_trap_due(&crossbar->state);

    for (unsigned port = 1; port <= crossbar->state.id.num_ports; port++) {
        int64_t its = vhfi_output_due(&crossbar->outputs[port].output,
                                      crossbar->now);

        due = MIN(due, its);
    }
    return due;
}

void vhfi_crossbar_record_lost(VhfiCrossbar *crossbar, unsigned port,
                               const VhfiEgress *sender)
{
    const struct vhfi_link_frame *frame;

    for (uint32_t skip = 0;
         (frame = vhfi_ring_peek_past(&crossbar->inputs[port].ring, skip));
         skip++) {
        Arrival arrival = open_frame(frame);

        vhfi_egress_record(sender, "drop_link_down", VHFI_TX, &arrival.packet);
    }
}
