/* SPDX-License-Identifier: GPL-2.0-only */
/* The sending side of a port. */
#ifndef VHFI_SWITCH_EGRESS_H
#define VHFI_SWITCH_EGRESS_H

#include <vhfi/device.h>
#include "link/output.h"
#include "link/record.h"
#include "switch/state.h"

/*
 * This is a fifth shorter than an adapter's lifetime.  An adapter blocked by a
 * stalled port is then released before it discards packets for other ports.
 */
#define VHFI_SWITCH_LIFETIME_US \
    (VHFI_PACKET_LIFETIME_MS * G_TIME_SPAN_MILLISECOND * 4 / 5)
/* For the same reason, that of a port to another switch lies between them. */
#define VHFI_TRUNK_LIFETIME_US \
    (VHFI_PACKET_LIFETIME_MS * G_TIME_SPAN_MILLISECOND * 9 / 10)
#define VHFI_MAD_QUEUE 16

typedef struct VhfiEgress {
    VhfiOutput output;
    int64_t lifetime;
    VhfiPortState *port;
    VhfiPortId id;
    VhfiRecord *record;
    /* MADs that found the ring full.  They get room before data does. */
    VhfiMadPacket mads[VHFI_MAD_QUEUE];
    unsigned first_mad;
    unsigned num_mads;
} VhfiEgress;

/* A data packet, which stays in the ring by which it came. */
typedef struct VhfiTransit {
    const uint8_t *bytes;
    uint32_t length;
    bool bad_icrc;
    bool multicast;
} VhfiTransit;

/* Notes the loss of a data packet at this port, in either direction. */
void vhfi_egress_record(const VhfiEgress *egress, const char *event,
                        VhfiDirection direction, const VhfiTransit *transit);
/* For a new link: forgets the queue and any stall. */
void vhfi_egress_reset(VhfiEgress *egress);
/* Sends or discards the packet, or returns false if it must wait. */
bool vhfi_egress_offer(VhfiEgress *egress, const VhfiTransit *packet,
                       int64_t now);
/* Sends, queues or discards; it never pushes back. */
void vhfi_egress_send_mad(VhfiEgress *egress, const VhfiMadPacket *packet,
                          int64_t now);
/* Takes a queued MAD, for a peer that has room for those apart from data. */
bool vhfi_egress_take_mad(VhfiEgress *egress, VhfiMadPacket *packet);
/* Returns whether any MAD left the queue. */
bool vhfi_egress_drain(VhfiEgress *egress, int64_t now);

#endif
