/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The adapter: everything between the registers and the port.
 *
 * One thread at a time owns its state, normally the device thread.  Register
 * accesses, vhfi_adapter_bus_master_off() and vhfi_adapter_wake() may come from
 * another thread, one at a time, and never wait for the owner.
 */
#ifndef VHFI_CORE_ADAPTER_H
#define VHFI_CORE_ADAPTER_H

#include "core/host.h"
#include "link/port.h"

typedef struct VhfiAdapter VhfiAdapter;

/* @port remains the caller's, and must outlive the adapter. */
VhfiAdapter *vhfi_adapter_new(const VhfiHost *host, VhfiPort *port,
                              uint16_t lid, uint64_t guid, GError **error);
void vhfi_adapter_free(VhfiAdapter *adapter);
/*
 * Offers VHFI_FEATURE_JOIN; call it before the first step.  A write to
 * VHFI_REG_COPY then uses @host, in the writer's thread, and never interrupts.
 */
void vhfi_adapter_offer_join(VhfiAdapter *adapter, const VhfiHost *host);

/* Both return false for an access that names no register. */
bool vhfi_adapter_read(VhfiAdapter *adapter, uint64_t offset, unsigned size,
                       uint64_t *value);
bool vhfi_adapter_write(VhfiAdapter *adapter, uint64_t offset, unsigned size,
                        uint64_t value);
/* The driver polls with the interrupt disarmed. */
bool vhfi_adapter_is_armed(const VhfiAdapter *adapter);
/* Halts the adapter if it is started, even if bus mastering soon returns. */
void vhfi_adapter_bus_master_off(VhfiAdapter *adapter);
/* Ends the owner's sleep.  Costs no system call if it is awake. */
void vhfi_adapter_wake(VhfiAdapter *adapter);

/* Only the owner may call the remaining functions. */
void vhfi_adapter_reset(VhfiAdapter *adapter);
/* A paused adapter keeps its link up, and does no DMA or interrupts. */
void vhfi_adapter_set_paused(VhfiAdapter *adapter, bool paused);

/* Returns whether packets arrive in bursts, and not as single requests. */
bool vhfi_adapter_is_streaming(const VhfiAdapter *adapter);

/* Does one bounded batch of work.  Returns whether there was any. */
bool vhfi_adapter_step(VhfiAdapter *adapter, int64_t now);
/*
 * Does one step.  Returns true if the owner should call again at once.
 * Otherwise the owner should sleep on @wait, and then call
 * vhfi_adapter_finish_wait().
 */
bool vhfi_adapter_work(VhfiAdapter *adapter, VhfiWait *wait);
void vhfi_adapter_finish_wait(VhfiAdapter *adapter, const VhfiWait *wait);
/* Wakes an earlier owner, whose wait this one has finished for it. */
void vhfi_adapter_end_sleep(VhfiAdapter *adapter);

#endif
