/* SPDX-License-Identifier: GPL-2.0-only */
/* What the adapter needs from the machine around it. */
#ifndef VHFI_CORE_HOST_H
#define VHFI_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The owner calls these, except for those of vhfi_adapter_offer_join(). */
typedef struct VhfiHost {
    void *opaque;
    /* DMA.  False if any of it is not RAM that the device may reach. */
    bool (*read)(void *opaque, uint64_t addr, void *data, size_t length);
    bool (*write)(void *opaque, uint64_t addr, const void *data, size_t length);
    /* One store with release order, of 1, 2, 4 or 8 naturally aligned bytes. */
    bool (*store)(void *opaque, uint64_t addr, const void *data, size_t size);
    void (*interrupt)(void *opaque);
    void (*guest_error)(void *opaque, const char *message);
} VhfiHost;

static inline bool vhfi_dma_read(const VhfiHost *host, uint64_t addr,
                                 void *data, size_t length)
{
    return host->read(host->opaque, addr, data, length);
}

static inline bool vhfi_dma_write(const VhfiHost *host, uint64_t addr,
                                  const void *data, size_t length)
{
    return host->write(host->opaque, addr, data, length);
}

/*
 * Writes memory that the guest polls.  Unlike memcpy(), this never tears an
 * aligned field, writes each byte once, and goes in address order.
 */
static inline bool vhfi_dma_store(const VhfiHost *host, uint64_t addr,
                                  const void *data, size_t length)
{
    size_t size;

    for (size_t done = 0; done < length; done += size) {
        size = sizeof(uint64_t);
        while (size > length - done || (addr + done) % size) {
            size /= 2;
        }
        if (!host->store(host->opaque, addr + done,
                         (const uint8_t *)data + done, size)) {
            return false;
        }
    }
    return true;
}

#endif
