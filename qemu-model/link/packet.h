/* SPDX-License-Identifier: GPL-2.0-only */
/* A packet in transit, and how to find its headers. */
#ifndef VHFI_LINK_PACKET_H
#define VHFI_LINK_PACKET_H

#include <endian.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <vhfi/wire.h>

#define VHFI_FIELD_UNIT(mask)       ((mask) & (~(mask) + 1))
#define VHFI_FIELD_GET(mask, word)  (((word) & (mask)) / VHFI_FIELD_UNIT(mask))
#define VHFI_FIELD_PUT(mask, value) ((value) * VHFI_FIELD_UNIT(mask) & (mask))

/* The link CRC ends a real packet, though no frame holds it. */
#define VHFI_VCRC_SIZE 2

/* The headers of a TID packet.  Every kind has its verbs QP in this place. */
typedef struct VhfiTidHeader {
    struct vhfi_lrh lrh;
    struct vhfi_bth bth;
    struct vhfi_tid_data data;
} VhfiTidHeader;

typedef union VhfiHeader {
    uint8_t bytes[VHFI_MAX_HEADER];
    struct vhfi_lrh lrh;
    struct {
        struct vhfi_lrh lrh;
        struct vhfi_grh grh;
        struct vhfi_bth bth;
    } global;
    VhfiTidHeader tid;
} VhfiHeader;

/*
 * @bytes may be in memory that the peer can change at any time.  Decisions
 * rest on @header, which is a private copy of the first of them.
 */
typedef struct VhfiPacket {
    VhfiHeader header;
    const uint8_t *bytes;
    uint32_t length;
    bool bad_icrc;
    /* While it is being sent: the outputs that it has yet to reach. */
    uint8_t outputs;
} VhfiPacket;

/* Identifies a packet by its verbs QP and PSN, even if it is a TID packet. */
typedef struct VhfiPacketId {
    uint32_t opcode;
    uint32_t qpn;
    uint32_t psn;
} VhfiPacketId;

/* No real field has this value; a packet without a BTH has it in each. */
#define VHFI_NO_FIELD UINT32_MAX

static inline bool vhfi_lid_is_multicast(uint16_t lid)
{
    return lid >= VHFI_LID_MULTICAST_BASE && lid != VHFI_LID_PERMISSIVE;
}

static inline bool vhfi_lrh_is_vl15(const struct vhfi_lrh *lrh)
{
    return VHFI_FIELD_GET(VHFI_LRH_VL, be16toh(lrh->flags)) ==
           VHFI_VL_MANAGEMENT;
}

/* Where the BTH begins, or 0 if the LRH says that there is none. */
unsigned vhfi_header_bth_offset(const VhfiHeader *header);

/* @length is at most VHFI_MAX_PACKET. */
void vhfi_packet_init(VhfiPacket *packet, const uint8_t *bytes,
                      uint32_t length);
/* NULL if the packet has none. */
const struct vhfi_bth *vhfi_packet_bth(const VhfiPacket *packet);
/* Whether it has a BTH and an ICRC, and the length that its LRH gives. */
bool vhfi_packet_is_whole(const VhfiPacket *packet);
/* Whether it is addressed to a flow, and names a slot for its payload. */
bool vhfi_packet_is_tid_data(const VhfiPacket *packet);
VhfiPacketId vhfi_packet_id(const VhfiPacket *packet);

/* Packets in hex, separated by ';', as an array of GByteArray. */
GPtrArray *vhfi_packets_parse(const char *text, GError **error);

#endif
