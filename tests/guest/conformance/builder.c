// SPDX-License-Identifier: GPL-2.0
/* Posting a request through ibv_wr_*(). */
#include "conformance.h"

/* Creates the QP as an extended one.  The row ends as refused if the device has none. */
struct ibv_qp_ex *extend(struct end *e, uint64_t send_ops)
{
	e->send_ops = send_ops;
	refused_if(!try_create_qp(e) && errno == EOPNOTSUPP);
	check(e->qp && ibv_qp_to_qp_ex(e->qp));
	return ibv_qp_to_qp_ex(e->qp);
}

static void call_builder(struct ibv_qp_ex *qp, struct ibv_send_wr *wr)
{
	switch (wr->opcode) {
	case IBV_WR_SEND:
		return ibv_wr_send(qp);
	case IBV_WR_SEND_WITH_IMM:
		return ibv_wr_send_imm(qp, wr->imm_data);
	case IBV_WR_SEND_WITH_INV:
		return ibv_wr_send_inv(qp, wr->invalidate_rkey);
	case IBV_WR_RDMA_WRITE:
		return ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr,
					     wr->imm_data);
	case IBV_WR_RDMA_READ:
		return ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					     wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					       wr->wr.atomic.compare_add);
	case IBV_WR_BIND_MW:
		return ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	case IBV_WR_LOCAL_INV:
		return ibv_wr_local_inv(qp, wr->invalidate_rkey);
	default:
		fail("opcode %d has no builder", wr->opcode);
	}
}

/* The data comes from unregistered memory, which is overwritten once the setter returns. */
static void set_inline(struct ibv_qp_ex *qp, struct request *r, enum setter setter)
{
	struct ibv_data_buf buffers[SGES];

	for (int i = 0; i < r->wr.num_sge; i++) {
		buffers[i] = (struct ibv_data_buf) { malloc(r->sge[i].length), r->sge[i].length };
		check(buffers[i].addr);
		memcpy(buffers[i].addr, memory_at(r->from, r->sge[i].addr), r->sge[i].length);
	}
	if (setter == SET_INLINE)
		ibv_wr_set_inline_data(qp, buffers[0].addr, buffers[0].length);
	else
		ibv_wr_set_inline_data_list(qp, r->wr.num_sge, buffers);
	for (int i = 0; i < r->wr.num_sge; i++)
		explicit_bzero(buffers[i].addr, buffers[i].length);
}

/* Call this after ibv_wr_start().  Only the setters of lists take more than one SGE. */
void build(struct request *r, enum setter setter)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(r->from->qp);
	struct ibv_send_wr *wr = &r->wr;

	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	call_builder(qp, wr);
	if (wr->opcode == IBV_WR_BIND_MW || wr->opcode == IBV_WR_LOCAL_INV)
		return;
	if (r->from->init.qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (setter == SET_SGE)
		ibv_wr_set_sge(qp, r->sge[0].lkey, r->sge[0].addr, r->sge[0].length);
	else if (setter == SET_SGE_LIST)
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
	else
		set_inline(qp, r, setter);
}

void build_and_post(struct request *r, enum setter setter)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(r->from->qp);

	post_receive(r);
	ibv_wr_start(qp);
	build(r, setter);
	check_ok(ibv_wr_complete(qp));
}
