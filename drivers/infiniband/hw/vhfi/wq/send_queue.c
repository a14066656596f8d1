// SPDX-License-Identifier: GPL-2.0
/* Moving through the send queue.  qp/types.h describes its cursors. */
#include "tid/tid.h"
#include "trace_tx.h"
#include "wq.h"

/* Advances s_cur past a request that has been sent in full. */
static void vhfi_request_sent(struct rvt_qp *qp)
{
	u32 next = rvt_qp_swqe_incr(qp, qp->s_cur);

	if (qp->s_tail == qp->s_cur)
		qp->s_tail = next;
	qp->s_cur = next;
}

/* Returns whether every request before s_cur is done with the peer and with the device. */
static bool vhfi_await_earlier(struct rvt_qp *qp)
{
	if (qp->s_acked != qp->s_cur)
		qp->s_flags |= RVT_S_WAIT_FENCE;
	else if (vhfi_requests_in_device(vhfi_qp(qp)))
		qp->s_flags |= RVT_S_WAIT_DMA;
	else
		return true;
	return false;
}

/* The requests before s_cur must succeed first, so callers try again.  Returns false. */
static bool vhfi_fail_in_order(struct rvt_qp *qp, enum ib_wc_status status, enum vhfi_cause cause)
{
	if (vhfi_await_earlier(qp))
		vhfi_fail_request(qp, qp->s_cur, status, cause);
	return false;
}

/* Replaces the SGEs as they were posted with checked ones, which hold their MRs. */
static void vhfi_check_sges(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	int wanted = vhfi_wqe_is_rd_atomic(wqe) ? IB_ACCESS_LOCAL_WRITE : 0;
	const struct ib_sge *posted = wqe->wr.sg_list;
	u32 length = 0;
	int count, i;

	for (count = 0; length < wqe->length; count++)
		length += posted[count].length;
	/* A checked SGE is the larger, so going backwards overwrites none that is still needed. */
	for (i = count - 1; i >= 0; i--)
		if (!vhfi_check_lkey(qp, qp->ibqp.pd, &wqe->sg_list[i], posted[i], wanted))
			break;
	wqe->wr.sg_list = NULL;
	if (i < 0) {
		wqe->wr.num_sge = count;
		return;
	}
	while (++i < count)
		vhfi_sge_put(&wqe->sg_list[i]);
	wqe->wr.send_flags |= VHFI_SEND_BAD_LKEY;
}

/* Only a poll copies a peer's data, so this returns whether one is running on another CPU. */
static bool vhfi_copy_under_way(struct vhfi_dev *dev)
{
	if (READ_ONCE(dev->poll_cpu) == smp_processor_id())
		return false;
	if (!spin_trylock(&dev->poll_lock))
		return true;
	spin_unlock(&dev->poll_lock);
	return false;
}

/* For a key that is no longer valid.  Returns true once no request, on any QP, still uses it. */
static bool vhfi_await_key(struct rvt_qp *qp, u32 rkey, void (*before_revoke)(struct rvt_qp *qp))
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);

	if (before_revoke)
		before_revoke(qp);
	vhfi_tid_revoke_key(dev, rkey);
	/* These waits are rare, so the QP simply tries again. */
	if (vhfi_tx_key_in_use(dev, rkey))
		mod_timer(&vhfi_qp(qp)->progress_timer, jiffies + 1);
	else if (vhfi_copy_under_way(dev))
		vhfi_qp_schedule(qp);
	else
		return true;
	return false;
}

static bool vhfi_local_invalidate(struct rvt_qp *qp, u32 rkey,
				  void (*before_revoke)(struct rvt_qp *qp))
{
	if (!vhfi_invalidate_key(qp, rkey, false))
		return vhfi_fail_in_order(qp, IB_WC_MW_BIND_ERR, VHFI_CAUSE_invalidate);
	if (!vhfi_await_key(qp, rkey, before_revoke))
		return false;
	trace_vhfi_local_inv(qp, rkey);
	return true;
}

/* The window's old binding ends first, as it would by an invalidation. */
static bool vhfi_bind(struct rvt_qp *qp, const struct vhfi_wqe_bind *bind,
		      void (*before_revoke)(struct rvt_qp *qp))
{
	enum vhfi_cause cause = vhfi_bind_key(qp, bind, false);

	if (!cause && !vhfi_await_key(qp, bind->rkey, before_revoke))
		return false;
	cause = cause ?: vhfi_bind_key(qp, bind, true);
	return !cause || vhfi_fail_in_order(qp, IB_WC_MW_BIND_ERR, cause);
}

/* Does the local work of the request at s_tail.  Returns false if it must wait, or has failed. */
static bool vhfi_begin_request(struct rvt_qp *qp, struct rvt_swqe *wqe,
			       void (*before_revoke)(struct rvt_qp *qp))
{
	const struct vhfi_reg_wr *reg = vhfi_reg_wr(wqe);

	if (!vhfi_qp_may(qp, RVT_PROCESS_NEXT_SEND_OK))
		return false;
	/* The request may answer a message whose ACK another CPU has yet to post. */
	if (smp_load_acquire(&vhfi_qp_dev(qp)->receiving)) {
		vhfi_qp_schedule(qp);
		return false;
	}

	if (wqe->wr.send_flags & VHFI_SEND_BAD_ENTRY)
		return vhfi_fail_in_order(qp, IB_WC_LOC_QP_OP_ERR, VHFI_CAUSE_bad_entry);
	if (!vhfi_wqe_is_local(wqe)) {
		if (wqe->wr.sg_list)
			vhfi_check_sges(qp, wqe);
		return !(wqe->wr.send_flags & VHFI_SEND_BAD_LKEY) ||
		       vhfi_fail_in_order(qp, IB_WC_LOC_PROT_ERR, VHFI_CAUSE_lkey);
	}
	if ((wqe->wr.send_flags & IB_SEND_FENCE) && !vhfi_await_earlier(qp))
		return false;
	if (wqe->wr.opcode == IB_WR_LOCAL_INV)
		return vhfi_local_invalidate(qp, wqe->wr.ex.invalidate_rkey, before_revoke);
	if (wqe->wr.opcode == IB_WR_BIND_MW)
		return vhfi_bind(qp, vhfi_wqe_bind(wqe), before_revoke);
	return vhfi_register_key(qp->ibqp.pd, reg->key, reg->iova, reg->access) ||
	       vhfi_fail_in_order(qp, IB_WC_MW_BIND_ERR, VHFI_CAUSE_registration);
}

/*
 * Executes any local operations at s_cur, and returns the request after them if it
 * may be sent.  @before_revoke, unless it is NULL, is called between the invalidation
 * of a key and the revoking of the TID flows that use it.
 */
struct rvt_swqe *vhfi_next_request(struct rvt_qp *qp, void (*before_revoke)(struct rvt_qp *qp))
{
	/* Pairs with the barrier in vhfi_add_request(), which holds neither of our locks. */
	while (qp->s_cur != smp_load_acquire(&qp->s_head)) {
		struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_cur);

		if (qp->s_cur == qp->s_tail && !vhfi_begin_request(qp, wqe, before_revoke))
			break;
		if (!vhfi_wqe_is_local(wqe))
			return wqe;
		/* If a request before it is unacknowledged, the ACK of that one covers both. */
		if (qp->s_acked == qp->s_cur)
			qp->s_acked = rvt_qp_swqe_incr(qp, qp->s_acked);
		vhfi_request_sent(qp);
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
			/* A user ring's next entries wait for that interrupt too. */
			if (vhfi_wqe_is_signaled(qp, wqe) ||
			    (vhfi_qp(qp)->ring && qp->s_cur == qp->s_head))
				tx->work.flags |= VHFI_DESC_IRQ;
		}
	}
	vhfi_tx_post(qp, tx);
}
