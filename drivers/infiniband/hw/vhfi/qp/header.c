// SPDX-License-Identifier: GPL-2.0
/* The headers that every packet has.  The device fills in the lengths. */
#include <linux/moduleparam.h>

#include "qp.h"

/* This is defined below tid/, because a bit in every RC packet announces it. */
bool vhfi_tid_rdma = true;
module_param_named(tid_rdma, vhfi_tid_rdma, bool, 0644);
MODULE_PARM_DESC(tid_rdma, "Use and offer TID RDMA (default: on)");

static void vhfi_push_grh(struct vhfi_port *port, struct vhfi_tx *tx,
			  const struct ib_global_route *route)
{
	struct vhfi_grh *grh = vhfi_tx_push_common(tx, struct vhfi_grh);
	union ib_gid sgid = vhfi_port_gid(port);

	grh->version_class_flow = be32_encode_bits(VHFI_GRH_VERSION_IB, VHFI_GRH_VERSION) |
				  be32_encode_bits(route->traffic_class, VHFI_GRH_CLASS) |
				  be32_encode_bits(route->flow_label, VHFI_GRH_FLOW);
	grh->length = 0;
	grh->next = VHFI_GRH_NEXT_BTH;
	grh->hop_limit = route->hop_limit;
	memcpy(grh->sgid, sgid.raw, sizeof(grh->sgid));
	memcpy(grh->dgid, route->dgid.raw, sizeof(grh->dgid));
}

/* Starts the descriptor's header, as far as the BTH. */
struct vhfi_bth *vhfi_tx_address(struct vhfi_dev *dev, struct vhfi_tx *tx,
				 const struct vhfi_address *to, u8 opcode, u32 psn)
{
	bool global = rdma_ah_get_ah_flags(to->ah) & IB_AH_GRH;
	struct vhfi_desc_send *send = &tx->work.send;
	u16 dlid = rdma_ah_get_dlid(to->ah);
	struct vhfi_bth *bth;

	send->mtu = cpu_to_le16(VHFI_MAX_MTU);
	send->common_len = 0;
	send->first_len = 0;
	send->last_len = 0;

	*vhfi_tx_push_common(tx, struct vhfi_lrh) = (struct vhfi_lrh) {
		.flags = be16_encode_bits(to->vl, VHFI_LRH_VL) |
			 be16_encode_bits(rdma_ah_get_sl(to->ah), VHFI_LRH_SL) |
			 cpu_to_be16(global ? VHFI_LRH_NEXT_GRH : VHFI_LRH_NEXT_BTH),
		.dlid = cpu_to_be16(dlid),
		/* A directed route uses no LID at either end. */
		.slid = cpu_to_be16(dlid == VHFI_LID_PERMISSIVE ? dlid : dev->port.lid),
	};
	if (global)
		vhfi_push_grh(&dev->port, tx, rdma_ah_read_grh(to->ah));

	bth = vhfi_tx_push_common(tx, struct vhfi_bth);
	*bth = (struct vhfi_bth) {
		.opcode = opcode,
		.pkey = cpu_to_be16(to->pkey),
		.qp = cpu_to_be32(to->qpn),
		.psn = cpu_to_be32(psn & VHFI_PSN_MASK),
	};
	return bth;
}

/* Starts the header of a packet to a connected QP's peer. */
struct vhfi_bth *vhfi_tx_to_peer(struct rvt_qp *qp, struct vhfi_tx *tx, u8 opcode, u32 psn)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	struct vhfi_address to = {
		.ah = &qp->remote_ah_attr,
		.qpn = qp->remote_qpn,
		.pkey = dev->port.pkeys[qp->s_pkey_index],
	};
	struct vhfi_bth *bth = vhfi_tx_address(dev, tx, &to, opcode, psn);

	tx->work.send.mtu = cpu_to_le16(qp->pmtu);
	if (qp->s_mig_state == IB_MIG_MIGRATED)
		bth->flags = VHFI_BTH_MIGRATED;
	if (qp->ibqp.qp_type == IB_QPT_RC && vhfi_tid_rdma)
		bth->qp |= cpu_to_be32(VHFI_BTH_EXTENDED);
	return bth;
}

/*
 * Sets the middle and last opcodes for the payload that is mapped in @tx, and returns the
 * first packet's opcode.  @starts and @ends say whether the payload starts or ends its
 * message.
 */
u8 vhfi_tx_set_opcodes(struct rvt_qp *qp, struct vhfi_tx *tx,
		       const struct vhfi_opcode_set *set, bool starts, bool ends)
{
	u8 transport = qp->allowed_ops;

	tx->work.send.middle_opcode = transport | set->middle;
	tx->work.send.last_opcode = transport | (ends ? set->last : set->middle);
	if (ends && tx->map.length <= qp->pmtu)
		return transport | (starts ? set->only : set->last);
	return transport | (starts ? set->first : set->middle);
}
