// SPDX-License-Identifier: GPL-2.0
/*
 * What the RC responder sends.
 *
 * Responses go oldest first, and an ACK or NAK only after all of them, or the
 * requester would take it for a sign that they were lost.  A fatal error waits
 * in the same way: the QP enters the error state once its NAK has been posted.
 */
#include "qp.h"

static const struct vhfi_opcode_set vhfi_read_response_opcodes = {
	VHFI_OP_READ_RESPONSE_FIRST, VHFI_OP_READ_RESPONSE_MIDDLE,
	VHFI_OP_READ_RESPONSE_LAST, VHFI_OP_READ_RESPONSE_ONLY,
};

/* A NAK that is waiting stays, since it acknowledges as much. */
void vhfi_rc_queue_ack(struct rvt_qp *qp)
{
	qp->s_flags |= RVT_S_ACK_PENDING;
}

void vhfi_rc_queue_nak(struct rvt_qp *qp, u8 syndrome, u32 psn)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;

	qp->r_nak_state = syndrome;
	rc->nak_syndrome = syndrome;
	rc->nak_psn = psn;
	qp->s_flags |= RVT_S_ACK_PENDING;
	vhfi_service_schedule(qp);
}

void vhfi_rc_queue_fatal_nak(struct rvt_qp *qp, u8 syndrome, u32 psn, enum vhfi_cause cause)
{
	vhfi_qp(qp)->rc.fatal_cause = cause;
	vhfi_rc_queue_nak(qp, syndrome, psn);
}

static void vhfi_responder_fail(struct rvt_qp *qp, u8 syndrome)
{
	enum vhfi_cause cause = vhfi_qp(qp)->rc.fatal_cause;
	enum ib_wc_status status = IB_WC_LOC_QP_OP_ERR;
	enum ib_event_type event = IB_EVENT_QP_FATAL;

	if (syndrome == VHFI_SYN_REMOTE_ACCESS) {
		status = IB_WC_LOC_ACCESS_ERR;
		event = IB_EVENT_QP_ACCESS_ERR;
	} else if (syndrome == VHFI_SYN_INVALID_REQUEST) {
		event = IB_EVENT_QP_REQ_ERR;
	}
	if (cause == VHFI_CAUSE_receive_too_small)
		status = IB_WC_LOC_LEN_ERR;

	/* The owner hears of it by an event unless a receive's completion tells. */
	if (cause == VHFI_CAUSE_lkey)
		status = IB_WC_LOC_PROT_ERR;
	else if (!test_bit(RVT_R_WRID_VALID, &qp->r_aflags))
		vhfi_qp_event(qp, event);
	vhfi_qp_error(qp, status, cause);
}

static void vhfi_count_nak(struct vhfi_dev *dev, u8 syndrome)
{
	switch (syndrome) {
	case VHFI_SYN_SEQUENCE:
		vhfi_count(dev, seq_naks_sent);
		break;
	case VHFI_SYN_INVALID_REQUEST:
		vhfi_count(dev, invalid_naks_sent);
		break;
	case VHFI_SYN_REMOTE_ACCESS:
		vhfi_count(dev, access_naks_sent);
		break;
	case VHFI_SYN_REMOTE_OPERATION:
		vhfi_count(dev, operation_naks_sent);
		break;
	default:
		vhfi_count(dev, rnr_naks_sent);
	}
}

/* The last PSN of what has been carried out in full. */
u32 vhfi_rc_executed_psn(struct rvt_qp *qp)
{
	const struct vhfi_tid_qp *tid = &vhfi_qp(qp)->tid;

	return vhfi_tid_writes_open(tid) ? tid->inbound.placed_psn : vhfi_psn_add(qp->r_psn, -1);
}

/* This and the next return false if the QP must sleep. */
bool vhfi_rc_send_nak(struct rvt_qp *qp, u8 syndrome, u32 psn)
{
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return false;
	vhfi_tx_to_peer(qp, tx, VHFI_OP_ACKNOWLEDGE, psn);
	*vhfi_tx_push_common(tx, __be32) = vhfi_make_nak(qp, syndrome);
	vhfi_tx_post(qp, tx);
	vhfi_count_nak(vhfi_qp_dev(qp), syndrome);
	return true;
}

static bool vhfi_send_ack(struct rvt_qp *qp)
{
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return false;
	if (vhfi_qp(qp)->rc.tid_ack) {
		vhfi_tid_write_build_ack(qp, tx, vhfi_rc_executed_psn(qp));
	} else {
		vhfi_tx_to_peer(qp, tx, VHFI_OP_ACKNOWLEDGE, vhfi_rc_executed_psn(qp));
		*vhfi_tx_push_common(tx, __be32) = rvt_compute_aeth(qp);
	}
	vhfi_tx_post(qp, tx);
	return true;
}

/* The end of the last open TID WRITE asks for an ACK, and so lets a waiting NAK go. */
static void vhfi_send_ack_or_nak(struct rvt_qp *qp)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;
	u8 syndrome = vhfi_tid_writes_open(&vhfi_qp(qp)->tid) ? 0 : rc->nak_syndrome;

	if (!(syndrome ? vhfi_rc_send_nak(qp, syndrome, rc->nak_psn) : vhfi_send_ack(qp)))
		return;
	qp->s_flags &= ~RVT_S_ACK_PENDING;
	qp->r_adefered = 0;
	rc->tid_ack = false;
	if (!syndrome)
		return;
	rc->nak_syndrome = 0;
	if (rc->fatal_cause)
		vhfi_responder_fail(qp, syndrome);
}

/* A program can see its last message and close the QP before the batch has ended. */
void vhfi_rc_send_last_ack(struct rvt_qp *qp)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;

	vhfi_rc_poll_writes(qp);
	if ((qp->s_flags & RVT_S_ACK_PENDING) && !rc->pending_responses && !rc->nak_syndrome)
		vhfi_send_ack_or_nak(qp);
}

static void vhfi_response_done(struct rvt_qp *qp, u8 index)
{
	qp->s_ack_queue[index].sent = true;
	vhfi_qp(qp)->rc.pending_responses &= ~BIT(index);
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
	u8 opcode = vhfi_tx_run_opcodes(qp, tx, &vhfi_read_response_opcodes, starts, ends);

	vhfi_tx_to_peer(qp, tx, opcode, psn);
	if (starts)
		*vhfi_tx_push_first(tx, __be32) = rvt_compute_aeth(qp);
	if (ends && opcode != VHFI_OP_READ_RESPONSE_ONLY)
		*vhfi_tx_push_last(tx, __be32) = rvt_compute_aeth(qp);
}

/* A READ that cannot go on takes the responses behind it too. */
static void vhfi_abort_response(struct rvt_qp *qp, u8 index, u32 psn, enum vhfi_cause cause)
{
	/* The requester may well have it all, and have given up the key since. */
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

/* Maps the next run of @response into @tx, which then holds the MR. */
static enum vhfi_cause vhfi_map_response(struct rvt_qp *qp, struct vhfi_tx *tx,
					 const struct vhfi_response *response, u32 max_packets)
{
	const struct vhfi_read *read = &response->read;
	struct rvt_sge source;
	struct vhfi_span span = {
		.sges = &source,
		.length = min(read->length - response->queued, max_packets << qp->log_pmtu),
	};
	enum vhfi_cause cause = vhfi_check_rkey(qp, &source, read->vaddr + response->queued,
						span.length, read->rkey, IB_ACCESS_REMOTE_READ);

	if (!cause && vhfi_map(&vhfi_qp_dev(qp)->hw.memory, &tx->map, span, qp->pmtu,
			       DMA_TO_DEVICE)) {
		vhfi_sge_put(&source);
		cause = VHFI_CAUSE_mapping;
	}
	tx->mr = source.mr;
	return cause;
}

static bool vhfi_send_read_response(struct rvt_qp *qp, u8 index)
{
	struct vhfi_response *response = &vhfi_qp(qp)->rc.responses[index];
	struct rvt_ack_entry *entry = &qp->s_ack_queue[index];
	bool tid = entry->opcode == VHFI_OP_TID_READ_REQ;
	u32 left = response->read.length - response->queued;
	u32 psn = vhfi_psn_add(entry->psn, rvt_div_mtu(qp, response->length - left));
	struct vhfi_tx *tx = vhfi_tx_get(qp, left);
	enum vhfi_cause cause;
	bool ends;

	if (!tx)
		return false;
	cause = vhfi_map_response(qp, tx, response, tid ? VHFI_TID_RUN : VHFI_EAGER_RUN);
	if (cause) {
		vhfi_tx_put(vhfi_qp_dev(qp), tx);
		vhfi_abort_response(qp, index, psn, cause);
		return true;
	}

	ends = tx->map.length == left;
	if (tid)
		vhfi_tid_read_build_response(qp, tx, &response->read.target, response->queued,
					     psn, ends);
	else
		vhfi_build_read_response(qp, tx, psn, !response->queued, ends);
	response->queued += tx->map.length;
	vhfi_tx_post(qp, tx);
	if (ends)
		vhfi_response_done(qp, index);
	return true;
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

/* Sends all that the responder owes, as far as there is room. */
void vhfi_rc_respond(struct rvt_qp *qp)
{
	vhfi_opfn_send_reply(qp);

	while (vhfi_qp(qp)->rc.pending_responses)
		if (!vhfi_send_oldest_response(qp))
			return;
	qp->s_flags &= ~RVT_S_RESP_PENDING;

	if (qp->s_flags & RVT_S_ACK_PENDING)
		vhfi_send_ack_or_nak(qp);
}
