/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * DMA, restricted to RAM.
 *
 * Looking an address up costs a third of what copying a packet does, so each
 * direction caches its mapping of the RAM that it last reached.  A cache pins
 * one state of the guest's memory map, so it is dropped after every step
 * and every copy.
 *
 * An access that misses the cache takes the big lock.  It may go through an
 * IOMMU, which raises its fault interrupt from the calling thread.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "trace.h"
#include "vhfi.h"

#define CACHE_SPAN (1ULL << 40)

static const MemTxAttrs ram_only = { .memory = true };

static AddressSpace *address_space_of(VhfiDma *dma)
{
    return pci_get_address_space(&dma->device->parent_obj);
}

static bool covers(const VhfiDmaCache *cache, uint64_t addr, size_t length)
{
    return cache->map.ptr && addr >= cache->addr &&
           addr - cache->addr <= cache->map.len &&
           length <= cache->map.len - (addr - cache->addr);
}

static void drop_cache(VhfiDmaCache *cache)
{
    address_space_cache_destroy(&cache->map);
    cache->map.ptr = NULL;
}

/* Returns NULL behind an IOMMU, and for anything but contiguous RAM. */
static void *map_cached(VhfiDma *dma, uint64_t addr, size_t length,
                        bool is_write)
{
    AddressSpace *as = address_space_of(dma);
    VhfiDmaCache *cache = &dma->caches[is_write];

    /* Disabling bus mastering changes the map, and must end DMA at once. */
    if (covers(cache, addr, length) &&
        cache->map.fv == address_space_to_flatview(as)) {
        return cache->map.ptr + (addr - cache->addr);
    }
    if (cache->failed || addr > UINT64_MAX - CACHE_SPAN) {
        return NULL;
    }
    drop_cache(cache);
    cache->addr = addr;
    address_space_cache_init(&cache->map, as, addr, CACHE_SPAN, is_write);
    cache->failed = !cache->map.ptr;
    return covers(cache, addr, length) ? cache->map.ptr : NULL;
}

static void mark_dirty(VhfiDma *dma, uint64_t addr, size_t length)
{
    VhfiDmaCache *cache = &dma->caches[true];

    address_space_cache_invalidate(&cache->map, addr - cache->addr, length);
}

static bool copy_uncached(VhfiDma *dma, uint64_t addr, void *data,
                          size_t length, bool is_write)
{
    BQL_LOCK_GUARD();
    return address_space_rw(address_space_of(dma), addr, ram_only, data, length,
                            is_write) == MEMTX_OK;
}

bool vhfi_dma_from_guest(void *opaque, uint64_t addr, void *data, size_t length)
{
    VhfiDma *dma = opaque;
    void *ram = map_cached(dma, addr, length, false);

    trace_vhfi_dma_read(dma->device->lid, addr, length);
    if (!ram) {
        return copy_uncached(dma, addr, data, length, false);
    }
    memcpy(data, ram, length);
    return true;
}

bool vhfi_dma_to_guest(void *opaque, uint64_t addr, const void *data,
                       size_t length)
{
    VhfiDma *dma = opaque;
    void *ram = map_cached(dma, addr, length, true);

    trace_vhfi_dma_write(dma->device->lid, addr, length);
    if (!ram) {
        return copy_uncached(dma, addr, (void *)data, length, true);
    }
    memcpy(ram, data, length);
    mark_dirty(dma, addr, length);
    return true;
}

static void store(void *ram, const void *data, size_t size)
{
    uint64_t value = ldn_he_p(data, size);

    switch (size) {
    case 1:
        qatomic_store_release((uint8_t *)ram, value);
        break;
    case 2:
        qatomic_store_release((uint16_t *)ram, value);
        break;
    case 4:
        qatomic_store_release((uint32_t *)ram, value);
        break;
    default:
        qatomic_store_release((uint64_t *)ram, value);
        break;
    }
}

static bool store_uncached(VhfiDma *dma, uint64_t addr, const void *data,
                           size_t size)
{
    AddressSpace *as = address_space_of(dma);
    hwaddr length = size;
    ram_addr_t offset;
    bool is_ram;
    void *mapped;

    BQL_LOCK_GUARD();
    /* Anything but RAM maps to a bounce buffer, which is then left unused. */
    mapped = address_space_map(as, addr, &length, true, ram_only);
    is_ram = length == size && memory_region_from_host(mapped, &offset);
    if (is_ram) {
        store(mapped, data, size);
    }
    if (mapped) {
        address_space_unmap(as, mapped, length, true, is_ram ? size : 0);
    }
    return is_ram;
}

bool vhfi_dma_store_to_guest(void *opaque, uint64_t addr, const void *data,
                             size_t size)
{
    VhfiDma *dma = opaque;
    void *ram = map_cached(dma, addr, size, true);

    trace_vhfi_dma_write(dma->device->lid, addr, size);
    if (!ram) {
        return store_uncached(dma, addr, data, size);
    }
    store(ram, data, size);
    mark_dirty(dma, addr, size);
    return true;
}

void vhfi_dma_drop_caches(VhfiDma *dma)
{
    for (unsigned i = 0; i < ARRAY_SIZE(dma->caches); i++) {
        drop_cache(&dma->caches[i]);
        dma->caches[i].failed = false;
    }
}
