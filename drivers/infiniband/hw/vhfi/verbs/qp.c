// SPDX-License-Identifier: GPL-2.0
/* The QP hooks that rdmavt calls. */
#include <linux/moduleparam.h>
#include <rdma/ib_cache.h>

#include "engine/engine.h"
#include "rc/rc.h"
#include "tid/tid.h"
#include "verbs.h"
#include "wq/wq.h"

static uint psn_offset;
module_param(psn_offset, uint, 0644);
MODULE_PARM_DESC(psn_offset,
		 "Added to first PSNs, to test the 31-bit wrap; both ends must agree (default: 0)");

/*
 * rdmavt frees a user receive queue twice if it cannot copy its response to user space, so
 * test that copy first.
 */
static int vhfi_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			  struct ib_udata *udata)
{
	u64 offset = 0;

	if (udata && udata->outlen >= sizeof(offset) &&
	    ib_copy_to_udata(udata, &offset, sizeof(offset)))
		return -EFAULT;
	return vhfi_from_ibdev(ibqp->device)->rvt.create_qp(ibqp, attr, udata);
}

void vhfi_qp_wrap_verbs(struct ib_device *ibdev)
{
	vhfi_from_ibdev(ibdev)->rvt.create_qp = ibdev->ops.create_qp;
	ibdev->ops.create_qp = vhfi_create_qp;
}

static void *vhfi_qp_priv_alloc(struct rvt_dev_info *rdi, struct rvt_qp *qp)
{
	struct vhfi_qp *priv = kzalloc(sizeof(*priv), GFP_KERNEL);
	struct vhfi_dev *dev = vhfi_from_rdi(rdi);

	/*
	 * rdmavt frees the receive queue twice when it hits max_qp.  num_qps rises before
	 * rdmavt's count and falls after it, so that the limit is hit here first.
	 */
	if (!priv || !atomic_add_unless(&dev->num_qps, 1, rdi->dparms.props.max_qp)) {
		kfree(priv);
		return ERR_PTR(-ENOMEM);
	}
	priv->qp = qp;
	priv->dev = dev;
	INIT_LIST_HEAD(&priv->ready);
	INIT_LIST_HEAD(&priv->tx_wait);
	init_waitqueue_head(&priv->sends_completed);
	timer_setup(&priv->grant_timer, vhfi_rc_grant_timeout, 0);
	vhfi_tid_qp_init(&priv->tid, qp);
	priv->connection = atomic_inc_return(&dev->last_connection);
	return priv;
}

/*
 * The CM posts MADs under a lock that its QP event handler also takes, and events are
 * raised under another QP's locks.  Give the MAD QPs' locks their own lockdep classes.
 */
static int vhfi_qp_priv_init(struct rvt_dev_info *rdi, struct rvt_qp *qp,
			     struct ib_qp_init_attr *attr)
{
	static struct lock_class_key r_lock_key, s_hlock_key, s_lock_key;

	if (attr->qp_type == IB_QPT_SMI || attr->qp_type == IB_QPT_GSI) {
		lockdep_set_class(&qp->r_lock, &r_lock_key);
		lockdep_set_class(&qp->s_hlock, &s_hlock_key);
		lockdep_set_class(&qp->s_lock, &s_lock_key);
	}
	return 0;
}

static void vhfi_qp_priv_free(struct rvt_dev_info *rdi, struct rvt_qp *qp)
{
	kfree(qp->priv);
	/* rdmavt may free its QP table once the last QP is gone; see vhfi_lookup(). */
	if (atomic_dec_and_test(&vhfi_from_rdi(rdi)->num_qps))
		synchronize_rcu();
}

/* Called on entry to ERR and to RESET, before rdmavt drops any MR reference. */
static void vhfi_qp_stop(struct rvt_qp *qp)
{
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_send_last_ack(qp);
	/* Stop TID RDMA first: a slot that is handed to this QP would schedule it again. */
	vhfi_tid_stop(qp);
	vhfi_tx_stop_waiting(qp);
	vhfi_qp_unschedule(qp);
	vhfi_doorbell(vhfi_qp_dev(qp));
}

static void vhfi_qp_notify_error(struct rvt_qp *qp)
{
	vhfi_qp_stop(qp);
	vhfi_trace_flushed_receives(qp);
}

/* The engine runs only under the QP's locks, so there is no worker to cancel. */
static void vhfi_qp_stop_send_queue(struct rvt_qp *qp)
{
	del_timer_sync(&vhfi_qp(qp)->grant_timer);
}

static void vhfi_qp_quiesce(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	wait_event(priv->sends_completed, !vhfi_requests_in_device(priv));
}

static void vhfi_qp_reset(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	memset(&priv->state, 0, sizeof(priv->state));
	vhfi_tid_qp_init(&priv->tid, qp);
	priv->connection = atomic_inc_return(&priv->dev->last_connection);
	atomic_set(&qp->local_ops_pending, 0);
	/* rdmavt would keep the last connection's alternate path. */
	rdma_destroy_ah_attr(&qp->alt_ah_attr);
	memset(&qp->alt_ah_attr, 0, sizeof(qp->alt_ah_attr));
}

/* rdmavt never calls this, but will not register a driver without it. */
static unsigned int vhfi_free_all_qps(struct rvt_dev_info *rdi)
{
	return 0;
}

/*
 * When a modify migrates the QP, rdmavt overwrites the primary path without moving the GID
 * references.  It holds the QP's locks from vhfi_qp_check_modify() until this call.
 */
static void vhfi_qp_follow_gid(struct rvt_qp *qp)
{
	const struct ib_gid_attr *held = vhfi_qp(qp)->primary_gid;
	const struct ib_gid_attr *used = qp->remote_ah_attr.grh.sgid_attr;

	if (used)
		rdma_hold_gid_attr(used);
	if (held)
		rdma_put_gid_attr(held);
}

static int vhfi_qp_check_modify(struct rvt_qp *qp, struct ib_qp_attr *attr, int mask,
				struct ib_udata *udata)
{
	struct rdma_ah_attr *primary = mask & IB_QP_AV ? &attr->ah_attr : &qp->remote_ah_attr;

	vhfi_qp(qp)->primary_gid = primary->grh.sgid_attr;
	/* rdmavt trusts cur_qp_state, and a false one would skip the QP's set-up. */
	if ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != qp->state)
		return -EINVAL;
	if ((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > VHFI_MAX_RD_ATOMIC)
		return -EINVAL;
	if ((mask & IB_QP_TIMEOUT) && attr->timeout > VHFI_MAX_TIMEOUT)
		return -EINVAL;
	/* Without an alternate path, rdmavt would migrate the QP to port 0. */
	if ((mask & IB_QP_PATH_MIG_STATE) && attr->path_mig_state == IB_MIG_REARM &&
	    !(mask & IB_QP_ALT_PATH) && !rdma_ah_get_port_num(&qp->alt_ah_attr))
		return -EINVAL;
	return 0;
}

static void vhfi_qp_modify(struct rvt_qp *qp, struct ib_qp_attr *attr, int mask,
			   struct ib_udata *udata)
{
	struct vhfi_qp *priv = qp->priv;

	if (mask & IB_QP_RQ_PSN) {
		qp->r_psn = vhfi_psn_add(qp->r_psn, psn_offset);
		priv->rq_psn = qp->r_psn;
	}
	if (mask & IB_QP_SQ_PSN) {
		qp->s_psn = vhfi_psn_add(qp->s_psn, psn_offset);
		priv->sq_psn = qp->s_psn;
		qp->s_next_psn = qp->s_psn;
		qp->s_sending_psn = qp->s_psn;
		qp->s_last_psn = vhfi_psn_add(qp->s_psn, -1);
		qp->s_sending_hpsn = qp->s_last_psn;
	}
	if (mask & IB_QP_PATH_MIG_STATE)
		vhfi_qp_follow_gid(qp);
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_modify(qp, mask);

	if (qp->state != IB_QPS_SQD)
		priv->flags &= ~VHFI_PS_NOTIFY_DRAINED;
	else if ((mask & IB_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify)
		priv->flags |= VHFI_PS_NOTIFY_DRAINED;
	qp->s_draining = qp->state == IB_QPS_SQD && qp->s_last != qp->s_tail;

	/* In SQD the queue may be drained already.  Back in RTS, requests may be waiting. */
	if (qp->state == IB_QPS_SQD || qp->s_last != qp->s_head)
		vhfi_qp_schedule(qp);
}

static int vhfi_pmtu_from_attr(struct rvt_dev_info *rdi, struct rvt_qp *qp,
			       struct ib_qp_attr *attr)
{
	return ib_mtu_enum_to_int(attr->path_mtu) < 0 ? -EINVAL : attr->path_mtu;
}

static u32 vhfi_mtu_from_qp(struct rvt_dev_info *rdi, struct rvt_qp *qp, u32 pmtu)
{
	return ib_mtu_enum_to_int(pmtu);
}

static int vhfi_mtu_to_path_mtu(u32 mtu)
{
	return ib_mtu_int_to_enum(mtu);
}

static int vhfi_setup_wqe(struct rvt_qp *qp, struct rvt_swqe *wqe, bool *call_send)
{
	u32 limit = qp->allowed_ops == IB_OPCODE_UD ? VHFI_MAX_MTU : VHFI_MAX_MESSAGE;
	u64 length = 0;
	int i;

	/* rdmavt's own sum can wrap. */
	for (i = 0; i < wqe->wr.num_sge; i++)
		length += wqe->sg_list[i].sge_length;
	if (length > limit) {
		/* Give back the request's SSN, which would count against the peer's credits. */
		qp->s_ssn--;
		return -EINVAL;
	}

	if (wqe->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP ||
	    wqe->wr.opcode == IB_WR_ATOMIC_FETCH_AND_ADD)
		wqe->lpsn = wqe->psn;
	wqe->psn &= VHFI_PSN_MASK;
	wqe->lpsn &= VHFI_PSN_MASK;
	vhfi_assign_send_id(qp, wqe);
	return 0;
}

/* Called from a post, with no lock held. */
static void vhfi_do_send(struct rvt_qp *qp)
{
	unsigned long flags;

	local_irq_save(flags);
	vhfi_qp_lock(qp);
	vhfi_qp_progress(qp, false);
	vhfi_qp_unlock(qp);
	vhfi_doorbell(vhfi_qp_dev(qp));
	local_irq_restore(flags);
}

static bool vhfi_schedule_send_no_lock(struct rvt_qp *qp)
{
	vhfi_do_send(qp);
	return true;
}

/* The caller holds s_lock but perhaps not r_lock, so defer the work to a poll. */
static bool vhfi_schedule_send(struct rvt_qp *qp)
{
	/* An RNR timer can fire in the middle of a reset. */
	if (qp->state == IB_QPS_RESET)
		return false;
	vhfi_qp_schedule(qp);
	return true;
}

void vhfi_qp_set_hooks(struct rvt_driver_provided *driver)
{
	driver->qp_priv_alloc = vhfi_qp_priv_alloc;
	driver->qp_priv_init = vhfi_qp_priv_init;
	driver->qp_priv_free = vhfi_qp_priv_free;
	driver->free_all_qps = vhfi_free_all_qps;
	driver->check_modify_qp = vhfi_qp_check_modify;
	driver->modify_qp = vhfi_qp_modify;
	driver->get_pmtu_from_attr = vhfi_pmtu_from_attr;
	driver->mtu_from_qp = vhfi_mtu_from_qp;
	driver->mtu_to_path_mtu = vhfi_mtu_to_path_mtu;
	driver->setup_wqe = vhfi_setup_wqe;
	driver->do_send = vhfi_do_send;
	driver->schedule_send = vhfi_schedule_send;
	driver->schedule_send_no_lock = vhfi_schedule_send_no_lock;
	driver->notify_restart_rc = vhfi_rc_timeout;
	driver->notify_error_qp = vhfi_qp_notify_error;
	driver->flush_qp_waiters = vhfi_qp_stop;
	driver->stop_send_queue = vhfi_qp_stop_send_queue;
	driver->quiesce_qp = vhfi_qp_quiesce;
	driver->notify_qp_reset = vhfi_qp_reset;
}
