/* SPDX-License-Identifier: GPL-2.0-only */
/* Configuration space, BARs, MSI-X and reset, on libvfio-user. */
#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>
#include "core/adapter.h"
#include "link/error.h"
#include "link/socket.h"
#include "link/warning.h"
#include "vfio-user/function.h"
#include "vfio-user/hangup.h"
#include "vfio-user/memory.h"

#define MSIX_PBA_OFFSET (VHFI_PAGE_SIZE / 2)
/* The capability counts its offsets in these units. */
#define MSIX_ALIGNMENT  8
#define PCIE_VERSION    2
/* The client's messages and the adapter's steps take turns. */
#define MESSAGE_BATCH   64

struct VhfiFunction {
    vfu_ctx_t *context;
    int listener;
    bool attached;
    int hangup;
    VhfiMemory memory;
    VhfiPort *port;
    VhfiAdapter *adapter;
    VhfiWarnings warnings;
};

static bool is_bus_master(const VhfiFunction *function)
{
    return vfu_pci_get_config_space(function->context)->hdr.cmd.bme;
}

static bool dma_read(void *opaque, uint64_t addr, void *data, size_t length)
{
    VhfiFunction *function = opaque;

    return is_bus_master(function) &&
           vhfi_memory_read(&function->memory, addr, data, length);
}

static bool dma_write(void *opaque, uint64_t addr, const void *data,
                      size_t length)
{
    VhfiFunction *function = opaque;

    return is_bus_master(function) &&
           vhfi_memory_write(&function->memory, addr, data, length);
}

static bool dma_store(void *opaque, uint64_t addr, const void *data,
                      size_t size)
{
    VhfiFunction *function = opaque;

    return is_bus_master(function) &&
           vhfi_memory_store(&function->memory, addr, data, size);
}

static void interrupt(void *opaque)
{
    vfu_irq_trigger(((VhfiFunction *)opaque)->context, 0);
}

static void warn(void *opaque, const char *message)
{
    VhfiFunction *function = opaque;

    vhfi_warn(&function->warnings, g_get_monotonic_time(), "%s", message);
}

static void log_message(vfu_ctx_t *context, G_GNUC_UNUSED int level,
                        const char *message)
{
    warn(vfu_get_private(context), message);
}

static void add_region(vfu_ctx_t *context, vfu_dma_info_t *region)
{
    VhfiFunction *function = vfu_get_private(context);

    vhfi_memory_add(&function->memory, region);
}

static void remove_region(vfu_ctx_t *context, vfu_dma_info_t *region)
{
    VhfiFunction *function = vfu_get_private(context);

    vhfi_memory_remove(&function->memory, region);
}

static ssize_t access_register(vfu_ctx_t *context, char *data, size_t size,
                               loff_t offset, bool is_write)
{
    VhfiFunction *function = vfu_get_private(context);
    uint64_t value = 0;

    if (size > sizeof(value)) {
        errno = EINVAL;
        return -1;
    }
    if (is_write) {
        memcpy(&value, data, size);
    }
    if (is_write ? !vhfi_adapter_write(function->adapter, offset, size, value)
                 : !vhfi_adapter_read(function->adapter, offset, size,
                                      &value)) {
        vhfi_warn(&function->warnings, g_get_monotonic_time(),
                  "no register to %s at 0x%" PRIx64 ", size %zu",
                  is_write ? "write" : "read", (uint64_t)offset, size);
    }
    if (offset == VHFI_REG_VERSION && !function->memory.regions->len) {
        warn(function, "the guest's memory is not shared; give QEMU a memory "
             "backend with share=on");
    }
    if (!is_write) {
        memcpy(data, &value, size);
    }
    return size;
}

/* The client keeps the table and the masks, so no vector is pending here. */
static ssize_t access_msix(G_GNUC_UNUSED vfu_ctx_t *context, char *data,
                           size_t size, G_GNUC_UNUSED loff_t offset,
                           bool is_write)
{
    if (!is_write) {
        memset(data, 0, size);
    }
    return size;
}

static int reset(vfu_ctx_t *context, vfu_reset_type_t type)
{
    VhfiFunction *function = vfu_get_private(context);

    vfu_pci_get_config_space(context)->hdr.cmd.raw = 0;
    vhfi_adapter_reset(function->adapter);
    if (type == VFU_RESET_LOST_CONN) {
        function->attached = false;
        g_clear_fd(&function->hangup, NULL);
        vhfi_port_set_enabled(function->port, false);
        vhfi_port_drop_queued(function->port);
    }
    return 0;
}

static bool describe(vfu_ctx_t *context)
{
    const int flags = VFU_REGION_FLAG_RW | VFU_REGION_FLAG_MEM;
    struct pxcap express = {
        .hdr.id = PCI_CAP_ID_EXP,
        .pxcaps.ver = PCIE_VERSION,
        .pxdcap.flrc = true,
    };
    struct msixcap msix = {
        .hdr.id = PCI_CAP_ID_MSIX,
        .mxc.ts = VHFI_MSIX_VECTORS - 1,
        .mtab.tbir = VHFI_MSIX_BAR,
        .mpba.pbir = VHFI_MSIX_BAR,
        .mpba.pbao = MSIX_PBA_OFFSET / MSIX_ALIGNMENT,
    };

    if (vfu_setup_log(context, log_message, LOG_ERR) ||
        vfu_pci_init(context, VFU_PCI_TYPE_EXPRESS, PCI_HEADER_TYPE_NORMAL,
                     0)) {
        return false;
    }
    vfu_pci_set_id(context, VHFI_PCI_VENDOR, VHFI_PCI_DEVICE, 0, 0);
    vfu_pci_set_class(context, VHFI_PCI_CLASS >> 8, VHFI_PCI_CLASS & 0xff, 0);
    return vfu_pci_add_capability(context, 0, 0, &express) >= 0 &&
           vfu_pci_add_capability(context, 0, 0, &msix) >= 0 &&
           !vfu_setup_region(context, VHFI_REG_BAR, VHFI_REG_BAR_SIZE,
                             access_register, flags | VFU_REGION_FLAG_64_BITS,
                             NULL, 0, -1, 0) &&
           !vfu_setup_region(context, VHFI_MSIX_BAR, VHFI_PAGE_SIZE,
                             access_msix, flags, NULL, 0, -1, 0) &&
           !vfu_setup_device_nr_irqs(context, VFU_DEV_MSIX_IRQ,
                                     VHFI_MSIX_VECTORS) &&
           !vfu_setup_device_dma(context, LIBVFIO_USER_MAX_DMA_REGIONS,
                                 add_region, remove_region) &&
           !vfu_setup_device_reset_cb(context, reset) &&
           !vfu_realize_ctx(context);
}

/* libvfio-user does not remove the socket that a dead server has left. */
static bool make_way(const char *path, GError **error)
{
    struct sockaddr_un address;
    int fd;

    if (!vhfi_socket_address(&address, path, error)) {
        return false;
    }
    fd = vhfi_socket_listen(&address, SOCK_STREAM, error);
    if (fd >= 0) {
        unlink(path);
        close(fd);
    }
    return fd >= 0;
}

static bool open_all(VhfiFunction *function, const char *path, uint16_t lid,
                     uint64_t guid, GError **error)
{
    const VhfiHost host = {
        function, dma_read, dma_write, dma_store, interrupt, warn
    };

    function->adapter = vhfi_adapter_new(&host, function->port, lid, guid,
                                         error);
    if (!function->adapter || !make_way(path, error)) {
        return false;
    }
    function->context = vfu_create_ctx(VFU_TRANS_SOCK, path,
                                       LIBVFIO_USER_FLAG_ATTACH_NB, function,
                                       VFU_DEV_TYPE_PCI);
    if (!function->context || !describe(function->context)) {
        vhfi_set_error(error, "cannot serve %s: %s", path, g_strerror(errno));
        return false;
    }
    function->listener = vfu_get_poll_fd(function->context);
    return true;
}

VhfiFunction *vhfi_function_new(const char *path, VhfiPort *port, uint16_t lid,
                                uint64_t guid, GError **error)
{
    VhfiFunction *function = g_new0(VhfiFunction, 1);

    function->port = port;
    function->hangup = -1;
    vhfi_port_set_enabled(port, false);
    vhfi_memory_init(&function->memory);
    if (!open_all(function, path, lid, guid, error)) {
        g_clear_pointer(&function, vhfi_function_free);
    }
    return function;
}

void vhfi_function_free(VhfiFunction *function)
{
    g_clear_pointer(&function->context, vfu_destroy_ctx);
    g_clear_fd(&function->hangup, NULL);
    g_clear_pointer(&function->adapter, vhfi_adapter_free);
    vhfi_memory_destroy(&function->memory);
    g_free(function);
}

static void accept_client(VhfiFunction *function)
{
    function->attached = !vfu_attach_ctx(function->context);
    if (!function->attached) {
        return;
    }
    function->hangup = vhfi_hangup_prepare(vfu_get_poll_fd(function->context));
    if (function->hangup < 0) {
        vhfi_warn(&function->warnings, g_get_monotonic_time(),
                  "QEMU may abort when this server ends: %s",
                  g_strerror(errno));
    }
}

/* Returns whether every message that the client has sent has been read. */
static bool serve_client(VhfiFunction *function)
{
    for (unsigned i = 0; i < MESSAGE_BATCH; i++) {
        bool was_master = is_bus_master(function);

        /* The loss of the client calls reset(). */
        if (vfu_run_ctx(function->context) <= 0) {
            return true;
        }
        if (was_master && !is_bus_master(function)) {
            vhfi_adapter_bus_master_off(function->adapter);
        }
    }
    return false;
}

bool vhfi_function_work(VhfiFunction *function, VhfiWait *wait)
{
    if (!function->attached) {
        accept_client(function);
    }
    if (function->attached) {
        serve_client(function);
    }
    if (!function->attached) {
        /* This records that the link has gone down. */
        vhfi_port_begin(function->port, g_get_monotonic_time());
        vhfi_wait_init(wait);
    } else if (vhfi_adapter_work(function->adapter, wait)) {
        return true;
    }
    vhfi_wait_for_fd(wait, function->listener);
    if (function->attached) {
        vhfi_wait_for_fd(wait, vfu_get_poll_fd(function->context));
    }
    return false;
}

void vhfi_function_finish_wait(VhfiFunction *function, const VhfiWait *wait)
{
    vhfi_adapter_finish_wait(function->adapter, wait);
    if (function->attached && vhfi_wait_saw(wait, function->listener)) {
        /* The newcomer may follow a client whose end we have yet to see. */
        if (serve_client(function) && function->attached) {
            vhfi_hangup(accept4(function->listener, NULL, NULL, SOCK_CLOEXEC));
            warn(function, "refused a second client");
        }
    }
}
