/* SPDX-License-Identifier: GPL-2.0-only */
/* A descriptor's extents, addressed as one range of bytes. */
#ifndef VHFI_CORE_EXTENTS_H
#define VHFI_CORE_EXTENTS_H

#include <vhfi/device.h>
#include "core/host.h"

#define VHFI_PAGE_BATCH 64

/* QEMU's build would otherwise zero this large variable for every packet. */
#define VHFI_UNINITIALIZED __attribute__((uninitialized))

typedef struct VhfiExtents {
    struct vhfi_extent list[VHFI_MAX_EXTENTS];
    uint32_t length;
    /* The extent last used, and the offset at which it begins. */
    unsigned current;
    uint32_t current_start;
    /* A part of that extent's page list. */
    uint32_t first_page;
    uint32_t num_pages;
    __le64 pages[VHFI_PAGE_BATCH];
} VhfiExtents;

/* Reads a descriptor and the extents that it uses.  False if DMA fails. */
bool vhfi_desc_fetch(const VhfiHost *host, uint64_t addr,
                     struct vhfi_desc *desc);
/* Returns what is wrong with the descriptor's extents, or NULL. */
const char *vhfi_extents_check(const struct vhfi_desc *desc);
/* The descriptor has passed the check. */
void vhfi_extents_init(VhfiExtents *extents, const struct vhfi_desc *desc);

/* The bytes must lie within the extents.  Both return false if DMA fails. */
bool vhfi_extents_read(VhfiExtents *extents, const VhfiHost *host,
                       uint32_t offset, uint8_t *data, uint32_t length);
/* The last bytes of the extents land last, for a program that polls them. */
bool vhfi_extents_write(VhfiExtents *extents, const VhfiHost *host,
                        uint32_t offset, const uint8_t *data, uint32_t length);

static inline bool vhfi_mtu_is_valid(unsigned mtu)
{
    return mtu >= VHFI_MIN_MTU && mtu <= VHFI_MAX_MTU && !(mtu & (mtu - 1));
}

#endif
