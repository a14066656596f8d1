/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_PORT_H
#define VHFI_PORT_H

#include <rdma/rdma_vt.h>

#define VHFI_PORT_NUM	1
#define VHFI_NUM_PKEYS	RVT_MAX_PKEY_VALUES

struct vhfi_dev;

struct vhfi_port {
	struct rvt_ibport rvp;
	u16 pkeys[VHFI_NUM_PKEYS];
	__be64 guid;
	u16 lid;
	/* The service lock guards changes to the rest. */
	enum ib_port_state state;
	u32 link_changes;
	bool watch_link;
};

void vhfi_port_init(struct vhfi_dev *dev);
void vhfi_port_watch_link(struct vhfi_dev *dev, bool watch);
void vhfi_port_check_link(struct vhfi_dev *dev);
bool vhfi_pkeys_match(u16 a, u16 b);

#endif /* VHFI_PORT_H */
