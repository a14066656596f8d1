/* SPDX-License-Identifier: GPL-2.0 */
/* The send ring.  Descriptors are served in order, and every one retires. */
#include "core/state.h"

static void retire(VhfiAdapter *adapter, uint16_t flags)
{
    vhfi_interrupt_note_retiring(adapter, flags & VHFI_DESC_IRQ);
    adapter->send.retired++;
    adapter->send.in_run = false;
}

static bool fetch(VhfiAdapter *adapter, struct vhfi_desc *desc)
{
    const size_t head = offsetof(struct vhfi_desc, extents);
    const VhfiSend *send = &adapter->send;
    uint64_t addr = send->addr +
                    (send->retired & (send->entries - 1)) * sizeof(*desc);

    if (!vhfi_dma_read(&adapter->host, addr, desc, head)) {
        return false;
    }
    /* Too many extents is for the check to refuse. */
    if (!desc->num_extents || desc->num_extents > VHFI_MAX_EXTENTS) {
        return true;
    }
    return vhfi_dma_read(&adapter->host, addr + head, desc->extents,
                         desc->num_extents * sizeof(desc->extents[0]));
}

static const char *begin_run(VhfiAdapter *adapter, const struct vhfi_desc *desc)
{
    VhfiSend *send = &adapter->send;
    const char *flaw = vhfi_run_init(&send->run, desc);

    if (!flaw) {
        send->outputs = vhfi_port_route(adapter->port,
                                        vhfi_run_dlid(&send->run));
        send->in_run = true;
    }
    return flaw;
}

static const char *bind_slot(VhfiAdapter *adapter, const struct vhfi_desc *desc)
{
    const VhfiSend *send = &adapter->send;
    const char *flaw = vhfi_tid_check_slot(desc);

    if (!flaw && send->retired >= send->revoked_below[desc->slot.flow]) {
        vhfi_tid_bind(&adapter->tid, desc);
    }
    return flaw;
}

/* Returns what is wrong with the descriptor, or NULL. */
static const char *execute(VhfiAdapter *adapter, const struct vhfi_desc *desc)
{
    const char *flaw = vhfi_extents_check(desc);

    if (flaw) {
        return flaw;
    }
    switch (desc->type) {
    case VHFI_DESC_SEND:
        return begin_run(adapter, desc);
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
    uint32_t waiting = adapter->regs.send_posted - (uint32_t)send->retired;
    struct vhfi_desc desc;
    const char *flaw;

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
    flaw = execute(adapter, &desc);
    if (flaw) {
        vhfi_count(adapter->counters, bad_descriptors, 1);
        vhfi_guest_error(adapter, "descriptor %u: %s", (uint32_t)send->retired,
                         flaw);
    }
    if (!send->in_run) {
        retire(adapter, le16toh(desc.flags));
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
    length = vhfi_run_build(&send->run, &adapter->host, packet);
    if (length) {
        vhfi_port_commit(adapter->port, length);
    } else {
        vhfi_count(adapter->counters, dma_errors, 1);
        vhfi_guest_error(adapter, "descriptor %u: cannot read its payload",
                         (uint32_t)send->retired);
    }
    if (!length || vhfi_run_is_done(&send->run)) {
        retire(adapter, send->run.flags);
    }
    return true;
}

bool vhfi_send_batch(VhfiAdapter *adapter)
{
    unsigned done = 0;

    while (done < VHFI_BATCH && adapter->started &&
           (adapter->send.in_run ? send_packet(adapter)
                                 : take_descriptor(adapter))) {
        done++;
    }
    return done;
}

void vhfi_send_revoke(VhfiSend *send, unsigned flow, uint32_t posted)
{
    /* Negative if we have since gone on to descriptors posted later. */
    int32_t waiting = posted - (uint32_t)send->retired;

    send->revoked_below[flow] = send->retired + MAX(waiting, 0);
}
