/* SPDX-License-Identifier: GPL-2.0-only */
/* Header generation, routing, and bad descriptors. */
#include "rig.h"

#define BASE_HEADER 20

static const struct vhfi_bth *next_bth(void)
{
    return &entry_header(expect(b, VHFI_RECV_EAGER))->tid.bth;
}

static struct vhfi_desc with_parts(uint32_t psn, uint32_t length)
{
    struct vhfi_desc desc = plain_send(a, b->lid, psn, length);

    desc.send.first_len = 8;
    desc.send.last_len = 4;
    memcpy(desc.send.header + BASE_HEADER, "FIRST...LAST", 12);
    fill_random(a, DATA_ADDR, length);
    return desc;
}

static void expect_packet(uint8_t opcode, uint32_t psn, const char *parts,
                          uint32_t offset, uint32_t payload)
{
    const struct vhfi_recv_entry *entry = expect(b, VHFI_RECV_EAGER);
    const VhfiTidHeader *header = &entry_header(entry)->tid;
    size_t header_len = BASE_HEADER + strlen(parts);
    uint32_t pad = VHFI_FIELD_GET(VHFI_BTH_PAD, header->bth.flags);

    g_assert_cmphex(header->bth.opcode, ==, opcode);
    g_assert_cmphex(be32toh(header->bth.psn), ==, psn);
    g_assert_cmpuint(entry->length, ==, header_len + payload + pad + 4);
    g_assert_cmpuint(entry->length, ==, be16toh(header->lrh.words) * 4);
    g_assert_cmpmem(entry->packet + BASE_HEADER, strlen(parts), parts,
                    strlen(parts));
    g_assert_cmpmem(entry->packet + header_len, payload,
                    a->memory + DATA_ADDR + offset, payload);
}

TEST(send, run_steps_opcode_and_psn)
{
    post(a, with_parts(VHFI_PSN_MASK, 2 * MTU + 1));
    expect_packet(VHFI_OP_SEND_FIRST, VHFI_PSN_MASK, "FIRST...", 0, MTU);
    expect_packet(VHFI_OP_SEND_MIDDLE, 0, "", MTU, MTU);
    expect_packet(VHFI_OP_SEND_LAST, 1, "LAST", 2 * MTU, 1);
    g_assert_cmpuint(status(a).send_retired, ==, 1);
    assert_counter(a, tx_packets, 3);
    assert_counter(b, rx_bytes, counter(a, tx_bytes));
}

TEST(send, lone_packet_has_both_parts)
{
    for (uint32_t length = 0; length <= MTU; length++) {
        post(a, with_parts(length, length));
        expect_packet(VHFI_OP_SEND_ONLY, length, "FIRST...LAST", 0, length);
    }
}

TEST(send, largest_packet)
{
    struct vhfi_desc desc = plain_send(a, b->lid, 0, VHFI_MAX_MTU);

    desc.send.mtu = VHFI_MAX_MTU;
    desc.send.last_len = VHFI_MAX_HEADER - BASE_HEADER;
    post(a, desc);
    g_assert_cmpuint(expect(b, VHFI_RECV_EAGER)->length, ==, VHFI_MAX_PACKET);
}

TEST(send, ack_and_solicited_bits)
{
    struct vhfi_desc desc = plain_send(a, b->lid, VHFI_BTH_ACK_REQ, 24 * MTU);

    desc.flags = VHFI_DESC_ACK_PERIODIC | VHFI_DESC_LAST_ACK_REQ |
                 VHFI_DESC_LAST_SOLICITED;
    desc.send.first_ack = 3;
    post(a, desc);
    for (unsigned i = 0; i < 24; i++) {
        const struct vhfi_bth *bth = next_bth();
        bool asks = i == 3 || i == 19 || i == 23;

        g_assert_cmphex(be32toh(bth->psn), ==, asks ? i | VHFI_BTH_ACK_REQ : i);
        g_assert_cmphex(bth->flags, ==, i == 23 ? VHFI_BTH_SOLICITED : 0);
    }
}

TEST(send, grh_length)
{
    struct vhfi_desc desc = plain_send(a, b->lid, 0, MTU + 2);
    VhfiHeader *header = header_of(&desc);
    const VhfiHeader *got;

    header->global.bth = header->tid.bth;
    header->lrh.flags = htobe16(VHFI_LRH_NEXT_GRH);
    desc.send.common_len = sizeof(header->global);
    post(a, desc);
    got = entry_header(expect(b, VHFI_RECV_EAGER));
    g_assert_cmpuint(be16toh(got->global.grh.length), ==, 12 + MTU + 4);
    got = entry_header(expect(b, VHFI_RECV_EAGER));
    g_assert_cmpuint(be16toh(got->global.grh.length), ==, 12 + 4 + 4);
    g_assert_cmpuint(be32toh(got->global.bth.psn), ==, 1);
}

TEST(send, routes_by_dlid)
{
    post(a, plain_send(a, a->lid, 1, 0));
    post(a, plain_send(a, b->lid, 2, 0));
    post(a, plain_send(a, VHFI_LID_MULTICAST_BASE, 3, 0));
    post(a, plain_send(a, VHFI_LID_PERMISSIVE, 4, 0));
    post(a, plain_send(a, 9, 5, 0));
    assert_arrivals(a, "1 3");
    assert_arrivals(b, "2 3 4");
    assert_counter(b, drop_dlid, 1);

    reg_write(a, VHFI_REG_LID, 4, 9);
    post(a, plain_send(a, 9, 6, 0));
    assert_arrivals(a, "6");
}

TEST(send, needs_no_cable)
{
    node_close(a);
    node_open(a, &(VhfiPortConfig) { 0 });
    g_assert_cmpuint(status(a).link_changes, ==, 1);
    post(a, plain_send(a, b->lid, 1, 2 * MTU));
    post(a, plain_send(a, a->lid, 3, 0));
    assert_arrivals(a, "3");
    assert_counter(a, drop_link_down, 2);
}

static void assert_bad(struct vhfi_desc desc, const char *why)
{
    uint64_t before = counter(a, bad_descriptors);

    post(a, desc);
    run_until_idle();
    assert_counter(a, bad_descriptors, before + 1);
    assert_counter(a, tx_packets, 0);
    g_assert_nonnull(strstr(a->last_error, why));
    g_assert_cmpuint(status(a).send_retired, ==, a->posted);
}

#define assert_bad_with(good, field, value, why) \
    do { \
        struct vhfi_desc desc = good; \
        desc.field = value; \
        assert_bad(desc, why); \
    } while (0)

TEST(send, bad_descriptors_retire)
{
    struct vhfi_desc good = plain_send(a, b->lid, 1, 100);

    assert_bad_with(good, type, 0, "unknown type");
    assert_bad_with(good, flags, 0x8000, "unknown flag");
    assert_bad_with(good, flags, VHFI_DESC_TID_DATA, "too short");
    assert_bad_with(good, flags, VHFI_DESC_SEGMENT_END, "without TID data");
    assert_bad_with(good, num_extents, VHFI_MAX_EXTENTS + 1, "too many");
    assert_bad_with(good, length, 101, "not the sum");
    assert_bad_with(good, extents[0].flags, 2, "extent flag");
    assert_bad_with(good, send.mtu, 0, "MTU");
    assert_bad_with(good, send.mtu, 300, "MTU");
    assert_bad_with(good, send.mtu, 8192, "MTU");
    assert_bad_with(good, send.common_len, 16, "too short");
    assert_bad_with(good, send.first_len, 80, "too long");
    assert_bad_with(good, send.last_len, 2, "whole words");
    assert_bad_with(good, send.header[1], 0, "neither");
    assert_bad(plain_send(a, b->lid, 1, VHFI_MAX_DESC_BYTES + 1), "too long");
    good.extents[0].offset = VHFI_PAGE_SIZE;
    assert_bad_with(good, extents[0].flags, VHFI_EXTENT_PAGED, "first page");
    send_packets(7, 1);
    assert_arrivals(b, "7");
}

TEST(send, bad_slots_retire)
{
    struct vhfi_desc good = tid_slot(b->lid, 2 * MTU);

    assert_bad_with(good, flags, VHFI_DESC_TID_DATA, "unknown flag");
    assert_bad_with(good, slot.slot, VHFI_SLOTS, "no such slot");
    assert_bad_with(good, slot.flow, VHFI_FLOWS, "no such flow");
    assert_bad_with(good, slot.mtu, 0, "MTU");
    assert_bad_with(good, slot.flow_psn, 1U << 31, "generation");
    assert_bad_with(good, slot.flow_psn, vhfi_flow_psn(VHFI_FLOW_GEN_IDLE, 0),
                    "generation");
    assert_bad_with(good, slot.flow_psn, VHFI_FLOW_SEQ_LIMIT - 1, "runs past");
    assert_bad(tid_slot(b->lid, 0), "empty");
    g_assert_cmphex(vhfi_flow_generation(flow_psn(a, FLOW)), ==,
                    VHFI_FLOW_GEN_IDLE);
}

TEST(send, dma_failure_ends_the_run)
{
    struct vhfi_desc desc = plain_send(a, b->lid, 1, 3 * MTU);

    desc.extents[0].addr = MEMORY_SIZE - MTU - 1;
    post(a, desc);
    desc.extents[0].addr = UINT64_MAX - 3;
    desc.extents[0].flags = VHFI_EXTENT_PAGED;
    post(a, desc);
    send_packets(9, 1);
    assert_arrivals(b, "1 9");
    assert_counter(a, dma_errors, 2);
    g_assert_cmpuint(status(a).send_retired, ==, 3);
}

TEST(send, damaged_descriptors_all_retire)
{
    const size_t used = offsetof(struct vhfi_desc, extents[2]);

    for (unsigned i = 0; i < 3000; i++) {
        struct vhfi_desc desc = i % 2 ? tid_send(a, a->lid, 3 * MTU)
                                      : tid_slot(a->lid, 3 * MTU);

        /* A slot must not be pointed at the rings. */
        size_t reach = i % 2 ? used : offsetof(struct vhfi_desc, extents);

        ((uint8_t *)&desc)[g_random_int_range(0, reach)] = g_random_int();
        post(a, desc);
        g_free(drain(a));
        g_free(drain(b));
        g_assert_cmpuint(status(a).send_retired, ==, a->posted);
    }
    g_assert_cmpuint(counter(a, bad_descriptors), >, 0);
    g_assert_cmpuint(counter(a, tid_placed_packets), >, 0);
}
