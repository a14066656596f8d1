/* SPDX-License-Identifier: GPL-2.0-only */
/* The switch's directed routes, port states and trap. */
#include "switch/trap.h"
#include "switch_rig.h"

#define assert_field(bytes, field, value) \
    g_assert_cmpuint(vhfi_mad_get(bytes, field), ==, value)

/* As it leaves an adapter, which has taken the first hop. */
static VhfiMadPacket directed(unsigned hops, unsigned second_hop)
{
    VhfiMadPacket packet = make_smp(0, VHFI_LID_PERMISSIVE, METHOD_GET,
                                    ATTR_NODE_INFO, 0);

    vhfi_mad_put(packet.mad, SMP_HOP_POINTER, 1);
    vhfi_mad_put(packet.mad, SMP_HOP_COUNT, hops);
    packet.mad[SMP_INITIAL_PATH + 1] = 1;
    packet.mad[SMP_INITIAL_PATH + 2] = second_hop;
    return packet;
}

static MadStatus set_port(unsigned port, MadField field, uint64_t value)
{
    uint8_t info[SMP_DATA_SIZE] = { 0 };

    ask_switch(METHOD_GET, ATTR_PORT_INFO, port, info);
    vhfi_mad_put(info, PORT_STATE, 0);
    vhfi_mad_put(info, PORT_PHYSICAL_STATE, 0);
    vhfi_mad_put(info, field, value);
    return ask_switch(METHOD_SET, ATTR_PORT_INFO, port, info);
}

static unsigned crossings(unsigned from, unsigned to)
{
    send_data(from, to, 1);
    return take_data(to);
}

SWITCH_TEST(directed_route_ends_at_the_switch)
{
    VhfiMadPacket packet = directed(1, 0);

    send_mad(2, &packet);
    g_assert_true(take_mad(2, &packet));
    assert_field(packet.mad, SMP_RETURNING, 1);
    assert_field(packet.mad, SMP_HOP_POINTER, 1);
    assert_field(packet.mad + MAD_DATA, NODE_LOCAL_PORT, 2);
    assert_field(packet.mad + MAD_DATA, NODE_NUM_PORTS, PORTS);
}

SWITCH_TEST(directed_route_passes_through_and_returns)
{
    VhfiMadPacket packet = directed(2, 3);

    send_mad(2, &packet);
    g_assert_true(take_mad(3, &packet));
    assert_field(packet.mad, SMP_HOP_POINTER, 2);

    vhfi_mad_put(packet.mad, SMP_RETURNING, 1);
    send_mad(3, &packet);
    g_assert_true(take_mad(2, &packet));
    assert_field(packet.mad, SMP_HOP_POINTER, 1);
}

SWITCH_TEST(impossible_directed_routes_are_counted)
{
    VhfiMadPacket packets[] = {
        directed(2, 0), directed(2, PORTS + 1), directed(SMP_MAX_HOPS + 1, 3)
    };

    for (size_t i = 0; i < G_N_ELEMENTS(packets); i++) {
        send_mad(1, &packets[i]);
    }
    for (unsigned port = 1; port <= PORTS; port++) {
        assert_port_counter(port, TX_PACKETS, 0);
    }
    assert_port_counter(1, RELAY_ERRORS, 2);
    assert_port_counter(1, RX_ERRORS, 1);
}

SWITCH_TEST(blocks_and_ports_beyond_the_last_are_refused)
{
    static const struct {
        unsigned attribute;
        uint32_t last;
        uint32_t step;
    } tables[] = {
        { ATTR_PORT_INFO, PORTS, 1 },
        { ATTR_PKEY_TABLE, 0, 1 },
        { ATTR_GUID_INFO, 0, 1 },
        { ATTR_LINEAR_TABLE, VHFI_LID_MULTICAST_BASE / SMP_DATA_SIZE - 1, 1 },
        { ATTR_MULTICAST_TABLE, VHFI_SWITCH_GROUPS / 32 - 1, 1 },
        { ATTR_MULTICAST_TABLE, 0, 1 << 28 },
    };
    uint8_t data[SMP_DATA_SIZE] = { 0 };

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_assert_cmpuint(ask_switch(METHOD_GET, tables[i].attribute,
                                    tables[i].last, data), ==, STATUS_OK);
        g_assert_cmpuint(ask_switch(METHOD_SET, tables[i].attribute,
                                    tables[i].last + tables[i].step, data), ==,
                         STATUS_BAD_VALUE);
    }
}

SWITCH_TEST(bad_port_info_changes_nothing)
{
    static const struct {
        unsigned port;
        MadField field;
        uint64_t value;
    } mistakes[] = {
        { 0, PORT_LID, 0 },
        { 0, PORT_LID, VHFI_LID_MULTICAST_BASE },
        { 0, PORT_SM_LID, VHFI_LID_PERMISSIVE },
        { 2, PORT_STATE, STATE_INIT },
        { 2, PORT_PHYSICAL_STATE, PHYSICAL_LINK_UP },
        { 2, PORT_NEIGHBOR_MTU, 6 },
        { 2, PORT_OPERATIONAL_VLS, 2 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        const VhfiPortState *port = switch_port(mistakes[i].port);
        const VhfiPortState before = *port;

        g_assert_cmpuint(set_port(mistakes[i].port, mistakes[i].field,
                                  mistakes[i].value), ==, STATUS_BAD_VALUE);
        g_assert_cmpmem(port, sizeof(*port), &before, sizeof(before));
    }
}

SWITCH_TEST(retrained_port_waits_to_be_activated)
{
    set_port(2, PORT_STATE, STATE_DOWN);
    g_assert_cmpuint(switch_port(2)->state, ==, STATE_INIT);
    g_assert_cmpuint(crossings(3, 2) + crossings(2, 3), ==, 0);
    g_assert_cmpuint(set_port(2, PORT_STATE, STATE_ACTIVE), ==,
                     STATUS_BAD_VALUE);

    set_port(2, PORT_STATE, STATE_ARMED);
    set_port(2, PORT_STATE, STATE_ACTIVE);
    g_assert_cmpuint(crossings(3, 2) + crossings(2, 3), ==, 2);
}

SWITCH_TEST(disabled_port_stays_down_until_it_is_enabled)
{
    set_port(2, PORT_PHYSICAL_STATE, PHYSICAL_DISABLED);
    switch_plug(2, false);
    switch_plug(2, true);
    g_assert_cmpuint(switch_port(2)->state, ==, STATE_DOWN);

    set_port(2, PORT_PHYSICAL_STATE, PHYSICAL_POLLING);
    switch_plug(2, true);
    g_assert_cmpuint(crossings(3, 2), ==, 1);
}

SWITCH_TEST(trap_repeats_until_it_is_repressed)
{
    VhfiMadPacket repress = make_smp(1, VHFI_SWITCH_LID, METHOD_TRAP_REPRESS,
                                     ATTR_NOTICE, 0);
    VhfiMadPacket trap;

    set_port(0, PORT_SM_LID, 1);
    switch_plug(2, false);
    g_assert_true(take_mad(1, &trap));
    assert_field(trap.mad, MAD_METHOD, METHOD_TRAP);
    assert_field(trap.mad + MAD_DATA, NOTICE_TRAP_NUMBER, TRAP_LINK_CHANGE);
    assert_field(trap.mad + MAD_DATA, NOTICE_SWITCH_LID, VHFI_SWITCH_LID);

    /* This one names another transaction. */
    send_mad(1, &repress);
    switch_run(VHFI_TRAP_INTERVAL_US);
    g_assert_true(take_mad(1, &trap));

    vhfi_mad_put(repress.mad, MAD_TRANSACTION,
                 vhfi_mad_get(trap.mad, MAD_TRANSACTION));
    send_mad(1, &repress);
    switch_run(VHFI_TRAP_INTERVAL_US);
    g_assert_false(take_mad(1, &trap));
}

SWITCH_TEST(unanswered_trap_leaves_the_change_in_switch_info)
{
    uint8_t info[SMP_DATA_SIZE] = { 0 };
    VhfiMadPacket trap;

    ask_switch(METHOD_GET, ATTR_SWITCH_INFO, 0, info);
    ask_switch(METHOD_SET, ATTR_SWITCH_INFO, 0, info);
    assert_field(info, SWITCH_PORT_STATE_CHANGE, 0);

    set_port(0, PORT_SM_LID, 1);
    switch_plug(2, false);
    for (unsigned i = 0; i < 2 * VHFI_TRAP_SENDS; i++) {
        g_assert_cmpint(take_mad(1, &trap), ==, i < VHFI_TRAP_SENDS);
        switch_run(VHFI_TRAP_INTERVAL_US);
    }
    ask_switch(METHOD_GET, ATTR_SWITCH_INFO, 0, info);
    assert_field(info, SWITCH_PORT_STATE_CHANGE, 1);
}
