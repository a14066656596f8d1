/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * DMA.  libvfio-user maps each region, and unmaps it only while it serves a
 * message, which is never during a step of the adapter.
 */
#include <string.h>
#include <sys/mman.h>
#include "vfio-user/memory.h"

void vhfi_memory_init(VhfiMemory *memory)
{
    memory->regions = g_array_new(false, false, sizeof(vfu_dma_info_t));
}

void vhfi_memory_destroy(VhfiMemory *memory)
{
    g_array_unref(memory->regions);
}

static const vfu_dma_info_t *region_at(const VhfiMemory *memory, unsigned index)
{
    return &g_array_index(memory->regions, vfu_dma_info_t, index);
}

void vhfi_memory_add(VhfiMemory *memory, const vfu_dma_info_t *region)
{
    if (region->vaddr) {
        g_array_append_vals(memory->regions, region, 1);
    }
}

void vhfi_memory_remove(VhfiMemory *memory, const vfu_dma_info_t *region)
{
    for (unsigned i = memory->regions->len; i-- > 0;) {
        if (region_at(memory, i)->iova.iov_base == region->iova.iov_base) {
            g_array_remove_index_fast(memory->regions, i);
        }
    }
}

/* Shortens @length to what the region holds.  Returns NULL if there is none. */
static uint8_t *translate(const VhfiMemory *memory, uint64_t addr,
                          size_t *length, unsigned access)
{
    for (unsigned i = 0; i < memory->regions->len; i++) {
        const vfu_dma_info_t *region = region_at(memory, i);
        uint64_t offset = addr - (uintptr_t)region->iova.iov_base;

        if (offset < region->iova.iov_len && (region->prot & access)) {
            *length = MIN(*length, region->iova.iov_len - offset);
            return (uint8_t *)region->vaddr + offset;
        }
    }
    return NULL;
}

static bool copy(const VhfiMemory *memory, uint64_t addr, uint8_t *data,
                 size_t length, unsigned access)
{
    for (size_t done = 0, part; done < length; done += part) {
        uint8_t *ram;

        part = length - done;
        ram = translate(memory, addr + done, &part, access);
        if (!ram) {
            return false;
        }
        if (access == PROT_WRITE) {
            memcpy(ram, data + done, part);
        } else {
            memcpy(data + done, ram, part);
        }
    }
    return true;
}

bool vhfi_memory_read(const VhfiMemory *memory, uint64_t addr, void *data,
                      size_t length)
{
    return copy(memory, addr, data, length, PROT_READ);
}

bool vhfi_memory_write(const VhfiMemory *memory, uint64_t addr,
                       const void *data, size_t length)
{
    return copy(memory, addr, (void *)data, length, PROT_WRITE);
}

bool vhfi_memory_store(const VhfiMemory *memory, uint64_t addr,
                       const void *data, size_t size)
{
    size_t length = size;
    void *ram = translate(memory, addr, &length, PROT_WRITE);
    uint64_t value = 0;

    if (!ram || length < size) {
        return false;
    }
    memcpy(&value, data, size);
    switch (size) {
    case 1:
        __atomic_store_n((uint8_t *)ram, value, __ATOMIC_RELEASE);
        break;
    case 2:
        __atomic_store_n((uint16_t *)ram, value, __ATOMIC_RELEASE);
        break;
    case 4:
        __atomic_store_n((uint32_t *)ram, value, __ATOMIC_RELEASE);
        break;
    default:
        __atomic_store_n((uint64_t *)ram, value, __ATOMIC_RELEASE);
        break;
    }
    return true;
}
