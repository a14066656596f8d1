/* SPDX-License-Identifier: GPL-2.0-only */
/* The guest's RAM, as far as the client has shared it with this process. */
#ifndef VHFI_VFIO_USER_MEMORY_H
#define VHFI_VFIO_USER_MEMORY_H

#include <glib.h>
#include <libvfio-user.h>
#include <stdbool.h>

typedef struct VhfiMemory {
    /* Of vfu_dma_info_t, each of which is mapped. */
    GArray *regions;
} VhfiMemory;

void vhfi_memory_init(VhfiMemory *memory);
void vhfi_memory_destroy(VhfiMemory *memory);
void vhfi_memory_add(VhfiMemory *memory, const vfu_dma_info_t *region);
void vhfi_memory_remove(VhfiMemory *memory, const vfu_dma_info_t *region);

/* These are as in VhfiHost. */
bool vhfi_memory_read(const VhfiMemory *memory, uint64_t addr, void *data,
                      size_t length);
bool vhfi_memory_write(const VhfiMemory *memory, uint64_t addr,
                       const void *data, size_t length);
bool vhfi_memory_store(const VhfiMemory *memory, uint64_t addr,
                       const void *data, size_t size);

#endif
