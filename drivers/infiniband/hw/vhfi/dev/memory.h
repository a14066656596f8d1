/* SPDX-License-Identifier: GPL-2.0 */
/* Naming memory to the device: page lists and extents. */
#ifndef VHFI_DEV_MEMORY_H
#define VHFI_DEV_MEMORY_H

#include <linux/dma-mapping.h>
#include <linux/hashtable.h>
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
struct vhfi_piece {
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
	struct vhfi_piece pieces[VHFI_MAX_EXTENTS];
};

/* A stretch of the bytes that a list of SGEs holds. */
struct vhfi_span {
	const struct rvt_sge *sges;
	u32 offset;
	u32 length;
};

struct vhfi_page_list;

void vhfi_memory_init(struct vhfi_memory *memory, struct device *dev);
int vhfi_page_list_create(struct vhfi_memory *memory, struct ib_mr *ibmr,
			  struct rvt_mregion *mr);
struct vhfi_page_list *vhfi_page_list_of(struct vhfi_memory *memory, struct ib_mr *ibmr);
void vhfi_page_list_destroy(struct vhfi_memory *memory, struct vhfi_page_list *list);

int vhfi_map(struct vhfi_memory *memory, struct vhfi_mapping *map,
	     struct vhfi_span span, u32 mtu, enum dma_data_direction direction);
void vhfi_unmap(struct vhfi_memory *memory, struct vhfi_mapping *map);

#endif /* VHFI_DEV_MEMORY_H */
