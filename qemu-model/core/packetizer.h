/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts one send descriptor into packets, and generates their headers. */
#ifndef VHFI_CORE_PACKETIZER_H
#define VHFI_CORE_PACKETIZER_H

#include "core/extents.h"
#include "link/packet.h"

typedef struct VhfiPacketizer {
    struct vhfi_desc_send send;
    uint16_t flags;
    unsigned bth_offset;
    uint32_t num_packets;
    uint32_t next_packet;
    VhfiExtents payload;
} VhfiPacketizer;

/* The extents have been checked.  Returns what else is wrong, or NULL. */
const char *vhfi_packetizer_init(VhfiPacketizer *p,
                                 const struct vhfi_desc *desc);
uint16_t vhfi_packetizer_dlid(const VhfiPacketizer *p);
/* Builds the next packet.  Returns its length, or 0 if DMA fails. */
uint32_t vhfi_packetizer_build(VhfiPacketizer *p, const VhfiHost *host,
                               uint8_t *packet);

static inline bool vhfi_packetizer_is_done(const VhfiPacketizer *p)
{
    return p->next_packet == p->num_packets;
}

#endif
