/* SPDX-License-Identifier: GPL-2.0 */
/* Mapping memory for the device: page lists and extents. */
#ifndef VHFI_DEV_MEMORY_H
#define VHFI_DEV_MEMORY_H

#include "dev/types.h"

struct vhfi_page_list;

void vhfi_memory_init(struct vhfi_memory *memory, struct device *dev);
int vhfi_memory_check_coherent(struct device *dev);
int vhfi_page_list_create(struct vhfi_memory *memory, struct ib_mr *ibmr,
			  struct rvt_mregion *mr);
struct vhfi_page_list *vhfi_page_list_of(struct vhfi_memory *memory, struct ib_mr *ibmr);
bool vhfi_page_list_is_writable(const struct vhfi_page_list *list);
void vhfi_page_list_destroy(struct vhfi_memory *memory, struct vhfi_page_list *list);

int vhfi_map(struct vhfi_memory *memory, struct vhfi_mapping *map,
	     struct vhfi_span span, u32 mtu, enum dma_data_direction direction);
void vhfi_fill_extents(struct vhfi_desc *desc, const struct vhfi_mapping *map);
void vhfi_unmap(struct vhfi_memory *memory, struct vhfi_mapping *map);

#endif /* VHFI_DEV_MEMORY_H */
