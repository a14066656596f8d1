/* SPDX-License-Identifier: GPL-2.0-only */
/* The crossbar: it moves packets from the ports' inputs to their outputs. */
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
    VhfiSwitchState state;
    VhfiIngress inputs[VHFI_SWITCH_MAX_PORTS + 1];
    VhfiEgress outputs[VHFI_SWITCH_MAX_PORTS + 1];
    /* Port numbers, with the input that has waited longest first. */
    uint8_t service_order[VHFI_SWITCH_MAX_PORTS];
    VhfiCapture *capture;
    int64_t now;
} VhfiCrossbar;

void vhfi_crossbar_init(VhfiCrossbar *crossbar, unsigned num_ports);
void vhfi_crossbar_set_link(VhfiCrossbar *crossbar, unsigned port, bool up);
/* Moves a batch from each input, and returns whether anything moved. */
bool vhfi_crossbar_step(VhfiCrossbar *crossbar, int64_t now);

#endif
