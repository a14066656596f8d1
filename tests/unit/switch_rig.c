/* SPDX-License-Identifier: GPL-2.0-only */
/* The switch under test, its clock, and the packets that the tests send. */
#include "link/cable.h"
#include "switch_rig.h"

typedef struct End {
    VhfiCable *cable;
    VhfiRing tx;
    VhfiRing rx;
} End;

typedef struct DataPacket {
    struct vhfi_lrh lrh;
    uint32_t sender;
    uint32_t serial;
    uint8_t filling[DATA_LENGTH - sizeof(struct vhfi_lrh) - 8];
} DataPacket;

static VhfiSwitch *sw;
static End ends[PORTS + 1];
static int64_t now;
static uint32_t serial;

static void service_ends(void)
{
    for (unsigned port = 1; port <= PORTS; port++) {
        vhfi_cable_service(ends[port].cable, now);
        vhfi_cable_publish(ends[port].cable);
    }
}

void switch_run(int64_t microseconds)
{
    VhfiWait wait;

    now += microseconds;
    do {
        service_ends();
    } while (vhfi_switch_work(sw, now, &wait));
    wait.deadline = 0;
    vhfi_wait_sleep(&wait);
    vhfi_switch_finish_wait(sw, &wait);
}

static void let_links_follow(void)
{
    for (unsigned i = 0; i < 10; i++) {
        switch_run(10 * MS);
    }
}

void switch_plug(unsigned port, bool plugged)
{
    vhfi_cable_set_plugged(ends[port].cable, plugged);
    let_links_follow();
}

void fabric_up(const char *wiring, uint64_t link_rate)
{
    const VhfiSwitchConfig config = {
        .directory = rig_path("."),
        .wiring = wiring,
        .link_rate = link_rate,
    };

    sw = vhfi_switch_new(&config, NULL);
    g_assert_nonnull(sw);
    for (unsigned port = 1; port <= PORTS; port++) {
        g_autofree char *name = g_strdup_printf("port%u.sock", port);
        End *end = &ends[port];

        end->cable = vhfi_cable_new(rig_path(name), false, &end->tx, &end->rx,
                                    NULL);
    }
    let_links_follow();
}

void switch_up(void)
{
    g_autofree char *wiring = vhfi_wiring_of_one_switch(PORTS);

    fabric_up(wiring, 0);
}

VhfiFabric *switch_fabric(void)
{
    return vhfi_switch_fabric(sw);
}

void switch_down(void)
{
    for (unsigned port = 1; port <= PORTS; port++) {
        vhfi_cable_free(ends[port].cable);
    }
    vhfi_switch_free(sw);
}

const VhfiPortState *switch_port(unsigned port)
{
    const VhfiNode *first = switch_fabric()->nodes->pdata[0];

    return &first->crossbar.state.ports[port];
}

static struct vhfi_link_frame *put(unsigned port, const void *packet,
                                   uint32_t length)
{
    struct vhfi_link_frame *frame = vhfi_ring_peek(&ends[port].tx);

    g_assert_nonnull(frame);
    memcpy(frame->packet, packet, length);
    frame->length = length;
    frame->flags = 0;
    vhfi_ring_advance(&ends[port].tx);
    return frame;
}

static bool get(unsigned port, void *packet, uint32_t length)
{
    const struct vhfi_link_frame *frame;

    switch_run(0);
    frame = vhfi_ring_peek(&ends[port].rx);
    if (frame) {
        g_assert_cmpuint(frame->length, ==, length);
        memcpy(packet, frame->packet, length);
        vhfi_ring_advance(&ends[port].rx);
    }
    return frame;
}

struct vhfi_link_frame *put_data(unsigned port, uint16_t dlid)
{
    DataPacket packet = {
        .lrh.dlid = htobe16(dlid),
        .lrh.words = htobe16(sizeof(packet) / 4),
        .sender = port,
        .serial = ++serial,
    };

    memset(packet.filling, serial, sizeof(packet.filling));
    return put(port, &packet, sizeof(packet));
}

void send_data(unsigned port, uint16_t dlid, unsigned count)
{
    while (count--) {
        put_data(port, dlid);
        switch_run(0);
    }
}

unsigned take_data(unsigned port)
{
    uint32_t latest[PORTS + 1] = { 0 };
    unsigned count = 0;
    DataPacket packet;

    for (; get(port, &packet, sizeof(packet)); count++) {
        g_assert_cmpuint(packet.serial, >, latest[packet.sender]);
        latest[packet.sender] = packet.serial;
        for (size_t i = 0; i < sizeof(packet.filling); i++) {
            g_assert_cmpuint(packet.filling[i], ==, (uint8_t)packet.serial);
        }
    }
    return count;
}

VhfiMadPacket make_smp(unsigned port, uint16_t dlid, unsigned method,
                       unsigned attribute, uint32_t modifier)
{
    bool directed = dlid == VHFI_LID_PERMISSIVE;
    VhfiMadPacket packet = {
        .lrh.flags = htobe16(VHFI_FIELD_PUT(VHFI_LRH_VL, VHFI_VL_MANAGEMENT) |
                             VHFI_LRH_NEXT_BTH),
        .lrh.dlid = htobe16(dlid),
        .lrh.words = htobe16(sizeof(packet) / 4),
        .lrh.slid = htobe16(directed ? dlid : port),
        .bth.opcode = VHFI_OP_UD_SEND_ONLY,
    };

    vhfi_mad_put(packet.mad, MAD_BASE_VERSION, MAD_VERSION);
    vhfi_mad_put(packet.mad, MAD_CLASS,
                 directed ? CLASS_DIRECTED : CLASS_SUBNET);
    vhfi_mad_put(packet.mad, MAD_CLASS_VERSION, MAD_VERSION);
    vhfi_mad_put(packet.mad, MAD_METHOD, method);
    vhfi_mad_put(packet.mad, MAD_ATTRIBUTE, attribute);
    vhfi_mad_put(packet.mad, MAD_MODIFIER, modifier);
    if (directed) {
        vhfi_mad_put(packet.mad, SMP_DR_SLID, dlid);
        vhfi_mad_put(packet.mad, SMP_DR_DLID, dlid);
    }
    return packet;
}

void send_mad(unsigned port, const VhfiMadPacket *packet)
{
    put(port, packet, sizeof(*packet));
    switch_run(0);
}

bool take_mad(unsigned port, VhfiMadPacket *packet)
{
    return get(port, packet, sizeof(*packet));
}

MadStatus ask_switch(unsigned method, unsigned attribute, uint32_t modifier,
                     uint8_t *data)
{
    VhfiMadPacket packet = make_smp(1, VHFI_SWITCH_LID, method, attribute,
                                    modifier);

    memcpy(packet.mad + MAD_DATA, data, SMP_DATA_SIZE);
    send_mad(1, &packet);
    g_assert_true(take_mad(1, &packet));
    g_assert_cmpuint(vhfi_mad_get(packet.mad, MAD_METHOD), ==,
                     METHOD_GET_RESPONSE);
    memcpy(data, packet.mad + MAD_DATA, SMP_DATA_SIZE);
    return vhfi_mad_get(packet.mad, MAD_STATUS);
}
