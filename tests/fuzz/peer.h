/* SPDX-License-Identifier: GPL-2.0-only */
/* The far end of node A's cable, made of system calls so that it can cheat. */
#ifndef VHFI_FUZZ_PEER_H
#define VHFI_FUZZ_PEER_H

#include <vhfi/link.h>
#include "rig.h"

typedef struct Peer {
    /* NULL until there is shared memory. */
    struct vhfi_link_ring *tx;
    struct vhfi_link_ring *rx;
    /* Whether its first message on this connection was a valid greeting. */
    bool greeted_well;
} Peer;

extern Peer peer;

/* Returns the configuration of the port at the other end. */
VhfiPortConfig peer_open(bool listen);
void peer_close(void);

/* Hangs up first.  There is no connection if the other end is unplugged. */
void peer_connect(void);
/* As the input chooses: properly, or with any message and memory. */
void peer_greet(void);
void peer_hang_up(void);

#endif
