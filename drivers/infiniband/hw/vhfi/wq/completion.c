// SPDX-License-Identifier: GPL-2.0
/*
 * Work completions.
 *
 * A completion that overflows its CQ puts the QP in the error state at once.  Sends
 * therefore complete in one place, at the end of vhfi_qp_progress(), where no other update
 * is half done.
 */
#include "diag/diag.h"
#include "tid/tid.h"
#include "trace_tx.h"
#include "wq.h"

static u32 vhfi_now_us(void)
{
	return (u32)ktime_to_us(ktime_get()) ?: 1;
}

static struct vhfi_completion_id vhfi_new_id(struct rvt_qp *qp, bool timed)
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

/* At the post, under s_hlock alone. */
void vhfi_assign_send_id(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	union vhfi_wqe_priv priv = { .id = vhfi_new_id(qp, trace_vhfi_wc_send_enabled()) };

	wqe->priv = priv.priv;
	trace_vhfi_post_send(qp, wqe);
}

/* rdmavt tells the CQ's owner of an overflow, but not the QP's. */
static void vhfi_report_overflow(struct rvt_qp *qp, enum ib_qp_state before)
{
	if (qp->state == before)
		return;
	vhfi_record_error(qp, NULL, IB_WC_LOC_QP_OP_ERR, VHFI_CAUSE_cq_overflow);
	vhfi_qp_event(qp, IB_EVENT_QP_FATAL);
	if (qp->ibqp.srq)
		vhfi_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
}

/* rdmavt trusts num_sge in a receive WQE, although user space writes that ring. */
static bool vhfi_next_receive_is_overlong(struct rvt_qp *qp)
{
	struct rvt_rq *rq = qp->ibqp.srq ? &ibsrq_to_rvtsrq(qp->ibqp.srq)->rq : &qp->r_rq;
	bool overlong = false;

	spin_lock(&rq->kwq->c_lock);
	if (rq->wq) {
		u32 tail = RDMA_READ_UAPI_ATOMIC(rq->wq->tail);

		overlong = rvt_get_rwqe_ptr(rq, tail < rq->size ? tail : 0)->num_sge > rq->max_sge;
	}
	spin_unlock(&rq->kwq->c_lock);
	return overlong;
}

/* Takes the next receive WQE.  Returns zero, or why there is none to use. */
enum vhfi_cause vhfi_take_receive(struct rvt_qp *qp, bool wr_id_only)
{
	struct vhfi_qp *priv = qp->priv;
	int taken;

	/* UC reuses the receive WQE of a message that it dropped. */
	if (test_bit(RVT_R_WRID_VALID, &qp->r_aflags))
		return VHFI_CAUSE_none;
	/* Treat such a WQE as having no buffer. */
	if (!wr_id_only && vhfi_next_receive_is_overlong(qp)) {
		qp->r_len = 0;
		wr_id_only = true;
	}
	taken = rvt_get_rwqe(qp, wr_id_only);
	if (!taken)
		return VHFI_CAUSE_no_receive;

	priv->wq.recv_id = vhfi_new_id(qp, trace_vhfi_wc_recv_enabled());
	if (taken > 0)
		return VHFI_CAUSE_none;
	/* rdmavt has completed it. */
	trace_vhfi_wc_recv_err(qp, qp->ibqp.recv_cq, priv->wq.recv_id.cid, IB_WC_LOC_PROT_ERR,
			       VHFI_CAUSE_lkey);
	return VHFI_CAUSE_lkey;
}

static u32 vhfi_receives_posted(struct rvt_qp *qp)
{
	struct rvt_rq *rq = &qp->r_rq;

	if (!rq->kwq)
		return 0;
	if (!qp->ip)
		return rvt_get_rq_count(rq, rq->kwq->head, rq->kwq->tail);
	/* User space can write any value to these indices. */
	return rvt_get_rq_count(rq, RDMA_READ_UAPI_ATOMIC(rq->wq->head),
				RDMA_READ_UAPI_ATOMIC(rq->wq->tail)) % rq->size;
}

/* Traces the receives that rdmavt is about to flush. */
void vhfi_trace_flushed_receives(struct rvt_qp *qp)
{
	struct ib_cq *cq = qp->ibqp.recv_cq;
	struct vhfi_qp *priv = qp->priv;
	u32 posted;

	if (test_bit(RVT_R_WRID_VALID, &qp->r_aflags)) {
		if (priv->wq.recv_failure_cause)
			trace_vhfi_wc_recv_err(qp, cq, priv->wq.recv_id.cid, priv->wq.recv_failure,
					       priv->wq.recv_failure_cause);
		else
			trace_vhfi_wc_recv_flush(qp, cq, priv->wq.recv_id.cid);
	}
	if (trace_vhfi_wc_recv_flush_enabled())
		for (posted = vhfi_receives_posted(qp); posted; posted--)
			trace_vhfi_wc_recv_flush(qp, cq, vhfi_new_id(qp, false).cid);
}

/* Completes the receive that is in use.  Check the QP's state afterwards. */
void vhfi_complete_recv(struct rvt_qp *qp, struct ib_wc *wc, bool solicited)
{
	struct vhfi_completion_id id = vhfi_qp(qp)->wq.recv_id;
	enum ib_qp_state state = qp->state;

	if (wc->status)
		trace_vhfi_wc_recv_err(qp, qp->ibqp.recv_cq, id.cid, wc->status,
				       VHFI_CAUSE_receive_too_small);
	else
		trace_vhfi_wc_recv(qp, qp->ibqp.recv_cq, id.cid, wc->byte_len,
				   vhfi_latency_us(id));
	rvt_put_ss(&qp->r_sge);
	clear_bit(RVT_R_WRID_VALID, &qp->r_aflags);
	wc->wr_id = qp->r_wr_id;
	wc->qp = &qp->ibqp;
	wc->port_num = VHFI_PORT_NUM;
	rvt_recv_cq(qp, wc, solicited);
	vhfi_report_overflow(qp, state);
}

static void vhfi_complete_oldest(struct rvt_qp *qp, enum ib_wc_status status)
{
	struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_last);
	struct vhfi_completion_id id = vhfi_wqe_id(wqe);
	enum ib_qp_state state = qp->state;
	struct ib_cq *cq = qp->ibqp.send_cq;

	if (status == IB_WC_SUCCESS)
		trace_vhfi_wc_send(qp, cq, id.cid, wqe->length, vhfi_latency_us(id));
	else if (status == IB_WC_WR_FLUSH_ERR)
		trace_vhfi_wc_send_flush(qp, cq, id.cid);
	else
		trace_vhfi_wc_send_err(qp, cq, id.cid, status, vhfi_qp(qp)->wq.failure_cause);
	rvt_qp_complete_swqe(qp, wqe, vhfi_qp_dev(qp)->rdi.wc_opcode[wqe->wr.opcode], status);
	vhfi_report_overflow(qp, state);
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

static void vhfi_complete_acked(struct rvt_qp *qp)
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
	struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_last);

	if (vhfi_wqe_is_local(wqe) && !(wqe->wr.send_flags & RVT_SEND_COMPLETION_ONLY))
		atomic_dec(&qp->local_ops_pending);
	vhfi_complete_oldest(qp, status);
	qp->s_acked = qp->s_last;
	qp->s_cur = qp->s_last;
	qp->s_tail = qp->s_last;
}

/*
 * Stops the send queue.  Once the device has completed all of the QP's descriptors, the
 * request at @index completes with @status and the QP enters the error state.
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

/* Post the error completion before the flushed receives, which may share its CQ. */
static void vhfi_complete_failure(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	while (qp->s_last != priv->wq.failed_index)
		vhfi_complete_unacked(qp, IB_WC_WR_FLUSH_ERR);
	vhfi_complete_unacked(qp, priv->wq.failure);
	priv->wq.failure = IB_WC_SUCCESS;
	vhfi_qp_error(qp, IB_WC_WR_FLUSH_ERR, VHFI_CAUSE_none);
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
	/* Pairs with the barrier in rdmavt's post. */
	while (qp->s_last != smp_load_acquire(&qp->s_head))
		vhfi_complete_unacked(qp, IB_WC_WR_FLUSH_ERR);
}
