/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A port: a cable and a loopback ring, with faults and capture in front.
 *
 * One thread at a time may call, except where marked.  It works in batches:
 * vhfi_port_begin(), some sending and receiving, then vhfi_port_flush().
 */
#ifndef VHFI_LINK_PORT_H
#define VHFI_LINK_PORT_H

#include "link/counters.h"
#include "link/packet.h"
#include "link/record.h"
#include "link/wait.h"

typedef struct VhfiPort VhfiPort;

/* Each string may be NULL. */
typedef struct VhfiPortConfig {
    char *cable;
    bool listen;
    char *faults;
    char *capture;
    /* Capture what arrives by the cable too. */
    bool capture_rx;
    uint32_t snaplen;
    /* Bits a second, or zero for no limit. */
    uint64_t link_rate;
} VhfiPortConfig;

typedef enum VhfiOutputId {
    VHFI_OUTPUT_CABLE,
    VHFI_OUTPUT_LOOPBACK,
    VHFI_NUM_OUTPUTS
} VhfiOutputId;

#define VHFI_TO_CABLE       (1U << VHFI_OUTPUT_CABLE)
#define VHFI_TO_LOOPBACK    (1U << VHFI_OUTPUT_LOOPBACK)

VhfiPort *vhfi_port_new(const VhfiPortConfig *config, GError **error);
void vhfi_port_free(VhfiPort *port);

/* Any thread may call these four. */
VhfiCounters *vhfi_port_counters(VhfiPort *port);
VhfiRecord *vhfi_port_record(VhfiPort *port);
uint16_t vhfi_port_lid(const VhfiPort *port);
void vhfi_port_set_lid(VhfiPort *port, uint16_t lid);

/* Odd while the link is up. */
uint32_t vhfi_port_link_changes(const VhfiPort *port);
/* The outputs, as VHFI_TO_*, that lead to a LID. */
unsigned vhfi_port_route(const VhfiPort *port, uint16_t dlid);

void vhfi_port_begin(VhfiPort *port, int64_t now);
/* Room for VHFI_MAX_PACKET bytes, or NULL if the sender must wait. */
uint8_t *vhfi_port_reserve(VhfiPort *port, unsigned outputs);
/* Sends what has been built in the room just reserved. */
void vhfi_port_commit(VhfiPort *port, uint32_t length);
/* The next packet, unchecked, or NULL.  It lasts until the next call here. */
const VhfiPacket *vhfi_port_receive(VhfiPort *port);
/* Returns whether anything moved in the batch. */
bool vhfi_port_flush(VhfiPort *port);
/*
 * A disabled port keeps its link down.  Call this between batches.  Returns
 * whether anything changed.
 */
bool vhfi_port_set_enabled(VhfiPort *port, bool enabled);
/* Drops the packets that faults have set aside.  Call this between batches. */
void vhfi_port_drop_queued(VhfiPort *port);
/* Call this after a pause, so that the pause does not count as a stall. */
void vhfi_port_restart_lifetimes(VhfiPort *port);

/* Whether the link's rate holds a packet back. */
bool vhfi_port_is_busy(const VhfiPort *port);

/*
 * To sleep: ask the peer for a wake-up, run one more batch, and only if that
 * moved nothing, prepare a wait.  Either way, finish.
 */
void vhfi_port_request_wake_up(VhfiPort *port);
void vhfi_port_prepare_wait(VhfiPort *port, VhfiWait *wait);
void vhfi_port_finish_wait(VhfiPort *port, const VhfiWait *wait);

/* Controls, for use between batches.  docs/faults.md describes them. */
bool vhfi_port_add_faults(VhfiPort *port, const char *rules, GError **error);
bool vhfi_port_remove_fault(VhfiPort *port, const char *rule, GError **error);
char *vhfi_port_list_opcodes(const VhfiPort *port);
char *vhfi_port_list_faults(const VhfiPort *port);
void vhfi_port_clear_faults(VhfiPort *port);
void vhfi_port_release_held(VhfiPort *port);
bool vhfi_port_inject(VhfiPort *port, const char *hex, GError **error);
bool vhfi_port_is_plugged(const VhfiPort *port);
bool vhfi_port_set_plugged(VhfiPort *port, bool plugged, GError **error);
/* Empty if there is none. */
const char *vhfi_port_capture_error(const VhfiPort *port);

#endif
