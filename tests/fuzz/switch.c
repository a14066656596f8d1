/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Adapters that send a switch MADs and data, stall, and get their counts
 * wrong.  The rings are plain memory; the cable has a fuzzer of its own.
 */
#include <string.h>
#include "input.h"
#include "mads.h"
#include "switch/agent.h"
#include "switch/forward.h"
#include "switch/portinfo.h"
#include "switch/wiring.h"

#define NUM_STATIONS    3
#define MAX_SERIALS     4096

typedef struct Station {
    struct vhfi_link_memory memory;
    unsigned port;
    bool up;
    uint32_t produced;
    uint32_t most_produced;
    uint32_t consumed;
    /* By sending station: the serial of the latest packet to arrive. */
    uint32_t latest[NUM_STATIONS];
} Station;

/* A data packet begins with this.  The rest repeats the serial's low byte. */
typedef struct Label {
    struct vhfi_lrh lrh;
    uint32_t serial;
} Label;

typedef struct Sent {
    Label label;
    unsigned station;
    uint32_t length;
    bool bad_icrc;
} Sent;

static VhfiCrossbar crossbar;
static VhfiRecord record;
static Station stations[NUM_STATIONS];
static Sent sent[MAX_SERIALS];
static uint32_t serials;
static int64_t now;
/* A wrong count can replay frames, or let them be overwritten. */
static bool miscounted;
static bool may_have_been_set;

static void set_link(Station *station, bool up)
{
    VhfiRing *input = &crossbar.inputs[station->port].ring;
    VhfiRing *output = &crossbar.outputs[station->port].output.ring;
    struct vhfi_link_ring *to = &station->memory.to_listener;
    struct vhfi_link_ring *from = &station->memory.from_listener;

    *input = *output = (VhfiRing) { 0 };
    for (unsigned i = 0; i < VHFI_LINK_FRAMES; i++) {
        memset(&to->frames[i], 0, VHFI_CACHE_LINE);
    }
    to->producer.count = to->consumer.count = 0;
    from->producer.count = from->consumer.count = 0;
    station->produced = station->most_produced = station->consumed = 0;
    station->up = up;
    if (up) {
        vhfi_ring_init_consumer(input, to);
        vhfi_ring_init_producer(output, from);
    }
    vhfi_crossbar_set_link(&crossbar, station->port, up);
}

static bool step_once(void)
{
    bool moved = vhfi_crossbar_step(&crossbar, now);

    for (Station *it = stations; it < stations + NUM_STATIONS; it++) {
        VhfiRing *input = &crossbar.inputs[it->port].ring;
        VhfiRing *output = &crossbar.outputs[it->port].output.ring;

        g_assert_cmpuint(input->count, <=, it->most_produced);
        vhfi_ring_publish(input);
        vhfi_ring_publish(output);
        if (input->broken || output->broken) {
            g_assert_true(miscounted);
            set_link(it, false);
        }
    }
    return moved;
}

static void run_until_idle(void)
{
    while (step_once()) {
        continue;
    }
}

static Station *pick_station(void)
{
    return &stations[pick(NUM_STATIONS)];
}

static void publish(Station *station)
{
    station->memory.to_listener.producer.count = station->produced;
    station->most_produced = MAX(station->most_produced, station->produced);
}

static struct vhfi_link_frame *next_frame(Station *station)
{
    struct vhfi_link_ring *ring = &station->memory.to_listener;

    if (!station->up ||
        station->produced - ring->consumer.count >= VHFI_LINK_FRAMES) {
        return NULL;
    }
    return &ring->frames[station->produced++ % VHFI_LINK_FRAMES];
}

static void send_packet(Station *station, struct vhfi_lrh lrh, uint32_t length,
                        bool bad_icrc)
{
    struct vhfi_link_frame *frame;
    Label label = { lrh, serials };

    /* The length is how an arrival is told from a MAD. */
    if (length == sizeof(VhfiMadPacket) || serials == MAX_SERIALS) {
        return;
    }
    frame = next_frame(station);
    if (!frame) {
        return;
    }
    sent[serials++] = (Sent) { label, station - stations, length, bad_icrc };
    memset(frame->packet, label.serial, MIN(length, VHFI_MAX_PACKET));
    memcpy(frame->packet, &label, sizeof(label));
    frame->length = length;
    frame->flags = bad_icrc ? VHFI_FRAME_BAD_ICRC : 0;
    publish(station);
}

static void send_data(void)
{
    Station *station = pick_station();
    uint32_t words = near(one_in(16) ? VHFI_MAX_PACKET / 4 : 3 + pick(32));
    struct vhfi_lrh lrh = {
        .flags = htobe16(VHFI_LRH_NEXT_BTH),
        .dlid = htobe16(near(one_in(4) ? VHFI_LID_MULTICAST_BASE + pick(2)
                                       : pick_station()->port)),
        .words = htobe16(words),
    };
    uint32_t length = near(words * 4);
    bool bad_icrc = one_in(16);

    damage(&lrh, sizeof(lrh));
    for (unsigned left = one_in(8) ? VHFI_LINK_FRAMES / 2 + 2 : 1; left--;) {
        send_packet(station, lrh, length, bad_icrc);
    }
    run_until_idle();
}

/* Only a Set that succeeds may change a setting. */
static void check_agent(VhfiMadPacket packet, unsigned from)
{
    static VhfiNodeState copy;
    bool set = vhfi_mad_get(packet.mad, MAD_METHOD) == METHOD_SET;
    uint64_t transaction = vhfi_mad_get(packet.mad, MAD_TRANSACTION);
    VhfiVerdict verdict;

    memcpy(&copy, &crossbar.state, sizeof(copy));
    verdict = vhfi_agent_receive(&copy, from, &packet);
    g_assert_cmpuint(vhfi_mad_get(packet.mad, MAD_TRANSACTION), ==,
                     transaction);
    if (verdict.action == VERDICT_REPLY) {
        g_assert_cmpuint(vhfi_mad_get(packet.mad, MAD_METHOD), ==,
                         METHOD_GET_RESPONSE);
    }
    if (verdict.action == VERDICT_CONSUMED) {
        copy.trap = crossbar.state.trap;
    }
    if (!set || verdict.action != VERDICT_REPLY ||
        vhfi_mad_get(packet.mad, MAD_STATUS) != STATUS_OK) {
        g_assert_cmpmem(&copy, sizeof(copy), &crossbar.state, sizeof(copy));
    }
    may_have_been_set |= set;
}

static void send_mad(void)
{
    Station *station = pick_station();
    VhfiMadPacket packet = pick_mad(&crossbar.state, station->port);
    struct vhfi_link_frame *frame;

    check_agent(packet, station->port);
    for (unsigned left = one_in(16) ? VHFI_MAD_QUEUE + 1 : 1;
         left && (frame = next_frame(station)); left--) {
        memcpy(frame->packet, &packet, sizeof(packet));
        frame->length = sizeof(packet);
        frame->flags = 0;
        publish(station);
    }
    run_until_idle();
}

static void check_data(Station *station, const struct vhfi_link_frame *frame)
{
    const Label *label = (const Label *)frame->packet;
    const uint8_t *rest = frame->packet + sizeof(*label);
    uint16_t dlid = be16toh(label->lrh.dlid);
    const Sent *original;

    g_assert_cmpuint(label->serial, <, serials);
    original = &sent[label->serial];
    g_assert_true(&stations[original->station] != station);
    g_assert_cmpuint(label->serial, >, station->latest[original->station]);
    station->latest[original->station] = label->serial;
    g_assert_cmpuint(frame->length, ==, original->length);
    g_assert_cmpuint(frame->length, ==, be16toh(label->lrh.words) * 4);
    g_assert_cmpuint(frame->flags & VHFI_FRAME_BAD_ICRC, ==,
                     original->bad_icrc);
    g_assert_cmpmem(label, sizeof(*label), &original->label, sizeof(*label));
    if (frame->length > sizeof(*label)) {
        g_assert_cmpuint(*rest, ==, (uint8_t)label->serial);
        g_assert_false(memcmp(rest, rest + 1,
                              frame->length - sizeof(*label) - 1));
    }
    g_assert_true(dlid == station->port || vhfi_lid_is_multicast(dlid) ||
                  may_have_been_set);
}

static void receive_at(Station *station)
{
    struct vhfi_link_ring *ring = &station->memory.from_listener;

    for (; station->consumed != ring->producer.count; station->consumed++) {
        const struct vhfi_link_frame *frame =
            &ring->frames[station->consumed % VHFI_LINK_FRAMES];

        g_assert_cmpuint(frame->length, <=, VHFI_MAX_PACKET);
        if (!miscounted && frame->length != sizeof(VhfiMadPacket)) {
            check_data(station, frame);
        }
    }
    ring->consumer.count = station->consumed;
    run_until_idle();
}

static void receive(void)
{
    receive_at(pick_station());
}

static void miscount(Station *station)
{
    miscounted = true;
    if (one_in(2)) {
        station->produced = near(station->memory.to_listener.consumer.count +
                                 pick(4));
        publish(station);
    } else {
        station->memory.from_listener.consumer.count =
            near(station->consumed + pick(4) - 2);
    }
}

static void disturb(void)
{
    Station *station = pick_station();

    if (one_in(4)) {
        miscount(station);
    } else if (one_in(4)) {
        set_link(station, !station->up);
    } else {
        now += 1 << pick(22);
    }
    run_until_idle();
}

/* Whatever the tables hold, no input stays blocked once the outputs move. */
static void assert_drains(void)
{
    for (unsigned round = 0; round < 2 * NUM_STATIONS; round++) {
        for (unsigned i = 0; i < NUM_STATIONS; i++) {
            receive_at(&stations[i]);
        }
    }
    for (Station *it = stations; it < stations + NUM_STATIONS; it++) {
        g_assert_true(miscounted ||
                      it->memory.to_listener.consumer.count == it->produced);
    }
}

/* A switch that routes LID N to port N, or now and then an adapter. */
static void init_node(unsigned num_ports)
{
    const VhfiIdentity id = {
        .type = one_in(8) ? NODE_TYPE_ADAPTER : NODE_TYPE_SWITCH,
        .num_ports = num_ports,
        .guid = VHFI_SWITCH_GUID,
    };
    VhfiNodeState *state = &crossbar.state;

    memset(&crossbar, 0, sizeof(crossbar));
    vhfi_record_clear(&record);
    vhfi_crossbar_init(&crossbar, &id, 0, &record);
    state->linear_top = VHFI_NO_PORT;
    state->linear[VHFI_NO_PORT] = VHFI_MANAGEMENT_PORT;
    for (unsigned port = 1; port <= num_ports; port++) {
        state->linear[port] = port;
        vhfi_ports_put(&state->flooded, port, true);
        vhfi_port_info_set_address(state, vhfi_state_end_port(state, port),
                                   id.guid, VHFI_NO_PORT);
    }
}

void fuzz(void)
{
    static Action *const actions[] = {
        send_mad, send_mad, send_data, send_data, receive, disturb,
    };
    unsigned num_ports = one_in(8) ? VHFI_MAX_PORTS : NUM_STATIONS + 1;

    init_node(num_ports);
    now = 0;
    serials = 1;
    miscounted = may_have_been_set = false;
    for (unsigned i = 0; i < NUM_STATIONS; i++) {
        stations[i].port = i + 1 < NUM_STATIONS ? i + 1 : num_ports;
        memset(stations[i].latest, 0, sizeof(stations[i].latest));
        set_link(&stations[i], true);
    }
    play(actions, G_N_ELEMENTS(actions));
    assert_drains();
    vhfi_crossbar_destroy(&crossbar);
}
