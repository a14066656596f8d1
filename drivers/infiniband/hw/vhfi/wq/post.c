// SPDX-License-Identifier: GPL-2.0
/*
 * Posting to the send queue.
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

#define VHFI_SEND_FLAGS	(IB_SEND_FENCE | IB_SEND_SIGNALED | IB_SEND_SOLICITED | IB_SEND_INLINE)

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
};

/* Returns the number of bytes that the request moves, or a negative errno. */
static s64 vhfi_check_request(struct rvt_qp *qp, const struct ib_send_wr *wr)
{
	bool datagram = qp->allowed_ops == IB_OPCODE_UD;
	enum vhfi_verb_kind kind;
	u64 length = 0;
	int i;

	if (wr->opcode >= ARRAY_SIZE(vhfi_verbs) ||
	    !(vhfi_verbs[wr->opcode].qp_types & BIT(qp->ibqp.qp_type)) ||
	    (wr->send_flags & ~VHFI_SEND_FLAGS) || (u32)wr->num_sge > qp->s_max_sge ||
	    (datagram && ud_wr(wr)->ah->pd != qp->ibqp.pd))
		return -EINVAL;
	kind = vhfi_verbs[wr->opcode].kind;
	for (i = 0; i < wr->num_sge && kind != VHFI_VERB_LOCAL; i++)
		length += wr->sg_list[i].length;

	if ((wr->send_flags & IB_SEND_INLINE) &&
	    (kind != VHFI_VERB_MESSAGE || length > vhfi_qp(qp)->max_inline))
		return -EINVAL;
	if (length > (datagram ? VHFI_MAX_MTU : VHFI_MAX_MESSAGE))
		return -EINVAL;
	if ((kind == VHFI_VERB_READ || kind == VHFI_VERB_ATOMIC) && !qp->s_max_rd_atomic)
		return -EINVAL;
	if (kind == VHFI_VERB_ATOMIC)
		return length < sizeof(u64) ? -EINVAL : (s64)sizeof(u64);
	return length;
}

/* Inline data is named by the poster's own addresses, and needs no key.  May sleep for a user. */
static int vhfi_gather_inline(bool user, const struct ib_send_wr *wr, u8 *to)
{
	const struct ib_sge *sge;

	for (sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; to += sge++->length) {
		if (!user)
			memcpy(to, (void *)(uintptr_t)sge->addr, sge->length);
		else if (sge->length && copy_from_user(to, u64_to_user_ptr(sge->addr), sge->length))
			return -EFAULT;
	}
	return 0;
}

/*
 * Moves s_freed past the newest request whose completion has been polled.  Returns why the
 * entries after it are still held.
 */
static enum vhfi_cause vhfi_free_polled(struct rvt_qp *qp)
{
	struct vhfi_wq *wq = &vhfi_qp(qp)->wq;
	/* Pairs with the barrier in vhfi_complete_oldest(). */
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

/*
 * An entry can be used again as soon as its request has completed.  A program on hardware
 * learns that only by polling its completion or a later one, so that is what strict requires.
 */
static int vhfi_check_room(struct rvt_qp *qp)
{
	u32 next = rvt_qp_swqe_incr(qp, qp->s_head);
	struct vhfi_wq *wq = &vhfi_qp(qp)->wq;
	enum vhfi_cause cause;
	bool refuse;

	/* Pairs with the barrier in vhfi_complete_oldest(). */
	if (next == smp_load_acquire(&qp->s_last))
		return -ENOMEM;
	if (next != wq->s_freed || wq->overrun)
		return 0;
	cause = vhfi_free_polled(qp);
	if (next != wq->s_freed)
		return 0;

	refuse = READ_ONCE(strict);
	vhfi_record_overrun(qp, cause, refuse);
	/* The entries that s_freed relies on are overwritten from here on. */
	wq->overrun = !refuse;
	return refuse ? -ENOMEM : 0;
}

/* A WQE's inline space lies within one page, and is given to the device by its linear address. */
static void vhfi_store_inline(struct rvt_qp *qp, struct rvt_swqe *wqe, const void *data)
{
	void *space = vhfi_qp(qp)->inline_data + qp->s_head * vhfi_qp(qp)->max_inline;

	wqe->sg_list[0] = (struct rvt_sge) {
		.vaddr = page_address(vmalloc_to_page(space)) + offset_in_page(space),
		.sge_length = wqe->length,
	};
	memcpy(wqe->sg_list[0].vaddr, data, wqe->length);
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

static void vhfi_add_request(struct rvt_qp *qp, const struct ib_send_wr *wr, u32 length,
			     const void *inline_data)
{
	union vhfi_wqe_priv priv = { .id = vhfi_new_id(qp, trace_vhfi_wc_send_enabled()) };
	struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, qp->s_head);

	if (qp->allowed_ops == IB_OPCODE_UD) {
		wqe->ud_wr.wr = *ud_wr(wr);
		rdma_copy_ah_attr(wqe->ud_wr.attr, &rvt_get_swqe_ah(wqe)->attr);
	} else if (wr->opcode == IB_WR_REG_MR) {
		*vhfi_reg_wr(wqe) = (struct vhfi_reg_wr) {
			*wr, reg_wr(wr)->mr->iova, reg_wr(wr)->key, reg_wr(wr)->access
		};
	} else {
		memcpy(&wqe->atomic_wr, wr, vhfi_verbs[wr->opcode].size);
	}
	/* For rdmavt, num_sge counts the MR references that the WQE holds. */
	wqe->wr.num_sge = 0;
	wqe->wr.sg_list = NULL;
	wqe->length = length;
	wqe->priv = priv.priv;
	if (length && inline_data)
		vhfi_store_inline(qp, wqe, inline_data);
	else if (length)
		vhfi_store_sges(wqe, wr->sg_list);
	vhfi_assign_psns(qp, wqe);

	trace_vhfi_post_send(qp, wqe);
	/* The engine reads s_head without s_hlock. */
	smp_store_release(&qp->s_head, rvt_qp_swqe_incr(qp, qp->s_head));
}

static int vhfi_post_one(struct rvt_qp *qp, const struct ib_send_wr *wr, u32 length,
			 const void *inline_data)
{
	int err = vhfi_qp_may(qp, RVT_POST_SEND_OK) ? vhfi_check_room(qp) : -EINVAL;

	if (!err)
		vhfi_add_request(qp, wr, length, inline_data);
	return err;
}

/* Drops s_hlock while it copies, since that may fault.  Only an inline post pays for the buffer. */
static noinline int vhfi_post_inline(struct rvt_qp *qp, const struct ib_send_wr *wr, u32 length,
				     unsigned long *flags)
	__must_hold(&qp->s_hlock)
{
	u8 data[VHFI_MAX_INLINE];
	int err;

	spin_unlock_irqrestore(&qp->s_hlock, *flags);
	err = vhfi_gather_inline(vhfi_pd_is_user(qp->ibqp.pd), wr, data);
	spin_lock_irqsave(&qp->s_hlock, *flags);
	return err ?: vhfi_post_one(qp, wr, length, data);
}

/* Adds requests to the send queue, up to the first that is refused. */
int vhfi_post_sends(struct rvt_qp *qp, const struct ib_send_wr *wr,
		    const struct ib_send_wr **bad_wr)
{
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->s_hlock, flags);
	for (; wr; wr = wr->next) {
		s64 length = vhfi_check_request(qp, wr);

		if (length < 0)
			err = length;
		else if (wr->send_flags & IB_SEND_INLINE)
			err = vhfi_post_inline(qp, wr, length, &flags);
		else
			err = vhfi_post_one(qp, wr, length, NULL);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	spin_unlock_irqrestore(&qp->s_hlock, flags);
	return err;
}
