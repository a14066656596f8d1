/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A node's crossbar: it moves packets from the ports' inputs to their outputs.
 * That of an adapter only takes them to its agent.
 */
#ifndef VHFI_SWITCH_FORWARD_H
#define VHFI_SWITCH_FORWARD_H

#include "link/capture.h"
#include "switch/egress.h"

typedef struct VhfiIngress {
    VhfiRing ring;
    /* The packet at the ring's head, and the ports that it has yet to reach. */
    VhfiTransit head;
    VhfiPortSet pending;
    /* How many frames, from the head, have been searched for VL15. */
    uint32_t searched;
} VhfiIngress;

/* The arrays go by port number; port 0 has no rings. */
typedef struct VhfiCrossbar {
    VhfiIngress *inputs;
    VhfiEgress *outputs;
    /* Port numbers, with the input that has waited longest first. */
    uint8_t service_order[VHFI_MAX_PORTS];
    /* The most packets that an input forwards before the next has its turn. */
    unsigned turn;
    VhfiCapture *capture;
    int64_t now;
    VhfiNodeState state;
} VhfiCrossbar;

/* @crossbar must be zeroed.  A @rate of zero sets no limit. */
void vhfi_crossbar_init(VhfiCrossbar *crossbar, const VhfiIdentity *id,
                        uint64_t rate, VhfiRecord *record);
void vhfi_crossbar_destroy(VhfiCrossbar *crossbar);
void vhfi_crossbar_set_link(VhfiCrossbar *crossbar, unsigned port, bool up);
/* Moves a batch from each input, and returns whether anything moved. */
bool vhfi_crossbar_step(VhfiCrossbar *crossbar, int64_t now);
/* Receives the MADs that found no room in the far end's ring, as VL15 would. */
bool vhfi_crossbar_take_queued(VhfiCrossbar *crossbar, unsigned port,
                               VhfiCrossbar *far, unsigned far_port,
                               int64_t now);
/* After a step that moved nothing: when time alone will give it work. */
int64_t vhfi_crossbar_due(const VhfiCrossbar *crossbar);
/* Records what waits at an input as lost by @sender, whose cable is going. */
void vhfi_crossbar_record_lost(VhfiCrossbar *crossbar, unsigned port,
                               const VhfiEgress *sender);

#endif
