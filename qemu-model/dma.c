/* SPDX-License-Identifier: GPL-2.0 */
/*
 * DMA, restricted to RAM.
 *
 * Looking an address up costs a third of what copying a packet does, so each
 * direction keeps a window on the RAM that it last reached.  A window holds on
 * to one state of the guest's memory map, and so closes after every step.
 */
#include "qemu/osdep.h"
#include "vhfi.h"

#define WINDOW_SIZE (1ULL << 40)

static const MemTxAttrs ram_only = { .memory = true };

static bool covers(const VhfiWindow *window, uint64_t addr, size_t length)
{
    return window->cache.ptr && addr >= window->addr &&
           addr - window->addr <= window->cache.len &&
           length <= window->cache.len - (addr - window->addr);
}

static void close_window(VhfiWindow *window)
{
    address_space_cache_destroy(&window->cache);
    window->cache.ptr = NULL;
}

/* False behind an IOMMU, and for anything but one stretch of RAM. */
static bool reach(VhfiState *s, uint64_t addr, size_t length, bool is_write)
{
    AddressSpace *as = pci_get_address_space(PCI_DEVICE(s));
    VhfiWindow *window = &s->windows[is_write];

    /* The end of bus mastering changes the map, and must end DMA at once. */
    if (covers(window, addr, length) &&
        window->cache.fv == address_space_to_flatview(as)) {
        return true;
    }
    if (window->useless || addr > UINT64_MAX - WINDOW_SIZE) {
        return false;
    }
    close_window(window);
    window->addr = addr;
    address_space_cache_init(&window->cache, as, addr, WINDOW_SIZE, is_write);
    window->useless = !window->cache.ptr;
    return covers(window, addr, length);
}

bool vhfi_dma_from_guest(void *opaque, uint64_t addr, void *data, size_t length)
{
    VhfiState *s = opaque;
    VhfiWindow *window = &s->windows[false];

    if (!reach(s, addr, length, false)) {
        return address_space_read(pci_get_address_space(opaque), addr, ram_only,
                                  data, length) == MEMTX_OK;
    }
    memcpy(data, window->cache.ptr + (addr - window->addr), length);
    return true;
}

bool vhfi_dma_to_guest(void *opaque, uint64_t addr, const void *data,
                       size_t length)
{
    VhfiState *s = opaque;
    VhfiWindow *window = &s->windows[true];

    if (!reach(s, addr, length, true)) {
        return address_space_write(pci_get_address_space(opaque), addr,
                                   ram_only, data, length) == MEMTX_OK;
    }
    memcpy(window->cache.ptr + (addr - window->addr), data, length);
    address_space_cache_invalidate(&window->cache, addr - window->addr, length);
    return true;
}

void vhfi_dma_close_windows(VhfiState *s)
{
    for (unsigned i = 0; i < ARRAY_SIZE(s->windows); i++) {
        close_window(&s->windows[i]);
        s->windows[i].useless = false;
    }
}
