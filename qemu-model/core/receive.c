/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The receive ring.  A packet leaves the port only when there is an entry for
 * it, so nothing is lost for want of room.
 */
#include <string.h>
#include "core/state.h"

#define ENTRY_HEAD offsetof(struct vhfi_recv_entry, packet)

static bool has_room(VhfiAdapter *adapter)
{
    const VhfiReceive *receive = &adapter->receive;
    uint16_t used = receive->posted -
                    VHFI_FIELD_GET(VHFI_CONSUMED_RECV, adapter->regs.consumed);
    bool full = used == receive->entries;

    if (used > receive->entries) {
        vhfi_halt(adapter, VHFI_ERROR_RING_INDEX,
                  "more receive entries consumed than posted");
    }
    if (adapter->regs.wants_recv_room != full) {
        adapter->regs.wants_recv_room = full;
    }
    return !full;
}

/* The driver gets the headers that were checked, not the peer's latest. */
static void post(VhfiAdapter *adapter, enum vhfi_recv_type type,
                 const VhfiTidOutcome *outcome, const VhfiPacket *packet,
                 uint32_t length)
{
    VhfiReceive *receive = &adapter->receive;
    uint32_t checked = MIN(length, sizeof(packet->header));
    struct vhfi_recv_entry entry;
    uint64_t addr = receive->addr +
                    (receive->posted & (receive->entries - 1)) * sizeof(entry);

    entry.type = type;
    entry.flow = outcome->flow;
    entry.length = htole16(length);
    entry.tag = htole32(outcome->tag);
    entry.flow_psn = htole32(outcome->expected);
    entry.unreported = 0;
    memcpy(entry.packet, &packet->header, sizeof(packet->header));

    if (vhfi_dma_write(&adapter->host, addr, &entry, ENTRY_HEAD + checked) &&
        (length == checked ||
         vhfi_dma_write(&adapter->host, addr + ENTRY_HEAD + checked,
                        packet->bytes + checked, length - checked))) {
        receive->posted++;
    } else {
        vhfi_halt(adapter, VHFI_ERROR_RING_DMA,
                  "cannot write the receive ring");
    }
}

static void count_verdict(VhfiAdapter *adapter, VhfiTidVerdict verdict)
{
    static const enum vhfi_device_counter counters[] = {
        [VHFI_TID_PLACED] = VHFI_DEVICE_COUNTER_tid_placed_packets,
        [VHFI_TID_MALFORMED] = VHFI_DEVICE_COUNTER_drop_malformed,
        [VHFI_TID_WRONG_GENERATION] = VHFI_DEVICE_COUNTER_drop_tid_generation,
        [VHFI_TID_BEHIND] = VHFI_DEVICE_COUNTER_drop_tid_duplicate,
        [VHFI_TID_WRONG_SLOT] = VHFI_DEVICE_COUNTER_drop_tid_slot,
        [VHFI_TID_AHEAD] = VHFI_DEVICE_COUNTER_drop_tid_sequence,
        [VHFI_TID_DMA_FAILED] = VHFI_DEVICE_COUNTER_dma_errors,
    };

    vhfi_counter_add(&adapter->counters->values[counters[verdict]], 1);
}

static void receive_tid_data(VhfiAdapter *adapter, const VhfiPacket *packet)
{
    VhfiTidOutcome outcome;
    VhfiTidVerdict verdict = vhfi_tid_receive(&adapter->tid, &adapter->host,
                                              packet, &outcome);
    bool placed = verdict == VHFI_TID_PLACED;

    count_verdict(adapter, verdict);
    if (placed) {
        vhfi_count(adapter->counters, tid_placed_bytes, outcome.payload);
    } else if (verdict == VHFI_TID_DMA_FAILED) {
        vhfi_guest_error(adapter, "cannot write to a slot's memory");
    }
    if (outcome.report) {
        post(adapter, placed ? VHFI_RECV_TID_PLACED : VHFI_RECV_TID_GAP,
             &outcome, packet, sizeof(VhfiTidHeader));
    }
}

static void receive_eager(VhfiAdapter *adapter, const VhfiPacket *packet)
{
    static const VhfiTidOutcome none;

    post(adapter, VHFI_RECV_EAGER, &none, packet, packet->length);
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
        vhfi_count(counters, drop_stopped, 1);
    } else if (!vhfi_packet_is_whole(packet)) {
        vhfi_count(counters, drop_malformed, 1);
    } else if (packet->bad_icrc) {
        vhfi_count(counters, drop_icrc, 1);
    } else if (!is_for_us(adapter, packet)) {
        vhfi_count(counters, drop_dlid, 1);
    } else if (vhfi_packet_is_tid_data(packet)) {
        receive_tid_data(adapter, packet);
    } else {
        receive_eager(adapter, packet);
    }
}

void vhfi_receive_batch(VhfiAdapter *adapter)
{
    for (unsigned done = 0; done < VHFI_BATCH; done++) {
        const VhfiPacket *packet;

        if (adapter->started && !has_room(adapter)) {
            return;
        }
        packet = vhfi_port_receive(adapter->port);
        if (!packet) {
            return;
        }
        receive_packet(adapter, packet);
    }
}
