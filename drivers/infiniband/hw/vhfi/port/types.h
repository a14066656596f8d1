/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_PORT_TYPES_H
#define VHFI_PORT_TYPES_H

#include <rdma/rdma_vt.h>

#define VHFI_PORT_NUM	1
#define VHFI_LINK_LOCAL_PREFIX	cpu_to_be64(0xfe80000000000000ULL)
#define VHFI_NUM_PKEYS	RVT_MAX_PKEY_VALUES

enum vhfi_pma_counter {
	VHFI_PMA_LINK_DOWNED,
	VHFI_PMA_RCV_ERRORS,
	VHFI_PMA_XMIT_DISCARDS,
	VHFI_PMA_RCV_CONSTRAINT,
	VHFI_PMA_XMIT_DATA,
	VHFI_PMA_RCV_DATA,
	VHFI_PMA_XMIT_PACKETS,
	VHFI_PMA_RCV_PACKETS,
	VHFI_PMA_COUNTERS
};

/* Each counter's value when it was last cleared, in PortCounters and PortCountersExtended. */
struct vhfi_pma {
	u64 cleared[VHFI_PMA_COUNTERS];
	u64 cleared_extended[VHFI_PMA_COUNTERS];
};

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

#endif /* VHFI_PORT_TYPES_H */
