/* SPDX-License-Identifier: GPL-2.0-only */
/* Flows, slots and placement.  A sends, and B places. */
#include "rig.h"

#define GUARD 64

/* Packets @first to @first + @count - 1 of a segment, none of them its end. */
static struct vhfi_desc tid_packets(unsigned first, unsigned count)
{
    struct vhfi_desc desc = tid_send(a, b->lid, count * MTU);
    VhfiTidHeader *header = &header_of(&desc)->tid;

    desc.flags &= ~VHFI_DESC_SEGMENT_END;
    desc.extents[0].addr += first * MTU;
    header->bth.psn = htobe32(FLOW_PSN + first);
    header->data.kdeth.tid |= first * MTU / VHFI_KDETH_OFFSET_UNIT;
    return desc;
}

static void expect_segment(uint32_t length)
{
    fill_random(a, DATA_ADDR, length);
    post(b, tid_slot(a->lid, length));
    run_until_idle();
}

static void send_desc(struct vhfi_desc desc)
{
    post(a, desc);
    run_until_idle();
}

/* The sender's bytes are never zero, and the receiver's memory starts so. */
static void assert_placed(uint32_t length)
{
    static const uint8_t zeros[GUARD];

    g_assert_cmpmem(b->memory + DATA_ADDR, length, a->memory + DATA_ADDR,
                    length);
    g_assert_cmpmem(b->memory + DATA_ADDR - GUARD, GUARD, zeros, GUARD);
    g_assert_cmpmem(b->memory + DATA_ADDR + length, GUARD, zeros, GUARD);
}

static const VhfiTidHeader *expect_report(enum vhfi_recv_type type,
                                          unsigned packets_placed)
{
    const struct vhfi_recv_entry *entry = expect(b, type);

    g_assert_cmpuint(entry->length, ==, 56);
    g_assert_cmpuint(entry->flow, ==, FLOW);
    g_assert_cmpuint(entry->tag, ==, TAG);
    g_assert_cmpuint(entry->flow_psn, ==, FLOW_PSN + packets_placed);
    return &entry_header(entry)->tid;
}

TEST(tid, one_report_for_a_segment)
{
    const uint32_t length = 9 * MTU + 13;
    const VhfiTidHeader *header;

    expect_segment(length);
    send_desc(tid_send(a, b->lid, length));
    header = expect_report(VHFI_RECV_TID_PLACED, 10);
    g_assert_cmpuint(be32toh(header->data.verbs_psn), ==, VERBS_PSN + 9);
    g_assert_false(header->data.kdeth.tid & VHFI_KDETH_SUPPRESS);
    g_assert_null(take(b));
    assert_placed(length);
    assert_counter(b, tid_placed_packets, 10);
    assert_counter(b, tid_placed_bytes, length);
    g_assert_cmpuint(flow_psn(b, FLOW), ==, FLOW_PSN + 10);
    /* The last eight bytes come last, in aligned stores. */
    g_assert_cmpuint(b->data_stores, ==, 1241);
    g_assert_cmpuint(b->last_write_addr, ==, DATA_ADDR + length - 1);
    g_assert_cmpuint(b->last_write_length, ==, 1);
}

/* Random extents over shuffled pages.  @addresses gets each byte's place. */
static void scatter(Node *node, struct vhfi_desc *desc, uint32_t *addresses)
{
    const unsigned pages = (MEMORY_SIZE - DATA_ADDR) / VHFI_PAGE_SIZE;
    uint64_t *list = (void *)(node->memory + PAGE_LIST_ADDR);
    uint32_t left = desc->length;
    unsigned page = 0;

    for (unsigned i = 0; i < pages; i++) {
        list[i] = DATA_ADDR + i * 7 % pages * VHFI_PAGE_SIZE;
    }
    desc->num_extents = g_random_int_range(1, VHFI_MAX_EXTENTS + 1);
    for (unsigned i = 0; i < desc->num_extents; i++) {
        uint32_t length = g_random_int_range(0, left / 3 + 1);
        uint32_t offset = g_random_int_range(0, VHFI_PAGE_SIZE);

        length = i + 1 == desc->num_extents ? left : length;
        if (offset + length <= VHFI_PAGE_SIZE) {
            desc->extents[i] = (struct vhfi_extent) {
                list[page] + offset, length, 0, 0
            };
        } else {
            desc->extents[i] = (struct vhfi_extent) {
                PAGE_LIST_ADDR + 8 * page, length, offset, VHFI_EXTENT_PAGED
            };
        }
        for (uint32_t at = offset; at < offset + length; at++) {
            *addresses++ = list[page + at / VHFI_PAGE_SIZE] +
                           at % VHFI_PAGE_SIZE;
        }
        page += (offset + length) / VHFI_PAGE_SIZE + 1;
        left -= length;
    }
}

static void transfer_scattered(uint32_t length, uint16_t mtu)
{
    g_autofree uint32_t *from = g_new(uint32_t, length);
    g_autofree uint32_t *to = g_new(uint32_t, length);
    g_autofree uint8_t *wanted = g_memdup2(b->memory, MEMORY_SIZE);
    struct vhfi_desc send = tid_send(a, b->lid, length);
    struct vhfi_desc slot = tid_slot(a->lid, length);

    send.send.mtu = slot.slot.mtu = mtu;
    scatter(a, &send, from);
    scatter(b, &slot, to);
    for (uint32_t i = 0; i < length; i++) {
        wanted[to[i]] = a->memory[from[i]] = g_random_int();
    }
    post(b, slot);
    send_desc(send);
    expect_report(VHFI_RECV_TID_PLACED, (length + mtu - 1) / mtu);
    g_assert_cmpmem(b->memory + DATA_ADDR, MEMORY_SIZE - DATA_ADDR,
                    wanted + DATA_ADDR, MEMORY_SIZE - DATA_ADDR);
}

TEST(tid, any_extents_at_any_mtu)
{
    transfer_scattered(1, VHFI_MIN_MTU);
    transfer_scattered(VHFI_TID_MAX_SEGMENT, VHFI_MAX_MTU);
    for (unsigned mtu = VHFI_MIN_MTU; mtu <= VHFI_MAX_MTU; mtu *= 2) {
        for (unsigned i = 0; i < 5; i++) {
            transfer_scattered(g_random_int_range(1, 100 * mtu), mtu);
        }
    }
}

TEST(tid, gap_is_reported_once_until_progress)
{
    expect_segment(8 * MTU);
    send_desc(tid_packets(0, 2));
    send_desc(tid_packets(3, 5));
    expect_report(VHFI_RECV_TID_GAP, 2);
    g_assert_null(take(b));
    assert_counter(b, drop_tid_sequence, 5);
    assert_placed(2 * MTU);

    send_desc(tid_packets(1, 2));
    assert_counter(b, drop_tid_duplicate, 1);
    send_desc(tid_packets(4, 1));
    expect_report(VHFI_RECV_TID_GAP, 3);
    send_desc(tid_packets(3, 5));
    expect_report(VHFI_RECV_TID_PLACED, 8);
    assert_placed(8 * MTU);
}

TEST(tid, unsuppressed_packet_is_reported)
{
    struct vhfi_desc desc = tid_packets(0, 2);

    expect_segment(8 * MTU);
    desc.flags |= VHFI_DESC_SEGMENT_END;
    send_desc(desc);
    expect_report(VHFI_RECV_TID_PLACED, 2);
    send_desc(tid_packets(2, 6));
    expect_report(VHFI_RECV_TID_PLACED, 8);
}

/* Sends the first packet with some bits of its header flipped. */
#define assert_dropped(field, bits, name) \
    do { \
        struct vhfi_desc desc = tid_packets(0, 1); \
        uint64_t before = counter(b, name); \
        header_of(&desc)->tid.field ^= (bits); \
        send_desc(desc); \
        assert_counter(b, name, before + 1); \
    } while (0)

TEST(tid, strangers_place_nothing)
{
    struct vhfi_desc other_flow = tid_slot(a->lid, MTU);

    other_flow.slot.flow = FLOW ^ 1;
    other_flow.slot.slot = 0;
    post(b, other_flow);
    expect_segment(4 * MTU);
    assert_dropped(data.kdeth.tid, VHFI_KDETH_VERSION, drop_malformed);
    assert_dropped(data.kdeth.tid, VHFI_KDETH_OFFSET_MODE, drop_malformed);
    assert_dropped(data.kdeth.jkey, 1, drop_malformed);
    assert_dropped(bth.psn, htobe32(1 << 11), drop_tid_generation);
    assert_dropped(bth.qp, htobe32(4 << 11), drop_tid_generation);
    assert_dropped(bth.psn, htobe32(8), drop_tid_duplicate);
    assert_dropped(bth.qp, htobe32(1 << 11), drop_tid_slot);
    assert_dropped(bth.psn, htobe32(1), drop_tid_slot);
    assert_dropped(lrh.slid, htobe16(8), drop_tid_slot);
    assert_dropped(data.kdeth.tid, 1, drop_tid_slot);
    assert_dropped(data.kdeth.tid, 1 << 16, drop_tid_slot);
    assert_dropped(data.kdeth.tid, 0x200 << 16, drop_tid_slot);
    send_desc(tid_send(a, b->lid, MTU - 1));
    send_desc(tid_packets(4, 1));
    assert_counter(b, drop_tid_slot, 8);
    assert_placed(0);
    g_assert_null(take(b));
}

TEST(tid, idle_generation_is_refused)
{
    struct vhfi_desc desc = tid_packets(0, 1);

    header_of(&desc)->tid.bth.psn = htobe32(flow_psn(b, FLOW));
    send_desc(desc);
    assert_counter(b, drop_tid_generation, 1);
}

TEST(tid, cut_header_is_malformed)
{
    struct vhfi_desc desc = tid_send(a, b->lid, 0);

    desc.flags = 0;
    desc.send.common_len = 32;
    send_desc(desc);
    assert_counter(b, drop_malformed, 1);
}

TEST(tid, control_packet_is_eager)
{
    struct vhfi_desc desc = tid_packets(0, 1);

    header_of(&desc)->tid.data.kdeth.tid &= ~VHFI_KDETH_CTRL;
    send_desc(desc);
    g_assert_cmpuint(expect(b, VHFI_RECV_EAGER)->length, ==, 56 + MTU + 4);
}

TEST(tid, full_slot_retires_itself)
{
    struct vhfi_desc rewind = tid_slot(a->lid, MTU);

    expect_segment(MTU);
    send_desc(tid_packets(0, 1));
    rewind.slot.slot = SLOT + 1;
    post(b, rewind);
    send_desc(tid_packets(0, 1));
    assert_counter(b, tid_placed_packets, 1);
    assert_counter(b, drop_tid_slot, 1);
}

TEST(tid, revoke_ends_placement)
{
    struct vhfi_desc restart = tid_slot(a->lid, MTU);

    expect_segment(4 * MTU);
    send_desc(tid_packets(0, 1));
    command(b, VHFI_CMD_REVOKE | FLOW << 8);
    send_desc(tid_packets(1, 3));
    assert_counter(b, drop_tid_generation, 3);

    restart.slot.slot = SLOT + 1;
    post(b, restart);
    send_desc(tid_packets(0, 1));
    assert_counter(b, drop_tid_slot, 1);
    assert_placed(MTU);
}

TEST(tid, revoke_cancels_only_slots_already_posted)
{
    struct vhfi_desc later = tid_slot(a->lid, MTU);

    later.flags = 0;
    later.slot.slot = SLOT + 1;
    post(b, tid_slot(a->lid, MTU));
    reg_write(b, VHFI_REG_COMMAND, 4, VHFI_CMD_REVOKE | FLOW << 8);
    post(b, later);
    run_until_idle();
    g_assert_cmpuint(status(b).send_retired, ==, 2);
    g_assert_cmphex(vhfi_flow_generation(flow_psn(b, FLOW)), ==,
                    VHFI_FLOW_GEN_IDLE);

    reg_write(b, VHFI_REG_COMMAND, 4, VHFI_CMD_REVOKE | FLOW << 8);
    post(b, tid_slot(a->lid, MTU));
    run_until_idle();
    g_assert_cmpuint(flow_psn(b, FLOW), ==, FLOW_PSN);
}

TEST(tid, waits_for_room_to_report)
{
    expect_segment(MTU);
    send_packets(0, RECV_ENTRIES);
    send_desc(tid_packets(0, 1));
    assert_placed(0);
    for (unsigned i = 0; i < RECV_ENTRIES; i++) {
        expect(b, VHFI_RECV_EAGER);
    }
    expect_report(VHFI_RECV_TID_PLACED, 1);
    assert_placed(MTU);
}

TEST(tid, failed_dma_leaves_the_flow)
{
    struct vhfi_desc slot = tid_slot(a->lid, MTU);

    slot.extents[0].addr = MEMORY_SIZE;
    post(b, slot);
    send_desc(tid_packets(0, 1));
    assert_counter(b, dma_errors, 1);
    g_assert_cmpuint(flow_psn(b, FLOW), ==, FLOW_PSN);
    g_assert_null(take(b));
}

TEST(tid, rules_see_verbs_numbers)
{
    expect_segment(4 * MTU);
    vhfi_port_add_faults(b->port, "drop,qpn=0x12,psn=502", NULL);
    send_desc(tid_send(a, b->lid, 4 * MTU));
    expect_report(VHFI_RECV_TID_GAP, 2);
}

TEST(tid, last_bytes_are_stored_once_and_in_order)
{
    static const uint32_t cases[][2] = {
        /* The segment's length, and the size of each store. */
        { MTU, 8 }, { MTU + 12, 44 }, { 21, 1241 }, { 3, 21 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint32_t length = cases[i][0];

        b->data_stores = 0;
        fill_random(a, DATA_ADDR, length);
        post(b, tid_slot(a->lid, length));
        post(a, tid_send(a, b->lid, length));
        expect(b, VHFI_RECV_TID_PLACED);
        g_assert_cmpuint(b->data_stores, ==, cases[i][1]);
        g_assert_cmpmem(b->memory + DATA_ADDR, length, a->memory + DATA_ADDR,
                        length);
    }
}
