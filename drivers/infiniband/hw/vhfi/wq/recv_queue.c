// SPDX-License-Identifier: GPL-2.0
/*
 * Taking receives from a QP's own queue or from its SRQ.
 *
 * A program posts receives with no system call, and can write anything to the ring at any
 * time.  Each value is therefore read once, and checked.
 */
#include "trace_tx.h"
#include "wq.h"

#define VHFI_FLUSH_INTERVAL_MS	20
/* The interval grows by a jiffy for this many QPs, which bounds the work of all the timers. */
#define VHFI_FLUSH_QPS_PER_JIFFY	8

/* A receive queue's indices, as they were when its c_lock was taken. */
struct vhfi_recv_cursor {
	struct rvt_rq *rq;
	u32 *shared_tail;
	u32 head, tail;
};

static struct vhfi_recv_cursor vhfi_lock_receives(struct rvt_qp *qp)
	__acquires(c_lock)
{
	struct rvt_srq *srq = qp->ibqp.srq ? ibsrq_to_rvtsrq(qp->ibqp.srq) : NULL;
	struct rvt_rq *rq = srq ? &srq->rq : &qp->r_rq;
	struct vhfi_recv_cursor at = { .rq = rq };
	const u32 *shared_head;
	bool mapped;

	spin_lock(&rq->kwq->c_lock);
	mapped = srq ? srq->ip : qp->ip;
	shared_head = mapped ? &rq->wq->head.val : &rq->kwq->head;
	at.shared_tail = mapped ? &rq->wq->tail.val : &rq->kwq->tail;
	/* Pairs with the barrier in the post, which fills in the entry first. */
	at.head = smp_load_acquire(shared_head) % rq->size;
	at.tail = READ_ONCE(*at.shared_tail) % rq->size;
	return at;
}

static void vhfi_unlock_receives(const struct vhfi_recv_cursor *at)
	__releases(c_lock)
{
	/* A post may reuse an entry as soon as the tail has passed it. */
	smp_store_release(at->shared_tail, at->tail);
	spin_unlock(&at->rq->kwq->c_lock);
}

u32 vhfi_count_receives(struct rvt_qp *qp)
{
	struct vhfi_recv_cursor at = vhfi_lock_receives(qp);
	u32 count = rvt_get_rq_count(at.rq, at.head, at.tail);

	vhfi_unlock_receives(&at);
	return count;
}

/* Makes the oldest receive the one in use, and returns its entry. */
static const struct rvt_rwqe *vhfi_next_receive(struct rvt_qp *qp, struct vhfi_recv_cursor *at)
{
	const struct rvt_rwqe *rwqe = rvt_get_rwqe_ptr(at->rq, at->tail);

	if (++at->tail == at->rq->size)
		at->tail = 0;
	qp->r_wr_id = READ_ONCE(rwqe->wr_id);
	__set_bit(RVT_R_WRID_VALID, &qp->r_aflags);
	vhfi_qp(qp)->wq.recv_id = vhfi_new_id(qp, trace_vhfi_wc_recv_enabled());
	return rwqe;
}

/* Fills in r_sge and r_len.  Whatever the result, r_sge holds the MRs that it counts. */
static bool vhfi_check_buffers(struct rvt_qp *qp, const struct rvt_rwqe *rwqe, u8 max_sge)
{
	struct ib_pd *pd = qp->ibqp.srq ? qp->ibqp.srq->pd : qp->ibqp.pd;
	struct rvt_sge_state *buffers = &qp->r_sge;
	u8 count = READ_ONCE(rwqe->num_sge);
	u64 capacity = 0;
	unsigned int i;

	buffers->sg_list = qp->r_sg_list;
	buffers->num_sge = 0;
	qp->r_len = 0;
	/* A receive that claims too many SGEs has no buffer. */
	for (i = 0; i < count && count <= max_sge; i++) {
		struct rvt_sge *sge = buffers->num_sge ? &qp->r_sg_list[buffers->num_sge - 1] :
							 &buffers->sge;
		struct ib_sge posted = {
			.addr = READ_ONCE(rwqe->sg_list[i].addr),
			.length = READ_ONCE(rwqe->sg_list[i].length),
			.lkey = READ_ONCE(rwqe->sg_list[i].lkey),
		};

		if (!posted.length)
			continue;
		if (!vhfi_check_lkey(qp, pd, sge, posted, IB_ACCESS_LOCAL_WRITE))
			return false;
		buffers->num_sge++;
		capacity += posted.length;
	}
	qp->r_len = min_t(u64, capacity, VHFI_MAX_MESSAGE);
	return true;
}

static void vhfi_check_srq_limit(struct rvt_qp *qp, const struct vhfi_recv_cursor *at)
{
	struct rvt_srq *srq = ibsrq_to_rvtsrq(qp->ibqp.srq);

	if (rvt_get_rq_count(at->rq, at->head, at->tail) >= srq->limit)
		return;
	srq->limit = 0;
	vhfi_qp_event(qp, IB_EVENT_SRQ_LIMIT_REACHED);
}

/*
 * Takes the next receive WQE.  Returns zero, or why there is none to use.  One with a bad
 * L_Key is taken all the same, and the caller must put the QP in the error state.
 */
enum vhfi_cause vhfi_take_receive(struct rvt_qp *qp, bool wr_id_only)
{
	enum vhfi_cause cause = VHFI_CAUSE_no_receive;
	struct vhfi_recv_cursor at;

	/* The receive of a message that was dropped is used again. */
	if (test_bit(RVT_R_WRID_VALID, &qp->r_aflags))
		return VHFI_CAUSE_none;

	at = vhfi_lock_receives(qp);
	if (at.tail != at.head) {
		const struct rvt_rwqe *rwqe = vhfi_next_receive(qp, &at);

		cause = wr_id_only || vhfi_check_buffers(qp, rwqe, at.rq->max_sge) ?
			VHFI_CAUSE_none : VHFI_CAUSE_lkey;
		if (qp->ibqp.srq)
			vhfi_check_srq_limit(qp, &at);
	}
	vhfi_unlock_receives(&at);
	return cause;
}

static void vhfi_fail_receive(struct rvt_qp *qp, enum ib_wc_status status, enum vhfi_cause cause)
{
	struct ib_wc wc = { .opcode = IB_WC_RECV, .status = status };

	vhfi_complete_recv(qp, &wc, true, cause);
}

/* Completes all the receives of a QP that is in the error state. */
void vhfi_flush_receives(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;
	u32 budget = qp->r_rq.size;

	if (test_bit(RVT_R_WRID_VALID, &qp->r_aflags))
		vhfi_fail_receive(qp, priv->wq.recv_failure ?: IB_WC_WR_FLUSH_ERR,
				  priv->wq.recv_failure_cause);
	if (qp->ibqp.srq)
		return;
	/* Pairs with the barriers in vhfi_post_recv() and in the provider's post. */
	smp_mb();
	while (budget-- && !vhfi_take_receive(qp, true))
		vhfi_fail_receive(qp, IB_WC_WR_FLUSH_ERR, VHFI_CAUSE_none);

	/* The stock provider does not tell the driver of later posts, so it has to look. */
	if (qp->ip && !priv->ring)
		mod_timer(&priv->progress_timer,
			  jiffies + msecs_to_jiffies(VHFI_FLUSH_INTERVAL_MS) +
			  atomic_read(&priv->dev->num_qps) / VHFI_FLUSH_QPS_PER_JIFFY);
}

/* Empties the QP's own queue, with no completions. */
void vhfi_discard_receives(struct rvt_qp *qp)
{
	struct vhfi_recv_cursor at;

	if (qp->ibqp.srq)
		return;
	at = vhfi_lock_receives(qp);
	at.tail = at.head;
	vhfi_unlock_receives(&at);
}
