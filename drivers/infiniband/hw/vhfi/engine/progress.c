// SPDX-License-Identifier: GPL-2.0
/*
 * Making progress on a QP, for every transport.
 *
 * vhfi_qp_progress() does all that can be done now, and may be called at any time.  Each
 * call works out afresh why it has to stop.  The wait flags in VHFI_S_RECOMPUTED_WAITS
 * therefore only describe the QP, and nothing else has to clear them.
 */
#include "engine.h"
#include "rc/rc.h"
#include "tid/tid.h"
#include "uc/uc.h"
#include "ud/ud.h"
#include "wq/wq.h"

#define VHFI_S_RECOMPUTED_WAITS	(RVT_S_WAIT_FENCE | RVT_S_WAIT_RDMAR | RVT_S_WAIT_PSN | \
				 RVT_S_WAIT_SSN_CREDIT | RVT_S_WAIT_DMA)

/* The device has finished with a request's descriptor. */
void vhfi_qp_tx_complete(struct rvt_qp *qp, const struct vhfi_tx *tx)
{
	struct vhfi_qp *priv = qp->priv;

	if (tx->work.flags & VHFI_DESC_TID_DATA) {
		vhfi_tid_write_send_complete(qp, tx);
	} else {
		qp->s_sending_psn = vhfi_psn_add(tx->last_psn, 1);
		WRITE_ONCE(priv->in_device, priv->in_device - 1);
	}
	if (qp->state == IB_QPS_RESET) {
		wake_up(&priv->sends_completed);
		return;
	}

	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_send_complete(qp, tx);
	/* A reply may be among the packets that this poll receives next. */
	vhfi_complete_acked(qp);
	if (qp->s_flags & (RVT_S_WAIT_DMA | RVT_S_WAIT_PSN))
		vhfi_qp_schedule(qp);
	/* For UC and UD this takes the place of a response. */
	else if (qp->ibqp.qp_type != IB_QPT_RC)
		vhfi_user_ring_watch(qp);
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

static void vhfi_send_requests(struct rvt_qp *qp)
{
	while (vhfi_qp_may(qp, RVT_PROCESS_SEND_OK) && !vhfi_qp(qp)->wq.failure)
		if (!vhfi_send_request(qp))
			break;
}

/*
 * @has_turn means that the QP has reached the head of the queue for send space.  Its
 * responder and its requester may then each take one descriptor, so that neither starves.
 */
void vhfi_qp_progress(struct rvt_qp *qp, bool has_turn)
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
	vhfi_send_requests(qp);
	if (vhfi_user_ring_fetch(qp))
		vhfi_send_requests(qp);
	priv->has_turn = false;

	if (reliable)
		vhfi_tid_release_unused(qp);
	vhfi_complete_sends(qp);
	if (qp->state == IB_QPS_ERR)
		vhfi_flush_receives(qp);
	vhfi_user_ring_watch(qp);
}

/* As vhfi_qp_progress(), outside a poll and with no lock held. */
void vhfi_qp_run(struct rvt_qp *qp)
{
	unsigned long flags;

	local_irq_save(flags);
	rcu_read_lock();
	vhfi_qp_lock(qp);
	vhfi_qp_progress(qp, false);
	vhfi_qp_unlock(qp);
	rcu_read_unlock();
	vhfi_doorbell(vhfi_qp_dev(qp));
	local_irq_restore(flags);
}

void vhfi_progress_timeout(struct timer_list *timer)
{
	vhfi_qp_run(container_of(timer, struct vhfi_qp, progress_timer)->qp);
}
