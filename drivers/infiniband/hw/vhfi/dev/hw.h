/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The device's registers and rings.  Nothing here knows about QPs.
 *
 * The send ring and the command register may be used from any context with interrupts off.
 * Only the poll loop completes descriptors and takes entries from the receive ring.
 */
#ifndef VHFI_DEV_HW_H
#define VHFI_DEV_HW_H

#include "dev/memory.h"

int vhfi_hw_init(struct vhfi_hw *hw, struct pci_dev *pdev);
int vhfi_hw_start(struct vhfi_hw *hw);
void vhfi_hw_stop(struct vhfi_hw *hw);
bool vhfi_hw_has_failed(struct vhfi_hw *hw);
void vhfi_hw_acknowledge(struct vhfi_hw *hw, bool arm);
bool vhfi_hw_has_feature(struct vhfi_hw *hw, u32 feature);
u64 vhfi_hw_guid(struct vhfi_hw *hw);
u16 vhfi_hw_lid(struct vhfi_hw *hw);
void vhfi_hw_set_lid(struct vhfi_hw *hw, u16 lid);
u32 vhfi_hw_link_changes(struct vhfi_hw *hw);
u64 vhfi_hw_counter(struct vhfi_hw *hw, enum vhfi_device_counter counter);
u32 vhfi_hw_flow_psn(struct vhfi_hw *hw, u8 flow);
void vhfi_hw_sync(struct vhfi_hw *hw);
void vhfi_hw_revoke_flow(struct vhfi_hw *hw, u8 flow);

int vhfi_drop_event_enable(void);
void vhfi_drop_event_disable(void);
void vhfi_hw_add_reporter(struct vhfi_hw *hw);
void vhfi_hw_remove_reporter(struct vhfi_hw *hw);

void vhfi_hw_post(struct vhfi_hw *hw, struct vhfi_hw_desc *work,
		  const struct vhfi_mapping *map);
void vhfi_hw_doorbell(struct vhfi_hw *hw);
bool vhfi_hw_needs_poll(struct vhfi_hw *hw);
void vhfi_hw_await_sends(struct vhfi_hw *hw);
struct vhfi_hw_desc *vhfi_hw_next_completed(struct vhfi_hw *hw);

u32 vhfi_hw_recv_posted(struct vhfi_hw *hw);
bool vhfi_hw_recv_reached(struct vhfi_hw *hw, u32 posted);
u32 vhfi_hw_recv_pending(struct vhfi_hw *hw);
const struct vhfi_recv_entry *vhfi_hw_recv_peek(struct vhfi_hw *hw);
void vhfi_hw_recv_consume(struct vhfi_hw *hw, u32 entries);
bool vhfi_hw_copy_joined(struct vhfi_hw *hw, const void *payload, struct vhfi_span to, u32 mtu);

#endif /* VHFI_DEV_HW_H */
