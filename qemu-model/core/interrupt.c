/* SPDX-License-Identifier: GPL-2.0-only */
/* Telling the driver: the status block and the interrupt. */
#include "core/state.h"

/*
 * After a large batch, coalescing stops at the second small batch, because it
 * delays replies.  The device thread resumes polling only after STREAM_BATCHES
 * small ones, because polling breaks a stream into small batches.
 */
#define COALESCING_BATCHES  2
#define STREAM_BATCHES      16

static void halt_for_status(VhfiAdapter *adapter)
{
    vhfi_halt(adapter, VHFI_ERROR_RING_DMA, "cannot write the status block");
}

void vhfi_interrupt_start(VhfiAdapter *adapter, uint64_t status_addr)
{
    VhfiInterrupt *irq = &adapter->interrupt;

    irq->status_addr = status_addr;
    irq->completed_at = g_new0(int64_t, adapter->send.entries);
    irq->link_changes_announced = vhfi_port_link_changes(adapter->port);
    irq->status.link_changes = htole32(irq->link_changes_announced);
    irq->status.features = htole32(
        VHFI_FEATURE_SELECTIVE | VHFI_FEATURE_TX_WAIT |
        (adapter->register_host.read ? VHFI_FEATURE_JOIN : 0));
    if (!vhfi_dma_store(&adapter->host, status_addr, &irq->status,
                        sizeof(irq->status))) {
        halt_for_status(adapter);
    }
}

void vhfi_interrupt_note_completion(VhfiAdapter *adapter, bool urgent)
{
    VhfiInterrupt *irq = &adapter->interrupt;
    const VhfiSend *send = &adapter->send;

    irq->completed_at[send->completed & (send->entries - 1)] = adapter->now;
    if (urgent) {
        irq->urgent_below = send->completed + 1;
    }
}

/* @field is in our copy of the status block. */
static bool write_field(VhfiAdapter *adapter, __le32 *field, uint32_t value)
{
    VhfiInterrupt *irq = &adapter->interrupt;
    size_t offset = (uint8_t *)field - (uint8_t *)&irq->status;

    if (*field == htole32(value)) {
        return true;
    }
    *field = htole32(value);
    return vhfi_dma_store(&adapter->host, irq->status_addr + offset, field,
                          sizeof(*field));
}

/* send_retired goes first, so a request completes before its reply is seen. */
static bool write_status(VhfiAdapter *adapter)
{
    struct vhfi_status *status = &adapter->interrupt.status;

    return write_field(adapter, &status->send_retired,
                       adapter->send.completed) &&
           write_field(adapter, &status->recv_posted,
                       adapter->receive.posted) &&
           write_field(adapter, &status->link_changes,
                       vhfi_port_link_changes(adapter->port));
}

static uint64_t caught_up(const VhfiAdapter *adapter)
{
    if (adapter->interrupt.link_changes_announced !=
        vhfi_port_link_changes(adapter->port)) {
        return VHFI_NEVER_CAUGHT_UP;
    }
    return VHFI_FIELD_PUT(VHFI_CONSUMED_RECV, adapter->receive.posted) |
           VHFI_FIELD_PUT(VHFI_CONSUMED_SEND, adapter->send.completed);
}

/* Returns when send completions beyond @consumed need an interrupt. */
static int64_t send_deadline(const VhfiAdapter *adapter, uint16_t consumed)
{
    const VhfiInterrupt *irq = &adapter->interrupt;
    const VhfiSend *send = &adapter->send;
    uint16_t pending = send->completed - consumed;
    uint64_t oldest = send->completed - pending;

    if (!pending) {
        return VHFI_NEVER;
    }
    if (oldest < irq->urgent_below) {
        return 0;
    }
    if (pending > send->entries) {
        /* The driver has consumed more than it reported, and reused entries. */
        oldest = send->completed - send->entries;
    }
    return irq->completed_at[oldest & (send->entries - 1)] + VHFI_LAZY_IRQ_US;
}

/* Returns when receive entries beyond @consumed need an interrupt. */
static int64_t receive_deadline(const VhfiAdapter *adapter, uint16_t consumed)
{
    const VhfiInterrupt *irq = &adapter->interrupt;
    uint16_t unread = adapter->receive.posted - consumed;

    if (!unread) {
        return VHFI_NEVER;
    }
    if (irq->streaming <= STREAM_BATCHES - COALESCING_BATCHES ||
        unread >= VHFI_COALESCE_ENTRIES) {
        return 0;
    }
    return irq->fired_at + VHFI_COALESCE_US;
}

static int64_t next_interrupt(const VhfiAdapter *adapter, uint64_t level)
{
    uint32_t consumed = adapter->regs.consumed;
    uint16_t recv = VHFI_FIELD_GET(VHFI_CONSUMED_RECV, consumed);
    uint16_t send = VHFI_FIELD_GET(VHFI_CONSUMED_SEND, consumed);

    if (level == VHFI_NEVER_CAUGHT_UP) {
        return 0;
    }
    return MIN(receive_deadline(adapter, recv), send_deadline(adapter, send));
}

static void note_batch(VhfiInterrupt *irq, uint32_t posted)
{
    uint32_t batch = posted - irq->announced;

    irq->announced = posted;
    if (batch >= VHFI_STREAM_ENTRIES) {
        irq->streaming = STREAM_BATCHES;
    } else if (batch && irq->streaming) {
        irq->streaming--;
    }
}

static void fire(VhfiAdapter *adapter)
{
    VhfiInterrupt *irq = &adapter->interrupt;

    note_batch(irq, adapter->receive.posted);
    irq->fired_at = adapter->now;
    adapter->regs.armed = false;
    irq->deadline = VHFI_NEVER;
    irq->link_changes_announced = vhfi_port_link_changes(adapter->port);
    vhfi_count(adapter->counters, interrupts, 1);
    adapter->host.interrupt(adapter->host.opaque);
}

void vhfi_interrupt_update(VhfiAdapter *adapter)
{
    VhfiInterrupt *irq = &adapter->interrupt;
    uint64_t level;

    if (!adapter->started) {
        return;
    }
    if (!write_status(adapter)) {
        halt_for_status(adapter);
        return;
    }
    /* Store caught_up before loading armed, so that no racing ARM is missed. */
    level = caught_up(adapter);
    if (adapter->regs.caught_up != level) {
        adapter->regs.caught_up = level;
    }
    irq->deadline = adapter->regs.armed ? next_interrupt(adapter, level)
                                        : VHFI_NEVER;
    if (irq->deadline <= adapter->now) {
        fire(adapter);
    }
}
