/* SPDX-License-Identifier: GPL-2.0-only */
/* Several switches, an adapter without a guest, and the link rate. */
#include <unistd.h>
#include "link/socket.h"
#include "switch_rig.h"

#define GROUP       (VHFI_LID_MULTICAST_BASE + 1)
#define ADAPTER_LID 9
#define RATE        1000000000
/* What a data packet takes at that rate. */
#define PACKET_NS   ((DATA_LENGTH + VHFI_VCRC_SIZE) * 8)

/* Three switches in a ring, with a guest on each and an adapter on the last. */
static const char triangle[] =
    "node a 2 200 0 0 a first\n" "address a 0 a 11\n"
    "node b 2 4 0 0 b second\n" "address b 0 b 12\n"
    "node c 2 4 0 0 c third\n" "address c 0 c 13\n"
    "node d 1 2 2c9 1017 d an adapter\n" "address d 2 d2 9\n"
    "cable a 200 b 2\n" "cable b 3 c 2\n" "cable c 3 a 2\n" "cable c 4 d 2\n"
    "socket a 1 1 port1.sock\n" "socket b 1 2 port2.sock\n"
    "socket c 1 3 port3.sock\n";

#define FABRIC_TEST(name, rate) \
    static void with_fabric_##name(void); \
    TEST(fabric, name) \
    { \
        fabric_up(triangle, rate); \
        with_fabric_##name(); \
        switch_down(); \
    } \
    static void with_fabric_##name(void)

static const uint64_t *counters(uint64_t guid, unsigned port)
{
    VhfiNode *node = vhfi_fabric_find(switch_fabric(),
                                      (VhfiPortId) { guid, port });

    return node->crossbar.state.ports[port].counters;
}

static int call_control(void)
{
    struct sockaddr_un address;

    vhfi_socket_address(&address, rig_path("control.sock"), NULL);
    return vhfi_socket_connect(&address, SOCK_SEQPACKET);
}

static const char *control(const char *request)
{
    static char reply[4096];
    int fd = call_control();

    memset(reply, 0, sizeof(reply));
    g_assert_cmpint(write(fd, request, strlen(request)), >, 0);
    while (read(fd, reply, sizeof(reply) - 1) < 0) {
        switch_run(10 * MS);
    }
    close(fd);
    return reply;
}

static VhfiMadPacket ask_adapter(unsigned method, unsigned attribute)
{
    VhfiMadPacket packet = make_smp(1, ADAPTER_LID, method, attribute, 0);

    send_mad(1, &packet);
    g_assert_true(take_mad(1, &packet));
    return packet;
}

FABRIC_TEST(starts_with_shortest_routes, 0)
{
    for (unsigned from = 1; from <= PORTS; from++) {
        send_data(from, from % PORTS + 1, 100);
        g_assert_cmpuint(take_data(from % PORTS + 1), ==, 100);
    }
    g_assert_cmpuint(counters(0xa, 200)[COUNT_TX_PACKETS], ==, 100);
    g_assert_cmpuint(counters(0xa, 2)[COUNT_TX_PACKETS], ==, 0);
}

FABRIC_TEST(multicast_reaches_each_guest_once, 0)
{
    for (unsigned from = 1; from <= PORTS; from++) {
        send_data(from, GROUP, 1);
        for (unsigned to = 1; to <= PORTS; to++) {
            g_assert_cmpuint(take_data(to), ==, to != from);
        }
    }
}

FABRIC_TEST(adapter_answers_management_and_nothing_else, 0)
{
    VhfiMadPacket reply = ask_adapter(METHOD_GET, ATTR_NODE_INFO);
    const uint8_t *data = reply.mad + MAD_DATA;

    g_assert_cmpuint(vhfi_mad_get(data, NODE_TYPE), ==, NODE_TYPE_ADAPTER);
    g_assert_cmphex(vhfi_mad_get(data, NODE_PORT_GUID), ==, 0xd2);
    g_assert_cmpuint(vhfi_mad_get(data, NODE_LOCAL_PORT), ==, 2);
    reply = ask_adapter(METHOD_GET, ATTR_PORT_INFO);
    g_assert_cmpuint(vhfi_mad_get(data, PORT_LID), ==, ADAPTER_LID);
    reply = ask_adapter(METHOD_SET, ATTR_PORT_INFO);
    g_assert_cmphex(vhfi_mad_get(reply.mad, MAD_STATUS), ==, STATUS_BAD_VALUE);
    reply = ask_adapter(METHOD_GET, ATTR_MLNX_PORT_INFO);
    g_assert_cmphex(vhfi_mad_get(reply.mad, MAD_STATUS), ==, STATUS_OK);
    reply = ask_adapter(METHOD_GET, ATTR_LINEAR_TABLE);
    g_assert_cmphex(vhfi_mad_get(reply.mad, MAD_STATUS), ==,
                    STATUS_UNSUPPORTED);

    send_data(1, ADAPTER_LID, 50);
    g_assert_true(g_pattern_match_simple(
        "ok\nevent drop_not_management * count 50 * guid 0xd port 2\n",
        control("record")));
}

FABRIC_TEST(full_guest_pushes_back_hop_by_hop, 0)
{
    const unsigned count = VHFI_LINK_FRAMES + 100;

    send_data(1, 2, count);
    switch_run(7 * MS);
    g_assert_cmpuint(counters(0xb, 1)[COUNT_TX_WAIT], ==, 7 * MS);
    g_assert_cmpuint(counters(0xa, 200)[COUNT_TX_WAIT], ==, 7 * MS);
    g_assert_cmpuint(take_data(2), ==, count);
}

FABRIC_TEST(stopped_guest_costs_only_its_own_packets, 0)
{
    uint8_t *linear = ((VhfiNode *)switch_fabric()->nodes->pdata[0])
                      ->crossbar.state.linear;

    /* Both flows now cross the cable from the first switch to the second. */
    linear[3] = linear[ADAPTER_LID] = 200;
    send_data(1, 2, VHFI_LINK_FRAMES + 100);
    send_data(1, 3, 10);
    g_assert_cmpuint(take_data(3), ==, 0);
    ask_adapter(METHOD_GET, ATTR_NODE_INFO);
    switch_run(VHFI_SWITCH_LIFETIME_US + 10 * MS);
    g_assert_cmpuint(take_data(3), ==, 10);
    g_assert_cmpuint(counters(0xa, 200)[COUNT_TX_DISCARDS], ==, 0);
    g_assert_cmpuint(counters(0xb, 1)[COUNT_TX_DISCARDS], ==, 100);
}

FABRIC_TEST(switch_reports_an_adapter_that_retrains, 0)
{
    VhfiNode *third = switch_fabric()->nodes->pdata[2];
    uint8_t *info = third->crossbar.state.info;
    VhfiMadPacket packet = make_smp(1, ADAPTER_LID, METHOD_SET, ATTR_PORT_INFO,
                                    0);

    vhfi_mad_put(info, SWITCH_PORT_STATE_CHANGE, 0);
    vhfi_mad_put(packet.mad + MAD_DATA, PORT_LID, ADAPTER_LID);
    vhfi_mad_put(packet.mad + MAD_DATA, PORT_STATE, STATE_DOWN);
    send_mad(1, &packet);
    g_assert_true(vhfi_mad_get(info, SWITCH_PORT_STATE_CHANGE));
}

FABRIC_TEST(pulled_cable_loses_what_it_holds_and_says_so, 0)
{
    send_data(1, 2, VHFI_LINK_FRAMES + 100);
    g_assert_cmpstr(control("pull b 2"), ==, "ok\n");
    g_assert_cmpstr(control("pulled"), ==, "ok\na 200\nb 2\n");
    g_assert_cmpuint(take_data(2), ==, VHFI_LINK_FRAMES);
    g_assert_true(g_pattern_match_simple(
        "ok\nevent drop_link_down * count 100 dir tx * guid 0xa port 200\n",
        control("record")));
    g_assert_cmpuint(counters(0xa, 200)[COUNT_LINK_DOWNED], ==, 1);

    g_assert_cmpstr(control("plug a 200\n"), ==, "ok\n");
    g_assert_cmpstr(control("pulled"), ==, "ok\n");
    send_data(1, 2, 1);
    g_assert_cmpuint(take_data(2), ==, 1);
}

FABRIC_TEST(control_outlasts_bad_and_silent_clients, 0)
{
    static const char *const requests[] = {
        "pull", "pull a 1", "pull a 3", "pull a 201", "pull e 1", "push a 2",
    };
    int silent = call_control();

    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_assert_true(g_str_has_prefix(control(requests[i]), "error\n"));
    }
    close(silent);
}

static void offer_until(unsigned port, uint16_t dlid, uint64_t *offered,
                        uint64_t total)
{
    for (; *offered < total; ++*offered) {
        put_data(port, dlid);
    }
}

/* The clock moves in uneven steps, as when a thread sleeps late. */
FABRIC_TEST(two_senders_share_a_port_at_its_rate, RATE)
{
    uint64_t offered[2] = { 0 };
    const uint64_t *sent[2] = { counters(0xa, 2), counters(0xb, 3) };
    int64_t elapsed = 0;
    unsigned received = 0;

    for (unsigned i = 0; i < 400; i++) {
        int64_t step = 20 + i * 37 % 80;

        for (unsigned from = 0; from < 2; from++) {
            offer_until(from + 1, 3, &offered[from],
                        sent[from][COUNT_TX_PACKETS] + VHFI_LINK_FRAMES);
        }
        received += take_data(3);
        switch_run(step);
        elapsed += step;
    }
    received += take_data(3);
    g_assert_cmpint(ABS(received * PACKET_NS / 1000 - elapsed), <=,
                    VHFI_RUN_AHEAD_US + 1);
    g_assert_cmpfloat_with_epsilon(
        (double)sent[0][COUNT_TX_PACKETS] / sent[1][COUNT_TX_PACKETS], 1, 0.05);
}

TEST(fabric, idle_link_saves_up_no_time)
{
    static uint8_t packet[VHFI_MAX_PACKET];
    const int64_t packet_ns = (sizeof(packet) + VHFI_VCRC_SIZE) * 8;
    struct vhfi_link_ring *ring = vhfi_ring_new(VHFI_LINK_FRAMES);
    VhfiOutput output = { .rate = RATE };
    VhfiRing consumer;

    vhfi_ring_attach(ring, VHFI_LINK_FRAMES, &output.ring, &consumer);
    for (int64_t now = 0; now < 10 * MS; now += 100) {
        vhfi_output_state(&output, now, MS);
    }
    while (vhfi_output_state(&output, 10 * MS, MS) == VHFI_OUTPUT_OPEN) {
        vhfi_output_put(&output, packet, sizeof(packet), false);
    }
    g_assert_cmpuint(output.ring.count, ==,
                     VHFI_RUN_AHEAD_US * 1000 / packet_ns + 1);
    g_assert_cmpuint(output.waited, ==, 0);
    g_aligned_free(ring);
}

TEST(fabric, bad_wiring_is_refused_by_line)
{
    static const char *const lines[] = {
        "node a 2 4 0 0 a twice", "node e 2 255 0 0 e", "node e 4 1 0 0 e",
        "address a 1 a 1", "address a 0 a 49152", "address e 0 e 1",
        "cable a 1 a 1", "cable a 0 a 1", "cable a 1 a 5", "cable a 1 e 1",
        "socket a 1 0 s", "socket a 1 1", "wire",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autofree char *wiring = g_strconcat("node a 2 4 0 0 a\n", lines[i],
                                              NULL);
        g_autoptr(GError) error = NULL;

        g_assert_null(vhfi_switch_new(&(VhfiSwitchConfig) {
            .directory = rig_path("."), .wiring = wiring
        }, &error));
        g_assert_true(g_str_has_prefix(error->message, "line 2 "));
    }
}
