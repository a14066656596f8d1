// SPDX-License-Identifier: GPL-2.0
/*
 * The send engine: what every transport does to get through its send queue.
 *
 * A run does all that can be done now, and may be repeated at any time.  It
 * works out afresh why it has to stop, so the wait flags that it sets describe
 * the QP but never hold it back, and no event has to know which to clear.
 */
#include "qp.h"

#define VHFI_S_RECOMPUTED_WAITS	(RVT_S_WAIT_FENCE | RVT_S_WAIT_RDMAR | RVT_S_WAIT_PSN | \
				 RVT_S_WAIT_SSN_CREDIT | RVT_S_WAIT_DMA)

/* Moves past the request at s_cur, of which nothing is left to send. */
static void vhfi_request_sent(struct rvt_qp *qp)
{
	u32 next = rvt_qp_swqe_incr(qp, qp->s_cur);

	if (qp->s_tail == qp->s_cur)
		qp->s_tail = next;
	qp->s_cur = next;
}

/* A local operation takes no PSN, and waits for every request before it. */
static bool vhfi_run_local(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	if (qp->s_acked != qp->s_cur) {
		qp->s_flags |= RVT_S_WAIT_FENCE;
		return false;
	}
	if (vhfi_requests_in_device(vhfi_qp(qp))) {
		qp->s_flags |= RVT_S_WAIT_DMA;
		return false;
	}

	/* rdmavt has done all but a fenced LOCAL_INV, and those behind one. */
	if (!(wqe->wr.send_flags & RVT_SEND_COMPLETION_ONLY)) {
		if (rvt_invalidate_rkey(qp, wqe->wr.ex.invalidate_rkey)) {
			vhfi_fail_request(qp, qp->s_cur, IB_WC_LOC_PROT_ERR, VHFI_CAUSE_rkey);
			return false;
		}
		atomic_dec(&qp->local_ops_pending);
	}
	/* A WRITE that is already whole closes first, or revoking would stop those behind it. */
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_check_write_keys(qp);
	vhfi_tid_revoke_dead_keys(qp);
	vhfi_request_sent(qp);
	qp->s_acked = qp->s_cur;
	return true;
}

/* Returns the request at s_cur, if it may go, after any local operations. */
struct rvt_swqe *vhfi_next_request(struct rvt_qp *qp)
{
	/* Pairs with the barrier in rdmavt's post, which holds neither of our locks. */
	while (qp->s_cur != smp_load_acquire(&qp->s_head)) {
		struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_cur);

		if (qp->s_cur == qp->s_tail && !vhfi_qp_may(qp, RVT_PROCESS_NEXT_SEND_OK))
			break;
		if (!vhfi_wqe_is_local(wqe))
			return wqe;
		if (!vhfi_run_local(qp, wqe))
			break;
	}
	return NULL;
}

/* Posts a descriptor that takes @psns of the PSNs of the request at s_cur. */
void vhfi_post_request(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psns)
{
	struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_cur);

	if (!vhfi_qp(qp)->in_device++)
		qp->s_sending_psn = qp->s_psn;
	qp->s_psn = vhfi_psn_add(qp->s_psn, psns);
	qp->s_sending_hpsn = vhfi_psn_add(qp->s_psn, -1);
	tx->requester = qp;
	tx->last_psn = qp->s_sending_hpsn;

	if (tx->last_psn == wqe->lpsn) {
		vhfi_request_sent(qp);
		/* No ACK will come to interrupt: it is done once it has left. */
		if (qp->ibqp.qp_type != IB_QPT_RC) {
			qp->s_acked = qp->s_cur;
			if (vhfi_wqe_is_signaled(qp, wqe))
				tx->work.flags |= VHFI_DESC_IRQ;
		}
	}
	vhfi_tx_post(qp, tx);
}

/* The device has finished with a request's descriptor. */
void vhfi_engine_retire(struct rvt_qp *qp, const struct vhfi_tx *tx)
{
	struct vhfi_qp *priv = qp->priv;

	if (tx->work.flags & VHFI_DESC_TID_DATA) {
		vhfi_tid_write_data_left(qp, tx);
	} else {
		qp->s_sending_psn = vhfi_psn_add(tx->last_psn, 1);
		WRITE_ONCE(priv->in_device, priv->in_device - 1);
	}
	if (qp->state == IB_QPS_RESET) {
		wake_up(&priv->left_device);
		return;
	}

	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_request_left(qp, tx);
	if (qp->s_flags & (RVT_S_WAIT_DMA | RVT_S_WAIT_PSN))
		vhfi_service_schedule(qp);
}

/* Returns whether it sent anything. */
static bool vhfi_send_request(struct rvt_qp *qp)
{
	switch (qp->ibqp.qp_type) {
	case IB_QPT_RC:
		return vhfi_rc_send(qp);
	case IB_QPT_UC:
		return vhfi_uc_send(qp);
	default:
		return vhfi_ud_send(qp);
	}
}

/*
 * With @has_turn the QP has reached the head of the queue for send space.  Its
 * responses and its requests each get a descriptor, so neither starves.
 */
void vhfi_engine_run(struct rvt_qp *qp, bool has_turn)
{
	bool reliable = qp->ibqp.qp_type == IB_QPT_RC;
	struct vhfi_qp *priv = qp->priv;

	lockdep_assert_held(&qp->r_lock);
	lockdep_assert_held(&qp->s_lock);
	if (!vhfi_qp_may(qp, RVT_SEND_OR_FLUSH_OR_RECV_OK))
		return;
	qp->s_flags &= ~VHFI_S_RECOMPUTED_WAITS;

	priv->has_turn = has_turn;
	if (reliable && vhfi_qp_may(qp, RVT_PROCESS_RECV_OK))
		vhfi_rc_respond(qp);
	if (reliable)
		vhfi_rc_grant(qp);

	priv->has_turn = has_turn;
	while (vhfi_qp_may(qp, RVT_PROCESS_SEND_OK) && !priv->failure)
		if (!vhfi_send_request(qp))
			break;
	priv->has_turn = false;

	if (reliable)
		vhfi_tid_settle(qp);
	vhfi_complete_sends(qp);
}
