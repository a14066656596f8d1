// SPDX-License-Identifier: GPL-2.0
/* The changes of state that the driver itself makes to a QP, and the QP's events. */
#include "diag/diag.h"
#include "qp.h"
#include "trace_tx.h"

void vhfi_qp_event(struct rvt_qp *qp, enum ib_event_type type)
{
	struct ib_event event = {
		.device = qp->ibqp.device,
		.element.qp = &qp->ibqp,
		.event = type,
	};

	if (qp->ibqp.event_handler)
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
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

/* Makes the alternate path the primary one. */
void vhfi_qp_migrate(struct rvt_qp *qp)
{
	qp->s_mig_state = IB_MIG_MIGRATED;
	rdma_replace_ah_attr(&qp->remote_ah_attr, &qp->alt_ah_attr);
	qp->s_pkey_index = qp->s_alt_pkey_index;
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
