// SPDX-License-Identifier: GPL-2.0
/* TID RDMA READ, at the end that asks for the data. */
#include "internal.h"
#include "trace_tid.h"

/* After a restart, s_psn is in a segment that is still outstanding. */
static struct vhfi_segment *vhfi_find_segment(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	unsigned int i;

	for (i = flow->count; i; i--) {
		struct vhfi_segment *segment = vhfi_segment_at(flow, i - 1);
		s32 into = vhfi_psn_diff(qp->s_psn, segment->psn);

		if (into >= 0)
			return into < vhfi_packets(qp, segment->length) ? segment : NULL;
	}
	return NULL;
}

static bool vhfi_may_add_segment(struct rvt_qp *qp, struct vhfi_flow *flow,
				 const struct rvt_swqe *wqe)
{
	u8 limit = vhfi_qp(qp)->tid.opfn.peer_max_read;

	if (flow->count >= vhfi_read_limit(qp))
		return false;
	/* The newest segments are this request's, if it has any. */
	return flow->count < limit ||
	       vhfi_psn_diff(vhfi_segment_at(flow, flow->count - limit)->psn, wqe->psn) < 0;
}

static struct vhfi_segment *vhfi_add_segment(struct rvt_qp *qp, struct vhfi_flow *flow,
					     const struct rvt_swqe *wqe)
{
	struct vhfi_span span = {
		.sges = wqe->sg_list,
		.offset = vhfi_wqe_offset(qp, wqe, qp->s_psn),
	};
	struct vhfi_segment *segment;

	if (!vhfi_may_add_segment(qp, flow, wqe)) {
		qp->s_flags |= RVT_S_WAIT_RDMAR;
		return NULL;
	}
	span.length = min(wqe->length - span.offset, vhfi_qp(qp)->tid.opfn.peer_segment);
	segment = vhfi_segment_create(qp, flow, qp->s_psn, span);
	if (!IS_ERR_OR_NULL(segment))
		trace_vhfi_tid_read_map(qp, segment->psn, segment->flow_psn, segment->slot,
					segment->length);
	return segment;
}

/* The request runs from @segment's packet @skipped to its end, even if it wants only a @repeat. */
static void vhfi_build_request(struct rvt_qp *qp, struct vhfi_tx *tx, const struct rvt_swqe *wqe,
			       const struct vhfi_segment *segment, u32 skipped, u32 repeat)
{
	u32 psn = vhfi_psn_add(segment->psn, skipped);
	u32 length = segment->length - (skipped << qp->log_pmtu);
	u32 offset = vhfi_wqe_offset(qp, wqe, psn);
	u32 last = offset + length == wqe->length ? VHFI_TID_LAST_SEGMENT : 0;
	u32 flow_psn = segment->flow_psn + skipped;

	vhfi_tid_to_peer(qp, tx, VHFI_OP_TID_READ_REQ, psn);
	*vhfi_tx_push_common(tx, struct vhfi_tid_read_req) = (struct vhfi_tid_read_req) {
		.kdeth = vhfi_make_kdeth(segment->length - length),
		.reth = vhfi_make_reth(wqe, offset, length),
		.flow_psn = cpu_to_be32(flow_psn),
		.flow_qp = cpu_to_be32(vhfi_flow_qp(&vhfi_qp(qp)->tid.read) | last),
		.verbs_qp = cpu_to_be32(qp->remote_qpn),
	};
	vhfi_tid_push_entry(tx, segment, repeat);

	if (repeat)
		trace_vhfi_tid_read_repeat(qp, psn, flow_psn, segment->slot,
					   vhfi_segment_bytes(qp, segment, skipped, repeat));
	else if (segment->requested)
		trace_vhfi_tid_read_resume(qp, psn, flow_psn, segment->slot, length);
	else
		trace_vhfi_tid_read_request(qp, psn, flow_psn, segment->slot, length);
}

/**
 * vhfi_tid_read_request - build the TID_READ_REQ for the segment at s_psn
 * @qp: the QP
 * @wqe: the READ at s_cur
 * @psns: receives how many PSNs the request takes
 *
 * Return: a descriptor to post, NULL if the QP has to wait, or an error pointer
 * if the memory cannot be mapped.
 */
struct vhfi_tx *vhfi_tid_read_request(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 *psns)
{
	struct vhfi_flow *flow = &vhfi_qp(qp)->tid.read;
	struct vhfi_segment *segment = vhfi_find_segment(qp, flow) ?:
				       vhfi_add_segment(qp, flow, wqe);
	struct vhfi_tx *tx;
	u32 skipped;

	if (IS_ERR_OR_NULL(segment))
		return ERR_CAST(segment);
	if (!segment->programmed && !vhfi_segment_program(qp, flow, segment))
		return NULL;
	tx = vhfi_tx_get(qp, false);
	if (!tx)
		return NULL;

	skipped = vhfi_psn_diff(qp->s_psn, segment->psn);
	vhfi_build_request(qp, tx, wqe, segment, skipped, 0);
	segment->requested = true;
	*psns = vhfi_packets(qp, segment->length) - skipped;
	return tx;
}

/* If there is no descriptor the request is as good as lost, and the device reports again. */
static void vhfi_request_missing(struct rvt_qp *qp, const struct vhfi_segment *segment,
				 u32 skipped, u32 packets)
{
	int index = vhfi_find_request(qp, segment->psn, VHFI_WR_TID_READ);
	struct vhfi_tx *tx = index >= 0 ? vhfi_tx_get(qp, false) : NULL;
	struct rvt_swqe *wqe;

	if (!tx)
		return;
	wqe = rvt_get_swqe_ptr(qp, index);
	vhfi_build_request(qp, tx, wqe, segment, skipped, packets);
	tx->work.flags |= VHFI_DESC_LAST_ACK_REQ;
	tx->ack_requested = true;
	vhfi_tx_post(qp, tx);
	vhfi_note_selective_retry(qp, wqe, vhfi_psn_add(segment->psn, skipped));
}

/* Returns false for a stale report; else @psn is the last PSN that is in memory. */
bool vhfi_tid_read_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report, u32 *psn)
{
	struct vhfi_flow *flow = &vhfi_qp(qp)->tid.read;

	*psn = qp->s_last_psn;
	if (!vhfi_flow_report(qp, flow, report, psn))
		return false;
	if (report->type == VHFI_RECV_TID_MISSING)
		vhfi_flow_ask_again(qp, flow, report, vhfi_request_missing);
	return true;
}

/* Reads the flow.  Returns the last PSN that is in memory, or else s_last_psn. */
u32 vhfi_tid_read_poll(struct rvt_qp *qp)
{
	u32 psn = qp->s_last_psn;

	vhfi_flow_poll(qp, &vhfi_qp(qp)->tid.read, &psn);
	return psn;
}

void vhfi_tid_read_stop(struct rvt_qp *qp)
{
	vhfi_flow_stop(qp, &vhfi_qp(qp)->tid.read);
}
