/* SPDX-License-Identifier: GPL-2.0-only */
/* The send ring.  Descriptors are served in order, and every one completes. */
#include "core/state.h"

static void complete(VhfiAdapter *adapter, uint16_t flags)
{
    vhfi_interrupt_note_completion(adapter, flags & VHFI_DESC_IRQ);
    adapter->send.completed++;
    adapter->send.sending = false;
}

static bool fetch(VhfiAdapter *adapter, struct vhfi_desc *desc)
{
    const VhfiSend *send = &adapter->send;
    uint64_t index = send->completed & (send->entries - 1);

    return vhfi_desc_fetch(&adapter->host, send->addr + index * sizeof(*desc),
                           desc);
}

static const char *begin_send(VhfiAdapter *adapter,
                              const struct vhfi_desc *desc)
{
    VhfiSend *send = &adapter->send;
    const char *error = vhfi_packetizer_init(&send->packetizer, desc);

    if (!error) {
        uint16_t dlid = vhfi_packetizer_dlid(&send->packetizer);

        send->outputs = vhfi_port_route(adapter->port, dlid);
        send->sending = true;
    }
    return error;
}

static const char *bind_slot(VhfiAdapter *adapter, const struct vhfi_desc *desc)
{
    const VhfiSend *send = &adapter->send;
    const char *error = vhfi_tid_check_slot(desc);

    if (!error && send->completed >= send->revoked_below[desc->slot.flow]) {
        vhfi_tid_bind(&adapter->tid, desc);
        vhfi_reorder_note_slot(&adapter->reorder, desc, adapter->now);
    }
    return error;
}

/* Returns what is wrong with the descriptor, or NULL. */
static const char *execute(VhfiAdapter *adapter, const struct vhfi_desc *desc)
{
    const char *error = vhfi_extents_check(desc);

    if (error) {
        return error;
    }
    switch (desc->type) {
    case VHFI_DESC_SEND:
        return begin_send(adapter, desc);
    case VHFI_DESC_SLOT:
        return bind_slot(adapter, desc);
    default:
        return "unknown type";
    }
}

/* Returns false if none is posted. */
static bool take_descriptor(VhfiAdapter *adapter)
{
    VhfiSend *send = &adapter->send;
    uint32_t waiting = adapter->regs.send_posted - (uint32_t)send->completed;
    VHFI_UNINITIALIZED struct vhfi_desc desc;
    const char *error;

    if (!waiting) {
        return false;
    }
    if (waiting > send->entries) {
        vhfi_halt(adapter, VHFI_ERROR_RING_INDEX,
                  "more descriptors posted than the ring holds");
        return false;
    }
    if (!fetch(adapter, &desc)) {
        vhfi_halt(adapter, VHFI_ERROR_RING_DMA, "cannot read the send ring");
        return false;
    }
    error = execute(adapter, &desc);
    if (error) {
        vhfi_count(adapter->counters, bad_descriptors, 1);
        vhfi_guest_error(adapter, "descriptor %u: %s",
                         (uint32_t)send->completed, error);
    }
    if (!send->sending) {
        complete(adapter, le16toh(desc.flags));
    }
    return true;
}

/* Returns false if the port has no room. */
static bool send_packet(VhfiAdapter *adapter)
{
    VhfiSend *send = &adapter->send;
    uint8_t *packet = vhfi_port_reserve(adapter->port, send->outputs);
    uint32_t length;

    if (!packet) {
        return false;
    }
    length = vhfi_packetizer_build(&send->packetizer, &adapter->host, packet);
    if (length) {
        vhfi_port_commit(adapter->port, length);
    } else {
        vhfi_count(adapter->counters, dma_errors, 1);
        vhfi_guest_error(adapter, "descriptor %u: cannot read its payload",
                         (uint32_t)send->completed);
    }
    if (!length || vhfi_packetizer_is_done(&send->packetizer)) {
        complete(adapter, send->packetizer.flags);
    }
    return true;
}

bool vhfi_send_batch(VhfiAdapter *adapter)
{
    unsigned done = 0;

    while (done < VHFI_BATCH && adapter->started &&
           (adapter->send.sending ? send_packet(adapter)
                                 : take_descriptor(adapter))) {
        done++;
    }
    return done;
}

void vhfi_send_revoke(VhfiSend *send, unsigned flow, uint32_t posted)
{
    /* Negative if descriptors posted after the command have completed. */
    int32_t waiting = posted - (uint32_t)send->completed;

    send->revoked_below[flow] = send->completed + MAX(waiting, 0);
}
