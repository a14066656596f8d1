// SPDX-License-Identifier: GPL-2.0
/*
 * Tracking a flow's progress, from the device's reports or from the flow's register.
 *
 * @psn is always the last verbs PSN that is known to be in memory, and is advanced.
 */
#include "internal.h"
#include "trace_tid.h"

/* On a clean link a probe would only repeat data that is late. */
#define VHFI_LOSSY_JIFFIES	HZ

static void vhfi_finish_segment(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	const struct vhfi_segment *done = vhfi_segment_at(flow, 0);

	vhfi_count(vhfi_qp_dev(qp), tid_segments);
	vhfi_trace_flow(flow, finish, qp, done->psn, done->flow_psn, done->slot, done->length);
	vhfi_segment_free(qp, flow);
}

/* Finishes the segments that end before the flow PSN @expected. */
static void vhfi_flow_advance(struct rvt_qp *qp, struct vhfi_flow *flow, u32 expected, u32 *psn)
{
	while (flow->count) {
		struct vhfi_segment *segment = vhfi_segment_at(flow, 0);
		s32 placed = vhfi_psn_diff(expected, segment->flow_psn);
		s32 packets = vhfi_packets(qp, segment->length);
		u32 last = vhfi_psn_add(segment->psn, min(placed, packets) - 1);

		/* Only a peer that guesses a slot can fill it before it was requested. */
		if (placed <= 0 || !segment->requested)
			break;
		/* A report can be older than the last reading of the register. */
		if (vhfi_psn_diff(last, *psn) > 0)
			*psn = last;
		if (placed < packets)
			break;
		vhfi_finish_segment(qp, flow);
	}
}

/* Until the device has read our first slot, the flow shows its previous owner's PSN. */
static bool vhfi_flow_is_ours(const struct vhfi_flow *flow, u32 flow_psn)
{
	return flow->count && flow_psn >= flow->first_psn && flow_psn <= flow->next_psn;
}

/* Returns false if the report is stale, or is of another flow. */
bool vhfi_flow_report(struct rvt_qp *qp, struct vhfi_flow *flow,
		      const struct vhfi_recv_entry *report, u32 *psn)
{
	u32 expected = le32_to_cpu(report->flow_psn);
	const struct vhfi_segment *oldest;

	if (report->flow != flow->index || !vhfi_flow_is_ours(flow, expected))
		return false;
	vhfi_flow_advance(qp, flow, expected, psn);
	if (report->type != VHFI_RECV_TID_GAP)
		return true;

	/* The peer has begun on this segment, so it has executed all requests before. */
	oldest = vhfi_segment_at(flow, 0);
	if (flow->count && oldest->requested && vhfi_psn_diff(oldest->psn, *psn) > 1)
		*psn = vhfi_psn_add(oldest->psn, -1);
	vhfi_count(vhfi_qp_dev(qp), tid_gaps);
	vhfi_trace_flow(flow, gap, qp, vhfi_psn_add(*psn, 1), flow->index, expected);
	return true;
}

/*
 * For a VHFI_RECV_TID_MISSING that vhfi_flow_report() has taken.  Calls @ask for each part of
 * the gap that lies in one segment, and that the peer can send with one descriptor.
 */
void vhfi_flow_ask_again(struct rvt_qp *qp, struct vhfi_flow *flow,
			 const struct vhfi_recv_entry *report, vhfi_ask_fn *ask)
{
	const struct vhfi_tid_missing *missing = (const void *)report->packet;
	u32 end = le32_to_cpu(missing->flow_psn) + le16_to_cpu(missing->packets);
	unsigned int i;

	if (!missing->probe)
		flow->lossy_until = get_jiffies_64() + VHFI_LOSSY_JIFFIES;
	for (i = 0; i < flow->count && vhfi_segment_at(flow, i)->requested; i++) {
		const struct vhfi_segment *segment = vhfi_segment_at(flow, i);
		u32 from = max(le32_to_cpu(missing->flow_psn), segment->flow_psn);
		u32 to = min(end, segment->flow_psn + vhfi_packets(qp, segment->length));

		if (from >= to)
			continue;
		vhfi_count(vhfi_qp_dev(qp), tid_gaps);
		vhfi_trace_flow(flow, gap, qp, vhfi_psn_add(segment->psn, from - segment->flow_psn),
				flow->index, from);
		for (; from < to; from += VHFI_TID_DESC_PACKETS)
			ask(qp, segment, from - segment->flow_psn,
			    min_t(u32, to - from, VHFI_TID_DESC_PACKETS));
	}
}

void vhfi_flow_poll(struct rvt_qp *qp, struct vhfi_flow *flow, u32 *psn)
{
	u32 expected;

	if (!flow->count)
		return;
	expected = vhfi_hw_flow_psn(&vhfi_qp_dev(qp)->hw, flow->index);
	if (vhfi_flow_is_ours(flow, expected))
		vhfi_flow_advance(qp, flow, expected, psn);
}
