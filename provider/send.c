// SPDX-License-Identifier: GPL-2.0
/*
 * The send ring, and the posts that take a whole work request.
 *
 * A request is built in the entry at next, which is free even in a full ring.  The driver checks
 * it again.  The checks here let the post itself refuse what the stock provider's would.
 */
#include <string.h>

#include "vhfi.h"

#define VHFI_INLINE_OPS	(IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
			 IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | \
			 IBV_QP_EX_WITH_SEND_WITH_INV)
#define VHFI_ATOMIC_OPS	(IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

static_assert(VHFI_SEND_FLAGS ==
	      (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE),
	      "the driver takes these flags");

/* It fails only if the adapter has gone. */
int vhfi_doorbell(struct vhfi_qp *qp)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_QP, VHFI_METHOD_QP_DOORBELL, 1);

	fill_attr_in_obj(cmd, VHFI_ATTR_QP_HANDLE, qp->verbs.qp.handle);
	return execute_ioctl(qp->verbs.qp.context, cmd);
}

static int vhfi_report_overrun(struct vhfi_qp *qp, bool signaled)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_QP, VHFI_METHOD_QP_OVERRUN, 2);

	fill_attr_in_obj(cmd, VHFI_ATTR_QP_HANDLE, qp->verbs.qp.handle);
	fill_attr_in_uint32(cmd, VHFI_ATTR_QP_SIGNALED, signaled);
	return execute_ioctl(qp->verbs.qp.context, cmd);
}

/* The program may pass any number, so the range is checked before the shift. */
static bool vhfi_has_opcode(uint32_t opcodes, unsigned int opcode)
{
	return opcode <= IBV_WR_SEND_WITH_INV && (opcodes & 1 << opcode);
}

static void vhfi_explain_opcode(struct vhfi_sq *sq, uint32_t opcodes, unsigned int opcode)
{
	if (!opcodes)
		vhfi_because(&sq->why, post_state, "qp_state", 0, 0);
	else if (!vhfi_has_opcode(sq->opcodes, opcode))
		vhfi_because(&sq->why, post_opcode, "opcode", opcode, 0);
	else
		vhfi_because(&sq->why, no_rd_atomic, "opcode", opcode, 0);
}

/* Returns NULL if the QP does not take such a request now. */
struct vhfi_wqe *vhfi_sq_begin(struct vhfi_sq *sq, uint64_t wr_id, enum ibv_wr_opcode opcode,
			       unsigned int flags)
{
	struct vhfi_user_sq *ring = vhfi_sq_ring(sq);
	uint32_t opcodes = atomic_load_explicit(&ring->opcodes, memory_order_relaxed);
	struct vhfi_wqe *wqe = vhfi_wqe_at(ring, sq->wqe_size, sq->next);

	if (!vhfi_has_opcode(opcodes, opcode)) {
		vhfi_explain_opcode(sq, opcodes, opcode);
		return NULL;
	}
	if (vhfi_only_flags(&sq->why, "send_flags", flags, VHFI_SEND_FLAGS))
		return NULL;
	wqe->wr_id = wr_id;
	wqe->opcode = opcode;
	wqe->send_flags = flags;
	wqe->count = 0;
	sq->length = 0;
	return wqe;
}

int vhfi_sq_set_sges(struct vhfi_sq *sq, struct vhfi_wqe *wqe, size_t count,
		     const struct ibv_sge *sges)
{
	if (vhfi_at_most(&sq->why, "num_sge", count, sq->max_sge))
		return EINVAL;
	wqe->count = count;
	for (size_t i = 0; i < count; i++) {
		wqe->sg_list[i] = (struct rvt_wqe_sge) { sges[i].addr, sges[i].length, sges[i].lkey };
		sq->length += sges[i].length;
	}
	return 0;
}

int vhfi_sq_add_inline(struct vhfi_sq *sq, struct vhfi_wqe *wqe, const void *data, size_t length)
{
	if (length > sq->max_inline - sq->length)
		return vhfi_because(&sq->why, too_large, "inline_length", sq->length + length,
				    sq->max_inline);
	if (length)
		memcpy((void *)wqe->sg_list + sq->length, data, length);
	sq->length += length;
	wqe->count = sq->length;
	return 0;
}

int vhfi_sq_set_address(struct vhfi_qp *qp, struct vhfi_wqe *wqe, struct ibv_ah *ah, uint32_t qpn,
			uint32_t qkey)
{
	if (!ah || ah->pd != qp->verbs.qp.pd)
		return vhfi_because(&qp->sq.why, bad_ah, "wr.ud.ah", 0, 0);
	wqe->ud = to_vhfi_ah(ah)->address;
	wqe->ud.remote_qpn = qpn;
	wqe->ud.remote_qkey = qkey;
	return 0;
}

/* Each @type of window has its own verb for the bind. */
int vhfi_sq_set_bind(struct vhfi_sq *sq, struct vhfi_wqe *wqe, enum ibv_mw_type type,
		     const struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	if (!mw || (info->length && !info->mr))
		return vhfi_because(&sq->why, bad_value, mw ? "bind_info.mr" : "mw", 0, 0);
	if (mw->type != type)
		return vhfi_because(&sq->why, window_type, "mw", mw->type, type);
	wqe->bind = (struct vhfi_wqe_bind) {
		.addr = info->addr,
		.length = info->length,
		.mw_key = mw->rkey,
		.rkey = rkey,
		.lkey = info->mr ? info->mr->lkey : 0,
		.access = info->mw_access_flags,
	};
	return 0;
}

/*
 * Moves freed past the newest request whose completion has been polled.  Returns whether a later
 * one has a completion too.
 */
static bool vhfi_free_polled(struct vhfi_qp *qp, uint32_t tail)
{
	struct vhfi_cq *cq = to_vhfi_cq(qp->verbs.qp.send_cq);
	uint32_t polled = atomic_load_explicit(&cq->polled, memory_order_acquire);
	struct vhfi_sq *sq = &qp->sq;

	for (uint32_t i = sq->freed; i != tail; i = vhfi_ring_next(i, sq->size)) {
		const struct vhfi_wqe *wqe = vhfi_wqe_at(vhfi_sq_ring(sq), sq->wqe_size, i);

		if (!wqe->has_completion)
			continue;
		if ((int32_t)(polled - wqe->completion) < 0)
			return true;
		sq->freed = vhfi_ring_next(i, sq->size);
	}
	return false;
}

/*
 * An entry is free once its request has completed.  On hardware the program must also have polled
 * that completion or a later one, and the driver decides whether to insist.
 */
static int vhfi_check_room(struct vhfi_qp *qp, uint32_t after)
{
	struct vhfi_sq *sq = &qp->sq;
	uint32_t tail = atomic_load_explicit(&vhfi_sq_ring(sq)->tail, memory_order_acquire);
	bool unpolled;
	int err;

	if (after == tail || tail >= sq->size) {
		vhfi_because(&sq->why, queue_full, "max_send_wr", 0, sq->size - 1);
		return ENOMEM;
	}
	if (after != sq->freed || sq->overrun)
		return 0;
	unpolled = vhfi_free_polled(qp, tail);
	if (after != sq->freed)
		return 0;
	err = vhfi_report_overrun(qp, unpolled);
	sq->overrun = !err;
	return err;
}

/* Keeps the request that has been built, unless it is wrong as a whole or the queue is full. */
int vhfi_sq_end(struct vhfi_qp *qp, const struct vhfi_wqe *wqe)
{
	struct vhfi_sq *sq = &qp->sq;
	uint32_t after = vhfi_ring_next(sq->next, sq->size);
	uint32_t op = 1 << wqe->opcode;
	int err;

	if ((wqe->send_flags & IBV_SEND_INLINE) && !(op & VHFI_INLINE_OPS))
		return vhfi_because(&sq->why, not_inline, "send_flags", wqe->opcode, 0);
	if (vhfi_within(&sq->why, "sg_list.length", sq->length,
			op & VHFI_ATOMIC_OPS ? sizeof(uint64_t) : 0, sq->max_length))
		return EINVAL;
	err = vhfi_check_room(qp, after);
	if (!err)
		sq->next = after;
	return err;
}

/* Returns @err.  An overrun leaves no reason, because the driver knows of it already. */
int vhfi_sq_refuse(struct vhfi_qp *qp, const char *verb, int err)
{
	struct vhfi_call call = vhfi_qp_call(verb, &qp->verbs.qp);

	call.why = qp->sq.why;
	qp->sq.why.field = NULL;
	return call.why.field ? vhfi_finish(&call, err) : err;
}

/* Hands the requests that have been kept to the driver. */
int vhfi_sq_submit_and_unlock(struct vhfi_qp *qp)
{
	struct vhfi_user_sq *ring = vhfi_sq_ring(&qp->sq);
	struct vhfi_sq *sq = &qp->sq;
	uint32_t first = sq->head;
	int err = 0;

	if (first != sq->next) {
		/* The driver clears busy and then reads head, so these two must stay in order. */
		atomic_store(&ring->head, sq->next);
		if (!atomic_load(&ring->busy))
			err = vhfi_doorbell(qp);
		sq->head = err ? first : sq->next;
		sq->next = sq->head;
	}
	pthread_mutex_unlock(&sq->lock);
	return err;
}

static int vhfi_set_data(struct vhfi_sq *sq, struct vhfi_wqe *wqe, const struct ibv_send_wr *wr)
{
	int err = 0;

	if (!(wr->send_flags & IBV_SEND_INLINE))
		return vhfi_sq_set_sges(sq, wqe, (unsigned int)wr->num_sge, wr->sg_list);
	if (!(1 << wr->opcode & VHFI_INLINE_OPS))
		return vhfi_because(&sq->why, not_inline, "send_flags", wr->opcode, 0);
	if (vhfi_at_most(&sq->why, "num_sge", (unsigned int)wr->num_sge, sq->max_sge))
		return EINVAL;
	for (int i = 0; i < wr->num_sge && !err; i++)
		err = vhfi_sq_add_inline(sq, wqe, (void *)(uintptr_t)wr->sg_list[i].addr,
					 wr->sg_list[i].length);
	return err;
}

static int vhfi_fill_request(struct vhfi_qp *qp, struct vhfi_wqe *wqe, const struct ibv_send_wr *wr)
{
	wqe->imm_data = wr->imm_data;
	if (qp->verbs.qp.qp_type == IBV_QPT_UD)
		return vhfi_sq_set_address(qp, wqe, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					   wr->wr.ud.remote_qkey) ?: vhfi_set_data(&qp->sq, wqe, wr);

	switch (wr->opcode) {
	case IBV_WR_LOCAL_INV:
		return 0;
	case IBV_WR_BIND_MW:
		return vhfi_sq_set_bind(&qp->sq, wqe, IBV_MW_TYPE_2, wr->bind_mw.mw,
					wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		wqe->rdma = (struct vhfi_wqe_rdma) {
			wr->wr.atomic.remote_addr, wr->wr.atomic.compare_add, wr->wr.atomic.swap,
			wr->wr.atomic.rkey
		};
		break;
	default:
		wqe->rdma.remote_addr = wr->wr.rdma.remote_addr;
		wqe->rdma.rkey = wr->wr.rdma.rkey;
	}
	return vhfi_set_data(&qp->sq, wqe, wr);
}

static int vhfi_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *first,
			  struct ibv_send_wr **bad_wr)
{
	struct vhfi_qp *qp = to_vhfi_qp(ibqp);
	struct ibv_send_wr *wr;
	int err = 0, lost;

	pthread_mutex_lock(&qp->sq.lock);
	for (wr = first; wr; wr = wr->next) {
		struct vhfi_wqe *wqe = vhfi_sq_begin(&qp->sq, wr->wr_id, wr->opcode, wr->send_flags);

		err = wqe ? vhfi_fill_request(qp, wqe, wr) ?: vhfi_sq_end(qp, wqe) : EINVAL;
		if (err) {
			vhfi_sq_refuse(qp, "post_send", err);
			break;
		}
	}
	lost = vhfi_sq_submit_and_unlock(qp);
	if ((err || lost) && bad_wr)
		*bad_wr = lost ? first : wr;
	return lost ?: err;
}

static int vhfi_bind_mw(struct ibv_qp *ibqp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct vhfi_qp *qp = to_vhfi_qp(ibqp);
	uint32_t rkey = ibv_inc_rkey(mw->rkey);
	struct vhfi_wqe *wqe;
	int err = EINVAL;

	pthread_mutex_lock(&qp->sq.lock);
	wqe = vhfi_sq_begin(&qp->sq, bind->wr_id, IBV_WR_BIND_MW, bind->send_flags);
	if (wqe)
		err = vhfi_sq_set_bind(&qp->sq, wqe, IBV_MW_TYPE_1, mw, rkey, &bind->bind_info) ?:
		      vhfi_sq_end(qp, wqe);
	if (err)
		vhfi_sq_refuse(qp, "bind_mw", err);
	err = vhfi_sq_submit_and_unlock(qp) ?: err;
	if (!err)
		mw->rkey = rkey;
	return err;
}

const struct verbs_context_ops vhfi_send_ops = {
	.bind_mw = vhfi_bind_mw,
	.post_send = vhfi_post_send,
};
