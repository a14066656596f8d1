/* SPDX-License-Identifier: GPL-2.0 */
/* What the adapter needs from the machine around it. */
#ifndef VHFI_CORE_HOST_H
#define VHFI_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Only vhfi_adapter_step() and vhfi_adapter_work() call these. */
typedef struct VhfiHost {
    void *opaque;
    /* DMA.  False if any of it is not RAM that the device may reach. */
    bool (*read)(void *opaque, uint64_t addr, void *data, size_t length);
    bool (*write)(void *opaque, uint64_t addr, const void *data, size_t length);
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

#endif
