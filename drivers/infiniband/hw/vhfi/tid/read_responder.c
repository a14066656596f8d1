// SPDX-License-Identifier: GPL-2.0
/* TID RDMA READ, at the end that has the data.  It uses no flow or slot of its own. */
#include "internal.h"
#include "packet.h"
#include "trace_tid.h"

/* Returns the request's RETH, or NULL if the request is not valid. */
const struct vhfi_reth *vhfi_tid_read_parse(struct rvt_qp *qp, const struct vhfi_packet *packet,
					    struct vhfi_tid_target *target, bool *ends_message)
{
	const struct vhfi_tid_read_req *request = packet->extended;
	u32 length = be32_to_cpu(request->reth.length);
	u32 flow_qp = be32_to_cpu(request->flow_qp);
	u32 entry, room;

	if (packet->grh || packet->length != sizeof(__le32))
		return NULL;
	entry = le32_to_cpup(packet->payload);
	*target = (struct vhfi_tid_target) {
		.flow_psn = be32_to_cpu(request->flow_psn) & VHFI_PSN_MASK,
		.flow_qp = flow_qp & VHFI_BTH_QPN,
		.offset = le32_get_bits(request->kdeth.tid, VHFI_KDETH_OFFSET) *
			  VHFI_KDETH_OFFSET_UNIT,
		.slot = FIELD_GET(VHFI_TID_ENTRY_SLOT, entry),
		.ctrl = FIELD_GET(VHFI_TID_ENTRY_CTRL, entry),
	};
	*ends_message = flow_qp & VHFI_TID_LAST_SEGMENT;

	room = min_t(u32, FIELD_GET(VHFI_TID_ENTRY_PAGES, entry) * VHFI_TID_PAGE_SIZE,
		     vhfi_opfn_own_segment(qp));
	if (!length || (u64)target->offset + length > room || !target->ctrl ||
	    (flow_qp & VHFI_KDETH_QP_PREFIX) != VHFI_KDETH_QP_BASE)
		return NULL;
	return &request->reth;
}

void vhfi_tid_read_accepted(struct rvt_qp *qp, u32 psn, const struct vhfi_tid_target *target,
			    u32 length)
{
	vhfi_count(vhfi_qp_dev(qp), tid_segments_served);
	trace_vhfi_tid_read_accept(qp, psn, target->flow_psn, target->slot, length);
}

/* Heads the run that is mapped in @tx, @offset bytes into what was asked for. */
void vhfi_tid_read_build_response(struct rvt_qp *qp, struct vhfi_tx *tx,
				  const struct vhfi_tid_target *target, u32 offset,
				  u32 psn, bool ends)
{
	u32 flow_psn = vhfi_psn_add(target->flow_psn, rvt_div_mtu(qp, offset));
	struct vhfi_bth *bth = vhfi_tx_to_peer(qp, tx, VHFI_OP_TID_READ_RESP, flow_psn);

	bth->qp = cpu_to_be32(target->flow_qp);
	*vhfi_tx_push_common(tx, struct vhfi_tid_data) = (struct vhfi_tid_data) {
		.kdeth.tid = cpu_to_le32(vhfi_kdeth_word(target->offset + offset) |
					 VHFI_KDETH_SUPPRESS |
					 FIELD_PREP(VHFI_KDETH_CTRL, target->ctrl) |
					 FIELD_PREP(VHFI_KDETH_SLOT, target->slot)),
		.kdeth.jkey = cpu_to_le16(VHFI_KDETH_JKEY),
		.aeth = rvt_compute_aeth(qp),
		.verbs_psn = cpu_to_be32(psn),
		.verbs_qp = cpu_to_be32(qp->remote_qpn),
	};
	tx->work.send.middle_opcode = VHFI_OP_TID_READ_RESP;
	tx->work.send.last_opcode = VHFI_OP_TID_READ_RESP;
	tx->work.flags |= VHFI_DESC_TID_DATA | (ends ? VHFI_DESC_SEGMENT_END : 0);
	trace_vhfi_tid_read_respond(qp, psn, flow_psn, target->slot, tx->map.length);
}
