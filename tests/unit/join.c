/* SPDX-License-Identifier: GPL-2.0-only */
/* Joined receive entries and VHFI_REG_COPY.  A sends, and B joins. */
#include "core/state.h"
#include "rig.h"

#define COPY_ADDR   0x2000
#define PAYLOAD     (offsetof(struct vhfi_recv_entry, packet) + \
                     VHFI_BASE_HEADERS)
#define BTH(field)  offsetof(VhfiTidHeader, bth.field)

static uint32_t bytes_copied;

static void offer_join(void)
{
    vhfi_adapter_offer_join(b->adapter, &b->adapter->host);
    node_start(b);
}

static struct vhfi_recv_entry *ring(void)
{
    return (void *)(b->memory + RECV_ADDR);
}

/* Takes all that arrives, and gives the joined fields, as "2 0 0". */
static char *joins(void)
{
    GString *text = g_string_new(NULL);
    const struct vhfi_recv_entry *entry;

    for (run_until_idle(); (entry = take(b)); run_until_idle()) {
        g_string_append_printf(text, "%s%u", text->len ? " " : "",
                               entry->type == VHFI_RECV_EAGER ? entry->joined
                                                              : 0);
    }
    return g_string_free(text, false);
}

#define assert_joins(wanted) \
    do { \
        g_autofree char *text = joins(); \
        g_assert_cmpstr(text, ==, wanted); \
    } while (0)

static struct vhfi_desc packet(uint8_t opcode, uint32_t psn, uint32_t length)
{
    struct vhfi_desc desc = plain_send(a, b->lid, psn, length);

    desc.send.mtu = VHFI_MAX_MTU;
    header_of(&desc)->tid.bth.opcode = opcode;
    return desc;
}

static bool are_joined(struct vhfi_desc first, struct vhfi_desc second)
{
    node_start(b);
    post(a, first);
    post(a, second);
    run_until_idle();
    g_assert_cmpuint(status(b).recv_posted, ==, 2);
    return ring()[0].joined;
}

static struct vhfi_desc write_message(uint32_t length)
{
    struct vhfi_desc desc = plain_send(a, b->lid, 0, length);

    header_of(&desc)->tid.bth.opcode = VHFI_OP_WRITE_FIRST;
    desc.send.middle_opcode = VHFI_OP_WRITE_MIDDLE;
    desc.send.last_opcode = VHFI_OP_WRITE_LAST;
    desc.send.first_len = sizeof(struct vhfi_reth);
    return desc;
}

static struct vhfi_desc copy_desc(uint32_t length)
{
    struct vhfi_desc desc = tid_slot(0, length);

    desc.type = VHFI_DESC_COPY;
    desc.flags = 0;
    desc.copy = (struct vhfi_desc_copy) {
        .entry = RECV_ADDR,
        .first_offset = PAYLOAD + sizeof(struct vhfi_reth),
        .offset = PAYLOAD,
        .mtu = MTU,
    };
    return desc;
}

/* Returns whether it was done.  The device's thread takes no step. */
static bool copy(struct vhfi_desc desc)
{
    struct vhfi_desc *place = (void *)(b->memory + COPY_ADDR);

    *place = desc;
    reg_write(b, VHFI_REG_COPY, 8, COPY_ADDR);
    return place->copy.done;
}

TEST(join, only_when_offered)
{
    send_packets(0, 3);
    assert_joins("0 0 0");
    g_assert_false(vhfi_adapter_write(b->adapter, VHFI_REG_COPY, 8, COPY_ADDR));
    offer_join();
    g_assert_cmphex(status(b).features, ==,
                    VHFI_FEATURE_SELECTIVE | VHFI_FEATURE_TX_WAIT |
                    VHFI_FEATURE_JOIN);
    g_assert_false(vhfi_adapter_write(b->adapter, VHFI_REG_COPY, 4, COPY_ADDR));
    send_packets(VHFI_PSN_MASK, 3);
    assert_joins("2 0 0");
}

static void send_mixture(void)
{
    struct vhfi_desc acked = plain_send(a, b->lid, 4, 5 * MTU);

    acked.flags = VHFI_DESC_ACK_PERIODIC | VHFI_DESC_LAST_SOLICITED;
    acked.send.first_ack = 2;
    post(a, write_message(3 * MTU + 1));
    post(a, acked);
    post(a, plain_send(a, b->lid, 9, 10));
}

TEST(join, changes_only_its_field)
{
    const size_t size = RECV_ENTRIES * sizeof(*ring());
    g_autofree void *plain = NULL;

    fill_random(a, DATA_ADDR, 5 * MTU);
    send_mixture();
    run_until_idle();
    plain = g_memdup2(ring(), size);
    memset(ring(), 0, size);
    offer_join();
    send_mixture();
    assert_joins("3 0 0 0 2 0 0 1 0 0");
    ring()[0].joined = ring()[4].joined = ring()[7].joined = 0;
    g_assert_cmpmem(ring(), size, plain, size);
}

TEST(join, opcodes_and_lengths)
{
    static const struct {
        uint8_t first, second;
        uint32_t first_length, second_length;
        bool joined;
    } cases[] = {
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_MIDDLE, 4096, 4096, true },
        { VHFI_OP_SEND_MIDDLE, VHFI_OP_SEND_LAST, MTU, 1, true },
        { VHFI_OP_WRITE_FIRST, VHFI_OP_WRITE_LAST, MTU + 16, MTU, true },
        { VHFI_OP_WRITE_MIDDLE | VHFI_TRANSPORT_UC,
          VHFI_OP_WRITE_LAST | VHFI_TRANSPORT_UC, MTU, MTU, true },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_LAST | VHFI_TRANSPORT_UC, MTU, MTU,
          false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_FIRST, MTU, MTU, false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_WRITE_MIDDLE, MTU, MTU, false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_LAST_IMM, MTU, MTU, false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_LAST_INV, MTU, MTU, false },
        { VHFI_OP_SEND_LAST, VHFI_OP_SEND_MIDDLE, MTU, MTU, false },
        { VHFI_OP_SEND_ONLY, VHFI_OP_SEND_FIRST, MTU, MTU, false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_MIDDLE, MTU, MTU - 1, false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_MIDDLE, MTU, 2 * MTU, false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_LAST, MTU, 0, false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_LAST, MTU, MTU + 1, false },
        { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_LAST, MTU + 4, 4, false },
        { VHFI_OP_WRITE_FIRST, VHFI_OP_WRITE_LAST, 0, 4, false },
    };

    offer_join();
    for (unsigned i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("case %u", i);
        g_assert_cmpint(
            are_joined(packet(cases[i].first, 0, cases[i].first_length),
                       packet(cases[i].second, 1, cases[i].second_length)),
            ==, cases[i].joined);
    }
}

TEST(join, headers_must_agree)
{
    static const struct {
        uint8_t offset, bits;
    } flips[] = {
        { offsetof(struct vhfi_lrh, flags) + 1, 0x10 },
        { offsetof(struct vhfi_lrh, dlid), 0xc0 },
        { offsetof(struct vhfi_lrh, slid), 1 },
        { BTH(flags), VHFI_BTH_MIGRATED },
        { BTH(pkey), 1 },
        { BTH(qp), VHFI_BTH_BECN >> 24 },
        { BTH(qp) + 3, 1 },
        { BTH(psn) + 3, 1 },
        { BTH(psn) + 3, 2 },
    };
    struct vhfi_desc first = packet(VHFI_OP_SEND_FIRST, 0, MTU);
    struct vhfi_desc last = packet(VHFI_OP_SEND_LAST, 1, MTU);

    offer_join();
    for (unsigned i = 0; i < G_N_ELEMENTS(flips); i++) {
        g_assert_true(are_joined(first, last));
        last.send.header[flips[i].offset] ^= flips[i].bits;
        g_assert_false(are_joined(first, last));
        last.send.header[flips[i].offset] ^= flips[i].bits;
    }
}

TEST(join, not_with_congestion_or_a_grh)
{
    struct vhfi_desc pair[2];

    offer_join();
    for (unsigned i = 0; i < 2; i++) {
        pair[i] = packet(VHFI_OP_SEND_MIDDLE, i, MTU);
        header_of(&pair[i])->tid.bth.qp |= htobe32(VHFI_BTH_FECN);
    }
    g_assert_false(are_joined(pair[0], pair[1]));

    /* These GRHs would pass for the BTHs of packets that can be joined. */
    for (unsigned i = 0; i < 2; i++) {
        pair[i] = packet(VHFI_OP_SEND_MIDDLE, i, MTU - sizeof(struct vhfi_grh));
        header_of(&pair[i])->lrh.flags = htobe16(VHFI_LRH_NEXT_GRH);
        pair[i].send.common_len += sizeof(struct vhfi_grh);
    }
    g_assert_false(are_joined(pair[0], pair[1]));
}

TEST(join, ends_with_the_batch_and_the_ring)
{
    offer_join();
    post(a, packet(VHFI_OP_SEND_FIRST, 0, MTU));
    run_until_idle();
    post(a, packet(VHFI_OP_SEND_LAST, 1, MTU));
    assert_joins("0 0");
    send_packets(0, RECV_ENTRIES - 4);
    g_free(joins());
    send_packets(0, 5);
    assert_joins("1 0 2 0 0");
}

TEST(join, ends_at_a_report)
{
    offer_join();
    post(b, tid_slot(a->lid, MTU));
    post(a, packet(VHFI_OP_SEND_FIRST, 0, MTU));
    post(a, tid_send(a, b->lid, MTU));
    post(a, packet(VHFI_OP_SEND_LAST, 1, MTU));
    assert_joins("0 0 0");
    g_assert_cmpuint(ring()[1].tag, ==, TAG);
}

TEST(join, ends_at_the_limit)
{
    offer_join();
    reg_write(b, VHFI_REG_RECV_ENTRIES, 4, 2 * VHFI_MAX_JOINED);
    command(b, VHFI_CMD_START);
    send_packets(0, VHFI_MAX_JOINED + 2);
    g_assert_cmpuint(ring()[0].joined, ==, VHFI_MAX_JOINED - 1);
    g_assert_cmpuint(ring()[VHFI_MAX_JOINED].joined, ==, 1);
}

static bool fail_joined_field(G_GNUC_UNUSED void *opaque,
                              G_GNUC_UNUSED uint64_t addr,
                              G_GNUC_UNUSED const void *data, size_t length)
{
    return length != sizeof(ring()->joined);
}

TEST(join, halts_if_the_ring_is_lost)
{
    offer_join();
    b->adapter->host.write = fail_joined_field;
    send_packets(0, 2);
    g_assert_cmpuint(reg_read(b, VHFI_REG_ERROR, 4), ==, VHFI_ERROR_RING_DMA);
    g_assert_null(take(b));
}

static void watch(uint64_t addr, G_GNUC_UNUSED const uint8_t *data,
                  size_t length)
{
    g_assert_false(((struct vhfi_desc *)(b->memory + COPY_ADDR))->copy.done);
    g_assert_cmphex(addr, ==, DATA_ADDR + bytes_copied);
    bytes_copied += length;
}

TEST(join, copy)
{
    const uint32_t length = VHFI_MAX_JOINED * MTU - 3;
    uint64_t *pages = (void *)(b->memory + PAGE_LIST_ADDR);
    struct vhfi_desc desc = copy_desc(length);

    offer_join();
    fill_random(a, DATA_ADDR, length);
    post(a, write_message(length));
    run_until_idle();
    pages[0] = DATA_ADDR;
    pages[1] = DATA_ADDR + VHFI_PAGE_SIZE;
    desc.num_extents = 2;
    desc.extents[0].length = 300;
    desc.extents[1] = (struct vhfi_extent) {
        PAGE_LIST_ADDR, length - 300, 300, VHFI_EXTENT_PAGED
    };
    b->watch_data = watch;
    g_assert_true(copy(desc));
    g_assert_cmpuint(bytes_copied, ==, length);
    g_assert_cmpmem(b->memory + DATA_ADDR, length, a->memory + DATA_ADDR,
                    length);
    /* The last eight bytes come last, in aligned stores. */
    g_assert_cmpuint(b->data_stores, ==, 1241);
    g_assert_true(copy(copy_desc(0)));
    g_assert_cmpuint(b->guest_errors, ==, 0);
}

#define assert_bad_copy(change, why) \
    do { \
        struct vhfi_desc desc = copy_desc(MTU); \
        change; \
        b->last_error[0] = 0; \
        g_assert_false(copy(desc)); \
        g_assert_cmpstr(b->last_error, ==, "copy: " why); \
    } while (0)

TEST(join, bad_copies)
{
    offer_join();
    assert_bad_copy(desc.type = VHFI_DESC_SEND, "unknown type");
    assert_bad_copy(desc.flags = VHFI_DESC_IRQ, "unknown flag");
    assert_bad_copy(desc.copy.mtu = 0, "bad MTU");
    assert_bad_copy(desc.copy.mtu = 2 * VHFI_MAX_MTU, "bad MTU");
    assert_bad_copy(desc = copy_desc(VHFI_MAX_JOINED * MTU + 1), "too long");
    assert_bad_copy(desc.num_extents = VHFI_MAX_EXTENTS + 1,
                    "too many extents");
    assert_bad_copy(desc.length++, "the length is not the sum of the extents");
    assert_bad_copy(desc.copy.entry = MEMORY_SIZE, "cannot reach its memory");
    g_assert_cmpuint(b->last_write_length, ==, 0);
    assert_bad_copy(desc.extents[0].addr = MEMORY_SIZE - MTU + 1,
                    "cannot reach its memory");
    reg_write(b, VHFI_REG_COPY, 8, MEMORY_SIZE - 8);
    g_assert_cmpstr(b->last_error, ==, "copy: cannot read the descriptor");

    post(b, copy_desc(MTU));
    run_until_idle();
    assert_counter(b, bad_descriptors, 1);
    g_assert_cmpuint(reg_read(b, VHFI_REG_ERROR, 4), ==, VHFI_ERROR_NONE);
}
