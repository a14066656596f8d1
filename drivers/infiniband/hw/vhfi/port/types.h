/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_PORT_TYPES_H
#define VHFI_PORT_TYPES_H

#include <rdma/ib_mad.h>
#include <rdma/rdma_vt.h>
#include <vhfi/abi.h>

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
	VHFI_PMA_XMIT_WAIT,
	VHFI_PMA_COUNTERS
};

/* Each counter's value when it was last cleared, in PortCounters and PortCountersExtended. */
struct vhfi_pma {
	u64 cleared[VHFI_PMA_COUNTERS];
	u64 cleared_extended[VHFI_PMA_COUNTERS];
};

enum vhfi_trap_kind {
	VHFI_TRAP_CAP_MASK,
	VHFI_TRAP_NODE_DESC,
	VHFI_TRAP_MKEY,
	VHFI_TRAP_PKEY,
	VHFI_TRAP_QKEY,
	VHFI_TRAP_KINDS
};

struct vhfi_trap {
	struct ib_mad_notice_attr notice;
	u32 tid;
	bool pending;
};

struct vhfi_traps {
	struct ib_mad_agent *agent;	/* NULL while the port has no QP0 */
	struct delayed_work work;
	struct vhfi_trap latest[VHFI_TRAP_KINDS];
	enum vhfi_trap_kind turn;
	u32 last_tid;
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
	bool rejoining;			/* see rejoin.c */
	u8 error_thresholds;
	struct vhfi_pma pma;
	struct vhfi_traps traps;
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
