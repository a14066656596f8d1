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

static bool host_read(G_GNUC_UNUSED void *opaque, uint64_t addr, void *data,
                      size_t length)
{
    g_assert_true(may_read(addr, length));
    return is_ram(addr, length) && memcpy(data, memory + addr, length);
}

static bool host_write(G_GNUC_UNUSED void *opaque, uint64_t addr,
                       const void *data, size_t length)
{
    /* Copying lets the sanitizer check the source. */
    static uint8_t sink[sizeof(struct vhfi_recv_entry)];

    g_assert_true(may_write(addr, length));
    memcpy(sink, data, length);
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

static void access_register(void)
{
    uint64_t offset = near(4 * pick(one_in(4) ? VHFI_REG_BAR_SIZE / 4 : 32));
    unsigned size = one_in(16) ? 1 << pick(2) : 4 << pick(2);
    uint64_t value;

    if (one_in(2)) {
        armed |= offset == VHFI_REG_ARM;
        vhfi_adapter_write(a->adapter, offset, size, near(any(1)));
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

static void post_damaged(struct vhfi_desc desc)
{
    struct vhfi_desc *ring = (void *)(memory + SEND_ADDR);
    uint32_t left = desc.length;

    desc.num_extents = 1 + pick(one_in(32) ? VHFI_MAX_EXTENTS : 3);
    for (unsigned i = desc.num_extents; i-- > 0;) {
        desc.extents[i] = pick_extent(i ? pick(left + 1) : left);
        left -= desc.extents[i].length;
    }
    desc.flags |= one_in(4) ? VHFI_DESC_IRQ : 0;
    damage(&desc, one_in(2) ? offsetof(struct vhfi_desc, send.reserved) + 4
                            : offsetof(struct vhfi_desc, extents[3]));
    ring[a->posted++ % send_entries] = desc;
    reg_write(a, VHFI_REG_SEND_POSTED, 4, a->posted);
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

static void post_slot(void)
{
    segment = tid_slot(a->lid, pick_length());
    segment.flags = one_in(4) ? 0 : segment.flags;
    segment.slot.mtu = MTU << pick(5);
    segment.slot.slot = near(SLOT + pick(2));
    segment.slot.flow = near(FLOW + pick(2));
    segment.slot.flow_psn = near(FLOW_PSN);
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
        access_register, manage,
    };

    prepare_memory();
    now = 0;
    segment = tid_slot(a->lid, MTU);
    *a = (Node) { .lid = a->lid, .memory = memory };
    a->port = vhfi_port_new(&(VhfiPortConfig) { 0 }, NULL);
    a->adapter = vhfi_adapter_new(&host, a->port, a->lid, 0, NULL);
    reset();
    start();
    play(actions, G_N_ELEMENTS(actions));
    assert_usable_after_reset();
    vhfi_adapter_free(a->adapter);
    vhfi_port_free(a->port);
}
