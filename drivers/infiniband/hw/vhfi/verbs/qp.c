// SPDX-License-Identifier: GPL-2.0
/* The QP hooks that rdmavt calls, and the posts. */
#include <linux/moduleparam.h>
#include <rdma/ib_cache.h>

#include "compat.h"
#include "engine/engine.h"
#include "rc/rc.h"
#include "tid/tid.h"
#include "verbs.h"
#include "wq/wq.h"

static uint psn_offset;
module_param(psn_offset, uint, 0644);
MODULE_PARM_DESC(psn_offset,
		 "Added to first PSNs, to test the 31-bit wrap; both ends must agree (default: 0)");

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
	priv->process = &dev->processes.kernel;
	INIT_LIST_HEAD(&priv->ready);
	INIT_LIST_HEAD(&priv->tx_wait);
	mutex_init(&priv->mutex);
	init_waitqueue_head(&priv->sends_completed);
	timer_setup(&priv->grant_timer, vhfi_rc_grant_timeout, 0);
	timer_setup(&priv->progress_timer, vhfi_progress_timeout, 0);
	INIT_WORK(&priv->event_work, vhfi_qp_deliver_events);
	vhfi_tid_qp_init(&priv->tid, qp);
	priv->connection = atomic_inc_return(&dev->last_connection);
	return priv;
}

static int vhfi_qp_priv_init(struct rvt_dev_info *rdi, struct rvt_qp *qp,
			     struct ib_qp_init_attr *attr)
{
	struct vhfi_qp *priv = qp->priv;

	if (attr->cap.max_inline_data > VHFI_MAX_INLINE)
		return -EINVAL;
	if (!attr->cap.max_inline_data)
		return 0;
	/* With this size no request's data crosses a page. */
	priv->max_inline = roundup_pow_of_two(attr->cap.max_inline_data);
	priv->inline_data = vmalloc(array_size(qp->s_size, priv->max_inline));
	return priv->inline_data ? 0 : -ENOMEM;
}

static void vhfi_qp_priv_free(struct rvt_dev_info *rdi, struct rvt_qp *qp)
{
	/* The QP has left rdmavt's table, and holds no MR that a deregistration could wait for. */
	synchronize_srcu(&vhfi_from_rdi(rdi)->qp_srcu);
	vhfi_destroy_user_ring(qp);
	vfree(vhfi_qp(qp)->inline_data);
	kfree(qp->priv);
	/* rdmavt may free its QP table once the last QP is gone; see vhfi_lookup(). */
	if (atomic_dec_and_test(&vhfi_from_rdi(rdi)->num_qps))
		synchronize_rcu();
}

/* Called on entry to ERR and to RESET, before rdmavt drops any MR reference. */
static void vhfi_qp_stop(struct rvt_qp *qp)
{
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_flush_ack(qp);
	/* Stop TID RDMA first: a slot that is handed to this QP would schedule it again. */
	vhfi_tid_stop(qp);
	vhfi_tx_stop_waiting(qp);
	vhfi_user_ring_stop(qp);
	vhfi_qp_unschedule(qp);
	vhfi_doorbell(vhfi_qp_dev(qp));
}

static void vhfi_qp_notify_error(struct rvt_qp *qp)
{
	vhfi_qp_stop(qp);
	vhfi_user_ring_show_state(qp);
	vhfi_user_ring_watch(qp);
	vhfi_blame_deregistration(qp);
	vhfi_flush_receives(qp);
}

/* The QP is in RESET, so none of these starts again. */
static void vhfi_qp_stop_send_queue(struct rvt_qp *qp)
{
	timer_delete_sync(&vhfi_qp(qp)->grant_timer);
	timer_delete_sync(&vhfi_qp(qp)->progress_timer);
	flush_work(&vhfi_qp(qp)->event_work);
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
	/* rdmavt would keep the last connection's alternate path. */
	rdma_destroy_ah_attr(&qp->alt_ah_attr);
	memset(&qp->alt_ah_attr, 0, sizeof(qp->alt_ah_attr));
	qp->alt_timeout = 0;
}

/* rdmavt never calls this, but will not register a driver without it. */
static unsigned int vhfi_free_all_qps(struct rvt_dev_info *rdi)
{
	return 0;
}

/*
 * When a modify migrates the QP, rdmavt overwrites the primary path without moving the GID
 * references or the timeout.  It holds the QP's locks from vhfi_qp_check_modify() until this
 * call.
 */
static void vhfi_qp_follow_migration(struct rvt_qp *qp)
{
	const struct ib_gid_attr *held = vhfi_qp(qp)->primary_gid;
	const struct ib_gid_attr *used = qp->remote_ah_attr.grh.sgid_attr;

	if (used)
		rdma_hold_gid_attr(used);
	if (held)
		rdma_put_gid_attr(held);
	if (vhfi_qp(qp)->was_armed && qp->s_mig_state == IB_MIG_MIGRATED)
		vhfi_qp_set_timeout(qp, qp->alt_timeout);
}

static int vhfi_qp_check_modify(struct rvt_qp *qp, struct ib_qp_attr *attr, int mask,
				struct ib_udata *udata)
{
	struct rdma_ah_attr *primary = mask & IB_QP_AV ? &attr->ah_attr : &qp->remote_ah_attr;
	struct vhfi_reason why;

	vhfi_qp(qp)->primary_gid = primary->grh.sgid_attr;
	vhfi_qp(qp)->was_armed = qp->s_mig_state == IB_MIG_ARMED;
	return -vhfi_check_modify(qp, attr, mask, &why);
}

static void vhfi_qp_modify(struct rvt_qp *qp, struct ib_qp_attr *attr, int mask,
			   struct ib_udata *udata)
{
	struct vhfi_qp *priv = qp->priv;

	if (qp->state == IB_QPS_RESET)
		vhfi_discard_receives(qp);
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
	if (mask & IB_QP_ALT_PATH)
		qp->alt_timeout = attr->alt_timeout;
	if (mask & IB_QP_PATH_MIG_STATE)
		vhfi_qp_follow_migration(qp);
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_modify(qp, mask);

	if (qp->state != IB_QPS_SQD)
		priv->flags &= ~VHFI_PS_NOTIFY_DRAINED;
	else if ((mask & IB_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify)
		priv->flags |= VHFI_PS_NOTIFY_DRAINED;
	qp->s_draining = qp->state == IB_QPS_SQD && qp->s_last != qp->s_tail;

	vhfi_user_ring_show_state(qp);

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

int vhfi_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr)
{
	struct rvt_qp *qp = ibqp_to_rvtqp(ibqp);
	int err = vhfi_post_sends(qp, wr, bad_wr);

	vhfi_qp_run(qp);
	return err;
}

int vhfi_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr)
{
	struct rvt_qp *qp = ibqp_to_rvtqp(ibqp);
	int err = vhfi_post_receives(qp, wr, bad_wr);

	/* Pairs with vhfi_flush_receives(): either that sees these receives, or this sees ERR. */
	smp_mb();
	if (READ_ONCE(qp->state) == IB_QPS_ERR)
		vhfi_qp_run(qp);
	return err;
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
	driver->schedule_send = vhfi_schedule_send;
	driver->notify_restart_rc = vhfi_rc_timeout;
	driver->notify_error_qp = vhfi_qp_notify_error;
	driver->flush_qp_waiters = vhfi_qp_stop;
	driver->stop_send_queue = vhfi_qp_stop_send_queue;
	driver->quiesce_qp = vhfi_qp_quiesce;
	driver->notify_qp_reset = vhfi_qp_reset;
}
