// SPDX-License-Identifier: GPL-2.0
/*
 * The RC requester's progress, timers and restarts.
 *
 * Progress means that s_last_psn moves forward, and every restart goes back to the PSN
 * after it.  A NAK, an implicit NAK, a gap in a TID flow and a timeout differ only in how
 * the loss is detected.
 *
 * The retry timer runs only while a packet that asked for an ACK has left the device and
 * is unacknowledged.  It is therefore off while a request waits for a local resource.
 * After an RNR NAK the RNR timer runs in its place.
 */
#include "internal.h"
#include "trace_rc.h"
#include "trace_tid.h"

#define VHFI_MAX_BACKOFF	2
#define VHFI_RNR_RETRY_FOREVER	7

void vhfi_rc_modify(struct rvt_qp *qp, int attr_mask)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;

	if (attr_mask & IB_QP_SQ_PSN) {
		rc->high_psn = qp->s_psn;
		rc->ack_psn = qp->s_last_psn;
	}
	if (attr_mask & IB_QP_TIMEOUT)
		vhfi_qp_set_timeout(qp, qp->timeout);
}

static bool vhfi_ack_due(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	/* Nothing is posted after an OPFN request, so it is the last to leave. */
	return vhfi_psn_diff(priv->rc.ack_psn, qp->s_last_psn) > 0 ||
	       (vhfi_opfn_asked(&priv->tid) && !priv->in_device);
}

static void vhfi_rearm_timer(struct rvt_qp *qp)
{
	if (qp->timeout && vhfi_ack_due(qp))
		rvt_mod_retry_timer_ext(qp, vhfi_qp(qp)->rc.backoff);
}

void vhfi_rc_send_complete(struct rvt_qp *qp, const struct vhfi_tx *tx)
{
	struct vhfi_qp *priv = qp->priv;
	bool data = tx->work.flags & VHFI_DESC_TID_DATA;

	if (!data)
		trace_vhfi_sendcomplete(qp, tx->last_psn);
	if (!vhfi_qp_may(qp, RVT_PROCESS_SEND_OK) || priv->wq.failure)
		return;
	/* A restart may have moved s_psn back past this descriptor while the device had it. */
	if (tx->ack_requested && vhfi_psn_diff(tx->ack_psn, qp->s_psn) < 0)
		priv->rc.ack_psn = tx->ack_psn;
	/*
	 * The timeout starts again each time that TID WRITE data leaves the device, unless that is
	 * a repeat.  A packet that is always lost has to use up the retries.
	 */
	if (!(qp->s_flags & RVT_S_WAIT_RNR) &&
	    ((data && !tx->repeat) || !(qp->s_flags & RVT_S_TIMER)))
		vhfi_rearm_timer(qp);
}

/* The peer has no slot for the TID WRITE at s_acked.  The wait uses up no retry count. */
void vhfi_rc_wait_for_grant(struct rvt_qp *qp, u32 aeth)
{
	rvt_stop_rc_timers(qp);
	qp->s_retry = qp->s_retry_cnt;
	vhfi_qp(qp)->rc.backoff = 0;
	vhfi_qp(qp)->flags |= VHFI_PS_WAIT_PEER_SPACE;
	trace_vhfi_tid_write_wait(qp, rvt_get_swqe_ptr(qp, qp->s_acked));
	rvt_add_rnr_timer(qp, aeth);
}

void vhfi_rc_end_grant_wait(struct rvt_qp *qp)
{
	if (!(vhfi_qp(qp)->flags & VHFI_PS_WAIT_PEER_SPACE))
		return;
	vhfi_qp(qp)->flags &= ~VHFI_PS_WAIT_PEER_SPACE;
	rvt_stop_rc_timers(qp);
	vhfi_rearm_timer(qp);
}

/* The peer has responded: end any recovery, and reset the retry counts and the timer. */
void vhfi_rc_note_progress(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	qp->s_retry = qp->s_retry_cnt;
	qp->s_rnr_retry = qp->s_rnr_retry_cnt;
	qp->s_flags &= ~(RVT_S_SEND_ONE | RVT_S_WAIT_ACK);
	priv->flags &= ~VHFI_PS_RECOVERING;
	priv->rc.backoff = 0;
	vhfi_rc_end_grant_wait(qp);

	if (!vhfi_ack_due(qp)) {
		priv->rc.ack_psn = qp->s_last_psn;
		rvt_stop_rc_timers(qp);
	}
	vhfi_rearm_timer(qp);
	vhfi_qp_schedule(qp);
}

static void vhfi_acknowledge_oldest(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	struct vhfi_qp *priv = qp->priv;

	if (wqe->wr.opcode == VHFI_WR_TID_WRITE)
		priv->tid.outbound.writes--;
	else if (vhfi_wqe_is_rd_atomic(wqe) && wqe->wr.opcode != VHFI_WR_TID_READ)
		qp->s_num_rd_atomic--;
	if (unlikely(wqe->wr.send_flags & VHFI_SEND_RETRIED))
		vhfi_record_recovered(qp, wqe);
	if (!vhfi_wqe_is_local(wqe))
		trace_vhfi_rc_completion(qp, wqe->lpsn);
	/* After a restart, s_cur may be at a local operation that has been executed. */
	if (qp->s_cur == qp->s_acked)
		qp->s_cur = rvt_qp_swqe_incr(qp, qp->s_cur);
	qp->s_acked = rvt_qp_swqe_incr(qp, qp->s_acked);
}

/* Acknowledges every PSN up to @psn.  vhfi_complete_sends() later completes the requests. */
void vhfi_rc_advance(struct rvt_qp *qp, u32 psn)
{
	if (vhfi_psn_diff(psn, qp->s_last_psn) <= 0)
		return;
	qp->s_last_psn = psn;

	while (qp->s_acked != qp->s_tail) {
		struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_acked);

		if (vhfi_psn_diff(wqe->lpsn, psn) > 0)
			break;
		vhfi_acknowledge_oldest(qp, wqe);
	}

	/* After a restart, do not resend what has now been acknowledged. */
	if (vhfi_psn_diff(qp->s_psn, psn) <= 0) {
		qp->s_psn = vhfi_psn_add(psn, 1);
		qp->s_cur = qp->s_acked;
	}
	vhfi_rc_note_progress(qp);
}

/* Reads the READ flow's register for unreported progress.  Returns whether there was any. */
bool vhfi_rc_poll_flow(struct rvt_qp *qp)
{
	u32 before = qp->s_last_psn;

	vhfi_rc_advance(qp, vhfi_tid_read_poll(qp));
	return qp->s_last_psn != before;
}

/* Part of the oldest request has to be sent again. */
void vhfi_rc_note_retry(struct rvt_qp *qp, enum vhfi_restart_cause cause)
{
	trace_vhfi_rc_restart(qp, cause);
	vhfi_record_retry(qp, rvt_get_swqe_ptr(qp, qp->s_acked), vhfi_psn_add(qp->s_last_psn, 1),
			  cause);
}

static void vhfi_rewind(struct rvt_qp *qp, enum vhfi_restart_cause cause)
{
	struct vhfi_qp *priv = qp->priv;

	rvt_stop_rc_timers(qp);
	qp->s_cur = qp->s_acked;
	qp->s_psn = vhfi_psn_add(qp->s_last_psn, 1);
	qp->s_flags &= ~(RVT_S_SEND_ONE | RVT_S_WAIT_ACK);
	priv->rc.ack_psn = qp->s_last_psn;
	priv->flags |= VHFI_PS_RECOVERING;
	priv->flags &= ~VHFI_PS_WAIT_PEER_SPACE;
	vhfi_opfn_ask_again(&priv->tid);
	vhfi_rc_note_retry(qp, cause);
	vhfi_qp_schedule(qp);
}

/* Uses up one retry and restarts.  With none left, fails the oldest request and returns false. */
bool vhfi_rc_restart(struct rvt_qp *qp, enum vhfi_restart_cause cause)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);

	if (qp->s_retry) {
		qp->s_retry--;
	} else if (qp->s_mig_state == IB_MIG_ARMED) {
		vhfi_qp_migrate(qp);
		qp->s_retry = qp->s_retry_cnt;
	} else {
		vhfi_count(dev, retry_exceeded);
		vhfi_fail_request(qp, qp->s_acked, IB_WC_RETRY_EXC_ERR,
				  dev->port.state == IB_PORT_DOWN ? VHFI_CAUSE_link_down :
								    VHFI_CAUSE_no_response);
		return false;
	}
	vhfi_count(dev, retries);
	vhfi_rewind(qp, cause);
	return true;
}

void vhfi_rc_wait_rnr(struct rvt_qp *qp, u32 aeth)
{
	if (qp->s_rnr_retry_cnt != VHFI_RNR_RETRY_FOREVER && !qp->s_rnr_retry--) {
		vhfi_count(vhfi_qp_dev(qp), rnr_retry_exceeded);
		vhfi_fail_request(qp, qp->s_acked, IB_WC_RNR_RETRY_EXC_ERR, VHFI_CAUSE_no_receive);
		return;
	}
	/* The peer is alive, so losses over a long wait must not add up. */
	qp->s_retry = qp->s_retry_cnt;
	vhfi_qp(qp)->rc.backoff = 0;
	/* The peer discards the READs behind this request, so free their slots for other QPs. */
	vhfi_tid_read_stop(qp);
	vhfi_rewind(qp, VHFI_RESTART_RNR);
	rvt_add_rnr_timer(qp, aeth);
}

/* rdmavt's notify_restart_rc: the retry timer has expired. */
void vhfi_rc_timeout(struct rvt_qp *qp, u32 psn, int wait)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;

	if (vhfi_rc_poll_flow(qp) || !vhfi_ack_due(qp))
		return;
	if (vhfi_tid_write_sending(&vhfi_qp(qp)->tid)) {
		vhfi_rearm_timer(qp);
		return;
	}
	vhfi_count(vhfi_qp_dev(qp), timeouts);
	if (rc->backoff < VHFI_MAX_BACKOFF)
		rc->backoff++;
	/* Send only one packet, to learn whether the peer is there and how far it got. */
	if (vhfi_rc_restart(qp, VHFI_RESTART_TIMEOUT))
		qp->s_flags |= RVT_S_SEND_ONE;
}
