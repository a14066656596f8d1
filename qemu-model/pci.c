/* SPDX-License-Identifier: GPL-2.0-only */
/* The PCI Express function: configuration, BARs, MSI-X and reset. */
#include "qemu/osdep.h"
#include "hw/core/cpu.h"
#include "hw/pci/msi.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/log.h"
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qemu/range.h"
#include "system/runstate.h"
#include "system/tcg.h"
#include <vhfi/link.h>
#include "trace.h"
#include "vhfi.h"

#define VHFI_VECTOR         0
/* Where x86 takes interrupt messages. */
#define VHFI_APIC_WINDOW    0xfee00000
#define VHFI_APIC_SIZE      0x100000
/* How long a busy poll waits for work, and for how long it counts as recent. */
#define BUSY_POLL_US        20
#define BUSY_POLL_RECENT_US 1000

static void vhfi_notify(void *opaque)
{
    if (msix_enabled(opaque)) {
        msix_notify(opaque, VHFI_VECTOR);
    }
}

/*
 * Taking the big lock here is quicker than a trip through the main loop.  But
 * an MSI-X message to anything other than an APIC could reset or unplug this
 * device, which would deadlock on the adapter lock that our caller holds.
 */
static void vhfi_host_interrupt(void *opaque)
{
    VhfiState *s = ((VhfiDma *)opaque)->device;
    uint64_t address;

    s->interrupted = true;
    bql_lock();
    address = msix_get_message(&s->parent_obj, VHFI_VECTOR).address;
    trace_vhfi_interrupt(s->lid, address);
    if (address - VHFI_APIC_WINDOW < VHFI_APIC_SIZE) {
        vhfi_notify(s);
    } else {
        qemu_bh_schedule(s->notify_later);
    }
    bql_unlock();
}

static void vhfi_host_guest_error(void *opaque, const char *message)
{
    VhfiDma *dma = opaque;
    g_autofree char *text = vhfi_warning_text(&dma->warnings,
                                              g_get_monotonic_time(), message);

    if (text) {
        qemu_log_mask(LOG_GUEST_ERROR, "%s\n", text);
    }
}

static void vhfi_log_bad_access(VhfiState *s, const char *kind, hwaddr offset,
                                unsigned size)
{
    g_autofree char *message =
        g_strdup_printf("no register to %s at 0x%" HWADDR_PRIx ", size %u",
                        kind, offset, size);

    vhfi_host_guest_error(&s->register_dma, message);
}

/* The adapter may have been unplugged while an access waited for the lock. */
static uint64_t vhfi_register_read(void *opaque, hwaddr offset, unsigned size)
{
    VhfiState *s = opaque;
    uint64_t value = UINT64_MAX;

    if (s->adapter && !vhfi_adapter_read(s->adapter, offset, size, &value)) {
        vhfi_log_bad_access(s, "read", offset, size);
    }
    trace_vhfi_register_read(s->lid, offset, size, value);
    return value;
}

/* Other devices and debuggers do not expect the big lock to be dropped. */
static bool vhfi_is_from_emulated_cpu(MemTxAttrs attrs)
{
    return tcg_enabled() && current_cpu && !attrs.unspecified &&
           !attrs.requester_id;
}

/*
 * Waking the device thread costs an emulated CPU more than the work does.  The
 * exception is the doorbells of single posts, which the thread serves in
 * batches, unless the poster is about to busy poll anyway.
 */
static bool vhfi_writer_works(VhfiState *s, hwaddr offset, MemTxAttrs attrs)
{
    if (!s->adapter || !vhfi_is_from_emulated_cpu(attrs)) {
        return false;
    }
    return offset == VHFI_REG_ARM ||
           (offset == VHFI_REG_SEND_POSTED &&
            (!vhfi_adapter_is_armed(s->adapter) ||
             g_get_monotonic_time() - s->busy_polled_at < BUSY_POLL_RECENT_US));
}

static MemTxResult vhfi_register_write(void *opaque, hwaddr offset,
                                       uint64_t value, unsigned size,
                                       MemTxAttrs attrs)
{
    VhfiState *s = opaque;
    bool works = vhfi_writer_works(s, offset, attrs) && vhfi_take_over(s);

    trace_vhfi_register_write(s->lid, offset, size, value);
    if (s->adapter && !vhfi_adapter_write(s->adapter, offset, size, value)) {
        vhfi_log_bad_access(s, "write", offset, size);
    }
    if (offset == VHFI_REG_COPY) {
        vhfi_dma_drop_caches(&s->register_dma);
    }
    if (works) {
        vhfi_hand_back(s, 0);
    }
    return MEMTX_OK;
}

static const MemoryRegionOps vhfi_register_ops = {
    .read = vhfi_register_read,
    .write_with_attrs = vhfi_register_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 8 },
    .impl = { .min_access_size = 4, .max_access_size = 8 },
};

static MemTxResult vhfi_busy_poll_read(void *opaque, hwaddr offset,
                                       uint64_t *value, unsigned size,
                                       MemTxAttrs attrs)
{
    VhfiState *s = opaque;

    *value = 0;
    if (!vhfi_is_from_emulated_cpu(attrs)) {
        return MEMTX_OK;
    }
    s->busy_polled_at = g_get_monotonic_time();
    if (vhfi_take_over(s)) {
        vhfi_hand_back(s, BUSY_POLL_US);
    } else {
        /* The device thread is at work, and may be waiting for this core. */
        bql_unlock();
        g_thread_yield();
        bql_lock();
    }
    return MEMTX_OK;
}

static void vhfi_busy_poll_write(void *opaque, hwaddr offset, uint64_t value,
                                 unsigned size)
{
    vhfi_log_bad_access(opaque, "write", offset, size);
}

static const MemoryRegionOps vhfi_busy_poll_ops = {
    .read_with_attrs = vhfi_busy_poll_read,
    .write = vhfi_busy_poll_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
};

static void vhfi_vm_state_changed(void *opaque, bool running, RunState state)
{
    VhfiState *s = opaque;

    trace_vhfi_pause(s->lid, !running);
    if (vhfi_lock(s)) {
        vhfi_adapter_set_paused(s->adapter, !running);
        vhfi_unlock(s);
    }
}

static void vhfi_reset_hold(Object *obj, ResetType type)
{
    VhfiState *s = VHFI(obj);

    trace_vhfi_reset(s->lid);
    if (s->in_function_reset) {
        vhfi_adapter_reset(s->adapter);
    } else if (vhfi_lock(s)) {
        vhfi_adapter_reset(s->adapter);
        vhfi_unlock(s);
    }
}

static bool vhfi_function_reset_requested(PCIDevice *pci)
{
    return pci->exp.exp_cap &&
           pci_get_word(pci->config + pci->exp.exp_cap + PCI_EXP_DEVCTL) &
           PCI_EXP_DEVCTL_BCR_FLR;
}

static void vhfi_write_config(PCIDevice *pci, uint32_t addr, uint32_t value,
                              int length)
{
    VhfiState *s = VHFI(pci);

    pci_default_write_config(pci, addr, value, length);
    if (s->adapter && range_covers_byte(addr, length, PCI_COMMAND) &&
        !(pci_get_word(pci->config + PCI_COMMAND) & PCI_COMMAND_MASTER)) {
        vhfi_adapter_bus_master_off(s->adapter);
    }
    /*
     * Another CPU can unplug the device while we wait for the lock, so wait
     * here.  The PCI core goes on to use the configuration space after a reset.
     */
    if (vhfi_function_reset_requested(pci) && vhfi_lock(s)) {
        s->in_function_reset = true;
        pcie_cap_flr_write_config(pci, addr, value, length);
        s->in_function_reset = false;
        vhfi_unlock(s);
    }
}

static bool vhfi_create_model(VhfiState *s, Error **errp)
{
    VhfiHost host = {
        .opaque = &s->thread_dma,
        .read = vhfi_dma_from_guest,
        .write = vhfi_dma_to_guest,
        .store = vhfi_dma_store_to_guest,
        .interrupt = vhfi_host_interrupt,
        .guest_error = vhfi_host_guest_error,
    };
    uint64_t guid = s->guid ? s->guid : VHFI_GUID_BASE + s->lid;
    GError *error = NULL;

    s->port = vhfi_port_new(&s->port_config, &error);
    if (s->port) {
        s->adapter = vhfi_adapter_new(&host, s->port, s->lid, guid, &error);
    }
    /* A real CPU copies faster than it can leave the guest and return. */
    if (s->adapter && tcg_enabled()) {
        host.opaque = &s->register_dma;
        vhfi_adapter_offer_join(s->adapter, &host);
    }
    vhfi_propagate_error(errp, error);
    return s->adapter;
}

static void vhfi_destroy_model(VhfiState *s)
{
    g_clear_pointer(&s->adapter, vhfi_adapter_free);
    g_clear_pointer(&s->port, vhfi_port_free);
}

static bool vhfi_init_function(VhfiState *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);

    if (msix_init_exclusive_bar(pci, VHFI_MSIX_VECTORS, VHFI_MSIX_BAR, errp)) {
        return false;
    }
    msix_vector_use(pci, VHFI_VECTOR);
    memory_region_init_io(&s->registers, OBJECT(s), &vhfi_register_ops, s,
                          "vhfi-registers", VHFI_REG_BAR_SIZE);
    pci_register_bar(pci, VHFI_REG_BAR,
                     PCI_BASE_ADDRESS_SPACE_MEMORY |
                     PCI_BASE_ADDRESS_MEM_TYPE_64, &s->registers);
    if (tcg_enabled()) {
        memory_region_init_io(&s->busy_poll, OBJECT(s), &vhfi_busy_poll_ops, s,
                              "vhfi-busy-poll", VHFI_PAGE_SIZE);
        pci_register_bar(pci, VHFI_BUSY_POLL_BAR, PCI_BASE_ADDRESS_SPACE_MEMORY,
                         &s->busy_poll);
        /* Other CPUs get in while these drop the big lock.  DMA cannot. */
        s->busy_poll.disable_reentrancy_guard = true;
        s->registers.disable_reentrancy_guard = true;
    }
    if (pci_bus_is_express(pci_get_bus(pci)) &&
        pcie_endpoint_cap_init(pci, 0) > 0) {
        pcie_cap_flr_init(pci);
    }
    return true;
}

static void vhfi_realize(PCIDevice *pci, Error **errp)
{
    VhfiState *s = VHFI(pci);

    if (s->lid >= VHFI_LID_MULTICAST_BASE) {
        error_setg(errp, "lid must be at most %u", VHFI_LID_MULTICAST_BASE - 1);
        return;
    }
    if (s->port_config.listen && !s->port_config.cable) {
        error_setg(errp, "listen=on needs a cable");
        return;
    }
    if (!vhfi_create_model(s, errp) || !vhfi_init_function(s, errp)) {
        vhfi_destroy_model(s);
        return;
    }
    vhfi_adapter_set_paused(s->adapter, !runstate_is_running());
    s->vm_state = qemu_add_vm_change_state_handler(vhfi_vm_state_changed, s);
    s->notify_later = qemu_bh_new_guarded(vhfi_notify, s,
                                          &DEVICE(s)->mem_reentrancy_guard);
    vhfi_thread_start(s);
}

static void vhfi_unrealize(PCIDevice *pci)
{
    VhfiState *s = VHFI(pci);

    vhfi_thread_stop(s);
    qemu_bh_delete(s->notify_later);
    qemu_del_vm_change_state_handler(s->vm_state);
    vhfi_destroy_model(s);
    if (pci->exp.exp_cap) {
        pcie_cap_exit(pci);
    }
    msix_unuse_all_vectors(pci);
    msix_uninit_exclusive_bar(pci);
}

static void vhfi_instance_init(Object *obj)
{
    VhfiState *s = VHFI(obj);

    s->thread_dma.device = s;
    s->register_dma.device = s;
    qemu_mutex_init(&s->lock);
    qemu_cond_init(&s->released);
}

static void vhfi_instance_finalize(Object *obj)
{
    VhfiState *s = VHFI(obj);

    qemu_cond_destroy(&s->released);
    qemu_mutex_destroy(&s->lock);
}

static const Property vhfi_properties[] = {
    DEFINE_PROP_UINT16("lid", VhfiState, lid, 1),
    DEFINE_PROP_UINT64("guid", VhfiState, guid, 0),
    DEFINE_PROP_STRING("cable", VhfiState, port_config.cable),
    DEFINE_PROP_BOOL("listen", VhfiState, port_config.listen, false),
    DEFINE_PROP_STRING("fault", VhfiState, port_config.faults),
    DEFINE_PROP_STRING("capture", VhfiState, port_config.capture),
    DEFINE_PROP_BOOL("capture-rx", VhfiState, port_config.capture_rx, false),
    DEFINE_PROP_UINT32("snaplen", VhfiState, port_config.snaplen, 0),
    DEFINE_PROP_UINT64("link-rate", VhfiState, port_config.link_rate, 0),
};

static const VMStateDescription vhfi_vmstate = {
    .name = TYPE_VHFI,
    .unmigratable = true,
};

static void vhfi_class_init(ObjectClass *class, VhfiClassData data)
{
    DeviceClass *dc = DEVICE_CLASS(class);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(class);
    ResettableClass *rc = RESETTABLE_CLASS(class);

    pc->realize = vhfi_realize;
    pc->exit = vhfi_unrealize;
    pc->config_write = vhfi_write_config;
    pc->vendor_id = VHFI_PCI_VENDOR;
    pc->device_id = VHFI_PCI_DEVICE;
    pc->class_id = VHFI_PCI_CLASS;
    rc->phases.hold = vhfi_reset_hold;
    dc->desc = "Virtual host fabric interface (RDMA adapter)";
    dc->vmsd = &vhfi_vmstate;
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    device_class_set_props(dc, vhfi_properties);
    vhfi_add_controls(class);
}

static const TypeInfo vhfi_types[] = {
    {
        .name = TYPE_VHFI,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(VhfiState),
        .instance_init = vhfi_instance_init,
        .instance_finalize = vhfi_instance_finalize,
        .class_init = vhfi_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { }
        },
    },
};

DEFINE_TYPES(vhfi_types)
