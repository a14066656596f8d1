// SPDX-License-Identifier: GPL-2.0
/* TID RDMA READ, at the end that asks for the data. */
#include <linux/moduleparam.h>
#include <linux/sizes.h>

#include "internal.h"
#include "trace_tid.h"

static uint tid_threshold = SZ_16K;
module_param(tid_threshold, uint, 0644);
MODULE_PARM_DESC(tid_threshold, "Shortest request to use TID RDMA, in bytes (default: 16 KiB)");

enum vhfi_read_path vhfi_tid_read_path(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	if (!READ_ONCE(vhfi_tid_rdma))
		return VHFI_PATH_DISABLED;
	if (!wqe->length || wqe->length < READ_ONCE(tid_threshold))
		return VHFI_PATH_SHORT;
	if (qp->pmtu != VHFI_MAX_MTU)
		return VHFI_PATH_MTU;
	/* TID packets have no GRH, on either path. */
	if ((rdma_ah_get_ah_flags(&qp->remote_ah_attr) |
	     rdma_ah_get_ah_flags(&qp->alt_ah_attr)) & IB_AH_GRH)
		return VHFI_PATH_GRH;

	switch (vhfi_qp(qp)->tid.opfn.state) {
	case VHFI_OPFN_AGREED:
		return VHFI_PATH_TID;
	case VHFI_OPFN_REFUSED:
		return VHFI_PATH_REFUSED;
	default:
		return VHFI_PATH_UNKNOWN;
	}
}

/* The READ is starting, and keeps @path through any restart. */
void vhfi_tid_read_latch(struct rvt_qp *qp, struct rvt_swqe *wqe, enum vhfi_read_path path)
{
	if (path != VHFI_PATH_TID) {
		vhfi_count(vhfi_qp_dev(qp), tid_fallbacks);
		trace_vhfi_tid_read_fallback(qp, wqe, path);
		return;
	}
	wqe->wr.opcode = VHFI_WR_TID_READ;
	vhfi_count(vhfi_qp_dev(qp), tid_reads);
	trace_vhfi_tid_read_start(qp, wqe);
}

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

static void vhfi_build_request(struct rvt_qp *qp, struct vhfi_tx *tx, const struct rvt_swqe *wqe,
			       const struct vhfi_flow *flow, struct vhfi_segment *segment)
{
	u32 skipped = vhfi_psn_diff(qp->s_psn, segment->psn);
	u32 length = segment->length - (skipped << qp->log_pmtu);
	u32 offset = vhfi_wqe_offset(qp, wqe, qp->s_psn);
	u32 flow_psn = segment->flow_psn + skipped;
	struct vhfi_bth *bth = vhfi_tx_to_peer(qp, tx, VHFI_OP_TID_READ_REQ, qp->s_psn);

	bth->qp = cpu_to_be32(VHFI_BTH_EXTENDED | VHFI_KDETH_QP_BASE);
	*vhfi_tx_push_common(tx, struct vhfi_tid_read_req) = (struct vhfi_tid_read_req) {
		.kdeth.tid = cpu_to_le32(vhfi_kdeth_word(segment->length - length)),
		.kdeth.jkey = cpu_to_le16(VHFI_KDETH_JKEY),
		.reth = vhfi_make_reth(wqe, offset, length),
		.flow_psn = cpu_to_be32(flow_psn),
		.flow_qp = cpu_to_be32(VHFI_KDETH_QP_BASE |
				       FIELD_PREP(VHFI_KDETH_QP_FLOW, flow->index) |
				       (offset + length == wqe->length ? VHFI_TID_LAST_SEGMENT : 0)),
		.verbs_qp = cpu_to_be32(qp->remote_qpn),
	};
	*vhfi_tx_push_common(tx, __le32) =
		le32_encode_bits(segment->slot, VHFI_TID_ENTRY_SLOT) |
		le32_encode_bits(VHFI_TID_CTRL_SLOT, VHFI_TID_ENTRY_CTRL) |
		le32_encode_bits(DIV_ROUND_UP(segment->length, VHFI_TID_PAGE_SIZE),
				 VHFI_TID_ENTRY_PAGES);

	if (segment->requested)
		trace_vhfi_tid_read_resume(qp, qp->s_psn, flow_psn, segment->slot, length);
	else
		trace_vhfi_tid_read_request(qp, qp->s_psn, flow_psn, segment->slot, length);
	segment->requested = true;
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

	if (IS_ERR_OR_NULL(segment))
		return ERR_CAST(segment);
	if (!segment->programmed && !vhfi_segment_program(qp, flow, segment))
		return NULL;
	tx = vhfi_tx_get(qp, false);
	if (!tx)
		return NULL;

	vhfi_build_request(qp, tx, wqe, flow, segment);
	*psns = vhfi_packets(qp, segment->length) - vhfi_psn_diff(qp->s_psn, segment->psn);
	return tx;
}

/* Retires the segments before @expected, and returns the last PSN that is in memory. */
static u32 vhfi_catch_up(struct rvt_qp *qp, struct vhfi_flow *flow, u32 expected)
{
	u32 psn = qp->s_last_psn;

	while (flow->count) {
		struct vhfi_segment *segment = vhfi_segment_at(flow, 0);
		s32 placed = vhfi_psn_diff(expected, segment->flow_psn);
		s32 packets = vhfi_packets(qp, segment->length);

		/* A slot can be filled unasked only by a peer that guesses it. */
		if (placed <= 0 || !segment->requested)
			break;
		psn = vhfi_psn_add(segment->psn, min(placed, packets) - 1);
		if (placed < packets)
			break;
		vhfi_count(vhfi_qp_dev(qp), tid_segments);
		trace_vhfi_tid_read_finish(qp, segment->psn, segment->flow_psn, segment->slot,
					   segment->length);
		vhfi_segment_retire(qp, flow);
	}
	return psn;
}

/* Until the device reaches our first slot, the flow shows its last owner's place. */
static bool vhfi_flow_is_ours(const struct vhfi_flow *flow, u32 flow_psn)
{
	return flow->count &&
	       vhfi_flow_generation(flow_psn) == vhfi_flow_generation(flow->next_psn);
}

/* Returns false for a stale report; else @psn is the last PSN that is in memory. */
bool vhfi_tid_read_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report, u32 *psn)
{
	struct vhfi_flow *flow = &vhfi_qp(qp)->tid.read;
	u32 expected = le32_to_cpu(report->flow_psn);

	if (report->flow != flow->index || !vhfi_flow_is_ours(flow, expected))
		return false;
	*psn = vhfi_catch_up(qp, flow, expected);
	if (report->type == VHFI_RECV_TID_GAP) {
		vhfi_count(vhfi_qp_dev(qp), tid_gaps);
		trace_vhfi_tid_read_gap(qp, vhfi_psn_add(*psn, 1), flow->index, expected);
	}
	return true;
}

/* Reads the flow.  Returns the last PSN that is in memory, or else s_last_psn. */
u32 vhfi_tid_read_poll(struct rvt_qp *qp)
{
	struct vhfi_flow *flow = &vhfi_qp(qp)->tid.read;
	u32 expected;

	if (!flow->count)
		return qp->s_last_psn;
	expected = vhfi_hw_flow_psn(&vhfi_qp_dev(qp)->hw, flow->index);
	return vhfi_flow_is_ours(flow, expected) ? vhfi_catch_up(qp, flow, expected) :
						   qp->s_last_psn;
}
