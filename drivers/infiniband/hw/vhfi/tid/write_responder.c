// SPDX-License-Identifier: GPL-2.0
/* TID RDMA WRITE, at the end that grants its memory.  It owns the flow and the slots. */
#include "internal.h"
#include "trace_tid.h"

static struct vhfi_inbound_writes *vhfi_inbound_writes(struct rvt_qp *qp)
{
	return &vhfi_qp(qp)->tid.inbound;
}

/*
 * Returns open WRITE @i, where 0 is the oldest.  Its MR reference is kept in s_ack_queue,
 * where rdmavt finds it on deregistration and drops it on an error.
 */
static struct rvt_ack_entry *vhfi_write_at(struct rvt_qp *qp, unsigned int i)
{
	return &qp->s_ack_queue[VHFI_RESPONSES +
				(vhfi_inbound_writes(qp)->oldest + i) % VHFI_MAX_TID_WRITES];
}

static struct vhfi_write_target *vhfi_target_at(struct vhfi_inbound_writes *in, unsigned int i)
{
	return &in->targets[(in->oldest + i) % VHFI_MAX_TID_WRITES];
}

static void vhfi_close_oldest(struct rvt_qp *qp)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);

	vhfi_sge_put(&vhfi_write_at(qp, 0)->rdma_sge);
	in->oldest = (in->oldest + 1) % VHFI_MAX_TID_WRITES;
	in->count--;
}

/* Opens the WRITE of a TID_WRITE_REQ that has the expected PSN, or returns why not. */
enum vhfi_cause vhfi_tid_write_accept(struct rvt_qp *qp, const struct vhfi_packet *packet,
				      u32 *psns)
{
	const struct vhfi_tid_write_req *request = packet->extended;
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);
	struct rvt_ack_entry *write = vhfi_write_at(qp, in->count);
	u64 vaddr = vhfi_from_be64(request->reth.vaddr);
	u32 length = be32_to_cpu(request->reth.length);
	u32 rkey = be32_to_cpu(request->reth.rkey);
	enum vhfi_cause cause;

	if (packet->grh || packet->length || !length || length > VHFI_MAX_MESSAGE ||
	    !vhfi_opfn_own_segment(qp) || in->count == VHFI_MAX_TID_WRITES)
		return VHFI_CAUSE_tid_request;
	cause = vhfi_check_rkey(qp, &write->rdma_sge, vaddr, length, rkey, IB_ACCESS_REMOTE_WRITE);
	if (cause)
		return cause;

	*psns = vhfi_packets(qp, length);
	write->psn = packet->psn;
	write->lpsn = vhfi_psn_add(packet->psn, *psns - 1);
	*vhfi_target_at(in, in->count) = (struct vhfi_write_target) { vaddr, rkey };
	if (!in->count++) {
		in->placed_psn = vhfi_psn_add(packet->psn, -1);
		in->next_psn = packet->psn;
	}
	trace_vhfi_tid_write_accept(qp, write->psn, write->lpsn);
	return VHFI_CAUSE_none;
}

/* Returns zero if each open WRITE's key still leads to the memory that it did, or else why not. */
enum vhfi_cause vhfi_tid_write_check_keys(struct rvt_qp *qp)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);
	enum vhfi_cause cause = VHFI_CAUSE_none;
	unsigned int i;

	for (i = 0; i < in->count && !cause; i++) {
		const struct vhfi_write_target *target = vhfi_target_at(in, i);
		const struct rvt_sge *held = &vhfi_write_at(qp, i)->rdma_sge;
		struct rvt_sge now;

		cause = vhfi_check_rkey(qp, &now, target->vaddr, held->sge_length, target->rkey,
					IB_ACCESS_REMOTE_WRITE);
		if (!cause && (now.mr != held->mr || now.vaddr != held->vaddr))
			cause = VHFI_CAUSE_rkey;
		vhfi_sge_put(&now);
	}
	return cause;
}

static void vhfi_close_finished(struct rvt_qp *qp)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);

	while (in->count && vhfi_psn_diff(vhfi_write_at(qp, 0)->lpsn, in->placed_psn) <= 0)
		vhfi_close_oldest(qp);
}

/* Reads the flow's register for unreported progress.  Returns whether there was any. */
bool vhfi_tid_write_poll(struct rvt_qp *qp)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);
	u32 before = in->placed_psn;

	vhfi_flow_poll(qp, &in->flow, &in->placed_psn);
	vhfi_close_finished(qp);
	return in->placed_psn != before;
}

/* Whether the next packet to be placed is the last of a WRITE. */
bool vhfi_tid_write_is_ending(struct rvt_qp *qp)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);

	return in->count && vhfi_psn_diff(vhfi_write_at(qp, 0)->lpsn, in->placed_psn) == 1;
}

static void vhfi_grant_again(struct vhfi_flow *flow)
{
	unsigned int i;

	for (i = 0; i < flow->count; i++)
		vhfi_segment_at(flow, i)->grant_due = true;
}

/* Grants @segment from its packet @skipped on: to its end, or only @repeat packets. */
static void vhfi_build_grant(struct rvt_qp *qp, struct vhfi_tx *tx,
			     const struct vhfi_segment *segment, u32 skipped, u32 repeat)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);
	u32 psn = vhfi_psn_add(segment->psn, skipped);
	u32 flow_psn = segment->flow_psn + skipped;
	u32 offset = skipped << qp->log_pmtu;

	vhfi_tid_to_peer(qp, tx, VHFI_OP_TID_WRITE_RESP, psn);
	*vhfi_tx_push_common(tx, struct vhfi_tid_write_resp) = (struct vhfi_tid_write_resp) {
		.kdeth = vhfi_make_kdeth(offset),
		.aeth = repeat || in->after_gap ? vhfi_make_nak(qp, VHFI_SYN_SEQUENCE) :
						  rvt_compute_aeth(qp),
		.flow_psn = cpu_to_be32(flow_psn),
		.flow_qp = cpu_to_be32(vhfi_flow_qp(&in->flow)),
		.verbs_qp = cpu_to_be32(qp->remote_qpn),
	};
	vhfi_tid_push_entry(tx, segment, repeat);

	if (repeat)
		trace_vhfi_tid_write_repeat(qp, psn, flow_psn, segment->slot,
					    vhfi_segment_bytes(qp, segment, skipped, repeat));
	else if (segment->requested)
		trace_vhfi_tid_write_regrant(qp, psn, flow_psn, segment->slot,
					     segment->length - offset);
	else
		trace_vhfi_tid_write_grant(qp, psn, flow_psn, segment->slot, segment->length);
}

/* If there is no descriptor the grant is as good as lost, and the device reports again. */
static void vhfi_grant_missing(struct rvt_qp *qp, const struct vhfi_segment *segment, u32 skipped,
			       u32 packets)
{
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return;
	vhfi_build_grant(qp, tx, segment, skipped, packets);
	vhfi_tx_post(qp, tx);
}

/* Returns false if the report is stale, or is not of this flow. */
bool vhfi_tid_write_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);

	if (!vhfi_flow_report(qp, &in->flow, report, &in->placed_psn))
		return false;
	vhfi_close_finished(qp);
	if (report->type == VHFI_RECV_TID_GAP) {
		/* A packet that was only late may have closed part of the gap. */
		vhfi_tid_write_poll(qp);
		vhfi_grant_again(&in->flow);
		in->after_gap = in->flow.count;
	} else if (report->type == VHFI_RECV_TID_MISSING) {
		vhfi_flow_ask_again(qp, &in->flow, report, vhfi_grant_missing);
	}
	return true;
}

/* Returns whether a duplicate TID_WRITE_REQ is answered. */
bool vhfi_tid_write_repeat(struct rvt_qp *qp, u32 psn)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);

	/* A restart repeats every request, so act only on the first of them. */
	if (in->count && vhfi_psn_diff(psn, vhfi_write_at(qp, 0)->lpsn) > 0)
		return false;
	vhfi_tid_write_poll(qp);
	vhfi_grant_again(&in->flow);
	return true;
}

static bool vhfi_send_grant(struct rvt_qp *qp, struct vhfi_segment *segment)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);
	u32 skipped = max(vhfi_psn_diff(in->placed_psn, segment->psn) + 1, 0);
	struct vhfi_tx *tx;

	if (!segment->programmed && !vhfi_segment_program(qp, &in->flow, segment))
		return false;
	/* Another CPU may have invalidated a key too early to revoke this slot. */
	if (vhfi_tid_write_check_keys(qp)) {
		vhfi_qp_schedule(qp);
		return false;
	}
	tx = vhfi_tx_get(qp, false);
	if (!tx)
		return false;

	vhfi_build_grant(qp, tx, segment, skipped, 0);
	vhfi_tx_post(qp, tx);

	segment->requested = true;
	segment->grant_due = false;
	in->after_gap = false;
	return true;
}

/* Returns NULL if all is granted, or if the QP has to wait. */
static struct vhfi_segment *vhfi_add_segment(struct rvt_qp *qp, struct vhfi_inbound_writes *in)
{
	struct vhfi_segment *segment;
	struct rvt_ack_entry *write;
	struct vhfi_span span;
	unsigned int i = 0;

	do {
		if (i == in->count)
			return NULL;
		write = vhfi_write_at(qp, i++);
	} while (vhfi_psn_diff(in->next_psn, write->lpsn) > 0);

	span.sges = &write->rdma_sge;
	span.offset = (u32)vhfi_psn_diff(in->next_psn, write->psn) << qp->log_pmtu;
	span.length = min(write->rdma_sge.sge_length - span.offset, vhfi_opfn_own_segment(qp));
	segment = vhfi_segment_create(qp, &in->flow, in->next_psn, span);
	if (IS_ERR_OR_NULL(segment))
		return segment;

	vhfi_write_slot_add(&vhfi_qp_dev(qp)->tid, segment->slot, (struct vhfi_write_slot) {
		.qp = qp,
		.rkey = vhfi_target_at(in, i - 1)->rkey,
		.flow = in->flow.index,
	});
	segment->grant_due = true;
	in->next_psn = vhfi_psn_add(in->next_psn, vhfi_packets(qp, segment->length));
	trace_vhfi_tid_write_map(qp, segment->psn, segment->flow_psn, segment->slot,
				 segment->length);
	return segment;
}

/* Sends every grant that it can.  Only vhfi_qp_progress() may lead here. */
enum vhfi_grant_outcome vhfi_tid_write_grant(struct rvt_qp *qp)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);
	unsigned int i;

	for (i = 0; i < VHFI_MAX_GRANTS; i++) {
		struct vhfi_segment *segment = i < in->flow.count ? vhfi_segment_at(&in->flow, i) :
								    vhfi_add_segment(qp, in);

		if (IS_ERR(segment))
			return VHFI_GRANT_UNMAPPABLE;
		if (!segment || (segment->grant_due && !vhfi_send_grant(qp, segment)))
			break;
	}
	return in->flow.count ? VHFI_GRANT_OPEN : VHFI_GRANT_NO_SLOT;
}

void vhfi_tid_write_build_ack(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psn)
{
	vhfi_tid_to_peer(qp, tx, VHFI_OP_TID_ACK, psn);
	*vhfi_tx_push_common(tx, struct vhfi_tid_write_resp) = (struct vhfi_tid_write_resp) {
		.kdeth = vhfi_make_kdeth(0),
		.aeth = rvt_compute_aeth(qp),
		.verbs_qp = cpu_to_be32(qp->remote_qpn),
	};
}

/* Lets the open WRITEs go on in a new flow, from the first PSN that is not known to be placed. */
void vhfi_tid_write_reopen(struct rvt_qp *qp)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);

	in->after_gap = in->flow.count;
	vhfi_flow_stop(qp, &in->flow);
	in->next_psn = vhfi_psn_add(in->placed_psn, 1);
	WRITE_ONCE(in->revoked, false);
}

/* On return no WRITE is open, and the device writes to none of their memory. */
void vhfi_tid_write_stop(struct rvt_qp *qp)
{
	struct vhfi_inbound_writes *in = vhfi_inbound_writes(qp);

	vhfi_flow_stop(qp, &in->flow);
	/* A pending ACK must not cover data that never arrived. */
	if (in->count)
		qp->r_psn = vhfi_psn_add(in->placed_psn, 1);
	while (in->count)
		vhfi_close_oldest(qp);
	in->after_gap = false;
}
