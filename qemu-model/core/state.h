/* SPDX-License-Identifier: GPL-2.0 */
/* The adapter's state, and the calls between its parts.  Private to core/. */
#ifndef VHFI_CORE_STATE_H
#define VHFI_CORE_STATE_H

#include <vhfi/link.h>
#include "core/adapter.h"
#include "core/run.h"
#include "core/tid.h"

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

    /* The owner's hints, which spare it needless wake-ups. */
    _Atomic bool sleeping;
    _Atomic bool wants_recv_room;
    /* The VHFI_REG_ARM value that leaves no cause for an interrupt. */
    _Atomic uint64_t caught_up;
} VhfiRegisters;

/* In caught_up: there is no such value. */
#define VHFI_NEVER_CAUGHT_UP UINT64_MAX

/* Counts of descriptors have 64 bits, so that old marks never come round. */
typedef struct VhfiSend {
    uint64_t addr;
    uint32_t entries;
    uint64_t retired;
    /* For each flow: slot descriptors below this count have been revoked. */
    uint64_t revoked_below[VHFI_FLOWS];
    /* Whether the next descriptor to retire is in @run, partly sent. */
    bool in_run;
    unsigned outputs;
    VhfiRun run;
} VhfiSend;

typedef struct VhfiReceive {
    uint64_t addr;
    uint32_t entries;
    uint32_t posted;
} VhfiReceive;

typedef struct VhfiInterrupt {
    uint64_t status_addr;
    /* As last written to the guest. */
    struct vhfi_status status;
    uint32_t link_changes_announced;
    /* The count of descriptors up to the last with VHFI_DESC_IRQ. */
    uint64_t urgent_below;
    /* When each entry of the send ring last retired. */
    int64_t *retired_at;
    /* When the last interrupt fired, and the receive entries until then. */
    int64_t fired_at;
    uint32_t announced;
    /* Counts down the small batches that it takes to end a stream. */
    unsigned streaming;
    /* When the next lazy or coalesced interrupt is due. */
    int64_t deadline;
} VhfiInterrupt;

struct VhfiAdapter {
    VhfiHost host;
    VhfiPort *port;
    VhfiCounters *counters;
    VhfiRecord *record;
    uint16_t preset_lid;
    uint64_t guid;
    int doorbell;
    VhfiRegisters regs;

    bool frozen;
    bool started;
    int64_t now;
    VhfiSend send;
    VhfiReceive receive;
    VhfiInterrupt interrupt;
    VhfiTid tid;
};

/*
 * Packets each way in one step.  It bounds the wait for a command.  Two devices
 * that share a host core switch once a step, and half of the cable lets two
 * cores work at once.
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
void vhfi_receive_batch(VhfiAdapter *adapter);

/* interrupt.c */
void vhfi_interrupt_start(VhfiAdapter *adapter, uint64_t status_addr);
/* Call before counting the descriptor as retired. */
void vhfi_interrupt_note_retiring(VhfiAdapter *adapter, bool urgent);
/* Writes the status block, and interrupts if there is cause. */
void vhfi_interrupt_update(VhfiAdapter *adapter);

#endif
