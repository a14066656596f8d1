/* SPDX-License-Identifier: GPL-2.0-only */
/* Registers, commands, interrupts and back-pressure. */
#include <vhfi/link.h>
#include "rig.h"

#define PIPE_PACKETS    (VHFI_LINK_FRAMES + RECV_ENTRIES)
#define LIFETIME        (VHFI_PACKET_LIFETIME_MS * MS)

static void restart(Node *node)
{
    node_start(node);
    wait_for_link(a, true);
    wait_for_link(b, true);
}

/* Checks the register, the log and the peer's link, and then restarts. */
static void assert_halted(Node *node, enum vhfi_device_error error)
{
    run_until_idle();
    wait_for_link(node == a ? b : a, false);
    g_assert_cmpuint(reg_read(node, VHFI_REG_ERROR, 4), ==, error);
    g_assert_nonnull(strstr(node->last_error, "stopped"));
    node->last_error[0] = '\0';
    restart(node);
}

static void arm(Node *node)
{
    acknowledge(node, VHFI_REG_ARM);
    run_until_idle();
}

TEST(adapter, registers)
{
    uint64_t value;

    g_assert_cmpuint(reg_read(b, VHFI_REG_VERSION, 4), ==,
                     VHFI_INTERFACE_VERSION);
    g_assert_cmphex(reg_read(b, VHFI_REG_GUID, 8), ==, 0x1122334455667702);
    g_assert_false(vhfi_adapter_read(b->adapter, VHFI_REG_GUID, 4, &value));
    g_assert_false(vhfi_adapter_read(b->adapter, VHFI_REG_FLOWS + 2, 4,
                                     &value));
    g_assert_false(vhfi_adapter_read(b->adapter,
                                     VHFI_REG_FLOWS + 4 * VHFI_FLOWS, 4,
                                     &value));
    g_assert_false(vhfi_adapter_read(b->adapter, VHFI_REG_COUNTERS +
                                     8 * VHFI_NUM_DEVICE_COUNTERS, 8, &value));
    g_assert_false(vhfi_adapter_write(b->adapter, VHFI_REG_VERSION, 4, 2));
    g_assert_false(vhfi_adapter_write(b->adapter, VHFI_REG_SEND_ADDR, 4, 0));
    g_assert_false(vhfi_adapter_write(b->adapter, VHFI_REG_COMMAND, 8, 2));
}

TEST(adapter, counters_as_text)
{
    g_autofree char *text = NULL;

    send_packets(0, 2);
    text = vhfi_counters_format(vhfi_port_counters(a->port));
    g_assert_true(g_str_has_prefix(text, "tx_packets 2\ntx_bytes 560\n"));
}

TEST(adapter, bad_commands)
{
    command(a, 99);
    assert_halted(a, VHFI_ERROR_COMMAND);
    command(a, VHFI_CMD_REVOKE | VHFI_FLOWS << 8);
    assert_halted(a, VHFI_ERROR_COMMAND);
}

static void restart_with(Node *node, unsigned offset, unsigned size,
                         uint64_t value)
{
    reg_write(node, offset, size, value);
    command(node, VHFI_CMD_START);
}

TEST(adapter, bad_ring_sizes)
{
    const uint32_t sizes[] = { 0, 3, 2 * VHFI_MAX_RING_ENTRIES };

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        restart_with(a, VHFI_REG_SEND_ENTRIES, 4, sizes[i]);
        assert_halted(a, VHFI_ERROR_RING_SIZE);
        restart_with(a, VHFI_REG_RECV_ENTRIES, 4, sizes[i]);
        assert_halted(a, VHFI_ERROR_RING_SIZE);
    }
}

TEST(adapter, bad_ring_addresses)
{
    restart_with(a, VHFI_REG_STATUS_ADDR, 8, MEMORY_SIZE);
    assert_halted(a, VHFI_ERROR_RING_DMA);
    restart_with(a, VHFI_REG_STATUS_ADDR, 8, STATUS_ADDR + 1);
    assert_halted(a, VHFI_ERROR_RING_DMA);
    restart_with(a, VHFI_REG_SEND_ADDR, 8, MEMORY_SIZE);
    send_packets(0, 1);
    assert_halted(a, VHFI_ERROR_RING_DMA);
    restart_with(b, VHFI_REG_RECV_ADDR, 8, MEMORY_SIZE);
    send_packets(0, 1);
    assert_halted(b, VHFI_ERROR_RING_DMA);
}

TEST(adapter, bad_ring_counts)
{
    reg_write(a, VHFI_REG_SEND_POSTED, 4, SEND_ENTRIES + 1);
    assert_halted(a, VHFI_ERROR_RING_INDEX);
    reg_write(a, VHFI_REG_CONSUMED, 4, 1);
    assert_halted(a, VHFI_ERROR_RING_INDEX);
}

TEST(adapter, stop_leaves_the_guest_alone)
{
    g_autofree uint8_t *before = g_memdup2(b->memory, MEMORY_SIZE);

    arm(b);
    command(b, VHFI_CMD_STOP);
    arm(b);
    send_packets(0, 2 * PIPE_PACKETS);
    assert_counter(b, drop_stopped, 2 * PIPE_PACKETS);
    g_assert_cmpmem(b->memory, MEMORY_SIZE, before, MEMORY_SIZE);
    g_assert_cmpuint(b->interrupts, ==, 0);
}

TEST(adapter, bus_master_off_halts_an_idle_adapter)
{
    vhfi_adapter_bus_master_off(a->adapter);
    assert_halted(a, VHFI_ERROR_RING_DMA);
    send_packets(1, 1);
    assert_arrivals(b, "1");
}

TEST(adapter, bus_master_off_while_stopped_is_no_error)
{
    command(a, VHFI_CMD_STOP);
    vhfi_adapter_bus_master_off(a->adapter);
    node_start(a);
    send_packets(1, 1);
    assert_arrivals(b, "1");
    g_assert_cmpuint(a->guest_errors, ==, 0);
}

TEST(adapter, halt_ends_dma_and_lasts_until_reset)
{
    g_autofree uint8_t *before = NULL;

    post(b, tid_slot(a->lid, MTU));
    arm(b);
    fill_random(a, DATA_ADDR, MTU);
    post(a, tid_send(a, b->lid, MTU));
    post(b, plain_send(b, b->lid, 1, MTU));
    before = g_memdup2(b->memory, MEMORY_SIZE);
    vhfi_adapter_bus_master_off(b->adapter);
    wait_for_link(a, false);

    /* Commands are still answered, and replugging does not bring a link. */
    command(b, VHFI_CMD_SYNC);
    command(b, VHFI_CMD_REVOKE);
    command(b, VHFI_CMD_STOP);
    g_assert_true(vhfi_port_is_plugged(b->port));
    vhfi_port_set_plugged(b->port, false, NULL);
    vhfi_port_set_plugged(b->port, true, NULL);
    for (unsigned i = 0; i < 10; i++) {
        advance(100 * MS);
    }
    g_assert_cmpuint(status(a).link_changes, ==, 2);
    g_assert_cmpuint(reg_read(b, VHFI_REG_ERROR, 4), ==, VHFI_ERROR_RING_DMA);
    g_assert_cmpmem(b->memory, MEMORY_SIZE, before, MEMORY_SIZE);
    g_assert_cmpuint(b->interrupts, ==, 0);

    vhfi_adapter_reset(b->adapter);
    g_assert_cmpuint(reg_read(b, VHFI_REG_ERROR, 4), ==, VHFI_ERROR_NONE);
    wait_for_link(a, true);
    restart(b);
    send_packets(2, 1);
    assert_arrivals(b, "2");
}

TEST(adapter, restart_leaves_a_pulled_cable_out)
{
    vhfi_port_set_plugged(a->port, false, NULL);
    command(a, 99);
    node_start(a);
    for (unsigned i = 0; i < 10; i++) {
        advance(100 * MS);
    }
    g_assert_cmpuint(status(b).link_changes, ==, 2);
}

TEST(adapter, each_status_field_is_one_store)
{
    unsigned before = a->status_stores;

    post(a, plain_send(a, a->lid, 0, 0));
    vhfi_port_set_plugged(a->port, false, NULL);
    wait_for_link(a, false);
    g_assert_cmpuint(status(a).send_retired, ==, 1);
    g_assert_cmpuint(status(a).recv_posted, ==, 1);
    g_assert_cmpuint(a->status_copies, ==, 0);
    g_assert_cmpuint(a->status_stores - before, ==, 3);
}

TEST(adapter, reset_keeps_the_cable)
{
    post(b, tid_slot(a->lid, MTU));
    reg_write(b, VHFI_REG_LID, 4, 77);
    run_until_idle();
    vhfi_adapter_reset(b->adapter);
    g_assert_cmpuint(reg_read(b, VHFI_REG_LID, 4), ==, b->lid);
    g_assert_cmphex(vhfi_flow_generation(flow_psn(b, FLOW)), ==,
                    VHFI_FLOW_GEN_IDLE);
    send_packets(1, 1);
    node_start(b);
    send_packets(2, 1);
    assert_arrivals(b, "2");
    g_assert_cmpuint(status(b).link_changes, ==, 1);
}

TEST(adapter, paused_loses_nothing)
{
    vhfi_adapter_set_paused(b->adapter, true);
    send_packets(1, 2);
    assert_arrivals(b, "");
    vhfi_adapter_set_paused(b->adapter, false);
    assert_arrivals(b, "1 2");
}

TEST(adapter, pause_is_not_a_stall)
{
    send_packets(0, PIPE_PACKETS + 1);
    vhfi_adapter_set_paused(a->adapter, true);
    advance(2 * LIFETIME);
    vhfi_adapter_set_paused(a->adapter, false);
    run_until_idle();
    assert_counter(a, drop_stalled, 0);
}

TEST(adapter, full_rings_push_back)
{
    send_packets(0, 3 * PIPE_PACKETS);
    assert_counter(a, tx_packets, PIPE_PACKETS);
    command(a, VHFI_CMD_REVOKE);
    command(b, VHFI_CMD_REVOKE);
    for (unsigned psn = 0; psn < 3 * PIPE_PACKETS; psn++) {
        advance(LIFETIME - 1);
        g_assert_cmpuint(entry_psn(expect(b, VHFI_RECV_EAGER)), ==, psn);
        run_until_idle();
    }
    assert_counter(a, drop_stalled, 0);
}

TEST(adapter, stalled_output_discards_until_it_moves)
{
    send_packets(0, PIPE_PACKETS + 5);
    g_assert_cmpuint(status(a).send_retired, ==, 0);
    advance(LIFETIME);
    g_assert_cmpuint(status(a).send_retired, ==, 1);
    send_packets(0, 1);
    assert_counter(a, drop_stalled, 6);
    g_free(drain(b));
    send_packets(9, 1);
    assert_arrivals(b, "9");
}

TEST(adapter, counts_pass_16_bits)
{
    for (unsigned psn = 0; psn < 66000; psn++) {
        acknowledge(a, VHFI_REG_ARM);
        post(a, plain_send(a, a->lid, psn, 0));
        run_until_idle();
        post(a, tid_slot(a->lid, 1));
        g_assert_cmpuint(entry_psn(expect(a, VHFI_RECV_EAGER)), ==, psn);
        a->send_consumed = a->posted;
    }
    g_assert_cmpuint(a->interrupts, ==, 66000);
}

TEST(interrupt, only_when_armed)
{
    send_packets(0, 1);
    g_assert_cmpuint(b->interrupts, ==, 0);
    arm(b);
    g_assert_cmpuint(b->interrupts, ==, 1);
    send_packets(1, 1);
    g_assert_cmpuint(b->interrupts, ==, 1);
    assert_arrivals(b, "0 1");
    arm(b);
    g_assert_cmpuint(b->interrupts, ==, 1);
    send_packets(2, 1);
    assert_counter(b, interrupts, 2);
}

TEST(interrupt, urgent_descriptor)
{
    struct vhfi_desc desc = plain_send(a, b->lid, 0, 0);

    desc.flags = VHFI_DESC_IRQ;
    post(a, desc);
    send_packets(1, 1);
    arm(a);
    arm(a);
    g_assert_cmpuint(a->interrupts, ==, 2);
    a->send_consumed = 1;
    arm(a);
    g_assert_cmpuint(a->interrupts, ==, 2);
}

TEST(interrupt, lazy_from_the_oldest_unconsumed)
{
    arm(a);
    send_packets(0, 1);
    advance(400);
    send_packets(1, 1);
    a->send_consumed = 1;
    acknowledge(a, VHFI_REG_CONSUMED);
    advance(VHFI_LAZY_IRQ_US - 1);
    g_assert_cmpuint(a->interrupts, ==, 0);
    advance(1);
    g_assert_cmpuint(a->interrupts, ==, 1);
    a->send_consumed = 2;
    arm(a);
    advance(10 * VHFI_LAZY_IRQ_US);
    g_assert_cmpuint(a->interrupts, ==, 1);
}

/* Delivers @count packets to an armed b.  Returns whether it interrupted. */
static bool burst_interrupts(unsigned count)
{
    unsigned before = b->interrupts;

    g_free(drain(b));
    arm(b);
    send_packets(0, count);
    return b->interrupts != before;
}

TEST(interrupt, coalesced_only_while_streaming)
{
    g_assert_true(burst_interrupts(VHFI_STREAM_ENTRIES));
    g_assert_true(burst_interrupts(VHFI_COALESCE_ENTRIES));
    for (unsigned small = 0; small < 2; small++) {
        g_assert_false(burst_interrupts(1));
        advance(VHFI_COALESCE_US - 1);
        g_assert_cmpuint(b->interrupts, ==, 2 + small);
        advance(1);
        g_assert_cmpuint(b->interrupts, ==, 3 + small);
    }
    g_assert_true(burst_interrupts(1));
}

TEST(interrupt, link_change)
{
    vhfi_port_set_plugged(a->port, false, NULL);
    wait_for_link(b, false);
    arm(b);
    arm(b);
    g_assert_cmpuint(b->interrupts, ==, 1);
}
