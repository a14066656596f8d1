// SPDX-License-Identifier: GPL-2.0
/*
 * The RC responder's ACKs and NAKs.
 *
 * A QP has at most one of them pending, since a later one acknowledges all that
 * an earlier one did.  After a fatal error the QP enters the error state only once
 * its NAK has been posted.
 */
#include "internal.h"

/* A pending NAK is kept, because it acknowledges the same packets. */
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
	vhfi_qp_schedule(qp);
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
	else if (cause == VHFI_CAUSE_lkey)
		status = IB_WC_LOC_PROT_ERR;

	/* The error is reported by an event, unless a receive's completion reports it. */
	if (!test_bit(RVT_R_WRID_VALID, &qp->r_aflags))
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

/* Returns the last PSN that has been executed in full. */
u32 vhfi_rc_executed_psn(struct rvt_qp *qp)
{
	const struct vhfi_tid_qp *tid = &vhfi_qp(qp)->tid;

	return vhfi_tid_writes_open(tid) ? tid->inbound.placed_psn : vhfi_psn_add(qp->r_psn, -1);
}

/* This function and the next return false if the QP must wait for send space. */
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

/* A NAK waits while TID WRITEs are open.  The last one's end queues an ACK, which sends it. */
void vhfi_rc_send_ack_or_nak(struct rvt_qp *qp)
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
