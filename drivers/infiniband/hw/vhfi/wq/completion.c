// SPDX-License-Identifier: GPL-2.0
/*
 * Work completions.
 *
 * A completion that overflows its CQ puts the QP in the error state at once.  Sends
 * therefore complete only where no other update is half done: after a response or a
 * descriptor has been handled, and at the end of vhfi_qp_progress().
 */
#include "diag/diag.h"
#include "tid/tid.h"
#include "trace_tx.h"
#include "wq.h"

static u32 vhfi_now_us(void)
{
	return (u32)ktime_to_us(ktime_get()) ?: 1;
}

struct vhfi_completion_id vhfi_new_id(struct rvt_qp *qp, bool timed)
{
	atomic_t *last_cid = &vhfi_qp_dev(qp)->last_cid;

	return (struct vhfi_completion_id) {
		.cid = atomic_inc_return(last_cid) ?: atomic_inc_return(last_cid),
		.start_us = timed ? vhfi_now_us() : 0,
	};
}

static u32 vhfi_latency_us(struct vhfi_completion_id id)
{
	return id.start_us ? vhfi_now_us() - id.start_us : 0;
}

/* Returns how many of the CQ's completions have been polled, modulo 2^32. */
u32 vhfi_cq_polled(struct ib_cq *ibcq)
{
	struct vhfi_cq *cq = vhfi_cq(ibcq);
	u32 size, polled;

	spin_lock(&cq->lock);
	/* A resize replaces the ring under rdmavt's lock. */
	spin_lock(&cq->rvt.lock);
	size = ibcq->cqe + 1;
	polled = cq->entered - (ib_cq_head(ibcq) + size - ib_cq_tail(ibcq)) % size;
	spin_unlock(&cq->rvt.lock);
	spin_unlock(&cq->lock);
	return polled;
}

static void vhfi_overflow(struct rvt_qp *qp)
{
	vhfi_qp_fatal(qp, IB_WC_LOC_QP_OP_ERR, VHFI_CAUSE_cq_overflow);
}

/* The caller holds the CQ's lock, so timestamps rise in the order of the entries. */
static bool vhfi_cq_enter(struct vhfi_cq *cq, struct ib_wc *wc, bool solicited)
{
	if (cq->timestamps) {
		u64 now = ktime_get_real_ns() & VHFI_TIMESTAMP_MASK;

		wc->vendor_err = lower_32_bits(now);
		wc->pkey_index = upper_32_bits(now);
	}
	cq->entered++;
	return rvt_cq_enter(&cq->rvt, wc, solicited);
}

/* Completes the receive that is in use.  Check the QP's state afterwards. */
void vhfi_complete_recv(struct rvt_qp *qp, struct ib_wc *wc, bool solicited,
			enum vhfi_cause cause)
{
	struct vhfi_completion_id id = vhfi_qp(qp)->wq.recv_id;
	struct ib_cq *ibcq = qp->ibqp.recv_cq;
	struct vhfi_cq *cq = vhfi_cq(ibcq);
	bool entered;

	if (cause)
		trace_vhfi_wc_recv_err(qp, ibcq, id.cid, wc->status, cause);
	else if (wc->status)
		trace_vhfi_wc_recv_flush(qp, ibcq, id.cid);
	else
		trace_vhfi_wc_recv(qp, ibcq, id.cid, wc->byte_len, vhfi_latency_us(id));
	rvt_put_ss(&qp->r_sge);
	__clear_bit(RVT_R_WRID_VALID, &qp->r_aflags);
	wc->wr_id = qp->r_wr_id;
	wc->qp = &qp->ibqp;
	wc->port_num = VHFI_PORT_NUM;

	spin_lock(&cq->lock);
	entered = vhfi_cq_enter(cq, wc, solicited);
	spin_unlock(&cq->lock);
	if (!entered)
		vhfi_overflow(qp);
}

/* Advances s_last.  A WQE that is signalled by now has its completion's number in ssn. */
static void vhfi_free_oldest(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	struct vhfi_user_ring *ring = vhfi_qp(qp)->ring;
	u32 next = rvt_qp_swqe_incr(qp, qp->s_last);

	if (ring) {
		struct vhfi_wqe *entry = vhfi_wqe_at(ring->sq, ring->wqe_size, qp->s_last);

		WRITE_ONCE(entry->has_completion, wqe->wr.send_flags & IB_SEND_SIGNALED);
		WRITE_ONCE(entry->completion, wqe->ssn);
		RDMA_WRITE_UAPI_ATOMIC(ring->sq->tail, next);
	}
	/* The post reads s_last without our locks. */
	smp_store_release(&qp->s_last, next);
}

/* Frees the request's entry before its completion can be seen, for a program that posts again. */
static void vhfi_complete_oldest(struct rvt_qp *qp, enum ib_wc_status status)
{
	struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_last);
	struct vhfi_completion_id id = vhfi_wqe_id(wqe);
	struct ib_cq *ibcq = qp->ibqp.send_cq;
	struct vhfi_cq *cq = vhfi_cq(ibcq);
	struct ib_wc wc;
	bool entered;

	if (status == IB_WC_SUCCESS)
		trace_vhfi_wc_send(qp, ibcq, id.cid, wqe->length, vhfi_latency_us(id));
	else if (status == IB_WC_WR_FLUSH_ERR)
		trace_vhfi_wc_send_flush(qp, ibcq, id.cid);
	else
		trace_vhfi_wc_send_err(qp, ibcq, id.cid, status, vhfi_qp(qp)->wq.failure_cause);
	rvt_put_qp_swqe(qp, wqe);
	if (status == IB_WC_SUCCESS && !vhfi_wqe_is_signaled(qp, wqe)) {
		vhfi_free_oldest(qp, wqe);
		return;
	}

	wc = (struct ib_wc) {
		.wr_id = wqe->wr.wr_id,
		.status = status,
		.opcode = vhfi_qp_dev(qp)->rdi.wc_opcode[wqe->wr.opcode],
		.byte_len = wqe->length,
		.qp = &qp->ibqp,
	};
	spin_lock(&cq->lock);
	wqe->wr.send_flags |= IB_SEND_SIGNALED;
	wqe->ssn = cq->entered + 1;
	vhfi_free_oldest(qp, wqe);
	entered = vhfi_cq_enter(cq, &wc, false);
	spin_unlock(&cq->lock);
	if (!entered)
		vhfi_overflow(qp);
}

/* An ACK can arrive while the device still reads the request for a retransmission. */
static bool vhfi_device_holds(struct rvt_qp *qp, u32 index)
{
	const struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, index);

	if (wqe->wr.opcode == VHFI_WR_TID_WRITE &&
	    *vhfi_write_descs(&vhfi_qp(qp)->tid.outbound, index))
		return true;
	return vhfi_qp(qp)->in_device && !vhfi_wqe_is_local(wqe) &&
	       vhfi_psn_diff(wqe->lpsn, qp->s_sending_psn) >= 0 &&
	       vhfi_psn_diff(wqe->psn, qp->s_sending_hpsn) <= 0;
}

void vhfi_complete_acked(struct rvt_qp *qp)
{
	while (qp->s_last != qp->s_acked) {
		if (vhfi_device_holds(qp, qp->s_last)) {
			qp->s_flags |= RVT_S_WAIT_DMA;
			return;
		}
		vhfi_complete_oldest(qp, IB_WC_SUCCESS);
	}
}

/* Completes the oldest request, which will never be acknowledged. */
static void vhfi_complete_unacked(struct rvt_qp *qp, enum ib_wc_status status)
{
	/* A UC or UD QP can go on after a flush, with the PSNs that its next request was given. */
	if (qp->ibqp.qp_type != IB_QPT_RC)
		qp->s_psn = vhfi_psn_add(rvt_get_swqe_ptr(qp, qp->s_last)->lpsn, 1);
	vhfi_complete_oldest(qp, status);
	qp->s_acked = qp->s_last;
	qp->s_cur = qp->s_last;
	qp->s_tail = qp->s_last;
}

/*
 * Stops the send queue.  Once the device has completed all of the QP's descriptors, the
 * request at @index completes with @status, and the QP enters ERR, or SQE unless it is RC.
 */
void vhfi_fail_request(struct rvt_qp *qp, u32 index, enum ib_wc_status status,
		       enum vhfi_cause cause)
{
	struct vhfi_qp *priv = qp->priv;

	priv->wq.failure = status;
	priv->wq.failure_cause = cause;
	priv->wq.failed_index = index;
	vhfi_record_error(qp, rvt_get_swqe_ptr(qp, index), status, cause);
	rvt_stop_rc_timers(qp);
	vhfi_tid_read_stop(qp);
	vhfi_qp_schedule(qp);
}

static bool vhfi_any_deregistered(const struct rvt_sge *sges, int count)
{
	while (count-- > 0)
		if (sges[count].mr->lkey && !READ_ONCE(sges[count].mr->lkey_published))
			return true;
	return false;
}

/*
 * rdmavt puts a QP in the error state if one of the MRs that it holds is deregistered, and
 * does not say why.  This finds the request or receive that is to report the error.
 */
void vhfi_blame_deregistration(struct rvt_qp *qp)
{
	struct vhfi_wq *wq = &vhfi_qp(qp)->wq;
	/* Pairs with the barrier in vhfi_add_request(). */
	u32 head = smp_load_acquire(&qp->s_head);
	u32 i;

	for (i = qp->s_acked; i != head && !wq->failure; i = rvt_qp_swqe_incr(qp, i)) {
		const struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, i);

		if (vhfi_any_deregistered(wqe->sg_list, wqe->wr.num_sge))
			vhfi_fail_request(qp, i, IB_WC_LOC_PROT_ERR, VHFI_CAUSE_deregistered);
	}
	if (!wq->recv_failure && qp->r_sge.num_sge &&
	    (vhfi_any_deregistered(&qp->r_sge.sge, 1) ||
	     vhfi_any_deregistered(qp->r_sge.sg_list, qp->r_sge.num_sge - 1))) {
		wq->recv_failure = IB_WC_LOC_PROT_ERR;
		wq->recv_failure_cause = VHFI_CAUSE_deregistered;
		vhfi_record_error(qp, NULL, wq->recv_failure, wq->recv_failure_cause);
	}
}

/* Post the error completion before the flushed receives, which may share its CQ. */
static void vhfi_complete_failure(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	while (qp->s_last != priv->wq.failed_index)
		vhfi_complete_unacked(qp, IB_WC_WR_FLUSH_ERR);
	vhfi_complete_unacked(qp, priv->wq.failure);
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_qp_error(qp, IB_WC_WR_FLUSH_ERR, VHFI_CAUSE_none);
	else if (qp->state != IB_QPS_ERR)
		qp->state = IB_QPS_SQE;
}

static void vhfi_check_drained(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	if (qp->s_last != qp->s_tail)
		return;
	qp->s_draining = 0;
	if (priv->flags & VHFI_PS_NOTIFY_DRAINED) {
		priv->flags &= ~VHFI_PS_NOTIFY_DRAINED;
		vhfi_qp_event(qp, IB_EVENT_SQ_DRAINED);
	}
}

void vhfi_complete_sends(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	vhfi_complete_acked(qp);
	if (qp->state == IB_QPS_SQD)
		vhfi_check_drained(qp);
	if (!priv->wq.failure && !vhfi_qp_may(qp, RVT_FLUSH_SEND))
		return;

	/* The user may free a buffer as soon as its request has completed. */
	if (vhfi_requests_in_device(priv)) {
		qp->s_flags |= RVT_S_WAIT_DMA;
		return;
	}
	if (priv->wq.failure)
		vhfi_complete_failure(qp);
	/* Pairs with the barrier in vhfi_add_request(). */
	while (qp->s_last != smp_load_acquire(&qp->s_head))
		vhfi_complete_unacked(qp, IB_WC_WR_FLUSH_ERR);
	/* Not earlier: entering ERR could blame a request that has been flushed since. */
	priv->wq.failure = IB_WC_SUCCESS;
}
