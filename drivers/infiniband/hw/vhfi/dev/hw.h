/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The device's registers and rings.  Nothing here knows of QPs.
 *
 * The send ring and the command register may be used from any context with
 * interrupts off.  Reaping and receiving have one caller, the service pass.
 */
#ifndef VHFI_DEV_HW_H
#define VHFI_DEV_HW_H

#include <linux/pci.h>
#include <vhfi/device.h>

#include "memory.h"

#define VHFI_SEND_ENTRIES	512
#define VHFI_RECV_ENTRIES	256

/* A descriptor, from when it is being built until it has retired. */
struct vhfi_hw_work {
	enum vhfi_desc_type type;
	u16 flags;
	union {
		struct vhfi_desc_send send;
		struct vhfi_desc_slot slot;
	};
};

struct vhfi_send_ring {
	struct vhfi_desc *descs;
	dma_addr_t dma;
	struct vhfi_hw_work *works[VHFI_SEND_ENTRIES];
	spinlock_t lock;	/* posted, announced and the entries between */
	u32 posted;
	u32 announced;
	u32 reaped;
};

struct vhfi_recv_ring {
	struct vhfi_recv_entry *entries;
	dma_addr_t dma;
	u32 consumed;
};

struct vhfi_hw {
	struct pci_dev *pdev;
	void __iomem *regs;
	struct vhfi_status *status;
	dma_addr_t status_dma;
	spinlock_t command_lock;	/* the command register */
	/* The device does no DMA, so whatever is posted counts as retired. */
	bool stopped;
	struct vhfi_send_ring send;
	struct vhfi_recv_ring recv;
	struct vhfi_memory memory;
};

int vhfi_hw_init(struct vhfi_hw *hw, struct pci_dev *pdev);
int vhfi_hw_start(struct vhfi_hw *hw);
void vhfi_hw_stop(struct vhfi_hw *hw);
void vhfi_hw_acknowledge(struct vhfi_hw *hw, bool arm);
u64 vhfi_hw_guid(struct vhfi_hw *hw);
u16 vhfi_hw_lid(struct vhfi_hw *hw);
void vhfi_hw_set_lid(struct vhfi_hw *hw, u16 lid);
u32 vhfi_hw_link_changes(struct vhfi_hw *hw);
u64 vhfi_hw_counter(struct vhfi_hw *hw, enum vhfi_device_counter counter);
void vhfi_hw_report_drops(struct vhfi_hw *hw, bool report);
u32 vhfi_hw_flow_psn(struct vhfi_hw *hw, u8 flow);
void vhfi_hw_sync(struct vhfi_hw *hw);
void vhfi_hw_revoke_flow(struct vhfi_hw *hw, u8 flow);

void vhfi_hw_post(struct vhfi_hw *hw, struct vhfi_hw_work *work,
		  const struct vhfi_mapping *map);
void vhfi_hw_doorbell(struct vhfi_hw *hw);
bool vhfi_hw_needs_reaping(struct vhfi_hw *hw);
void vhfi_hw_await_sends(struct vhfi_hw *hw);
struct vhfi_hw_work *vhfi_hw_reap(struct vhfi_hw *hw);

u32 vhfi_hw_recv_pending(struct vhfi_hw *hw);
const struct vhfi_recv_entry *vhfi_hw_recv_next(struct vhfi_hw *hw);

#endif /* VHFI_DEV_HW_H */
