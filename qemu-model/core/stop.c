/* SPDX-License-Identifier: GPL-2.0-only */
/* Logging guest errors, and stopping the adapter on request or on error. */
#include "core/state.h"

void vhfi_guest_error(VhfiAdapter *adapter, const char *format, ...)
{
    char message[160];
    va_list args;

    va_start(args, format);
    g_vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    adapter->host.guest_error(adapter->host.opaque, message);
}

void vhfi_stop(VhfiAdapter *adapter)
{
    /* No packet waits for the port any more. */
    vhfi_port_restart_lifetimes(adapter->port);
    adapter->started = false;
    adapter->send = (VhfiSend) { 0 };
    adapter->receive = (VhfiReceive) { 0 };
    adapter->record->reports.wanted = false;
    vhfi_reports_discard(&adapter->record->reports);
    g_free(adapter->interrupt.completed_at);
    adapter->interrupt = (VhfiInterrupt) { .deadline = VHFI_NEVER };
    adapter->regs.armed = false;
    vhfi_tid_reset(&adapter->tid);
    vhfi_reorder_reset(&adapter->reorder);
}

void vhfi_halt(VhfiAdapter *adapter, enum vhfi_device_error error,
               const char *why)
{
    vhfi_guest_error(adapter, "stopped: %s", why);
    if (error == VHFI_ERROR_RING_DMA) {
        vhfi_count(adapter->counters, dma_errors, 1);
    }
    vhfi_stop(adapter);
    adapter->regs.error = error;
}
