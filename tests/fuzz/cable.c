/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A correct guest, and a peer that gets greetings, counts and packets wrong.
 * Each payload is stamped from the headers that it is sent with, so every byte
 * that reaches the guest shows which packet it came from.
 */
#include <fcntl.h>
#include <unistd.h>
#include "input.h"
#include "peer.h"

#define NUM_SEGMENTS    4
#define SEGMENT_ROOM    0x10000
/* More file descriptors than a run has open at once. */
#define FDS_CHECKED     16

/* All that decides whether TID data belongs at a place. */
typedef struct Stamp {
    uint32_t slid;
    uint32_t flow;
    uint32_t slot;
    uint32_t psn;
    uint32_t offset;
    uint32_t bad_icrc;
} Stamp;

/* The slots from SLOT on, as last bound.  A revoked one has no extents. */
static struct vhfi_desc segments[NUM_SEGMENTS];
static uint32_t produced;

static uint32_t digest(const Stamp *stamp)
{
    uint32_t sum = 0;

    for (size_t i = 0; i < sizeof(*stamp); i++) {
        sum = (sum + ((const uint8_t *)stamp)[i]) * 2654435761U + 1;
    }
    return sum;
}

/* The bytes of a payload, from its start. */
static const uint8_t *payload_of(const Stamp *stamp)
{
    static uint32_t words[VHFI_MAX_PACKET / 4];
    uint32_t first = digest(stamp);

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        words[i] = first + i;
    }
    return (const uint8_t *)words;
}

static Stamp stamp_of(const VhfiTidHeader *header, bool bad_icrc)
{
    uint32_t kdeth = header->data.kdeth.tid;

    return (Stamp) {
        .slid = be16toh(header->lrh.slid),
        .flow = VHFI_FIELD_GET(VHFI_KDETH_QP_FLOW, be32toh(header->bth.qp)),
        .slot = VHFI_FIELD_GET(VHFI_KDETH_SLOT, kdeth),
        .psn = be32toh(header->bth.psn) & VHFI_PSN_MASK,
        .offset = VHFI_FIELD_GET(VHFI_KDETH_OFFSET, kdeth) *
                  VHFI_KDETH_OFFSET_UNIT,
        .bad_icrc = bad_icrc,
    };
}

static void check_placed(const struct vhfi_desc_slot *slot, uint32_t offset,
                         const uint8_t *data, size_t length)
{
    const Stamp stamp = {
        .slid = slot->peer_lid,
        .flow = slot->flow,
        .slot = slot->slot,
        .psn = slot->flow_psn + offset / slot->mtu,
        .offset = offset - offset % slot->mtu,
    };

    g_assert_cmpuint(offset % slot->mtu + length, <=, slot->mtu);
    g_assert_cmpmem(data, length, payload_of(&stamp) + offset % slot->mtu,
                    length);
}

static void watch_data(uint64_t addr, const uint8_t *data, size_t length)
{
    uint64_t index = (addr - DATA_ADDR) / SEGMENT_ROOM;
    uint32_t offset = 0;

    g_assert_cmpuint(index, <, NUM_SEGMENTS);
    for (unsigned i = 0; i < segments[index].num_extents; i++) {
        const struct vhfi_extent *extent = &segments[index].extents[i];

        if (addr >= extent->addr &&
            addr + length <= extent->addr + extent->length) {
            check_placed(&segments[index].slot, offset + addr - extent->addr,
                         data, length);
            return;
        }
        offset += extent->length;
    }
    g_error("wrote %zu bytes at 0x%" G_GINT64_MODIFIER "x, which no slot has",
            length, addr);
}

static bool is_up(void)
{
    return status(a).link_changes % 2;
}

static void check_eager(const struct vhfi_recv_entry *entry)
{
    const VhfiHeader *header = entry_header(entry);
    const Stamp stamp = stamp_of(&header->tid, false);
    uint16_t dlid = be16toh(header->lrh.dlid);
    size_t stamped = MAX(entry->length, sizeof(header->tid)) -
                     sizeof(header->tid);

    g_assert_cmpuint(be16toh(header->lrh.words) * 4, ==, entry->length);
    g_assert_true(dlid == a->lid || dlid >= VHFI_LID_MULTICAST_BASE);
    g_assert_cmpmem(entry->packet + sizeof(header->tid), stamped,
                    payload_of(&stamp), stamped);
}

static void guest_receives(void)
{
    const struct vhfi_recv_entry *entry;

    while ((entry = take(a))) {
        g_assert_cmpuint(entry->length, <=, VHFI_MAX_PACKET);
        if (entry->type == VHFI_RECV_EAGER) {
            check_eager(entry);
        } else if (entry->type != VHFI_RECV_DROP) {
            g_assert_cmpuint(entry->tag - TAG, <, NUM_SEGMENTS);
        }
    }
    run_until_idle();
}

static void guest_sends(void)
{
    if (status(a).send_retired == a->posted) {
        uint32_t packets = one_in(32) ? VHFI_LINK_FRAMES : pick(4);

        post(a, plain_send(a, b->lid, 0, packets * MTU));
        run_until_idle();
    }
}

static void guest_binds(void)
{
    unsigned index = pick(NUM_SEGMENTS);
    struct vhfi_desc desc = tid_slot(b->lid + one_in(8),
                                     1 + pick(1024U << pick(5)));
    uint64_t addr = DATA_ADDR + index * SEGMENT_ROOM;
    uint32_t left = desc.length;

    /* It would wait behind a send, and take effect at an unknown time. */
    if (status(a).send_retired != a->posted) {
        return;
    }
    desc.flags = one_in(4) ? 0 : desc.flags;
    desc.slot.slot += index;
    desc.slot.tag += index;
    desc.slot.flow += pick(2);
    desc.slot.flow_psn += pick(4) + (one_in(4) << VHFI_FLOW_SEQ_BITS);
    desc.slot.mtu <<= pick(5);
    desc.num_extents = 1 + pick(3);
    for (unsigned i = desc.num_extents; i-- > 0;) {
        uint32_t length = i ? pick(left + 1) : left;

        desc.extents[i] = (struct vhfi_extent) {
            .addr = addr,
            .length = length,
        };
        addr += length + 1;
        left -= length;
    }
    segments[index] = desc;
    post(a, desc);
    run_until_idle();
}

static void guest_revokes(void)
{
    unsigned flow = FLOW + pick(2);

    for (unsigned i = 0; i < NUM_SEGMENTS; i++) {
        if (segments[i].slot.flow == flow) {
            segments[i].num_extents = 0;
        }
    }
    command(a, VHFI_CMD_REVOKE | VHFI_FIELD_PUT(VHFI_COMMAND_FLOW, flow));
}

static void publish(void)
{
    peer.tx->producer.count = produced;
    run_until_idle();
}

static void send_frame(VhfiTidHeader header, uint32_t header_len,
                       uint32_t payload)
{
    uint32_t pad = -payload % 4;
    uint32_t length = header_len + payload + pad + VHFI_ICRC_SIZE;
    struct vhfi_link_frame *frame;
    Stamp stamp;

    if (!peer.tx) {
        return;
    }
    header.lrh.words = htobe16(length / 4);
    header.bth.flags = VHFI_FIELD_PUT(VHFI_BTH_PAD, pad);
    damage(&header, sizeof(header));
    frame = &peer.tx->frames[produced++ % VHFI_LINK_FRAMES];
    frame->length = near(length);
    frame->flags = near(0);
    stamp = stamp_of(&header, frame->flags & VHFI_FRAME_BAD_ICRC);
    memcpy(frame->packet, &header, sizeof(header));
    memcpy(frame->packet + sizeof(header), payload_of(&stamp),
           VHFI_MAX_PACKET - sizeof(header));
    if (!one_in(4)) {
        publish();
    }
}

static void peer_sends_eager(void)
{
    struct vhfi_desc desc = plain_send(b, near(a->lid), 0, 0);
    VhfiTidHeader header = header_of(&desc)->tid;

    header.lrh.flags = htobe16(VHFI_LRH_NEXT_BTH + pick(2));
    send_frame(header, desc.send.common_len,
               pick(one_in(4) ? VHFI_MAX_PACKET : VHFI_MAX_HEADER));
}

static void peer_sends_tid_data(void)
{
    const struct vhfi_desc *segment = &segments[pick(NUM_SEGMENTS)];
    const struct vhfi_desc_slot *slot = &segment->slot;
    uint32_t expected = flow_psn(a, slot->flow) - slot->flow_psn;
    uint32_t packet = one_in(4) ? pick(8) : expected % 64;
    uint32_t left = segment->length - packet * slot->mtu;
    struct vhfi_desc desc = tid_send(b, a->lid, 0);
    VhfiTidHeader header = header_of(&desc)->tid;

    aim_tid_data(&header, slot, packet);
    send_frame(header, sizeof(header), near(MIN(left, slot->mtu)));
}

static void peer_miscounts(void)
{
    if (peer.tx) {
        produced = near(produced + pick(8) - 4);
        publish();
    }
}

/* Among these are fields that only the port should write. */
static void peer_consumes(void)
{
    if (peer.rx) {
        peer.rx->consumer.count = near(peer.rx->producer.count);
        peer.rx->consumer.sleeping = pick(2);
        peer.rx->producer.count = near(peer.rx->producer.count);
        peer.tx->producer.sleeping = pick(2);
        peer.tx->consumer.count = near(peer.tx->consumer.count);
        run_until_idle();
    }
}

static void greet(void)
{
    peer_greet();
    g_assert_true(peer.greeted_well || !is_up());
}

static void reconnect(void)
{
    peer_connect();
    g_assert_false(is_up());
    produced = 0;
    if (!one_in(8)) {
        greet();
    }
}

static void add_fault(void)
{
    static const char *const rules[] = {
        "duplicate,dir=rx", "reorder,rate=0.5", "hold,nth=2,count=2",
        "delay,ms=1,count=3", "corrupt,nth=2", "drop,opcode=TID_READ_RESP,nth=2"
    };

    vhfi_port_clear_faults(a->port);
    g_assert_true(vhfi_port_add_faults(a->port, PICK(rules), NULL));
    run_until_idle();
}

static void pull_or_plug(void)
{
    vhfi_port_set_plugged(a->port, !vhfi_port_is_plugged(a->port), NULL);
    run_until_idle();
}

static void sleep_and_wake(void)
{
    VhfiWait wait;

    vhfi_wait_init(&wait);
    vhfi_port_request_wake_up(a->port);
    vhfi_port_prepare_wait(a->port, &wait);
    vhfi_wait_until(&wait, 0);
    vhfi_wait_sleep(&wait);
    vhfi_adapter_finish_wait(a->adapter, &wait);
    advance(1 << pick(24));
}

static void do_something_rare(void)
{
    static Action *const actions[] = {
        reconnect, reconnect, greet, pull_or_plug, add_fault, add_fault,
        guest_revokes, peer_miscounts,
    };

    PICK(actions)();
}

/* The input is used up, so every choice here is the valid one. */
static void assert_usable_by_a_good_peer(void)
{
    uint64_t placed;

    vhfi_port_clear_faults(a->port);
    vhfi_port_set_plugged(a->port, true, NULL);
    reconnect();
    g_assert_true(is_up());
    while (status(a).recv_posted != a->consumed) {
        guest_receives();
    }
    placed = counter(a, tid_placed_packets);
    guest_binds();
    peer_sends_tid_data();
    assert_counter(a, tid_placed_packets, placed + 1);
    guest_sends();
    g_assert_cmpuint(peer.rx->producer.count, >, 0);
}

static unsigned open_fds(int from)
{
    unsigned count = 0;

    for (int fd = from; fd < from + FDS_CHECKED; fd++) {
        count += fcntl(fd, F_GETFD) >= 0;
    }
    return count;
}

void fuzz(void)
{
    static Action *const actions[] = {
        peer_sends_tid_data, peer_sends_tid_data, peer_sends_tid_data,
        peer_sends_eager, peer_consumes, guest_binds, guest_receives,
        guest_sends, sleep_and_wake, do_something_rare,
    };
    int first_fd = dup(STDERR_FILENO);
    unsigned fds_before = open_fds(first_fd);
    VhfiPortConfig config = peer_open(pick(2));

    for (unsigned i = 0; i < NUM_SEGMENTS; i++) {
        segments[i] = tid_slot(b->lid, 0);
    }
    node_open(a, &config);
    a->watch_data = watch_data;
    reg_write(a, VHFI_REG_REPORT_DROPS, 4, pick(2));
    reconnect();
    play(actions, G_N_ELEMENTS(actions));
    assert_usable_by_a_good_peer();
    /* Nothing that a peer does is the guest's mistake. */
    g_assert_cmpuint(a->guest_errors, ==, 0);
    node_close(a);
    peer_close();
    g_assert_cmpuint(open_fds(first_fd), ==, fds_before);
    close(first_fd);
}
