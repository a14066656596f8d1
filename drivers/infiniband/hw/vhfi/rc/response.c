// SPDX-License-Identifier: GPL-2.0
/*
 * The RC responder's READ and atomic responses.
 *
 * Responses are sent oldest first.  An ACK or NAK is sent only after all of them,
 * because the requester would otherwise conclude that they were lost.
 */
#include "internal.h"

static const struct vhfi_opcode_set vhfi_read_response_opcodes = {
	VHFI_OP_READ_RESPONSE_FIRST, VHFI_OP_READ_RESPONSE_MIDDLE,
	VHFI_OP_READ_RESPONSE_LAST, VHFI_OP_READ_RESPONSE_ONLY,
};

/*
 * Acknowledges all that the program can have seen.  It may answer a message, or close the QP,
 * before the driver has sent the ACK or even has the report of a TID WRITE.
 */
void vhfi_rc_flush_ack(struct rvt_qp *qp)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;

	vhfi_rc_poll_writes(qp);
	if ((qp->s_flags & RVT_S_ACK_PENDING) && !rc->pending_responses && !rc->nak_syndrome)
		vhfi_rc_send_ack_or_nak(qp);
}

static void vhfi_response_done(struct rvt_qp *qp, u8 index)
{
	qp->s_ack_queue[index].sent = true;
	vhfi_qp(qp)->rc.pending_responses &= ~BIT(index);
	vhfi_qp(qp)->rc.unanswered &= ~BIT(index);
}

/* Each of the vhfi_send_*_response() functions returns false if the QP must sleep. */
static bool vhfi_send_atomic_response(struct rvt_qp *qp, u8 index)
{
	struct rvt_ack_entry *entry = &qp->s_ack_queue[index];
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return false;
	vhfi_tx_to_peer(qp, tx, VHFI_OP_ATOMIC_ACKNOWLEDGE, entry->psn);
	*vhfi_tx_push_common(tx, struct vhfi_atomic_ack_eth) = (struct vhfi_atomic_ack_eth) {
		.aeth = rvt_compute_aeth(qp),
		.original = vhfi_to_be64(entry->atomic_data),
	};
	vhfi_tx_post(qp, tx);
	vhfi_response_done(qp, index);
	return true;
}

static void vhfi_build_read_response(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psn,
				     bool starts, bool ends)
{
	u8 opcode = vhfi_tx_set_opcodes(qp, tx, &vhfi_read_response_opcodes, starts, ends);

	vhfi_tx_to_peer(qp, tx, opcode, psn);
	if (starts)
		*vhfi_tx_push_first(tx, __be32) = rvt_compute_aeth(qp);
	if (ends && opcode != VHFI_OP_READ_RESPONSE_ONLY)
		*vhfi_tx_push_last(tx, __be32) = rvt_compute_aeth(qp);
}

/* Fails a READ response, and discards the responses queued behind it. */
static void vhfi_abort_response(struct rvt_qp *qp, u8 index, u32 psn, enum vhfi_cause cause)
{
	/* This is a duplicate.  The key may be gone because the requester has all the data. */
	if (qp->s_ack_queue[index].sent) {
		vhfi_response_done(qp, index);
		return;
	}
	vhfi_qp(qp)->rc.pending_responses = 0;
	vhfi_tid_write_stop(qp);
	vhfi_rc_queue_fatal_nak(qp, cause == VHFI_CAUSE_mapping ? VHFI_SYN_REMOTE_OPERATION :
								  VHFI_SYN_REMOTE_ACCESS,
				psn, cause);
}

/* Maps the next part of @response into @tx, which then holds the MR reference. */
static enum vhfi_cause vhfi_map_response(struct rvt_qp *qp, struct vhfi_tx *tx,
					 const struct vhfi_response *response, u32 max_packets)
{
	const struct vhfi_read *read = &response->read;
	struct rvt_sge source;
	struct vhfi_span span = {
		.sges = &source,
		.length = min(read->length - response->queued, max_packets << qp->log_pmtu),
	};
	enum vhfi_cause cause;

	/* A program's key can be invalidated only if it is a window's. */
	if (span.length && (!vhfi_pd_is_user(qp->ibqp.pd) || !xa_empty(&vhfi_qp_dev(qp)->windows)))
		vhfi_tx_watch_key(vhfi_qp_dev(qp), tx, read->rkey);
	cause = vhfi_check_rkey(qp, &source, read->vaddr + response->queued, span.length,
				read->rkey, IB_ACCESS_REMOTE_READ);
	if (!cause && vhfi_map(&vhfi_qp_dev(qp)->hw.memory, &tx->map, span, qp->pmtu,
			       DMA_TO_DEVICE)) {
		vhfi_sge_put(&source);
		cause = VHFI_CAUSE_mapping;
	}
	tx->mr = source.mr;
	return cause;
}

static u32 vhfi_response_psn(struct rvt_qp *qp, u8 index, const struct vhfi_response *response)
{
	u32 left = response->read.length - response->queued;

	return vhfi_psn_add(qp->s_ack_queue[index].psn, rvt_div_mtu(qp, response->length - left));
}

/* Posts the next part of @response in @tx.  Returns zero, or why it has freed @tx instead. */
static enum vhfi_cause vhfi_post_response(struct rvt_qp *qp, struct vhfi_tx *tx, u8 index,
					  struct vhfi_response *response, u32 max_packets)
{
	enum vhfi_cause cause = vhfi_map_response(qp, tx, response, max_packets);
	u32 psn = vhfi_response_psn(qp, index, response);
	bool ends;

	if (cause) {
		vhfi_tx_put(vhfi_qp_dev(qp), tx);
		return cause;
	}
	ends = response->queued + tx->map.length == response->read.length;
	if (qp->s_ack_queue[index].opcode == VHFI_OP_TID_READ_REQ)
		vhfi_tid_read_build_response(qp, tx, &response->read.target, response->queued,
					     psn, ends);
	else
		vhfi_build_read_response(qp, tx, psn, !response->queued, ends);
	response->queued += tx->map.length;
	vhfi_tx_post(qp, tx);
	return VHFI_CAUSE_none;
}

static bool vhfi_send_read_response(struct rvt_qp *qp, u8 index)
{
	struct vhfi_response *response = &vhfi_qp(qp)->rc.responses[index];
	bool tid = qp->s_ack_queue[index].opcode == VHFI_OP_TID_READ_REQ;
	struct vhfi_tx *tx = vhfi_tx_get(qp, response->read.length - response->queued);
	enum vhfi_cause cause;

	if (!tx)
		return false;
	cause = vhfi_post_response(qp, tx, index, response,
				   tid ? VHFI_TID_DESC_PACKETS : VHFI_EAGER_DESC_PACKETS);
	if (cause)
		vhfi_abort_response(qp, index, vhfi_response_psn(qp, index, response), cause);
	else if (response->queued == response->read.length)
		vhfi_response_done(qp, index);
	return true;
}

/*
 * Answers a selective repeat, and leaves the entry's own response as it is.  All later data waits
 * for these packets, so they do not wait for send space.  The requester asks again for whatever
 * is not sent now.
 */
void vhfi_rc_repeat_response(struct rvt_qp *qp, u8 index, const struct vhfi_read *read)
{
	const struct vhfi_response *own = &vhfi_qp(qp)->rc.responses[index];
	struct vhfi_response part = { .length = own->length, .read = *read };
	u32 last_psn = vhfi_psn_add(vhfi_response_psn(qp, index, &part), read->target.repeat - 1);
	struct vhfi_tx *tx;

	/*
	 * A probe can ask for what is still to be sent.  Sent now, that would make a gap of its
	 * own, and could complete the READ while its entry counts as unanswered.
	 */
	if ((vhfi_qp(qp)->rc.pending_responses & BIT(index)) &&
	    vhfi_psn_diff(last_psn, vhfi_response_psn(qp, index, own)) >= 0)
		return;
	tx = vhfi_tx_get(qp, false);
	if (tx && !vhfi_post_response(qp, tx, index, &part, read->target.repeat))
		vhfi_count_add(vhfi_qp_dev(qp), tid_repeated_packets,
			       vhfi_packets(qp, part.queued));
}

static bool vhfi_send_oldest_response(struct rvt_qp *qp)
{
	u32 pending = vhfi_qp(qp)->rc.pending_responses;
	/* The ring's head is also its oldest entry. */
	u32 from_head = pending & GENMASK(VHFI_RESPONSES - 1, qp->r_head_ack_queue);
	u8 index = __ffs(from_head ?: pending);
	u8 opcode = qp->s_ack_queue[index].opcode;

	if (opcode == VHFI_OP_COMPARE_SWAP || opcode == VHFI_OP_FETCH_ADD)
		return vhfi_send_atomic_response(qp, index);
	return vhfi_send_read_response(qp, index);
}

/* Sends the pending responses and then the pending ACK, as far as there is send space. */
void vhfi_rc_respond(struct rvt_qp *qp)
{
	vhfi_opfn_send_reply(qp);

	while (vhfi_qp(qp)->rc.pending_responses)
		if (!vhfi_send_oldest_response(qp))
			return;
	qp->s_flags &= ~RVT_S_RESP_PENDING;

	if (qp->s_flags & RVT_S_ACK_PENDING)
		vhfi_rc_send_ack_or_nak(qp);
}
