/* SPDX-License-Identifier: GPL-2.0-only */
/* Commands, the work loop, sleeping and waking. */
#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include "core/state.h"
#include "link/error.h"

#define RING_ALIGNMENT 8

static bool is_ring_size(uint32_t entries)
{
    return entries && entries <= VHFI_MAX_RING_ENTRIES &&
           !(entries & (entries - 1));
}

static void start(VhfiAdapter *adapter)
{
    VhfiRegisters *regs = &adapter->regs;
    uint64_t status_addr = regs->status_addr;

    vhfi_stop(adapter);
    regs->error = VHFI_ERROR_NONE;
    regs->send_posted = 0;
    regs->consumed = 0;
    adapter->send.addr = regs->send_addr;
    adapter->send.entries = regs->send_entries;
    adapter->receive.addr = regs->recv_addr;
    adapter->receive.entries = regs->recv_entries;

    if (!is_ring_size(adapter->send.entries) ||
        !is_ring_size(adapter->receive.entries)) {
        vhfi_halt(adapter, VHFI_ERROR_RING_SIZE, "bad ring size");
    } else if ((status_addr | adapter->send.addr | adapter->receive.addr) %
               RING_ALIGNMENT) {
        vhfi_halt(adapter, VHFI_ERROR_RING_DMA,
                  "a ring or the status block is misaligned");
    } else {
        adapter->started = true;
        vhfi_interrupt_start(adapter, status_addr);
    }
}

static void revoke_flow(VhfiAdapter *adapter, unsigned flow, uint32_t posted)
{
    if (flow >= VHFI_FLOWS) {
        vhfi_halt(adapter, VHFI_ERROR_COMMAND, "no such flow to revoke");
    } else if (adapter->started) {
        vhfi_tid_revoke(&adapter->tid, flow);
        vhfi_reorder_discard(&adapter->reorder, flow);
        vhfi_send_revoke(&adapter->send, flow, posted);
    }
}

/* An idle adapter does no DMA that could fail, so it has to be told. */
static void check_bus_master(VhfiAdapter *adapter)
{
    if (adapter->regs.bus_master_lost &&
        atomic_exchange(&adapter->regs.bus_master_lost, false) &&
        adapter->started) {
        vhfi_halt(adapter, VHFI_ERROR_RING_DMA, "bus mastering was disabled");
    }
}

static bool execute_command(VhfiAdapter *adapter, uint64_t command)
{
    if (!command) {
        return false;
    }
    switch (VHFI_FIELD_GET(VHFI_COMMAND_OP, command)) {
    case VHFI_CMD_START:
        start(adapter);
        break;
    case VHFI_CMD_STOP:
        vhfi_stop(adapter);
        break;
    case VHFI_CMD_REVOKE:
        revoke_flow(adapter, VHFI_FIELD_GET(VHFI_COMMAND_FLOW, command),
                    command >> 32);
        break;
    case VHFI_CMD_SYNC:
        break;
    default:
        vhfi_halt(adapter, VHFI_ERROR_COMMAND, "unknown command");
        break;
    }
    /* A command written meanwhile stays for the next step. */
    atomic_compare_exchange_strong(&adapter->regs.command, &command, 0);
    return true;
}

static bool serve_guest(VhfiAdapter *adapter)
{
    /* Read this first, or an earlier loss of bus mastering could undo START. */
    uint64_t command = adapter->regs.command;
    bool worked;

    check_bus_master(adapter);
    worked = execute_command(adapter, command);
    /* Sending comes first, so that a slot just posted is there for its data. */
    worked |= vhfi_send_batch(adapter);
    worked |= vhfi_receive_batch(adapter);
    worked |= vhfi_port_flush(adapter->port);
    vhfi_interrupt_update(adapter);
    return worked;
}

bool vhfi_adapter_step(VhfiAdapter *adapter, int64_t now)
{
    bool worked;

    adapter->now = now;
    vhfi_port_begin(adapter->port, now);
    worked = adapter->paused ? vhfi_port_flush(adapter->port)
                             : serve_guest(adapter);
    /* A halt takes the link down here, where no packet points into a ring. */
    worked |= vhfi_port_set_enabled(adapter->port, !adapter->regs.error);
    return worked;
}

/*
 * A producer stores its work and then checks the sleeping flag.  We set the
 * flag and then check for work, so no wake-up is lost.
 */
bool vhfi_adapter_work(VhfiAdapter *adapter, VhfiWait *wait)
{
    int64_t now = g_get_monotonic_time();

    if (vhfi_adapter_step(adapter, now)) {
        return true;
    }
    vhfi_wait_init(wait);
    adapter->regs.sleeping = true;
    vhfi_port_request_wake_up(adapter->port);
    if (vhfi_adapter_step(adapter, now)) {
        vhfi_adapter_finish_wait(adapter, wait);
        return true;
    }
    vhfi_wait_for_fd(wait, adapter->doorbell);
    vhfi_port_prepare_wait(adapter->port, wait);
    if (!adapter->paused) {
        int64_t probe_due = vhfi_reorder_probe_due(&adapter->reorder);

        vhfi_wait_until(wait, adapter->interrupt.deadline);
        /* A probe that is overdue waits for room in the receive ring. */
        vhfi_wait_until(wait, probe_due > now ? probe_due : VHFI_NEVER);
    }
    return false;
}

void vhfi_adapter_finish_wait(VhfiAdapter *adapter, const VhfiWait *wait)
{
    eventfd_t rings;

    adapter->regs.sleeping = false;
    if (vhfi_wait_saw(wait, adapter->doorbell)) {
        eventfd_read(adapter->doorbell, &rings);
    }
    vhfi_port_finish_wait(adapter->port, wait);
}

void vhfi_adapter_wake(VhfiAdapter *adapter)
{
    if (adapter->regs.sleeping &&
        atomic_exchange(&adapter->regs.sleeping, false)) {
        vhfi_adapter_end_sleep(adapter);
    }
}

void vhfi_adapter_end_sleep(VhfiAdapter *adapter)
{
    eventfd_write(adapter->doorbell, 1);
}

bool vhfi_adapter_is_streaming(const VhfiAdapter *adapter)
{
    return adapter->interrupt.streaming || vhfi_port_is_busy(adapter->port);
}

void vhfi_adapter_set_paused(VhfiAdapter *adapter, bool paused)
{
    adapter->paused = paused;
    vhfi_port_restart_lifetimes(adapter->port);
}

void vhfi_adapter_reset(VhfiAdapter *adapter)
{
    VhfiRegisters *regs = &adapter->regs;

    vhfi_stop(adapter);
    regs->status_addr = 0;
    regs->send_addr = 0;
    regs->recv_addr = 0;
    regs->send_entries = 0;
    regs->recv_entries = 0;
    regs->command = 0;
    regs->error = VHFI_ERROR_NONE;
    vhfi_port_set_lid(adapter->port, adapter->preset_lid);
}

VhfiAdapter *vhfi_adapter_new(const VhfiHost *host, VhfiPort *port,
                              uint16_t lid, uint64_t guid, GError **error)
{
    int doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    VhfiAdapter *adapter;

    if (doorbell < 0) {
        vhfi_set_error(error, "cannot create an eventfd: %s",
                       g_strerror(errno));
        return NULL;
    }
    adapter = g_new0(VhfiAdapter, 1);
    adapter->host = *host;
    adapter->port = port;
    adapter->counters = vhfi_port_counters(port);
    adapter->record = vhfi_port_record(port);
    adapter->reorder.record = adapter->record;
    adapter->preset_lid = lid;
    adapter->guid = guid;
    adapter->doorbell = doorbell;
    vhfi_adapter_reset(adapter);
    return adapter;
}

void vhfi_adapter_offer_join(VhfiAdapter *adapter, const VhfiHost *host)
{
    adapter->register_host = *host;
}

void vhfi_adapter_free(VhfiAdapter *adapter)
{
    vhfi_stop(adapter);
    close(adapter->doorbell);
    g_free(adapter);
}
