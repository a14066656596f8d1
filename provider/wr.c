// SPDX-License-Identifier: GPL-2.0
/*
 * Posting through ibv_wr_*().
 *
 * These calls cannot fail, so the first mistake is kept for ibv_wr_complete(), which then posts
 * nothing.  Hardware may do anything with a setter that is missing or repeated, or with an opcode
 * that is not in send_ops_flags.  Here each of those is such a mistake.
 */
#include "vhfi.h"

#define VHFI_SET_DATA		(1 << 0)
#define VHFI_SET_ADDRESS	(1 << 1)

#define vhfi_qp_of(ibqp)	container_of(ibqp, struct vhfi_qp, verbs.qp_ex)

static void vhfi_note(struct vhfi_qp *qp, int err)
{
	if (!qp->batch.error)
		qp->batch.error = err;
}

static int vhfi_blame_setter(struct vhfi_qp *qp, unsigned int setters)
{
	return vhfi_because(&qp->sq.why, setter,
			    setters & VHFI_SET_DATA ? "ibv_wr_set_sge" : "ibv_wr_set_ud_addr", 0, 0);
}

static void vhfi_end_request(struct vhfi_qp *qp)
{
	struct vhfi_batch *batch = &qp->batch;

	if (batch->wqe && !batch->error)
		batch->error = batch->missing ? vhfi_blame_setter(qp, batch->missing) :
						vhfi_sq_end(qp, batch->wqe);
	batch->wqe = NULL;
}

/* Returns the new request, or NULL after a mistake. */
static struct vhfi_wqe *vhfi_build(struct ibv_qp_ex *ibqp, enum ibv_wr_opcode opcode,
				   unsigned int setters)
{
	struct vhfi_qp *qp = vhfi_qp_of(ibqp);
	struct vhfi_batch *batch = &qp->batch;

	vhfi_end_request(qp);
	if (!batch->error && !(qp->send_ops & 1 << opcode))
		batch->error = vhfi_because(&qp->sq.why, send_ops, "send_ops_flags", opcode, 0);
	/* The setter decides whether data is inline. */
	if (!batch->error)
		batch->wqe = vhfi_sq_begin(&qp->sq, ibqp->wr_id, opcode,
					   ibqp->wr_flags & ~IBV_SEND_INLINE);
	vhfi_note(qp, batch->wqe ? 0 : EINVAL);
	batch->missing = setters | (ibqp->qp_base.qp_type == IBV_QPT_UD ? VHFI_SET_ADDRESS : 0);
	return batch->wqe;
}

/* Returns the request that @setter applies to, or NULL after a mistake. */
static struct vhfi_wqe *vhfi_set(struct vhfi_qp *qp, unsigned int setter)
{
	struct vhfi_batch *batch = &qp->batch;

	if (!batch->error && !(batch->wqe && (batch->missing & setter)))
		batch->error = vhfi_blame_setter(qp, setter);
	batch->missing &= ~setter;
	return batch->error ? NULL : batch->wqe;
}

/* @word is the immediate data or the key to invalidate, if the opcode has either. */
static void vhfi_build_transfer(struct ibv_qp_ex *ibqp, enum ibv_wr_opcode opcode, uint32_t word,
				struct vhfi_wqe_rdma target)
{
	struct vhfi_wqe *wqe = vhfi_build(ibqp, opcode, VHFI_SET_DATA);

	if (wqe) {
		wqe->invalidate_rkey = word;
		wqe->rdma = target;
	}
}

static void vhfi_wr_send(struct ibv_qp_ex *ibqp)
{
	vhfi_build(ibqp, IBV_WR_SEND, VHFI_SET_DATA);
}

static void vhfi_wr_send_imm(struct ibv_qp_ex *ibqp, __be32 imm_data)
{
	vhfi_build_transfer(ibqp, IBV_WR_SEND_WITH_IMM, imm_data, (struct vhfi_wqe_rdma) { });
}

static void vhfi_wr_send_inv(struct ibv_qp_ex *ibqp, uint32_t rkey)
{
	vhfi_build_transfer(ibqp, IBV_WR_SEND_WITH_INV, rkey, (struct vhfi_wqe_rdma) { });
}

static void vhfi_wr_rdma_read(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	vhfi_build_transfer(ibqp, IBV_WR_RDMA_READ, 0, (struct vhfi_wqe_rdma) { addr, 0, 0, rkey });
}

static void vhfi_wr_rdma_write(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	vhfi_build_transfer(ibqp, IBV_WR_RDMA_WRITE, 0, (struct vhfi_wqe_rdma) { addr, 0, 0, rkey });
}

static void vhfi_wr_rdma_write_imm(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
				   __be32 imm_data)
{
	vhfi_build_transfer(ibqp, IBV_WR_RDMA_WRITE_WITH_IMM, imm_data,
			    (struct vhfi_wqe_rdma) { addr, 0, 0, rkey });
}

static void vhfi_wr_atomic_cmp_swp(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
				   uint64_t compare, uint64_t swap)
{
	vhfi_build_transfer(ibqp, IBV_WR_ATOMIC_CMP_AND_SWP, 0,
			    (struct vhfi_wqe_rdma) { addr, compare, swap, rkey });
}

static void vhfi_wr_atomic_fetch_add(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
				     uint64_t add)
{
	vhfi_build_transfer(ibqp, IBV_WR_ATOMIC_FETCH_AND_ADD, 0,
			    (struct vhfi_wqe_rdma) { addr, add, 0, rkey });
}

static void vhfi_wr_bind_mw(struct ibv_qp_ex *ibqp, struct ibv_mw *mw, uint32_t rkey,
			    const struct ibv_mw_bind_info *info)
{
	struct vhfi_wqe *wqe = vhfi_build(ibqp, IBV_WR_BIND_MW, 0);
	struct vhfi_qp *qp = vhfi_qp_of(ibqp);

	if (wqe)
		vhfi_note(qp, vhfi_sq_set_bind(&qp->sq, wqe, IBV_MW_TYPE_2, mw, rkey, info));
}

static void vhfi_wr_local_inv(struct ibv_qp_ex *ibqp, uint32_t rkey)
{
	struct vhfi_wqe *wqe = vhfi_build(ibqp, IBV_WR_LOCAL_INV, 0);

	if (wqe)
		wqe->invalidate_rkey = rkey;
}

static void vhfi_wr_set_ud_addr(struct ibv_qp_ex *ibqp, struct ibv_ah *ah, uint32_t qpn,
				uint32_t qkey)
{
	struct vhfi_qp *qp = vhfi_qp_of(ibqp);
	struct vhfi_wqe *wqe = vhfi_set(qp, VHFI_SET_ADDRESS);

	if (wqe)
		vhfi_note(qp, vhfi_sq_set_address(qp, wqe, ah, qpn, qkey));
}

static void vhfi_wr_set_sge_list(struct ibv_qp_ex *ibqp, size_t count, const struct ibv_sge *sges)
{
	struct vhfi_qp *qp = vhfi_qp_of(ibqp);
	struct vhfi_wqe *wqe = vhfi_set(qp, VHFI_SET_DATA);

	if (wqe)
		vhfi_note(qp, vhfi_sq_set_sges(&qp->sq, wqe, count, sges));
}

static void vhfi_wr_set_sge(struct ibv_qp_ex *ibqp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	vhfi_wr_set_sge_list(ibqp, 1, &(struct ibv_sge) { addr, length, lkey });
}

static void vhfi_wr_set_inline_data_list(struct ibv_qp_ex *ibqp, size_t count,
					 const struct ibv_data_buf *buffers)
{
	struct vhfi_qp *qp = vhfi_qp_of(ibqp);
	struct vhfi_wqe *wqe = vhfi_set(qp, VHFI_SET_DATA);

	if (!wqe)
		return;
	wqe->send_flags |= IBV_SEND_INLINE;
	for (size_t i = 0; i < count; i++)
		vhfi_note(qp, vhfi_sq_add_inline(&qp->sq, wqe, buffers[i].addr, buffers[i].length));
}

static void vhfi_wr_set_inline_data(struct ibv_qp_ex *ibqp, void *addr, size_t length)
{
	vhfi_wr_set_inline_data_list(ibqp, 1, &(struct ibv_data_buf) { addr, length });
}

static void vhfi_wr_start(struct ibv_qp_ex *ibqp)
{
	struct vhfi_qp *qp = vhfi_qp_of(ibqp);

	pthread_mutex_lock(&qp->sq.lock);
	qp->batch = (struct vhfi_batch) { };
}

static void vhfi_wr_abort(struct ibv_qp_ex *ibqp)
{
	struct vhfi_sq *sq = &vhfi_qp_of(ibqp)->sq;

	sq->next = sq->head;
	sq->why.field = NULL;
	pthread_mutex_unlock(&sq->lock);
}

static int vhfi_wr_complete(struct ibv_qp_ex *ibqp)
{
	struct vhfi_qp *qp = vhfi_qp_of(ibqp);
	int err;

	vhfi_end_request(qp);
	err = qp->batch.error;
	if (!err)
		return vhfi_sq_submit_and_unlock(qp);
	vhfi_sq_refuse(qp, "wr_complete", err);
	vhfi_wr_abort(ibqp);
	return err;
}

/* No QP can be created with the operations that are left out. */
void vhfi_set_wr_ops(struct ibv_qp_ex *ibqp)
{
	ibqp->wr_start = vhfi_wr_start;
	ibqp->wr_complete = vhfi_wr_complete;
	ibqp->wr_abort = vhfi_wr_abort;
	ibqp->wr_send = vhfi_wr_send;
	ibqp->wr_send_imm = vhfi_wr_send_imm;
	ibqp->wr_send_inv = vhfi_wr_send_inv;
	ibqp->wr_rdma_read = vhfi_wr_rdma_read;
	ibqp->wr_rdma_write = vhfi_wr_rdma_write;
	ibqp->wr_rdma_write_imm = vhfi_wr_rdma_write_imm;
	ibqp->wr_atomic_cmp_swp = vhfi_wr_atomic_cmp_swp;
	ibqp->wr_atomic_fetch_add = vhfi_wr_atomic_fetch_add;
	ibqp->wr_bind_mw = vhfi_wr_bind_mw;
	ibqp->wr_local_inv = vhfi_wr_local_inv;
	ibqp->wr_set_ud_addr = vhfi_wr_set_ud_addr;
	ibqp->wr_set_sge = vhfi_wr_set_sge;
	ibqp->wr_set_sge_list = vhfi_wr_set_sge_list;
	ibqp->wr_set_inline_data = vhfi_wr_set_inline_data;
	ibqp->wr_set_inline_data_list = vhfi_wr_set_inline_data_list;
}
