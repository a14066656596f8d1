// SPDX-License-Identifier: GPL-2.0
/* Moving through the send queue.  qp/types.h describes its cursors. */
#include "tid/tid.h"
#include "wq.h"

/* Advances s_cur past a request that has been sent in full. */
static void vhfi_request_sent(struct rvt_qp *qp)
{
	u32 next = rvt_qp_swqe_incr(qp, qp->s_cur);

	if (qp->s_tail == qp->s_cur)
		qp->s_tail = next;
	qp->s_cur = next;
}

/* A local operation takes no PSN, and waits for every request before it. */
static bool vhfi_execute_local(struct rvt_qp *qp, struct rvt_swqe *wqe,
			       void (*before_revoke)(struct rvt_qp *qp))
{
	if (qp->s_acked != qp->s_cur) {
		qp->s_flags |= RVT_S_WAIT_FENCE;
		return false;
	}
	if (vhfi_requests_in_device(vhfi_qp(qp))) {
		qp->s_flags |= RVT_S_WAIT_DMA;
		return false;
	}

	/*
	 * rdmavt executes local operations at the post, except a fenced LOCAL_INV and
	 * later ones.
	 */
	if (!(wqe->wr.send_flags & RVT_SEND_COMPLETION_ONLY)) {
		if (rvt_invalidate_rkey(qp, wqe->wr.ex.invalidate_rkey)) {
			vhfi_fail_request(qp, qp->s_cur, IB_WC_LOC_PROT_ERR, VHFI_CAUSE_rkey);
			return false;
		}
		atomic_dec(&qp->local_ops_pending);
	}
	if (before_revoke)
		before_revoke(qp);
	vhfi_tid_revoke_invalid_keys(qp);
	vhfi_request_sent(qp);
	qp->s_acked = qp->s_cur;
	return true;
}

/*
 * Executes any local operations at s_cur, and returns the request after them if it
 * may be sent.  @before_revoke, unless it is NULL, is called between the invalidation
 * of a key and the revoking of the TID flows that use it.
 */
struct rvt_swqe *vhfi_next_request(struct rvt_qp *qp, void (*before_revoke)(struct rvt_qp *qp))
{
	/* Pairs with the barrier in rdmavt's post, which holds neither of our locks. */
	while (qp->s_cur != smp_load_acquire(&qp->s_head)) {
		struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_cur);

		if (qp->s_cur == qp->s_tail && !vhfi_qp_may(qp, RVT_PROCESS_NEXT_SEND_OK))
			break;
		if (!vhfi_wqe_is_local(wqe))
			return wqe;
		if (!vhfi_execute_local(qp, wqe, before_revoke))
			break;
	}
	return NULL;
}

/* Posts a descriptor that consumes @psns PSNs of the request at s_cur. */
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
		/* UC and UD get no ACK, so the request is done once the device has sent it. */
		if (qp->ibqp.qp_type != IB_QPT_RC) {
			qp->s_acked = qp->s_cur;
			if (vhfi_wqe_is_signaled(qp, wqe))
				tx->work.flags |= VHFI_DESC_IRQ;
		}
	}
	vhfi_tx_post(qp, tx);
}
