/* SPDX-License-Identifier: GPL-2.0-only */
/* The adapter's state, and the calls between its parts.  Private to core/. */
#ifndef VHFI_CORE_STATE_H
#define VHFI_CORE_STATE_H

#include <vhfi/link.h>
#include "core/adapter.h"
#include "core/join.h"
#include "core/packetizer.h"
#include "core/reorder.h"

/* What register accesses and the owner share. */
typedef struct VhfiRegisters {
    _Atomic uint64_t status_addr;
    _Atomic uint64_t send_addr;
    _Atomic uint64_t recv_addr;
    _Atomic uint32_t send_entries;
    _Atomic uint32_t recv_entries;
    /* The command, and above it send_posted as it was at that moment. */
    _Atomic uint64_t command;
    _Atomic uint32_t error;
    _Atomic uint32_t send_posted;
    _Atomic uint32_t consumed;
    _Atomic bool armed;
    /* Bus mastering has been off since the owner last looked. */
    _Atomic bool bus_master_lost;

    /* The owner sets these so that register writes wake it only when needed. */
    _Atomic bool sleeping;
    _Atomic bool wants_recv_room;
    /* The VHFI_REG_ARM value that leaves no cause for an interrupt. */
    _Atomic uint64_t caught_up;
} VhfiRegisters;

/* The value of caught_up while a link change has yet to raise an interrupt. */
#define VHFI_NEVER_CAUGHT_UP UINT64_MAX

/* Descriptor counts have 64 bits, so that revoked_below never wraps. */
typedef struct VhfiSend {
    uint64_t addr;
    uint32_t entries;
    uint64_t completed;
    /* For each flow: slot descriptors below this count have been revoked. */
    uint64_t revoked_below[VHFI_FLOWS];
    /* Set while @packetizer holds a descriptor that is partly sent. */
    bool sending;
    unsigned outputs;
    VhfiPacketizer packetizer;
} VhfiSend;

typedef struct VhfiReceive {
    uint64_t addr;
    uint32_t entries;
    uint32_t posted;
    VhfiJoin join;
} VhfiReceive;

typedef struct VhfiInterrupt {
    uint64_t status_addr;
    /* As last written to the guest. */
    struct vhfi_status status;
    uint32_t link_changes_announced;
    /* The count of descriptors up to the last with VHFI_DESC_IRQ. */
    uint64_t urgent_below;
    /* When each entry of the send ring last completed. */
    int64_t *completed_at;
    /* When the last interrupt fired, and the count of receive entries then. */
    int64_t fired_at;
    uint32_t announced;
    /* How many more small batches will end the stream; 0 outside a stream. */
    unsigned streaming;
    /* When the next lazy or coalesced interrupt is due. */
    int64_t deadline;
} VhfiInterrupt;

struct VhfiAdapter {
    VhfiHost host;
    /* For VHFI_REG_COPY.  Its functions are NULL unless joining is offered. */
    VhfiHost register_host;
    VhfiPort *port;
    VhfiCounters *counters;
    VhfiRecord *record;
    uint16_t preset_lid;
    uint64_t guid;
    int doorbell;
    VhfiRegisters regs;

    bool paused;
    bool started;
    int64_t now;
    VhfiSend send;
    VhfiReceive receive;
    VhfiInterrupt interrupt;
    VhfiTid tid;
    VhfiReorder reorder;
};

/*
 * The most packets that one step moves in each direction, which bounds the wait
 * for a command.  A large batch means fewer context switches when two devices
 * share a host core.  Half of the ring lets two cores work at once.
 */
#define VHFI_BATCH (VHFI_LINK_FRAMES / 2)

/* stop.c */
void vhfi_guest_error(VhfiAdapter *adapter, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
/* Forgets the rings, flows and slots.  No DMA or interrupt follows. */
void vhfi_stop(VhfiAdapter *adapter);
/* Stops the adapter for a fatal error, and sets VHFI_REG_ERROR. */
void vhfi_halt(VhfiAdapter *adapter, enum vhfi_device_error error,
               const char *why);

/* send.c; a batch returns whether it did anything. */
bool vhfi_send_batch(VhfiAdapter *adapter);
void vhfi_send_revoke(VhfiSend *send, unsigned flow, uint32_t posted);

/* receive.c */
bool vhfi_receive_batch(VhfiAdapter *adapter);

/* interrupt.c */
void vhfi_interrupt_start(VhfiAdapter *adapter, uint64_t status_addr);
/* Call this before incrementing the count of completed descriptors. */
void vhfi_interrupt_note_completion(VhfiAdapter *adapter, bool urgent);
/* Writes the status block, and interrupts if there is cause. */
void vhfi_interrupt_update(VhfiAdapter *adapter);

#endif
