/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_PORT_H
#define VHFI_PORT_H

#include <rdma/rdma_vt.h>

#include "mad/mad.h"

#define VHFI_PORT_NUM	1
#define VHFI_NUM_PKEYS	RVT_MAX_PKEY_VALUES

struct vhfi_dev;

/* rvp.lock guards changes, with interrupts off.  The data path reads without it. */
struct vhfi_port {
	struct rvt_ibport rvp;
	u16 pkeys[VHFI_NUM_PKEYS];
	__be64 guid;
	u16 lid;
	enum ib_port_state state;
	u32 link_changes;
	bool registered;
	u8 error_thresholds;
	struct vhfi_pma pma;
};

static inline union ib_gid vhfi_port_gid(const struct vhfi_port *port)
{
	return (union ib_gid) {
		.global.subnet_prefix = port->rvp.gid_prefix,
		.global.interface_id = port->guid,
	};
}

static inline u8 vhfi_port_phys_state(enum ib_port_state state)
{
	return state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING : IB_PORT_PHYS_STATE_LINK_UP;
}

void vhfi_port_init(struct vhfi_dev *dev);
void vhfi_port_set_registered(struct vhfi_dev *dev, bool registered);
void vhfi_port_event(struct vhfi_dev *dev, enum ib_event_type type);
void vhfi_port_set_state(struct vhfi_dev *dev, enum ib_port_state state);
void vhfi_port_check_link(struct vhfi_dev *dev);
bool vhfi_pkeys_match(u16 a, u16 b);

#endif /* VHFI_PORT_H */
