// SPDX-License-Identifier: GPL-2.0
/* The changes of state that the driver itself makes to a QP, and the QP's events. */
#include "diag/diag.h"
#include "qp.h"
#include "trace_tx.h"

#define VHFI_TIMEOUT_UNIT_NS	4096ULL
/* A shorter timeout would expire whenever the host ran something else. */
#define VHFI_MIN_TIMEOUT_MS	16

/* A handler may post to the QP, so it is called later, with no lock held. */
void vhfi_qp_event(struct rvt_qp *qp, enum ib_event_type type)
{
	struct vhfi_qp *priv = qp->priv;

	priv->pending_events |= BIT(type);
	queue_work(priv->dev->events, &priv->event_work);
}

void vhfi_qp_deliver_events(struct work_struct *work)
{
	/* Events that are pending together are delivered in the order in which they can happen. */
	static const enum ib_event_type order[] = {
		IB_EVENT_COMM_EST, IB_EVENT_PATH_MIG_ERR, IB_EVENT_PATH_MIG, IB_EVENT_SQ_DRAINED,
		IB_EVENT_SRQ_LIMIT_REACHED, IB_EVENT_QP_REQ_ERR, IB_EVENT_QP_ACCESS_ERR,
		IB_EVENT_QP_FATAL, IB_EVENT_QP_LAST_WQE_REACHED,
	};
	struct vhfi_qp *priv = container_of(work, struct vhfi_qp, event_work);
	struct ib_qp *ibqp = &priv->qp->ibqp;
	unsigned long pending;
	unsigned int i;

	/* The lock also makes the handler wait for the change that the event announces. */
	spin_lock_irq(&priv->qp->r_lock);
	pending = priv->pending_events;
	priv->pending_events = 0;
	spin_unlock_irq(&priv->qp->r_lock);

	for (i = 0; i < ARRAY_SIZE(order); i++) {
		struct ib_event event = { .device = ibqp->device, .event = order[i] };

		if (!(pending & BIT(event.event)))
			continue;
		if (event.event == IB_EVENT_SRQ_LIMIT_REACHED) {
			event.element.srq = ibqp->srq;
			if (ibqp->srq->event_handler)
				ibqp->srq->event_handler(&event, ibqp->srq->srq_context);
		} else if (ibqp->event_handler) {
			event.element.qp = ibqp;
			ibqp->event_handler(&event, ibqp->qp_context);
		}
	}
}

/*
 * Moves the QP to the error state.  A receive that is in use completes with @recv_status.
 * @cause is zero if a send request failed, since that is recorded already.
 */
void vhfi_qp_error(struct rvt_qp *qp, enum ib_wc_status recv_status, enum vhfi_cause cause)
{
	vhfi_qp(qp)->wq.recv_failure = recv_status;
	vhfi_qp(qp)->wq.recv_failure_cause = cause;
	if (cause)
		vhfi_record_error(qp, NULL, recv_status, cause);
	if (rvt_error_qp(qp, recv_status))
		vhfi_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
}

/* As vhfi_qp_error(), for a failure that no completion of the QP's own reports. */
void vhfi_qp_fatal(struct rvt_qp *qp, enum ib_wc_status recv_status, enum vhfi_cause cause)
{
	if (qp->state == IB_QPS_ERR || qp->state == IB_QPS_RESET)
		return;
	vhfi_qp_event(qp, IB_EVENT_QP_FATAL);
	vhfi_qp_error(qp, recv_status, cause);
}

/* rdmavt rounds to jiffies before it shifts, and the backoff would multiply that error. */
unsigned long vhfi_timeout_jiffies(u8 timeout)
{
	u64 ns = max_t(u64, VHFI_TIMEOUT_UNIT_NS << timeout, VHFI_MIN_TIMEOUT_MS * NSEC_PER_MSEC);

	return DIV_ROUND_UP_ULL(ns, TICK_NSEC);
}

void vhfi_qp_set_timeout(struct rvt_qp *qp, u8 timeout)
{
	qp->timeout = timeout;
	qp->timeout_jiffies = vhfi_timeout_jiffies(timeout);
}

/* Makes the alternate path the primary one. */
void vhfi_qp_migrate(struct rvt_qp *qp)
{
	qp->s_mig_state = IB_MIG_MIGRATED;
	rdma_replace_ah_attr(&qp->remote_ah_attr, &qp->alt_ah_attr);
	qp->s_pkey_index = qp->s_alt_pkey_index;
	vhfi_qp_set_timeout(qp, qp->alt_timeout);
	vhfi_count(vhfi_qp_dev(qp), path_migrations);
	vhfi_qp_event(qp, IB_EVENT_PATH_MIG);
}

/* @reason is one bit of s_flags.  The caller has put the QP on that wait list. */
void vhfi_qp_sleep(struct rvt_qp *qp, u32 reason)
{
	qp->s_flags |= reason;
	trace_vhfi_qpsleep(qp, reason);
}

void vhfi_qp_wake(struct rvt_qp *qp, u32 reason)
{
	if (!(qp->s_flags & reason))
		return;
	qp->s_flags &= ~reason;
	trace_vhfi_qpwakeup(qp, reason);
}
