/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Register accesses.  They run in the guest's threads, so they touch only
 * atomic values and leave all work but copies to the owner.
 */
#include "core/copy.h"
#include "core/state.h"

static bool is_in_array(uint64_t offset, unsigned base, unsigned count,
                        unsigned width)
{
    return offset >= base && offset < base + count * width;
}

static bool is_flow(uint64_t offset)
{
    return is_in_array(offset, VHFI_REG_FLOWS, VHFI_FLOWS, sizeof(uint32_t));
}

static bool is_counter(uint64_t offset)
{
    return is_in_array(offset, VHFI_REG_COUNTERS, VHFI_NUM_DEVICE_COUNTERS,
                       sizeof(uint64_t));
}

static bool read32(VhfiAdapter *adapter, uint64_t offset, uint64_t *value)
{
    if (is_flow(offset)) {
        unsigned flow = (offset - VHFI_REG_FLOWS) / sizeof(uint32_t);

        *value = adapter->tid.flows[flow].expected;
        return true;
    }
    switch (offset) {
    case VHFI_REG_VERSION:
        *value = VHFI_INTERFACE_VERSION;
        return true;
    case VHFI_REG_LID:
        *value = vhfi_port_lid(adapter->port);
        return true;
    case VHFI_REG_COMMAND:
        *value = (uint32_t)adapter->regs.command;
        return true;
    case VHFI_REG_ERROR:
        *value = adapter->regs.error;
        return true;
    default:
        return false;
    }
}

static bool read64(VhfiAdapter *adapter, uint64_t offset, uint64_t *value)
{
    if (is_counter(offset)) {
        unsigned counter = (offset - VHFI_REG_COUNTERS) / sizeof(uint64_t);

        *value = adapter->counters->values[counter];
        return true;
    }
    if (offset == VHFI_REG_GUID) {
        *value = adapter->guid;
        return true;
    }
    return false;
}

bool vhfi_adapter_read(VhfiAdapter *adapter, uint64_t offset, unsigned size,
                       uint64_t *value)
{
    *value = 0;
    if (size == sizeof(uint32_t) && offset % size == 0) {
        return read32(adapter, offset, value);
    }
    if (size == sizeof(uint64_t) && offset % size == 0) {
        return read64(adapter, offset, value);
    }
    return false;
}

bool vhfi_adapter_is_armed(const VhfiAdapter *adapter)
{
    return adapter->regs.armed;
}

void vhfi_adapter_bus_master_off(VhfiAdapter *adapter)
{
    adapter->regs.bus_master_lost = true;
    vhfi_adapter_wake(adapter);
}

static void write_command(VhfiAdapter *adapter, uint32_t command)
{
    VhfiRegisters *regs = &adapter->regs;

    if (command) {
        regs->command = (uint64_t)regs->send_posted << 32 | command;
        vhfi_adapter_wake(adapter);
    }
}

/* Most of these writes give the owner no work, so they do not wake it. */
static void write_consumed(VhfiAdapter *adapter, uint32_t consumed, bool arm)
{
    VhfiRegisters *regs = &adapter->regs;

    regs->consumed = consumed;
    if (arm) {
        regs->armed = true;
    }
    if (regs->wants_recv_room || (regs->armed && consumed != regs->caught_up)) {
        vhfi_adapter_wake(adapter);
    }
}

static bool write32(VhfiAdapter *adapter, uint64_t offset, uint32_t value)
{
    switch (offset) {
    case VHFI_REG_LID:
        vhfi_port_set_lid(adapter->port, value);
        return true;
    case VHFI_REG_SEND_ENTRIES:
        adapter->regs.send_entries = value;
        return true;
    case VHFI_REG_RECV_ENTRIES:
        adapter->regs.recv_entries = value;
        return true;
    case VHFI_REG_COMMAND:
        write_command(adapter, value);
        return true;
    case VHFI_REG_SEND_POSTED:
        adapter->regs.send_posted = value;
        vhfi_adapter_wake(adapter);
        return true;
    case VHFI_REG_REPORT_DROPS:
        adapter->record->reports.wanted = value;
        return true;
    case VHFI_REG_CONSUMED:
    case VHFI_REG_ARM:
        write_consumed(adapter, value, offset == VHFI_REG_ARM);
        return true;
    default:
        return false;
    }
}

static bool write_copy(const VhfiHost *host, uint64_t addr)
{
    const char *error = host->read ? vhfi_copy_execute(host, addr) : NULL;

    if (error) {
        g_autofree char *message = g_strconcat("copy: ", error, NULL);

        host->guest_error(host->opaque, message);
    }
    return host->read;
}

static bool write64(VhfiAdapter *adapter, uint64_t offset, uint64_t value)
{
    switch (offset) {
    case VHFI_REG_STATUS_ADDR:
        adapter->regs.status_addr = value;
        return true;
    case VHFI_REG_SEND_ADDR:
        adapter->regs.send_addr = value;
        return true;
    case VHFI_REG_RECV_ADDR:
        adapter->regs.recv_addr = value;
        return true;
    case VHFI_REG_COPY:
        return write_copy(&adapter->register_host, value);
    default:
        return false;
    }
}

bool vhfi_adapter_write(VhfiAdapter *adapter, uint64_t offset, unsigned size,
                        uint64_t value)
{
    if (size == sizeof(uint32_t)) {
        return write32(adapter, offset, value);
    }
    return size == sizeof(uint64_t) && write64(adapter, offset, value);
}
