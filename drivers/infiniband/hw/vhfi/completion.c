// SPDX-License-Identifier: GPL-2.0
/*
 * Work completions.
 *
 * A completion that overflows its CQ puts the QP in error on the spot.  Sends
 * therefore complete in one place, at the end of an engine run, where nothing
 * else is half done.
 */
#include "qp.h"

/* rdmavt tells the CQ's owner of an overflow, but not the QP's. */
static void vhfi_report_overflow(struct rvt_qp *qp, enum ib_qp_state before)
{
	if (qp->state == before)
		return;
	vhfi_qp_event(qp, IB_EVENT_QP_FATAL);
	if (qp->ibqp.srq)
		vhfi_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
}

/* Completes the receive that is in use.  Check the QP's state afterwards. */
void vhfi_complete_recv(struct rvt_qp *qp, struct ib_wc *wc, bool solicited)
{
	enum ib_qp_state state = qp->state;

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
	enum ib_qp_state state = qp->state;

	rvt_qp_complete_swqe(qp, wqe, vhfi_qp_dev(qp)->rdi.wc_opcode[wqe->wr.opcode], status);
	vhfi_report_overflow(qp, state);
}

/* An ACK can overtake a packet that is being sent again. */
static bool vhfi_device_holds(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	return vhfi_qp(qp)->in_device && !vhfi_wqe_is_local(wqe) &&
	       vhfi_psn_diff(wqe->lpsn, qp->s_sending_psn) >= 0 &&
	       vhfi_psn_diff(wqe->psn, qp->s_sending_hpsn) <= 0;
}

static void vhfi_complete_acked(struct rvt_qp *qp)
{
	while (qp->s_last != qp->s_acked) {
		if (vhfi_device_holds(qp, rvt_get_swqe_ptr(qp, qp->s_last))) {
			qp->s_flags |= RVT_S_WAIT_DMA;
			return;
		}
		vhfi_complete_oldest(qp, IB_WC_SUCCESS);
	}
}

/* Ends the oldest request, which is not acknowledged and never will be. */
static void vhfi_abandon_oldest(struct rvt_qp *qp, enum ib_wc_status status)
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
 * Stops the send queue.  The request at @index completes with @status, and the
 * QP enters the error state, in the first engine run that finds none of its
 * descriptors in the device.
 */
void vhfi_fail_request(struct rvt_qp *qp, u32 index, enum ib_wc_status status)
{
	struct vhfi_qp *priv = qp->priv;

	priv->failure = status;
	priv->failed_index = index;
	rvt_stop_rc_timers(qp);
	vhfi_tid_stop(qp);
	vhfi_service_schedule(qp);
}

/* The error goes ahead of the flushed receives, which may share its CQ. */
static void vhfi_complete_failure(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	while (qp->s_last != priv->failed_index)
		vhfi_abandon_oldest(qp, IB_WC_WR_FLUSH_ERR);
	vhfi_abandon_oldest(qp, priv->failure);
	priv->failure = IB_WC_SUCCESS;
	vhfi_qp_error(qp, IB_WC_WR_FLUSH_ERR);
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
	if (!priv->failure && !vhfi_qp_may(qp, RVT_FLUSH_SEND))
		return;

	/* The user may free a buffer as soon as its request has completed. */
	if (priv->in_device) {
		qp->s_flags |= RVT_S_WAIT_DMA;
		return;
	}
	if (priv->failure)
		vhfi_complete_failure(qp);
	/* Pairs with the barrier in rdmavt's post. */
	while (qp->s_last != smp_load_acquire(&qp->s_head))
		vhfi_abandon_oldest(qp, IB_WC_WR_FLUSH_ERR);
}
