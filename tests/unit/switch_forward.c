/* SPDX-License-Identifier: GPL-2.0-only */
/* The switch's routes, and ports that stall, die or send nonsense. */
#include "switch/egress.h"
#include "switch_rig.h"

#define GROUP   (VHFI_LID_MULTICAST_BASE + 1)
#define EXCESS  10

#define assert_data(port, count) g_assert_cmpuint(take_data(port), ==, count)

/* Leaves packets of port 1 waiting for port 2, and one for port 3 behind. */
static void block_port_1(void)
{
    send_data(1, 2, VHFI_LINK_FRAMES + EXCESS);
    send_data(1, 3, 1);
    assert_data(3, 0);
}

SWITCH_TEST(starts_with_routes)
{
    for (unsigned from = 1; from <= PORTS; from++) {
        for (unsigned to = 1; to <= PORTS; to++) {
            send_data(from, to, 5);
            assert_data(to, from == to ? 0 : 5);
        }
    }
    assert_port_counter(1, RELAY_ERRORS, 5);
    assert_port_counter(1, RX_PACKETS, 15);
    assert_port_counter(1, TX_WORDS, 10 * DATA_LENGTH / 4);
}

SWITCH_TEST(follows_a_new_linear_table)
{
    uint8_t block[SMP_DATA_SIZE] = { 0 };

    ask_switch(METHOD_GET, ATTR_LINEAR_TABLE, 0, block);
    block[2] = VHFI_NO_PORT;
    block[3] = PORTS + 1;
    block[9] = 2;
    block[VHFI_SWITCH_LID + 1] = 2;     /* above LinearFDBTop */
    g_assert_cmpuint(ask_switch(METHOD_SET, ATTR_LINEAR_TABLE, 0, block), ==,
                     STATUS_OK);
    send_data(1, 2, 1);
    send_data(1, 3, 1);
    send_data(1, VHFI_SWITCH_LID + 1, 1);
    send_data(1, 9, 4);
    assert_data(2, 4);
    assert_data(3, 0);
    assert_port_counter(1, RELAY_ERRORS, 3);
}

SWITCH_TEST(floods_multicast_until_it_has_a_table)
{
    uint8_t block[SMP_DATA_SIZE] = { 0 };

    send_data(1, GROUP, 1);
    assert_data(1, 0);
    assert_data(2, 1);
    assert_data(3, 1);

    vhfi_mad_put(block, MAD_FIELD(16, 16), 1 << 1 | 1 << 3);
    ask_switch(METHOD_SET, ATTR_MULTICAST_TABLE, 0, block);
    send_data(1, GROUP, 1);
    send_data(1, GROUP + 1, 1);
    send_data(1, VHFI_LID_PERMISSIVE - 1, 1);
    assert_data(1, 0);
    assert_data(2, 0);
    assert_data(3, 1);
}

SWITCH_TEST(multicast_waits_for_its_slowest_member)
{
    send_data(3, 2, VHFI_LINK_FRAMES);
    send_data(1, GROUP, 2);
    assert_data(3, 1);
    assert_data(2, VHFI_LINK_FRAMES + 2);
    assert_data(3, 1);
}

SWITCH_TEST(full_port_loses_nothing_within_a_lifetime)
{
    block_port_1();
    switch_run(VHFI_SWITCH_LIFETIME_US - 1);
    assert_data(2, VHFI_LINK_FRAMES + EXCESS);
    assert_data(3, 1);
}

SWITCH_TEST(stalled_port_discards_until_it_moves)
{
    block_port_1();
    send_data(3, 1, 1);
    assert_data(1, 1);

    switch_run(VHFI_SWITCH_LIFETIME_US);
    assert_data(3, 1);
    send_data(1, 2, 1);
    assert_port_counter(2, TX_DISCARDS, EXCESS + 1);

    assert_data(2, VHFI_LINK_FRAMES);
    send_data(1, 2, 1);
    assert_data(2, 1);
}

SWITCH_TEST(smp_overtakes_waiting_data_once)
{
    uint8_t data[SMP_DATA_SIZE] = { 0 };
    VhfiMadPacket packet;

    block_port_1();
    ask_switch(METHOD_GET, ATTR_NODE_DESCRIPTION, 0, data);
    g_assert_cmpstr((char *)data, ==, "vhfi-switch");
    assert_data(2, VHFI_LINK_FRAMES + EXCESS);
    assert_data(3, 1);
    g_assert_false(take_mad(1, &packet));
}

SWITCH_TEST(smps_for_a_full_port_queue_and_then_drop)
{
    const VhfiMadPacket smp = make_smp(1, 2, METHOD_GET, ATTR_NODE_INFO, 0);

    send_data(3, 2, VHFI_LINK_FRAMES);
    for (unsigned i = 0; i < VHFI_MAD_QUEUE + EXCESS; i++) {
        send_mad(1, &smp);
    }
    assert_port_counter(2, VL15_DROPPED, EXCESS);
    send_data(1, 3, 1);
    assert_data(3, 1);
}

SWITCH_TEST(receiver_dies_with_packets_waiting)
{
    block_port_1();
    switch_plug(2, false);
    assert_data(3, 1);
    assert_port_counter(2, TX_DISCARDS, EXCESS);
    assert_port_counter(2, LINK_DOWNED, 1);

    switch_plug(2, true);
    send_data(1, 2, 1);
    assert_data(2, 1);
}

SWITCH_TEST(sender_dies_with_packets_waiting)
{
    block_port_1();
    switch_plug(1, false);
    assert_data(2, VHFI_LINK_FRAMES);
    assert_data(3, 0);

    switch_plug(1, true);
    send_data(1, 3, 1);
    assert_data(3, 1);
}

SWITCH_TEST(malformed_frames_are_counted)
{
    static const uint32_t lengths[] = {
        0, 8, DATA_LENGTH - 4, VHFI_MAX_PACKET + 4, UINT32_MAX
    };

    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        put_data(1, 2)->length = lengths[i];
    }
    send_data(1, VHFI_SWITCH_LID, 1);
    send_data(1, 2, 1);
    assert_data(2, 1);
    assert_port_counter(1, RX_ERRORS, G_N_ELEMENTS(lengths) + 1);
}
