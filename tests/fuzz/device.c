/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A guest that gets registers, rings, descriptors and addresses wrong.  The
 * device sends to itself.  Its writes are checked and then thrown away, so
 * what it reads is always what the guest wrote.
 */
#include "core/state.h"
#include "grants.h"
#include "input.h"

#define LISTED_PAGES    1024
/* One page in this many is out of reach. */
#define BAD_PAGE_PERIOD 100

static uint8_t memory[MEMORY_SIZE];
static int64_t now;
static bool paused;
static bool armed;
static uint32_t send_entries;
/* The slot for which the next data is meant. */
static struct vhfi_desc segment;

/* The opaque pointer is NULL for the device's thread, and set for copies. */
static bool host_read(void *is_copy, uint64_t addr, void *data, size_t length)
{
    g_assert_true((is_copy ? copy_may_read : may_read)(addr, length));
    return is_ram(addr, length) && memcpy(data, memory + addr, length);
}

static void check_missing(const struct vhfi_recv_entry *entry)
{
    struct vhfi_tid_missing missing;

    memcpy(&missing, entry->packet, sizeof(missing));
    g_assert_cmpuint(entry->flow_psn, ==, flow_psn(a, entry->flow));
    g_assert_cmpuint(missing.flow_psn, >=, entry->flow_psn);
    g_assert_cmpuint(missing.flow_psn, <, vhfi_flow_psn(VHFI_FLOW_GEN_IDLE, 0));
    g_assert_cmpuint(missing.packets - 1U, <, VHFI_FLOW_SEQ_LIMIT);
    g_assert_cmpuint(missing.probe, <=, 1);
    g_assert_cmpuint(missing.reserved, ==, 0);
}

static bool host_write(void *is_copy, uint64_t addr, const void *data,
                       size_t length)
{
    /* Copying lets the sanitizer check the source. */
    static struct vhfi_recv_entry sink;

    g_assert_true((is_copy ? copy_may_write : may_write)(addr, length));
    memcpy(&sink, data, length);
    if (!is_copy && sink.type == VHFI_RECV_TID_MISSING &&
        length == offsetof(struct vhfi_recv_entry, packet) + sink.length &&
        is_next_receive_entry(addr, sizeof(sink))) {
        check_missing(&sink);
    }
    return is_ram(addr, length);
}

static void host_interrupt(G_GNUC_UNUSED void *opaque)
{
    g_assert_true(armed && !paused && a->adapter->started);
    armed = false;
}

static void host_guest_error(G_GNUC_UNUSED void *opaque, const char *message)
{
    g_assert_true(*message && !strchr(message, '\n'));
    a->guest_errors++;
}

static uint64_t mistakes(void)
{
    return counter(a, bad_descriptors) + counter(a, dma_errors);
}

static void check_reorder_buffer(void)
{
    const VhfiReorder *reorder = &a->adapter->reorder;
    unsigned count = 0;

    for (unsigned i = 0; i < VHFI_FLOWS; i++) {
        uint32_t expected = a->adapter->tid.flows[i].expected;
        const VhfiReorderFlow *flow = &reorder->flows[i];

        /* No packet is left behind by its flow, or in an idle one. */
        if (flow->count) {
            g_assert_cmpuint(flow->end, >=, expected + flow->count);
            g_assert_cmpuint(flow->end - expected, <=, VHFI_FLOW_SEQ_MASK + 1);
        }
        count += flow->count;
    }
    g_assert_cmpuint(count, ==, reorder->count);
    g_assert_cmpuint(count, <=, VHFI_REORDER_PACKETS);
}

static bool step_once(void)
{
    uint64_t unlogged = mistakes() - a->guest_errors;
    unsigned logged = a->guest_errors;
    bool halted = reg_read(a, VHFI_REG_ERROR, 4);
    bool worked;

    if (paused) {
        return vhfi_adapter_step(a->adapter, now);
    }
    grants_begin_step();
    worked = vhfi_adapter_step(a->adapter, now);
    grants_end_step();
    check_reorder_buffer();
    g_assert_cmpuint(reg_read(a, VHFI_REG_COMMAND, 4), ==, 0);
    g_assert_cmpint(mistakes() - a->guest_errors, <=, unlogged);
    if (!halted && reg_read(a, VHFI_REG_ERROR, 4)) {
        g_assert_cmpuint(a->guest_errors, >, logged);
    }
    return worked;
}

static void step(void)
{
    for (unsigned left = 1 + pick(4); left && step_once(); left--) {
        continue;
    }
}

static void pass_time(void)
{
    now += 1 << pick(21);
    step();
}

static uint64_t address(uint64_t usual, uint64_t size)
{
    return near(one_in(32) ? MEMORY_SIZE - size + 8 * pick(4) : usual);
}

static void start(void)
{
    send_entries = SEND_ENTRIES >> pick(7);
    reg_write(a, VHFI_REG_STATUS_ADDR, 8,
              address(STATUS_ADDR, sizeof(struct vhfi_status)));
    reg_write(a, VHFI_REG_SEND_ADDR, 8,
              address(SEND_ADDR, sizeof(struct vhfi_desc)));
    reg_write(a, VHFI_REG_RECV_ADDR, 8,
              address(RECV_ADDR, sizeof(struct vhfi_recv_entry)));
    reg_write(a, VHFI_REG_SEND_ENTRIES, 4, near(send_entries));
    reg_write(a, VHFI_REG_RECV_ENTRIES, 4, near(RECV_ENTRIES >> pick(6)));
    reg_write(a, VHFI_REG_COMMAND, 4, VHFI_CMD_START);
    step_once();
    a->posted = 0;
    reg_write(a, VHFI_REG_REPORT_DROPS, 4, pick(2));
}

static void write_register(uint64_t offset, unsigned size, uint64_t value)
{
    if (offset == VHFI_REG_COPY) {
        grants_begin_copy(value);
    }
    vhfi_adapter_write(a->adapter, offset, size, value);
    grants_end_copy();
}

static void access_register(void)
{
    uint64_t offset = near(4 * pick(one_in(4) ? VHFI_REG_BAR_SIZE / 4 : 32));
    unsigned size = one_in(16) ? 1 << pick(2) : 4 << pick(2);
    uint64_t value;

    if (one_in(2)) {
        armed |= offset == VHFI_REG_ARM;
        write_register(offset, size, near(any(1)));
    } else if (!vhfi_adapter_read(a->adapter, offset, size, &value)) {
        g_assert_cmpuint(value, ==, 0);
    }
}

static uint32_t pick_length(void)
{
    return 1 + pick(one_in(64) ? VHFI_MAX_DESC_BYTES : 256U << pick(7));
}

static struct vhfi_extent pick_extent(uint32_t length)
{
    if (one_in(2)) {
        return (struct vhfi_extent) {
            .addr = address(PAGE_LIST_ADDR + 8 * pick(256), 8),
            .length = length,
            .offset = near(pick(VHFI_PAGE_SIZE)),
            .flags = VHFI_EXTENT_PAGED,
        };
    }
    return (struct vhfi_extent) {
        .addr = address(DATA_ADDR + 1021 * pick(256), length),
        .length = length,
    };
}

static void pick_extents(struct vhfi_desc *desc)
{
    uint32_t left = desc->length;

    desc->num_extents = 1 + pick(one_in(32) ? VHFI_MAX_EXTENTS : 3);
    for (unsigned i = desc->num_extents; i-- > 0;) {
        desc->extents[i] = pick_extent(i ? pick(left + 1) : left);
        left -= desc->extents[i].length;
    }
}

static void post_intact(struct vhfi_desc desc)
{
    struct vhfi_desc *ring = (void *)(memory + SEND_ADDR);

    ring[a->posted++ % send_entries] = desc;
    reg_write(a, VHFI_REG_SEND_POSTED, 4, a->posted);
}

static void post_damaged(struct vhfi_desc desc)
{
    pick_extents(&desc);
    desc.flags |= one_in(4) ? VHFI_DESC_IRQ : 0;
    damage(&desc, one_in(2) ? offsetof(struct vhfi_desc, send.reserved) + 4
                            : offsetof(struct vhfi_desc, extents[3]));
    post_intact(desc);
    if (!one_in(4)) {
        step();
    }
}

static void post_send(void)
{
    const uint16_t lids[] = {
        a->lid, b->lid, VHFI_LID_MULTICAST_BASE, VHFI_LID_PERMISSIVE
    };
    struct vhfi_desc desc = plain_send(a, PICK(lids), 0, pick_length() - 1);
    VhfiHeader *header = header_of(&desc);

    if (one_in(4)) {
        header->lrh.flags = htobe16(VHFI_LRH_NEXT_GRH);
        header->global.bth = header->tid.bth;
        desc.send.common_len = sizeof(header->global);
    }
    desc.flags = pick(VHFI_DESC_TID_DATA);
    desc.send.mtu = MTU << pick(5);
    desc.send.first_len = 4 * pick(8);
    desc.send.last_len = 4 * pick(8);
    post_damaged(desc);
}

/* A SEND or WRITE whose packets can be joined. */
static void post_message(void)
{
    struct vhfi_desc desc = plain_send(a, a->lid, pick(4), MTU + pick_length());
    uint8_t first = pick(2) ? VHFI_OP_WRITE_FIRST : VHFI_OP_SEND_FIRST;

    desc.send.first_len = first == VHFI_OP_WRITE_FIRST ?
                          sizeof(struct vhfi_reth) : 0;
    first |= pick(2) ? VHFI_TRANSPORT_UC : 0;
    header_of(&desc)->tid.bth.opcode = first;
    desc.send.middle_opcode = first + 1;
    desc.send.last_opcode = first + 1 + pick(3);
    desc.flags = pick(VHFI_DESC_TID_DATA);
    post_damaged(desc);
}

/* The descriptor lies in the send ring, since no other memory may change. */
static void order_copy(void)
{
    uint64_t addr = SEND_ADDR + SEND_RING_SIZE - sizeof(struct vhfi_desc);
    struct vhfi_desc desc = { .type = VHFI_DESC_COPY, .length = pick_length() };

    desc.copy.entry = address(RECV_ADDR, sizeof(struct vhfi_recv_entry));
    desc.copy.first_offset = near(pick(VHFI_MAX_HEADER));
    desc.copy.offset = near(pick(VHFI_MAX_HEADER));
    desc.copy.mtu = MTU << pick(5);
    pick_extents(&desc);
    damage(&desc, offsetof(struct vhfi_desc, copy.reserved));
    memcpy(memory + addr, &desc, sizeof(desc));
    write_register(VHFI_REG_COPY, 8, address(addr, sizeof(desc)));
}

static void post_slot(void)
{
    segment = tid_slot(a->lid, pick_length());
    segment.flags = one_in(4) ? 0 : segment.flags;
    segment.slot.mtu = MTU << pick(5);
    segment.slot.slot = near(SLOT + pick(2));
    segment.slot.flow = near(FLOW + pick(2));
    segment.slot.flow_psn = near(FLOW_PSN);
    if (one_in(2)) {
        segment.flags |= VHFI_DESC_SELECTIVE | (pick(2) ? VHFI_DESC_PROBE : 0);
        /* This is a few packets before the end of a generation. */
        segment.slot.flow_psn -= pick(2) ? vhfi_flow_seq(FLOW_PSN) + 3 : 0;
    }
    post_damaged(segment);
}

static void post_tid_data(void)
{
    uint32_t skip = one_in(4) ? pick(4) : 0;
    uint32_t offset = MIN(skip * segment.slot.mtu, segment.length);
    struct vhfi_desc desc = tid_send(a, a->lid, segment.length - offset);
    VhfiTidHeader *header = &header_of(&desc)->tid;

    desc.send.mtu = segment.slot.mtu;
    aim_tid_data(header, &segment.slot, skip);
    post_damaged(desc);
}

static struct vhfi_desc packets_of_segment(uint32_t first, uint32_t count)
{
    uint32_t mtu = segment.slot.mtu;
    uint32_t left = segment.length - MIN(first * mtu, segment.length);
    struct vhfi_desc desc = tid_send(a, a->lid, MIN(count * mtu, left));

    desc.flags &= ~VHFI_DESC_SEGMENT_END;
    desc.send.mtu = mtu;
    aim_tid_data(&header_of(&desc)->tid, &segment.slot, first);
    return desc;
}

/* A few packets near the one that the flow expects, to open and fill gaps. */
static void post_tid_packets(void)
{
    uint32_t placed = flow_psn(a, segment.slot.flow % VHFI_FLOWS) -
                      segment.slot.flow_psn;

    for (unsigned left = 1 + pick(4); left; left--) {
        post_intact(packets_of_segment(placed + pick(8), 1 + pick(3)));
        step();
    }
}

/* Too many early packets for the reorder buffer, or too early for it. */
static void flood(void)
{
    segment = tid_slot(a->lid, VHFI_MAX_DESC_BYTES);
    segment.flags |= VHFI_DESC_SELECTIVE;
    post_intact(segment);
    step_once();
    post_intact(packets_of_segment(1 + pick(512), VHFI_REORDER_PACKETS + 2));
    for (unsigned i = 0; i <= VHFI_REORDER_PACKETS / VHFI_BATCH; i++) {
        step_once();
    }
}

static void ring_doorbell(void)
{
    a->posted = near(a->posted + pick(3));
    reg_write(a, VHFI_REG_SEND_POSTED, 4, a->posted);
}

static void consume(void)
{
    bool arm = pick(2);

    a->consumed = near(a->adapter->receive.posted);
    a->send_consumed = near(a->adapter->send.completed);
    armed |= arm;
    acknowledge(a, arm ? VHFI_REG_ARM : VHFI_REG_CONSUMED);
    step();
}

static void give_command(void)
{
    unsigned op = one_in(8) ? pick(8) : VHFI_CMD_REVOKE;

    reg_write(a, VHFI_REG_COMMAND, 4,
              near(op | VHFI_FIELD_PUT(VHFI_COMMAND_FLOW, FLOW + pick(2))));
}

static void set_paused(bool value)
{
    paused = value;
    vhfi_adapter_set_paused(a->adapter, paused);
}

static void reset(void)
{
    vhfi_adapter_reset(a->adapter);
    grants_reset();
    armed = false;
}

static void manage(void)
{
    if (one_in(4)) {
        reset();
    } else if (one_in(8)) {
        vhfi_adapter_bus_master_off(a->adapter);
    } else if (one_in(16)) {
        flood();
    } else if (paused || one_in(4)) {
        set_paused(!paused);
    } else {
        start();
    }
}

/* The input is used up, so every choice here is the valid one. */
static void assert_usable_after_reset(void)
{
    set_paused(false);
    reset();
    while (step_once()) {
        continue;
    }
    start();
    post_slot();
    post_tid_data();
    step_once();
    g_assert_cmpuint(flow_psn(a, FLOW), ==, FLOW_PSN + 1);
}

static void prepare_memory(void)
{
    uint64_t *pages = (void *)(memory + PAGE_LIST_ADDR);

    memset(memory + SEND_ADDR, 0, SEND_RING_SIZE);
    /* Descending, so that running past a page's end reaches no later page. */
    for (unsigned i = 1; i <= LISTED_PAGES; i++) {
        pages[i - 1] = i % BAD_PAGE_PERIOD ? MEMORY_SIZE - i * VHFI_PAGE_SIZE
                                           : UINT64_MAX - i;
    }
}

void fuzz(void)
{
    static const VhfiHost host = {
        .read = host_read,
        .write = host_write,
        .store = host_write,
        .interrupt = host_interrupt,
        .guest_error = host_guest_error,
    };
    static Action *const actions[] = {
        post_send, post_send, post_slot, post_slot, post_tid_data,
        post_tid_data, consume, consume, pass_time, ring_doorbell, give_command,
        access_register, manage, post_message, order_copy, post_tid_packets,
        post_tid_packets,
    };

    prepare_memory();
    now = 0;
    segment = tid_slot(a->lid, MTU);
    *a = (Node) { .lid = a->lid, .memory = memory };
    a->port = vhfi_port_new(&(VhfiPortConfig) { 0 }, NULL);
    a->adapter = vhfi_adapter_new(&host, a->port, a->lid, 0, NULL);
    if (!one_in(4)) {
        VhfiHost copier = host;

        copier.opaque = a;
        vhfi_adapter_offer_join(a->adapter, &copier);
    }
    reset();
    start();
    play(actions, G_N_ELEMENTS(actions));
    assert_usable_after_reset();
    vhfi_adapter_free(a->adapter);
    vhfi_port_free(a->port);
}
