// SPDX-License-Identifier: GPL-2.0
/* Building the descriptors of a SEND or WRITE, for RC and UC. */
#include "dev/memory.h"
#include "wq.h"

static const struct vhfi_opcode_set vhfi_message_opcodes[] = {
	[IB_WR_SEND] = { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_MIDDLE,
			 VHFI_OP_SEND_LAST, VHFI_OP_SEND_ONLY },
	[IB_WR_SEND_WITH_IMM] = { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_MIDDLE,
				  VHFI_OP_SEND_LAST_IMM, VHFI_OP_SEND_ONLY_IMM },
	[IB_WR_SEND_WITH_INV] = { VHFI_OP_SEND_FIRST, VHFI_OP_SEND_MIDDLE,
				  VHFI_OP_SEND_LAST_INV, VHFI_OP_SEND_ONLY_INV },
	[IB_WR_RDMA_WRITE] = { VHFI_OP_WRITE_FIRST, VHFI_OP_WRITE_MIDDLE,
			       VHFI_OP_WRITE_LAST, VHFI_OP_WRITE_ONLY },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { VHFI_OP_WRITE_FIRST, VHFI_OP_WRITE_MIDDLE,
					VHFI_OP_WRITE_LAST_IMM, VHFI_OP_WRITE_ONLY_IMM },
};

/*
 * Returns a descriptor that maps the start of @span, which is part of the request at
 * s_cur.  NULL means that the QP waits for send space, or that the request has failed.
 */
struct vhfi_tx *vhfi_map_request(struct rvt_qp *qp, struct vhfi_span span, u32 mtu)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	struct vhfi_tx *tx = vhfi_tx_get(qp, span.length);

	if (tx && vhfi_map(&dev->hw.memory, &tx->map, span, mtu, DMA_TO_DEVICE)) {
		vhfi_tx_put(dev, tx);
		vhfi_fail_request(qp, qp->s_cur, IB_WC_LOC_PROT_ERR, VHFI_CAUSE_mapping);
		return NULL;
	}
	return tx;
}

static void vhfi_end_message(struct vhfi_tx *tx, const struct ib_send_wr *wr)
{
	if (wr->opcode == IB_WR_SEND_WITH_IMM || wr->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		*vhfi_tx_push_last(tx, __be32) = wr->ex.imm_data;
	else if (wr->opcode == IB_WR_SEND_WITH_INV)
		*vhfi_tx_push_last(tx, __be32) = cpu_to_be32(wr->ex.invalidate_rkey);

	if ((wr->send_flags & IB_SEND_SOLICITED) && wr->opcode != IB_WR_RDMA_WRITE)
		tx->work.flags |= VHFI_DESC_LAST_SOLICITED;
}

/* Builds one descriptor, from s_psn on.  NULL means the same as for vhfi_map_request(). */
struct vhfi_tx *vhfi_build_message(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 max_packets)
{
	const struct vhfi_opcode_set *set = &vhfi_message_opcodes[wqe->wr.opcode];
	struct vhfi_span span = {
		.sges = wqe->sg_list,
		.offset = vhfi_wqe_offset(qp, wqe, qp->s_psn),
	};
	struct vhfi_tx *tx;
	bool starts, ends;

	span.length = min(wqe->length - span.offset, max_packets << qp->log_pmtu);
	tx = vhfi_map_request(qp, span, qp->pmtu);
	if (!tx)
		return NULL;

	starts = !span.offset;
	ends = span.offset + tx->map.length == wqe->length;
	vhfi_tx_to_peer(qp, tx, vhfi_tx_set_opcodes(qp, tx, set, starts, ends), qp->s_psn);
	if (starts && set->first == VHFI_OP_WRITE_FIRST)
		*vhfi_tx_push_first(tx, struct vhfi_reth) = vhfi_make_reth(wqe, 0, wqe->length);
	if (ends)
		vhfi_end_message(tx, &wqe->wr);
	return tx;
}
