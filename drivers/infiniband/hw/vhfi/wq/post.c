// SPDX-License-Identifier: GPL-2.0
/*
 * Posting to a QP.
 *
 * As on hardware, the post refuses only what is wrong with the work request itself.  Keys are
 * checked, and local operations executed, when the request's turn comes; see send_queue.c.
 */
#include <linux/moduleparam.h>
#include <linux/uaccess.h>

#include "diag/diag.h"
#include "trace_tx.h"
#include "wq.h"

static bool strict;
module_param(strict, bool, 0644);
MODULE_PARM_DESC(strict, "Refuse what hardware would refuse, and do not only warn (default: off)");

static_assert(VHFI_SEND_FLAGS ==
	      (IB_SEND_FENCE | IB_SEND_SIGNALED | IB_SEND_SOLICITED | IB_SEND_INLINE));

#define VHFI_RC		BIT(IB_QPT_RC)
#define VHFI_CONNECTED	(BIT(IB_QPT_RC) | BIT(IB_QPT_UC))
#define VHFI_ANY_QP	(VHFI_CONNECTED | BIT(IB_QPT_UD) | BIT(IB_QPT_SMI) | BIT(IB_QPT_GSI))

enum vhfi_verb_kind {
	VHFI_VERB_MESSAGE,	/* its SGEs are read, and may be inline */
	VHFI_VERB_READ,
	VHFI_VERB_ATOMIC,
	VHFI_VERB_LOCAL,	/* it has no SGE and sends nothing */
};

static const struct vhfi_verb {
	u8 qp_types;
	u8 kind;
	u8 size;
} vhfi_verbs[] = {
	[IB_WR_SEND] = { VHFI_ANY_QP, VHFI_VERB_MESSAGE, sizeof(struct ib_send_wr) },
	[IB_WR_SEND_WITH_IMM] = { VHFI_ANY_QP, VHFI_VERB_MESSAGE, sizeof(struct ib_send_wr) },
	[IB_WR_SEND_WITH_INV] = { VHFI_RC, VHFI_VERB_MESSAGE, sizeof(struct ib_send_wr) },
	[IB_WR_RDMA_WRITE] = { VHFI_CONNECTED, VHFI_VERB_MESSAGE, sizeof(struct ib_rdma_wr) },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { VHFI_CONNECTED, VHFI_VERB_MESSAGE,
					sizeof(struct ib_rdma_wr) },
	[IB_WR_RDMA_READ] = { VHFI_RC, VHFI_VERB_READ, sizeof(struct ib_rdma_wr) },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { VHFI_RC, VHFI_VERB_ATOMIC, sizeof(struct ib_atomic_wr) },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { VHFI_RC, VHFI_VERB_ATOMIC, sizeof(struct ib_atomic_wr) },
	[IB_WR_REG_MR] = { VHFI_CONNECTED, VHFI_VERB_LOCAL, sizeof(struct ib_reg_wr) },
	[IB_WR_LOCAL_INV] = { VHFI_CONNECTED, VHFI_VERB_LOCAL, sizeof(struct ib_send_wr) },
	[IB_WR_BIND_MW] = { VHFI_CONNECTED, VHFI_VERB_LOCAL, sizeof(struct vhfi_bind_wr) },
};

static bool vhfi_type_has(struct rvt_qp *qp, u32 opcode)
{
	return opcode < ARRAY_SIZE(vhfi_verbs) &&
	       (vhfi_verbs[opcode].qp_types & BIT(qp->ibqp.qp_type));
}

static int vhfi_check_opcode(struct rvt_qp *qp, u32 opcode, struct vhfi_reason *why)
{
	if (!vhfi_qp_may(qp, RVT_POST_SEND_OK))
		return vhfi_because(why, post_state, "qp_state", 0, 0);
	if (!vhfi_type_has(qp, opcode))
		return vhfi_because(why, post_opcode, "opcode", opcode, 0);
	if (!qp->s_max_rd_atomic && (vhfi_verbs[opcode].kind == VHFI_VERB_READ ||
				     vhfi_verbs[opcode].kind == VHFI_VERB_ATOMIC))
		return vhfi_because(why, no_rd_atomic, "opcode", opcode, 0);
	return 0;
}

/* Returns a bit for each opcode of programs that the QP can take @now, or else at any time. */
u32 vhfi_opcodes(struct rvt_qp *qp, bool now)
{
	struct vhfi_reason why;
	u32 opcode, mask = 0;

	for (opcode = 0; opcode < BITS_PER_TYPE(mask); opcode++)
		if (now ? !vhfi_check_opcode(qp, opcode, &why) : vhfi_type_has(qp, opcode))
			mask |= BIT(opcode);
	return mask;
}

u32 vhfi_max_length(struct rvt_qp *qp)
{
	return qp->allowed_ops == IB_OPCODE_UD ? VHFI_MAX_MTU : VHFI_MAX_MESSAGE;
}

/*
 * Returns the number of bytes that the request moves, or a negative errno.  @length counts
 * inline bytes that no SGE names.
 */
s64 vhfi_check_request(struct rvt_qp *qp, const struct ib_send_wr *wr, u64 length,
		       struct vhfi_reason *why)
{
	enum vhfi_verb_kind kind;
	int i;

	if (vhfi_check_opcode(qp, wr->opcode, why) ||
	    vhfi_only_flags(why, "send_flags", (u32)wr->send_flags, VHFI_SEND_FLAGS) ||
	    vhfi_at_most(why, "num_sge", (u32)wr->num_sge, qp->s_max_sge))
		return -EINVAL;
	kind = vhfi_verbs[wr->opcode].kind;
	for (i = 0; i < wr->num_sge && kind != VHFI_VERB_LOCAL; i++)
		length += wr->sg_list[i].length;

	if (wr->send_flags & IB_SEND_INLINE) {
		if (kind != VHFI_VERB_MESSAGE)
			return -vhfi_because(why, not_inline, "send_flags", wr->opcode, 0);
		if (vhfi_at_most(why, "inline_length", length, vhfi_qp(qp)->max_inline))
			return -EINVAL;
	}
	if (vhfi_within(why, "sg_list.length", length, kind == VHFI_VERB_ATOMIC ? sizeof(u64) : 0,
			vhfi_max_length(qp)))
		return -EINVAL;
	return kind == VHFI_VERB_ATOMIC ? sizeof(u64) : length;
}

/*
 * Returns the inline space of the WQE at s_head, which is free even in a full queue.  It lies
 * within one page, and the device is given it by this linear address.
 */
void *vhfi_inline_space(struct rvt_qp *qp)
{
	void *space = vhfi_qp(qp)->inline_data + qp->s_head * vhfi_qp(qp)->max_inline;

	return page_address(vmalloc_to_page(space)) + offset_in_page(space);
}

/*
 * Inline data is named by the poster's own addresses, and needs no key.  A copy from a program
 * may fault, so it drops s_hlock.  The QP's mutex keeps s_head still meanwhile.
 */
static int vhfi_copy_inline(struct rvt_qp *qp, const struct ib_send_wr *wr, unsigned long *flags,
			    struct vhfi_reason *why)
	__must_hold(&qp->s_hlock)
{
	const struct ib_sge *sge = wr->sg_list, *end = sge + wr->num_sge;
	void *to = vhfi_inline_space(qp);

	if (!vhfi_pd_is_user(qp->ibqp.pd)) {
		for (; sge < end; to += sge++->length)
			memcpy(to, (void *)(uintptr_t)sge->addr, sge->length);
		return 0;
	}

	spin_unlock_irqrestore(&qp->s_hlock, *flags);
	for (; sge < end; to += sge++->length)
		if (sge->length && copy_from_user(to, u64_to_user_ptr(sge->addr), sge->length))
			break;
	spin_lock_irqsave(&qp->s_hlock, *flags);
	if (sge == end)
		return 0;
	vhfi_because(why, bad_address, "sg_list.addr", sge->addr, sge->length);
	return -EFAULT;
}

/*
 * Moves s_freed past the newest request whose completion has been polled.  Returns why the
 * entries after it are still held.
 */
static enum vhfi_cause vhfi_free_polled(struct rvt_qp *qp)
{
	struct vhfi_wq *wq = &vhfi_qp(qp)->wq;
	/* Pairs with the barrier in vhfi_free_oldest(). */
	u32 last = smp_load_acquire(&qp->s_last);
	u32 polled = vhfi_cq_polled(qp->ibqp.send_cq);
	u32 i;

	for (i = wq->s_freed; i != last; i = rvt_qp_swqe_incr(qp, i)) {
		const struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, i);

		if (!(wqe->wr.send_flags & IB_SEND_SIGNALED))
			continue;
		if ((s32)(polled - wqe->ssn) < 0)
			return VHFI_CAUSE_sq_unpolled;
		wq->s_freed = rvt_qp_swqe_incr(qp, i);
	}
	return VHFI_CAUSE_sq_unsignaled;
}

/* For a post that hardware would refuse.  Returns its result. */
int vhfi_report_overrun(struct rvt_qp *qp, enum vhfi_cause cause)
{
	bool refuse = READ_ONCE(strict);

	vhfi_record_overrun(qp, cause, refuse);
	return refuse ? -ENOMEM : 0;
}

/*
 * An entry can be used again as soon as its request has completed.  A program on hardware
 * learns that only by polling its completion or a later one, so that is what strict requires.
 */
static int vhfi_check_room(struct rvt_qp *qp, struct vhfi_reason *why)
{
	u32 next = rvt_qp_swqe_incr(qp, qp->s_head);
	struct vhfi_wq *wq = &vhfi_qp(qp)->wq;
	enum vhfi_cause cause;
	int err;

	/* Pairs with the barrier in vhfi_free_oldest(). */
	if (next == smp_load_acquire(&qp->s_last)) {
		vhfi_because(why, queue_full, "max_send_wr", 0, qp->s_size - 1);
		return -ENOMEM;
	}
	if (next != wq->s_freed || wq->overrun)
		return 0;
	cause = vhfi_free_polled(qp);
	if (next != wq->s_freed)
		return 0;

	err = vhfi_report_overrun(qp, cause);
	/* The entries that s_freed relies on are overwritten from here on. */
	wq->overrun = !err;
	return err;
}

/* The SGEs wait in the WQE's own list until vhfi_check_sges() turns them into rdmavt's form. */
static void vhfi_store_sges(struct rvt_swqe *wqe, const struct ib_sge *from)
{
	struct ib_sge *to = (struct ib_sge *)wqe->sg_list;
	u32 left = wqe->length;

	for (wqe->wr.sg_list = to; left; from++) {
		if (!from->length)
			continue;
		*to = *from;
		to->length = min(to->length, left);
		left -= to++->length;
	}
}

/* A local operation takes no PSN, and is acknowledged with the request before it. */
static void vhfi_assign_psns(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	u32 psns = 0;

	if (!vhfi_wqe_is_local(wqe)) {
		psns = qp->allowed_ops == IB_OPCODE_UD ? 1 : vhfi_packets(qp, wqe->length);
		wqe->ssn = qp->s_ssn++;
	}
	wqe->psn = qp->s_next_psn;
	qp->s_next_psn = vhfi_psn_add(wqe->psn, psns);
	wqe->lpsn = vhfi_psn_add(qp->s_next_psn, -1);
}

/* The caller has put any inline data and address in the WQE at s_head. */
void vhfi_add_request(struct rvt_qp *qp, const struct ib_send_wr *wr, u32 length)
{
	union vhfi_wqe_priv priv = { .id = vhfi_new_id(qp, trace_vhfi_wc_send_enabled()) };
	struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_head);

	if (qp->allowed_ops == IB_OPCODE_UD)
		wqe->ud_wr.wr = *ud_wr(wr);
	else if (wr->opcode == IB_WR_REG_MR)
		*vhfi_reg_wr(wqe) = (struct vhfi_reg_wr) {
			*wr, reg_wr(wr)->mr->iova, reg_wr(wr)->key, reg_wr(wr)->access
		};
	else
		memcpy(&wqe->atomic_wr, wr, vhfi_verbs[wr->opcode].size);
	/* For rdmavt, num_sge counts the MR references that the WQE holds. */
	wqe->wr.num_sge = 0;
	wqe->wr.sg_list = NULL;
	wqe->length = length;
	wqe->priv = priv.priv;
	if (length && (wr->send_flags & IB_SEND_INLINE))
		wqe->sg_list[0] = (struct rvt_sge) {
			.vaddr = vhfi_inline_space(qp),
			.sge_length = length,
		};
	else if (length)
		vhfi_store_sges(wqe, wr->sg_list);
	vhfi_assign_psns(qp, wqe);

	trace_vhfi_post_send(qp, wqe);
	/* The engine reads s_head without s_hlock. */
	smp_store_release(&qp->s_head, rvt_qp_swqe_incr(qp, qp->s_head));
}

static int vhfi_post_one(struct rvt_qp *qp, const struct ib_send_wr *wr, unsigned long *flags,
			 struct vhfi_reason *why)
	__must_hold(&qp->s_hlock)
{
	struct ib_ah *ah = qp->allowed_ops == IB_OPCODE_UD ? ud_wr(wr)->ah : NULL;
	s64 length = vhfi_check_request(qp, wr, 0, why);
	int err;

	if (length < 0)
		return length;
	/* A QP that has a user ring takes requests only from there, and so does a bind. */
	if (vhfi_qp(qp)->ring || wr->opcode == IB_WR_BIND_MW)
		return -vhfi_because(why, unsupported, "opcode", wr->opcode, 0);
	if (ah && ah->pd != qp->ibqp.pd)
		return -vhfi_because(why, bad_ah, "wr.ud.ah", 0, 0);
	err = vhfi_check_room(qp, why);
	if (!err && length && (wr->send_flags & IB_SEND_INLINE))
		err = vhfi_copy_inline(qp, wr, flags, why);
	if (err)
		return err;
	if (ah)
		rdma_copy_ah_attr(rvt_get_swqe_ptr(qp, qp->s_head)->ud_wr.attr,
				  &ibah_to_rvtah(ah)->attr);
	vhfi_add_request(qp, wr, length);
	return 0;
}

/* Adds requests to the send queue, up to the first that is refused. */
int vhfi_post_sends(struct rvt_qp *qp, const struct ib_send_wr *wr,
		    const struct ib_send_wr **bad_wr)
{
	struct vhfi_qp *priv = qp->priv;
	bool may_sleep = priv->max_inline && vhfi_pd_is_user(qp->ibqp.pd);
	struct vhfi_reason why = { };
	unsigned long flags;
	int err = 0;

	if (may_sleep)
		mutex_lock(&priv->mutex);
	spin_lock_irqsave(&qp->s_hlock, flags);
	for (; wr && !err; wr = wr->next) {
		err = vhfi_post_one(qp, wr, &flags, &why);
		if (err)
			*bad_wr = wr;
	}
	spin_unlock_irqrestore(&qp->s_hlock, flags);
	if (may_sleep)
		mutex_unlock(&priv->mutex);
	/* An overrun has no reason here, because it is on record as a warning. */
	return why.field ? vhfi_refuse_verb(vhfi_qp_call(qp, "post_send"), err, &why) : err;
}

static int vhfi_add_receive(struct rvt_qp *qp, const struct ib_recv_wr *wr, struct vhfi_reason *why)
{
	struct rvt_rq *rq = &qp->r_rq;
	u32 next = (rq->kwq->head + 1) % rq->size;
	struct rvt_rwqe *rwqe = rvt_get_rwqe_ptr(rq, rq->kwq->head);
	int i;

	if (!vhfi_qp_may(qp, RVT_POST_RECV_OK))
		return -vhfi_because(why, post_state, "qp_state", 0, 0);
	if (vhfi_at_most(why, "num_sge", (u32)wr->num_sge, rq->max_sge))
		return -EINVAL;
	/* Pairs with the barrier in vhfi_unlock_receives(). */
	if (next == smp_load_acquire(&rq->kwq->tail)) {
		vhfi_because(why, queue_full, "max_recv_wr", 0, rq->size - 1);
		return -ENOMEM;
	}
	rwqe->wr_id = wr->wr_id;
	rwqe->num_sge = wr->num_sge;
	for (i = 0; i < wr->num_sge; i++)
		rwqe->sg_list[i] = (struct rvt_wqe_sge) {
			wr->sg_list[i].addr, wr->sg_list[i].length, wr->sg_list[i].lkey
		};
	/* Pairs with the barrier in vhfi_lock_receives(). */
	smp_store_release(&rq->kwq->head, next);
	return 0;
}

/* For the kernel's QPs.  A program posts by writing to the ring that it has mapped. */
int vhfi_post_receives(struct rvt_qp *qp, const struct ib_recv_wr *wr,
		       const struct ib_recv_wr **bad_wr)
{
	struct vhfi_reason why = { };
	unsigned long flags;
	int err = 0;

	if (qp->ibqp.srq || qp->ip) {
		*bad_wr = wr;
		if (qp->ibqp.srq)
			vhfi_because(&why, has_srq, "qp", 0, 0);
		return vhfi_refuse_verb(vhfi_qp_call(qp, "post_recv"), -EINVAL, &why);
	}
	spin_lock_irqsave(&qp->r_rq.kwq->p_lock, flags);
	for (; wr && !err; wr = wr->next) {
		err = vhfi_add_receive(qp, wr, &why);
		if (err)
			*bad_wr = wr;
	}
	spin_unlock_irqrestore(&qp->r_rq.kwq->p_lock, flags);
	return err ? vhfi_refuse_verb(vhfi_qp_call(qp, "post_recv"), err, &why) : 0;
}
