/* SPDX-License-Identifier: GPL-2.0 */
/* Header generation: one send descriptor, cut into a run of packets. */
#ifndef VHFI_CORE_RUN_H
#define VHFI_CORE_RUN_H

#include "core/extents.h"
#include "link/packet.h"

typedef struct VhfiRun {
    struct vhfi_desc_send send;
    uint16_t flags;
    unsigned bth_offset;
    uint32_t num_packets;
    uint32_t next_packet;
    VhfiExtents payload;
} VhfiRun;

/* The extents have been checked.  Returns what else is wrong, or NULL. */
const char *vhfi_run_init(VhfiRun *run, const struct vhfi_desc *desc);
uint16_t vhfi_run_dlid(const VhfiRun *run);
/* Builds the next packet.  Returns its length, or 0 if DMA fails. */
uint32_t vhfi_run_build(VhfiRun *run, const VhfiHost *host, uint8_t *packet);

static inline bool vhfi_run_is_done(const VhfiRun *run)
{
    return run->next_packet == run->num_packets;
}

#endif
