/* SPDX-License-Identifier: GPL-2.0 */
/* The driver's view of the device: its rings, and memory that is mapped for it. */
#ifndef VHFI_DEV_TYPES_H
#define VHFI_DEV_TYPES_H

#include <linux/dma-mapping.h>
#include <linux/hashtable.h>
#include <linux/pci.h>
#include <rdma/rdma_vt.h>
#include <vhfi/device.h>

/*
 * One packet may touch two pages of every SGE, and one descriptor must hold
 * at least one packet.
 */
#define VHFI_MAX_SGE	(VHFI_MAX_EXTENTS / 2)

struct vhfi_memory {
	struct device *dev;
	spinlock_t lock;	/* changes to page_lists; readers use RCU */
	DECLARE_HASHTABLE(page_lists, 10);
};

/* The driver's copy of an extent. */
struct vhfi_dma_extent {
	union {
		dma_addr_t dma;
		void *vaddr;	/* of kernel memory, until it is mapped */
	};
	u32 length;
	u16 offset;
	bool paged;
};

/* The memory of one descriptor or slot. */
struct vhfi_mapping {
	u32 length;
	unsigned int count;
	enum dma_data_direction direction;
	struct vhfi_dma_extent extents[VHFI_MAX_EXTENTS];
};

/* A byte range within a list of SGEs. */
struct vhfi_span {
	const struct rvt_sge *sges;
	u32 offset;
	u32 length;
};

#define VHFI_SEND_ENTRIES	512
#define VHFI_RECV_ENTRIES	256

/* The driver's copy of a descriptor, from when it is built until it completes. */
struct vhfi_hw_desc {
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
	struct vhfi_hw_desc *works[VHFI_SEND_ENTRIES];
	spinlock_t lock;	/* posted, announced and the entries between */
	u32 posted;
	u32 announced;
	u32 completed;
};

struct vhfi_recv_ring {
	struct vhfi_recv_entry *entries;
	dma_addr_t dma;
	u32 consumed;
	/* For copying the payload of joined entries */
	struct vhfi_desc *copy;
	dma_addr_t copy_dma;
	struct vhfi_mapping copy_map;
};

struct vhfi_hw {
	struct pci_dev *pdev;
	void __iomem *regs;
	struct vhfi_status *status;
	dma_addr_t status_dma;
	spinlock_t command_lock;	/* the command register */
	/* The device does no DMA, so every posted descriptor counts as completed. */
	bool stopped;
	struct vhfi_send_ring send;
	struct vhfi_recv_ring recv;
	struct vhfi_memory memory;
	struct list_head reporter;	/* see drop_reports.c */
};

#endif /* VHFI_DEV_TYPES_H */
