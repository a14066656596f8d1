/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The receive ring.  A packet leaves the port only when there is an entry for
 * it, so nothing is lost for want of room.
 */
#include <string.h>
#include "core/state.h"

#define ENTRY_HEAD offsetof(struct vhfi_recv_entry, packet)

static uint16_t entries_in_use(const VhfiAdapter *adapter)
{
    return adapter->receive.posted -
           VHFI_FIELD_GET(VHFI_CONSUMED_RECV, adapter->regs.consumed);
}

static bool has_room(VhfiAdapter *adapter)
{
    const VhfiReceive *receive = &adapter->receive;
    uint16_t used = entries_in_use(adapter);
    bool full = used == receive->entries;
    bool wants_room = full || adapter->record->reports.length;

    if (used > receive->entries) {
        vhfi_halt(adapter, VHFI_ERROR_RING_INDEX,
                  "more receive entries consumed than posted");
    }
    if (adapter->regs.wants_recv_room != wants_room) {
        adapter->regs.wants_recv_room = wants_room;
    }
    return !full;
}

static uint64_t entry_addr(const VhfiReceive *receive, uint32_t count)
{
    return receive->addr +
           (count & (receive->entries - 1)) * sizeof(struct vhfi_recv_entry);
}

static void halt_for_ring(VhfiAdapter *adapter)
{
    vhfi_halt(adapter, VHFI_ERROR_RING_DMA, "cannot write the receive ring");
}

/* @entry holds the packet's headers.  Anything beyond them is in @bytes. */
static void write_entry(VhfiAdapter *adapter,
                        const struct vhfi_recv_entry *entry,
                        const uint8_t *bytes)
{
    VhfiReceive *receive = &adapter->receive;
    uint32_t length = le16toh(entry->length);
    uint32_t checked = MIN(length, sizeof(VhfiHeader));
    uint64_t addr = entry_addr(receive, receive->posted);

    if (entry->type != VHFI_RECV_EAGER) {
        receive->join.open = false;
    }
    if (vhfi_dma_write(&adapter->host, addr, entry, ENTRY_HEAD + checked) &&
        (length == checked ||
         vhfi_dma_write(&adapter->host, addr + ENTRY_HEAD + checked,
                        bytes + checked, length - checked))) {
        receive->posted++;
    } else {
        halt_for_ring(adapter);
    }
}

/* The rest is large and only partly written out, so it is not zeroed. */
static void init_head(struct vhfi_recv_entry *entry, enum vhfi_recv_type type,
                      uint16_t length, uint32_t tag)
{
    memset(entry, 0, ENTRY_HEAD);
    entry->type = type;
    entry->length = htole16(length);
    entry->tag = htole32(tag);
}

/* Post the checked copy of the headers: the peer can change the original. */
static void post(VhfiAdapter *adapter, enum vhfi_recv_type type,
                 const VhfiTidOutcome *outcome, const VhfiPacket *packet,
                 uint32_t length)
{
    VHFI_UNINITIALIZED struct vhfi_recv_entry entry;

    init_head(&entry, type, length, outcome->tag);
    entry.flow = outcome->flow;
    entry.flow_psn = htole32(outcome->expected);
    memcpy(entry.packet, &packet->header, sizeof(packet->header));
    write_entry(adapter, &entry, packet->bytes);
}

static void post_missing(VhfiAdapter *adapter, unsigned flow, uint32_t tag,
                         VhfiGap gap, bool probe)
{
    struct vhfi_tid_missing missing = {
        .flow_psn = htole32(gap.psn),
        .packets = htole16(gap.packets),
        .probe = probe,
    };
    VHFI_UNINITIALIZED struct vhfi_recv_entry entry;

    init_head(&entry, VHFI_RECV_TID_MISSING, sizeof(missing), tag);
    entry.flow = flow;
    entry.flow_psn = htole32(adapter->tid.flows[flow].expected);
    memcpy(entry.packet, &missing, sizeof(missing));
    write_entry(adapter, &entry, entry.packet);
}

static void post_report(VhfiAdapter *adapter, const VhfiReport *report)
{
    VHFI_UNINITIALIZED struct vhfi_recv_entry entry;

    init_head(&entry, VHFI_RECV_DROP, report->length, report->why);
    entry.unreported = htole32(report->unreported);
    memcpy(entry.packet, &report->header, sizeof(report->header));
    write_entry(adapter, &entry, report->header.bytes);
}

/* Half of the ring is kept for packets, so a report never holds one up. */
static void post_reports(VhfiAdapter *adapter)
{
    VhfiReports *reports = &adapter->record->reports;

    if (!reports->wanted || !adapter->started) {
        vhfi_reports_discard(reports);
    }
    while (reports->length &&
           entries_in_use(adapter) < adapter->receive.entries / 2) {
        post_report(adapter, vhfi_reports_take(reports));
    }
}

static void drop_tid_data(VhfiAdapter *adapter, VhfiTidVerdict verdict,
                          const VhfiPacket *packet)
{
    static const enum vhfi_device_counter counters[] = {
        [VHFI_TID_MALFORMED] = VHFI_DEVICE_COUNTER_drop_malformed,
        [VHFI_TID_WRONG_GENERATION] = VHFI_DEVICE_COUNTER_drop_tid_generation,
        [VHFI_TID_BEHIND] = VHFI_DEVICE_COUNTER_drop_tid_duplicate,
        [VHFI_TID_WRONG_SLOT] = VHFI_DEVICE_COUNTER_drop_tid_slot,
        [VHFI_TID_AHEAD] = VHFI_DEVICE_COUNTER_drop_tid_sequence,
        [VHFI_TID_DMA_FAILED] = VHFI_DEVICE_COUNTER_dma_errors,
    };

    vhfi_record_drop(adapter->record, counters[verdict], VHFI_RX, packet, NULL);
    if (verdict == VHFI_TID_DMA_FAILED) {
        vhfi_guest_error(adapter, "cannot write to a slot's memory");
    }
}

static void receive_early(VhfiAdapter *adapter, const VhfiPacket *packet,
                          const VhfiTidOutcome *outcome)
{
    VhfiGap gap;

    switch (outcome->selective ?
            vhfi_reorder_add(&adapter->reorder, packet, outcome, adapter->now,
                             &gap) : VHFI_REORDER_NO_ROOM) {
    case VHFI_REORDER_BUFFERED:
        if (gap.packets) {
            post_missing(adapter, outcome->flow, outcome->tag, gap, false);
        }
        break;
    case VHFI_REORDER_DUPLICATE:
        drop_tid_data(adapter, VHFI_TID_BEHIND, packet);
        break;
    case VHFI_REORDER_NO_ROOM:
        drop_tid_data(adapter, VHFI_TID_AHEAD, packet);
        if (vhfi_tid_note_gap(&adapter->tid, outcome->flow)) {
            post(adapter, VHFI_RECV_TID_GAP, outcome, packet,
                 sizeof(VhfiTidHeader));
        }
        break;
    }
}

static void receive_tid_data(VhfiAdapter *adapter, const VhfiPacket *packet)
{
    VhfiTidOutcome outcome;
    VhfiTidVerdict verdict = vhfi_tid_receive(&adapter->tid, &adapter->host,
                                              packet, &outcome);

    if (verdict == VHFI_TID_AHEAD) {
        receive_early(adapter, packet, &outcome);
        return;
    }
    if (verdict != VHFI_TID_PLACED) {
        drop_tid_data(adapter, verdict, packet);
        return;
    }
    vhfi_count(adapter->counters, tid_placed_packets, 1);
    vhfi_count(adapter->counters, tid_placed_bytes, outcome.payload);
    vhfi_reorder_note_placed(&adapter->reorder, &outcome, adapter->now);
    if (outcome.report) {
        post(adapter, VHFI_RECV_TID_PLACED, &outcome, packet,
             sizeof(VhfiTidHeader));
    }
}

/* Call this before the packet is posted. */
static bool join(VhfiAdapter *adapter, const VhfiPacket *packet)
{
    VhfiReceive *receive = &adapter->receive;
    uint32_t joined;
    __le32 field;

    /* Joined entries are contiguous in memory. */
    if (!(receive->posted & (receive->entries - 1))) {
        receive->join.open = false;
    }
    joined = vhfi_join_add(&receive->join, packet);
    field = htole32(joined);
    return !joined ||
           vhfi_dma_write(&adapter->host,
                          entry_addr(receive, receive->posted - joined) +
                          offsetof(struct vhfi_recv_entry, joined),
                          &field, sizeof(field));
}

static void receive_eager(VhfiAdapter *adapter, const VhfiPacket *packet)
{
    static const VhfiTidOutcome none;

    if (adapter->register_host.read && !join(adapter, packet)) {
        halt_for_ring(adapter);
    } else {
        post(adapter, VHFI_RECV_EAGER, &none, packet, packet->length);
    }
}

static bool is_for_us(const VhfiAdapter *adapter, const VhfiPacket *packet)
{
    uint16_t dlid = be16toh(packet->header.lrh.dlid);

    return dlid == vhfi_port_lid(adapter->port) ||
           dlid >= VHFI_LID_MULTICAST_BASE;
}

static void receive_packet(VhfiAdapter *adapter, const VhfiPacket *packet)
{
    VhfiCounters *counters = adapter->counters;

    vhfi_count(counters, rx_packets, 1);
    vhfi_count(counters, rx_bytes, packet->length);
    if (!adapter->started) {
        vhfi_drop(adapter->record, drop_stopped, VHFI_RX, packet);
    } else if (!vhfi_packet_is_whole(packet)) {
        vhfi_drop(adapter->record, drop_malformed, VHFI_RX, packet);
    } else if (packet->bad_icrc) {
        vhfi_drop(adapter->record, drop_icrc, VHFI_RX, packet);
    } else if (!is_for_us(adapter, packet)) {
        vhfi_drop(adapter->record, drop_dlid, VHFI_RX, packet);
    } else if (vhfi_packet_is_tid_data(packet)) {
        receive_tid_data(adapter, packet);
    } else {
        receive_eager(adapter, packet);
    }
}

/* Returns whether a probe was due.  That is work: it may fill the ring. */
static bool probe_flows(VhfiAdapter *adapter)
{
    uint32_t flows = vhfi_reorder_begin_probe(&adapter->reorder, adapter->now);
    bool due = flows;

    for (; flows && adapter->started && has_room(adapter); flows &= flows - 1) {
        unsigned flow = __builtin_ctz(flows);
        const VhfiSlot *slot = vhfi_tid_current_slot(&adapter->tid, flow);

        if (slot) {
            post_missing(adapter, flow, slot->tag,
                         vhfi_reorder_probe(&adapter->reorder, slot,
                                            adapter->tid.flows[flow].expected),
                         true);
        }
    }
    return due;
}

bool vhfi_receive_batch(VhfiAdapter *adapter)
{
    unsigned done;

    /* The driver may already be reading the entries of earlier batches. */
    adapter->receive.join.open = false;
    for (done = 0; done < VHFI_BATCH; done++) {
        const VhfiPacket *packet;

        if (adapter->started && !has_room(adapter)) {
            break;
        }
        packet = vhfi_reorder_take(&adapter->reorder);
        if (packet) {
            receive_tid_data(adapter, packet);
            continue;
        }
        packet = vhfi_port_receive(adapter->port);
        /* Report drops before the packet that follows them. */
        if (adapter->record->reports.length) {
            post_reports(adapter);
        }
        if (!packet) {
            done += probe_flows(adapter);
            break;
        }
        receive_packet(adapter, packet);
    }
    return done;
}
