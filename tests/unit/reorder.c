/* SPDX-License-Identifier: GPL-2.0-only */
/* Selective repeat.  A sends the packets of a stream, and B places them. */
#include "rig.h"

#define SEQUENCES   (VHFI_FLOW_SEQ_MASK + 1)
/* The stream's fifth packet begins a generation. */
#define FIRST_PSN   (8 * SEQUENCES - 4)

static uint32_t segment_packets;
static uint32_t bytes_placed;

/* With these checks every test also tests the order of placement. */
static void watch(uint64_t addr, const uint8_t *data, size_t length)
{
    if (is_ram(addr, length)) {
        g_assert_cmphex(addr, ==, DATA_ADDR + bytes_placed);
        g_assert_cmpmem(data, length, a->memory + addr, length);
        bytes_placed += length;
    }
}

static struct vhfi_desc segment(unsigned index, uint16_t flags)
{
    struct vhfi_desc desc = tid_slot(a->lid, segment_packets * MTU);

    desc.flags = VHFI_DESC_SELECTIVE | flags;
    desc.slot.slot += index;
    desc.slot.tag += index;
    desc.slot.flow_psn = FIRST_PSN + index * segment_packets;
    desc.extents[0].addr += index * desc.length;
    return desc;
}

static void begin(unsigned segments, unsigned packets, uint16_t flags)
{
    segment_packets = packets;
    bytes_placed = 0;
    b->watch_data = watch;
    fill_random(a, DATA_ADDR, segments * packets * MTU);
    for (unsigned i = 0; i < segments; i++) {
        post(b, segment(i, flags | (i ? 0 : VHFI_DESC_FLOW_START)));
    }
    run_until_idle();
}

/* The packets are counted through the stream, and lie in one segment. */
static struct vhfi_desc data(unsigned first, unsigned count)
{
    struct vhfi_desc slot = segment(first / segment_packets, 0);
    struct vhfi_desc desc = tid_send(a, b->lid, count * MTU);

    desc.flags &= ~VHFI_DESC_SEGMENT_END;
    desc.extents[0].addr += first * MTU;
    aim_tid_data(&header_of(&desc)->tid, &slot.slot, first % segment_packets);
    return desc;
}

static void send_data(unsigned first, unsigned count)
{
    post(a, data(first, count));
    run_until_idle();
}

static struct vhfi_tid_missing missing_of(const struct vhfi_recv_entry *entry)
{
    struct vhfi_tid_missing missing;

    g_assert_cmpuint(entry->length, ==, sizeof(missing));
    memcpy(&missing, entry->packet, sizeof(missing));
    g_assert_cmpuint(missing.flow_psn, >=, entry->flow_psn);
    g_assert_cmpuint(missing.probe, <=, 1);
    g_assert_cmpuint(missing.reserved, ==, 0);
    missing.flow_psn -= FIRST_PSN;
    return missing;
}

/* As "missing 1+2, probe 3+1, gap 9".  A lone number is the expected packet. */
static char *reports(void)
{
    GString *text = g_string_new(NULL);
    const struct vhfi_recv_entry *entry;

    for (run_until_idle(); (entry = take(b)); run_until_idle()) {
        g_assert_cmpuint(entry->flow, ==, FLOW);
        g_string_append(text, text->len ? ", " : "");
        if (entry->type == VHFI_RECV_TID_MISSING) {
            struct vhfi_tid_missing missing = missing_of(entry);

            g_string_append_printf(text, "%s %u+%u",
                                   missing.probe ? "probe" : "missing",
                                   missing.flow_psn, missing.packets);
        } else {
            g_string_append_printf(text, "%s %u",
                entry->type == VHFI_RECV_TID_PLACED ? "placed" :
                entry->type == VHFI_RECV_TID_GAP ? "gap" : "other",
                entry->flow_psn - FIRST_PSN);
        }
    }
    return g_string_free(text, false);
}

#define assert_reports(wanted) \
    do { \
        g_autofree char *text = reports(); \
        g_assert_cmpstr(text, ==, wanted); \
    } while (0)

static void assert_placed(unsigned packets)
{
    g_assert_cmpuint(bytes_placed, ==, packets * MTU);
    g_assert_cmpuint(flow_psn(b, FLOW), ==, FIRST_PSN + packets);
}

/* The packets that have arrived, and are neither placed nor dropped. */
static uint64_t buffered(void)
{
    return counter(b, rx_packets) - counter(b, tid_placed_packets) -
           counter(b, drop_tid_generation) - counter(b, drop_tid_duplicate) -
           counter(b, drop_tid_sequence) - counter(b, drop_tid_slot) -
           counter(b, dma_errors);
}

static void revoke_flow(void)
{
    command(b, VHFI_CMD_REVOKE | VHFI_FIELD_PUT(VHFI_COMMAND_FLOW, FLOW));
}

TEST(reorder, gap_across_slots_and_generations)
{
    const struct vhfi_recv_entry *entry;

    g_assert_cmphex(status(b).features, ==,
                    VHFI_FEATURE_SELECTIVE | VHFI_FEATURE_TX_WAIT);
    begin(2, 6, 0);
    send_data(0, 2);
    send_data(7, 5);
    entry = expect(b, VHFI_RECV_TID_MISSING);
    g_assert_cmpuint(entry->tag, ==, TAG + 1);
    g_assert_cmpuint(entry->flow_psn, ==, FIRST_PSN + 2);
    g_assert_cmpuint(missing_of(entry).flow_psn, ==, 2);
    g_assert_cmpuint(missing_of(entry).packets, ==, 5);
    assert_placed(2);
    send_data(2, 4);
    assert_placed(6);
    send_data(6, 1);
    assert_reports("placed 6, placed 12");
    assert_placed(12);
    assert_counter(b, tid_placed_packets, 12);
}

TEST(reorder, first_gap_is_reported_again)
{
    begin(1, 12, 0);
    send_data(2, 1);
    send_data(5, 1);
    send_data(8, 4);
    assert_reports("missing 0+2, missing 3+2, missing 6+2");
    send_data(3, 2);
    assert_reports("missing 0+2");
    send_data(6, 1);
    assert_reports("");
    send_data(0, 1);
    send_data(7, 1);
    assert_reports("missing 1+1");
    send_data(1, 1);
    assert_reports("placed 12");

    /* What follows the packet within its gap may still be on its way. */
    begin(1, 12, 0);
    send_data(6, 1);
    send_data(2, 1);
    assert_reports("missing 0+6, missing 0+2");
}

TEST(reorder, duplicates_and_misfits)
{
    struct vhfi_desc misfit;

    begin(1, 4, 0);
    send_data(2, 1);
    send_data(2, 1);
    assert_counter(b, drop_tid_duplicate, 1);
    misfit = data(3, 1);
    header_of(&misfit)->lrh.slid = htobe16(9);
    post(a, misfit);
    assert_reports("missing 0+2");
    assert_counter(b, drop_tid_slot, 1);
    g_assert_cmpuint(buffered(), ==, 1);
}

TEST(reorder, slot_limits)
{
    const uint32_t idle = vhfi_flow_psn(VHFI_FLOW_GEN_IDLE, 0);

    segment_packets = 4;
    for (unsigned bad = 0; bad < 2; bad++) {
        struct vhfi_desc desc = segment(0, 0);

        desc.slot.flow_psn = idle - 5 + bad;
        post(b, desc);
        run_until_idle();
        assert_counter(b, bad_descriptors, bad);
    }
}

TEST(reorder, too_far_ahead)
{
    begin(1, SEQUENCES + 8, 0);
    send_data(SEQUENCES - 1, 3);
    assert_reports("missing 0+2047, gap 0");
    assert_counter(b, drop_tid_sequence, 2);
    send_data(0, SEQUENCES - 1);
    assert_placed(SEQUENCES);
}

TEST(reorder, full_buffer)
{
    struct vhfi_desc slot, other;

    begin(1, VHFI_REORDER_PACKETS + 3, 0);
    send_data(1, VHFI_REORDER_PACKETS + 2);
    send_data(1, 1);
    assert_reports("missing 0+1, gap 0");
    assert_counter(b, drop_tid_sequence, 2);
    assert_counter(b, drop_tid_duplicate, 1);

    /* All flows share the buffer. */
    slot = segment(1, VHFI_DESC_FLOW_START);
    slot.slot.flow++;
    other = data(1, 1);
    aim_tid_data(&header_of(&other)->tid, &slot.slot, 1);
    post(b, slot);
    post(a, other);
    g_assert_cmpuint(expect(b, VHFI_RECV_TID_GAP)->flow, ==, FLOW + 1);

    send_data(0, 1);
    assert_placed(VHFI_REORDER_PACKETS + 1);
    post(a, other);
    g_assert_cmpuint(expect(b, VHFI_RECV_TID_MISSING)->flow, ==, FLOW + 1);
}

TEST(reorder, probes_back_off_and_end)
{
    begin(2, 4, VHFI_DESC_PROBE);
    advance(VHFI_PROBE_US - 1);
    send_data(0, 1);
    for (unsigned i = 0, waited = 0; i < VHFI_PROBES; i++) {
        advance((VHFI_PROBE_US << i) - waited - 1);
        assert_reports("");
        advance(1);
        assert_reports("probe 3+1");
        waited = VHFI_PROBE_US << i;
    }
    advance(1000 * MS);
    assert_reports("");

    /* A thread that was held up probes once. */
    send_data(3, 1);
    assert_reports("missing 1+2");
    advance(1000 * MS);
    assert_reports("probe 1+2");
    send_data(1, 2);
    send_data(4, 4);
    advance(1000 * MS);
    assert_reports("placed 4, placed 8");
}

TEST(reorder, probes_need_the_flag_on_the_latest_slot)
{
    begin(1, 4, VHFI_DESC_PROBE);
    post(b, segment(1, 0));
    advance(VHFI_PROBE_US);
    assert_reports("");
    send_data(1, 1);
    advance(1000 * MS);
    assert_reports("missing 0+1");
    post(b, segment(2, VHFI_DESC_PROBE));
    run_until_idle();
    advance(VHFI_PROBE_US);
    assert_reports("probe 0+1");
    post(b, segment(3, 0));
    run_until_idle();
    advance(1000 * MS);
    assert_reports("");
    post(b, segment(4, VHFI_DESC_PROBE));
    run_until_idle();
    revoke_flow();
    advance(1000 * MS);
    assert_reports("");
}

TEST(reorder, each_flow_is_probed)
{
    struct vhfi_desc other;

    begin(1, 4, VHFI_DESC_PROBE);
    other = segment(1, VHFI_DESC_FLOW_START | VHFI_DESC_PROBE);
    other.slot.flow = VHFI_FLOWS - 1;
    post(b, other);
    run_until_idle();
    advance(VHFI_PROBE_US);
    g_assert_cmpuint(expect(b, VHFI_RECV_TID_MISSING)->tag, ==, TAG);
    g_assert_cmpuint(expect(b, VHFI_RECV_TID_MISSING)->tag, ==, TAG + 1);
}

/* Returns the time until which B's thread would sleep, by the real clock. */
static int64_t work_until_idle(void)
{
    VhfiWait wait;

    while (vhfi_adapter_work(b->adapter, &wait)) {
        continue;
    }
    vhfi_adapter_finish_wait(b->adapter, &wait);
    return wait.deadline;
}

TEST(reorder, thread_wakes_for_a_probe)
{
    const int64_t last_probe = VHFI_PROBE_US << (VHFI_PROBES - 1);
    int64_t before = g_get_monotonic_time();
    int64_t deadline, after;

    segment_packets = 4;
    post(b, segment(0, VHFI_DESC_FLOW_START | VHFI_DESC_PROBE));
    deadline = work_until_idle();
    after = g_get_monotonic_time();
    g_assert_true(deadline <= after + last_probe ||
                  after >= before + last_probe);
}

TEST(reorder, probe_waits_for_room)
{
    int64_t before = g_get_monotonic_time();

    begin(1, 4, VHFI_DESC_PROBE);
    send_packets(0, RECV_ENTRIES);
    advance(VHFI_PROBE_US);
    g_assert_cmpint(work_until_idle(), >, before);
    for (unsigned i = 0; i < RECV_ENTRIES; i++) {
        g_assert_cmpuint(take(b)->type, ==, VHFI_RECV_EAGER);
    }
    assert_reports("probe 3+1");
}

TEST(reorder, placement_waits_for_room)
{
    struct vhfi_desc loud;

    begin(1, 2 * RECV_ENTRIES, 0);
    loud = data(1, 2 * RECV_ENTRIES - 1);
    header_of(&loud)->tid.data.kdeth.tid &= ~VHFI_KDETH_SUPPRESS;
    post(a, loud);
    assert_reports("missing 0+1");
    send_data(0, 1);
    assert_placed(RECV_ENTRIES + 1);
    take(b);
    run_until_idle();
    assert_placed(RECV_ENTRIES + 2);

    /* A packet whose turn has come does not outlive a revoke. */
    revoke_flow();
    g_free(reports());
    g_assert_cmpuint(bytes_placed, ==, (RECV_ENTRIES + 2) * MTU);
    g_assert_cmpuint(buffered(), ==, 0);
}

static void restart_flow(void)
{
    post(b, segment(0, VHFI_DESC_FLOW_START));
}

static void stop(void)
{
    command(b, VHFI_CMD_STOP);
}

static void reset(void)
{
    vhfi_adapter_reset(b->adapter);
}

TEST(reorder, discarded_packets_are_counted)
{
    TestFunction *const ends[] = { revoke_flow, restart_flow, stop, reset };

    for (unsigned i = 0; i < G_N_ELEMENTS(ends); i++) {
        node_start(b);
        begin(1, 8, 0);
        send_data(1, 7);
        g_assert_cmpuint(buffered(), ==, 7);
        ends[i]();
        run_until_idle();
        assert_counter(b, drop_tid_sequence, 7 * (i + 1));
        g_assert_cmpuint(bytes_placed, ==, 0);
    }
}

TEST(reorder, halt_with_packets_buffered)
{
    /* Only the ring's first entry is within reach. */
    reg_write(b, VHFI_REG_RECV_ADDR, 8,
              MEMORY_SIZE - sizeof(struct vhfi_recv_entry));
    command(b, VHFI_CMD_START);
    begin(2, 4, 0);
    b->watch_data = NULL;
    send_data(1, 3);
    send_data(4, 4);
    send_data(0, 1);
    g_assert_cmpuint(reg_read(b, VHFI_REG_ERROR, 4), ==, VHFI_ERROR_RING_DMA);
    assert_counter(b, tid_placed_packets, 4);
    assert_counter(b, drop_tid_sequence, 4);
}

TEST(reorder, slot_is_checked_again_at_placement)
{
    struct vhfi_desc slot;

    begin(2, 4, 0);
    send_data(4, 4);
    slot = segment(1, VHFI_DESC_PROBE);
    slot.extents[0].addr = MEMORY_SIZE;
    post(b, slot);
    send_data(0, 4);
    assert_counter(b, dma_errors, 1);
    g_assert_cmpuint(buffered(), ==, 3);
    advance(VHFI_PROBE_US);
    assert_reports("missing 0+4, placed 4, probe 4+1");

    slot = segment(1, 0);
    slot.length = slot.extents[0].length = MTU;
    post(b, slot);
    send_data(4, 1);
    assert_counter(b, drop_tid_slot, 1);
    assert_placed(5);
    revoke_flow();
    g_assert_cmpuint(buffered(), ==, 0);
}

#define SEGMENTS        8
#define STREAM_PACKETS  (SEGMENTS * 40)

/* Queues what the reports ask for, and returns how many packets that is. */
static unsigned answer_reports(GQueue *wire)
{
    const struct vhfi_recv_entry *entry;
    unsigned repeats = 0;

    for (; (entry = take(b)); run_until_idle()) {
        if (entry->type == VHFI_RECV_TID_MISSING) {
            struct vhfi_tid_missing missing = missing_of(entry);

            g_assert_cmpuint(missing.flow_psn + missing.packets, <=,
                             STREAM_PACKETS);
            for (unsigned i = 0; i < missing.packets; i++, repeats++) {
                g_queue_push_tail(wire, GUINT_TO_POINTER(missing.flow_psn + i));
            }
        } else {
            g_assert_cmpuint(entry->type, ==, VHFI_RECV_TID_PLACED);
        }
    }
    return repeats;
}

/* A rough wire also loses repeats, and duplicates and reorders packets. */
static void transfer(unsigned loss_percent, bool rough)
{
    GQueue wire = G_QUEUE_INIT;
    unsigned lost = 0, repeats = 0, idle = 0;

    begin(SEGMENTS, STREAM_PACKETS / SEGMENTS, VHFI_DESC_PROBE);
    for (unsigned i = 0; i < STREAM_PACKETS; i++) {
        if (g_random_int() % 100 < loss_percent) {
            lost++;
        } else {
            g_queue_push_tail(&wire, GUINT_TO_POINTER(i));
        }
    }
    while (wire.length || bytes_placed < STREAM_PACKETS * MTU) {
        if (wire.length) {
            unsigned n = rough ? g_random_int() % MIN(wire.length, 4) : 0;
            unsigned packet = GPOINTER_TO_UINT(g_queue_pop_nth(&wire, n));

            if (rough && g_random_int() % 10 == 0) {
                g_queue_push_nth(&wire, GUINT_TO_POINTER(packet), 20);
            }
            if (!rough || g_random_int() % 100 >= loss_percent) {
                send_data(packet, 1);
                idle = 0;
            }
        } else if (++idle <= 1U << VHFI_PROBES) {
            advance(VHFI_PROBE_US);
        } else {
            /* The driver's timeout is for when all of the probes fail. */
            g_assert_true(rough);
            g_queue_push_tail(&wire, GUINT_TO_POINTER(bytes_placed / MTU));
        }
        repeats += answer_reports(&wire);
    }
    assert_placed(STREAM_PACKETS);
    g_assert_cmpuint(buffered(), ==, 0);
    assert_counter(b, drop_tid_sequence, 0);
    if (!rough) {
        g_assert_cmpuint(repeats, ==, lost);
    }
}

TEST(reorder, only_lost_packets_are_repeated)
{
    for (unsigned loss = 0; loss <= 100; loss += 10) {
        transfer(loss, false);
    }
}

TEST(reorder, rough_wire)
{
    for (unsigned loss = 0; loss <= 40; loss += 4) {
        transfer(loss, true);
    }
}
