/* SPDX-License-Identifier: GPL-2.0-only */
/* The vhfi PCI device, which connects the adapter in core/ to QEMU. */
#ifndef HW_VHFI_H
#define HW_VHFI_H

#include "hw/pci/pci_device.h"
#include "qemu/thread.h"
#include "qom/object.h"
#include "compat.h"
#include "core/adapter.h"
#include "link/warning.h"

#define TYPE_VHFI "vhfi"
OBJECT_DECLARE_SIMPLE_TYPE(VhfiState, VHFI)

typedef struct VhfiDmaCache {
    MemoryRegionCache map;
    uint64_t addr;
    /* Mapping has failed in this step, so it is not tried again. */
    bool failed;
} VhfiDmaCache;

/* One thread's way to guest memory, and the opaque pointer of its VhfiHost. */
typedef struct VhfiDma {
    VhfiState *device;
    /* One is for reading, and one for writing. */
    VhfiDmaCache caches[2];
    /* The lock that protects @caches protects this too. */
    VhfiWarnings warnings;
} VhfiDma;

struct VhfiState {
    PCIDevice parent_obj;

    uint16_t lid;
    uint64_t guid;
    VhfiPortConfig port_config;

    MemoryRegion registers;
    MemoryRegion busy_poll;
    int64_t busy_polled_at;
    VMChangeStateEntry *vm_state;
    QEMUBH *notify_later;
    /* NULL unless realized.  Set under the big lock, with no thread running. */
    VhfiPort *port;
    VhfiAdapter *adapter;

    QemuThread thread;
    /*
     * Its holder owns the adapter and the port.  The big lock nests inside it,
     * because interrupts and DMA through an IOMMU take that lock.
     */
    QemuMutex lock;
    /*
     * The number of threads waiting for @lock.  The device thread yields to
     * them.
     */
    unsigned waiters;
    QemuCond released;
    bool quit;
    /* What the device thread sleeps on.  NULL while it is awake. */
    const VhfiWait *wait;
    bool interrupted;
    /* Set only while one thread holds both @lock and the big lock. */
    bool in_function_reset;

    /* @lock protects the first of these, and the big lock the second. */
    VhfiDma thread_dma;
    VhfiDma register_dma;
};

/* All of these are called with the big lock, and may drop it for a while. */
void vhfi_thread_start(VhfiState *s);
void vhfi_thread_stop(VhfiState *s);
/* Takes @lock from the device thread.  Returns false if it is not realized. */
bool vhfi_lock(VhfiState *s);
void vhfi_unlock(VhfiState *s);
/*
 * A virtual CPU does the device thread's work between these two, unless the
 * first returns false.  The second also waits up to @poll_us for more work.
 */
bool vhfi_take_over(VhfiState *s);
void vhfi_hand_back(VhfiState *s, int64_t poll_us);

bool vhfi_dma_from_guest(void *opaque, uint64_t addr, void *data,
                         size_t length);
bool vhfi_dma_to_guest(void *opaque, uint64_t addr, const void *data,
                       size_t length);
bool vhfi_dma_store_to_guest(void *opaque, uint64_t addr, const void *data,
                             size_t size);
void vhfi_dma_drop_caches(VhfiDma *dma);

void vhfi_add_controls(ObjectClass *class);
/* Frees @error. */
void vhfi_propagate_error(Error **errp, GError *error);

#endif
