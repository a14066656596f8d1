// SPDX-License-Identifier: GPL-2.0
/* Posting receives, and shared receive queues. */
#include <string.h>

#include "vhfi.h"

static size_t vhfi_rwqe_size(const struct vhfi_rq *rq)
{
	return sizeof(struct rvt_rwqe) + rq->max_sge * sizeof(struct rvt_wqe_sge);
}

int vhfi_rq_map(struct vhfi_rq *rq, struct ibv_context *context, uint64_t offset, uint32_t max_wr)
{
	int err = vhfi_map(&rq->map, context, offset,
			   sizeof(struct rvt_rwq) + (max_wr + 1) * vhfi_rwqe_size(rq));

	if (!err)
		rq->size = max_wr + 1;
	return err;
}

static int vhfi_add_receive(struct vhfi_rq *rq, const struct ibv_recv_wr *wr,
			    struct vhfi_reason *why)
{
	struct rvt_rwq *ring = rq->map.start;
	uint32_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
	struct rvt_rwqe *rwqe = (void *)ring->wq + head * vhfi_rwqe_size(rq);
	uint32_t next = vhfi_ring_next(head, rq->size);

	if (vhfi_at_most(why, "num_sge", (uint32_t)wr->num_sge, rq->max_sge))
		return EINVAL;
	if (next == atomic_load_explicit(&ring->tail, memory_order_acquire)) {
		vhfi_because(why, queue_full, "max_recv_wr", 0, rq->size - 1);
		return ENOMEM;
	}
	rwqe->wr_id = wr->wr_id;
	rwqe->num_sge = wr->num_sge;
	if (wr->num_sge)
		memcpy(rwqe->sg_list, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
	atomic_store_explicit(&ring->head, next, memory_order_release);
	return 0;
}

static int vhfi_rq_post(struct vhfi_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr,
			struct vhfi_reason *why)
{
	int err = 0;

	pthread_mutex_lock(&rq->lock);
	while (wr && !(err = vhfi_add_receive(rq, wr, why)))
		wr = wr->next;
	pthread_mutex_unlock(&rq->lock);
	if (err && bad_wr)
		*bad_wr = wr;
	return err;
}

static enum ibv_qp_state vhfi_qp_state(struct vhfi_qp *qp)
{
	return atomic_load_explicit(&vhfi_sq_ring(&qp->sq)->state, memory_order_relaxed);
}

static int vhfi_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct vhfi_qp *qp = to_vhfi_qp(ibqp);
	struct vhfi_call call = vhfi_qp_call("post_recv", ibqp);
	int err, lost = 0;

	if (ibqp->srq) {
		err = vhfi_because(&call.why, has_srq, "qp", 0, 0);
	} else if (vhfi_qp_state(qp) == IBV_QPS_RESET) {
		err = vhfi_because(&call.why, post_state, "qp_state", 0, 0);
	} else {
		err = vhfi_rq_post(&qp->rq, wr, &wr, &call.why);
		/* Either the driver's flush sees these receives, or this sees ERR. */
		atomic_thread_fence(memory_order_seq_cst);
		if (vhfi_qp_state(qp) == IBV_QPS_ERR)
			lost = vhfi_doorbell(qp);
	}
	if ((err || lost) && bad_wr)
		*bad_wr = wr;
	return lost ?: vhfi_finish(&call, err);
}

static int vhfi_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
			      struct ibv_recv_wr **bad_wr)
{
	struct vhfi_call call = vhfi_call_on("post_srq_recv", srq->context);

	return vhfi_finish(&call, vhfi_rq_post(&to_vhfi_srq(srq)->rq, wr, bad_wr, &call.why));
}

static int vhfi_srq_init(struct vhfi_srq *srq, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct {
		struct ib_uverbs_create_srq_resp core;
		__aligned_u64 offset;
	} resp;
	struct ibv_create_srq cmd;
	int err;

	err = ibv_cmd_create_srq(pd, &srq->ibv, attr, &cmd, sizeof(cmd), &resp.core, sizeof(resp));
	if (err)
		return err;
	pthread_mutex_init(&srq->rq.lock, NULL);
	srq->rq.max_sge = attr->attr.max_sge;
	err = vhfi_rq_map(&srq->rq, pd->context, resp.offset, attr->attr.max_wr);
	if (err)
		ibv_cmd_destroy_srq(&srq->ibv);
	return err;
}

static struct ibv_srq *vhfi_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct vhfi_call call = vhfi_call_on("create_srq", pd->context);
	struct vhfi_srq *srq = calloc(1, sizeof(*srq));

	return srq ? vhfi_created(&call, srq, vhfi_srq_init(srq, pd, attr)) : NULL;
}

/* The command has no response, so a resize says where the new ring's offset is to go. */
static int vhfi_modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	struct vhfi_rq *rq = &to_vhfi_srq(ibsrq)->rq;
	uint64_t offset = 0;
	struct {
		struct ibv_modify_srq core;
		__aligned_u64 answer;
	} cmd = { .answer = (uintptr_t)&offset };
	int err;

	pthread_mutex_lock(&rq->lock);
	err = ibv_cmd_modify_srq(ibsrq, attr, mask, &cmd.core, sizeof(cmd));
	if (!err && (mask & IBV_SRQ_MAX_WR))
		err = vhfi_rq_map(rq, ibsrq->context, offset, attr->max_wr);
	pthread_mutex_unlock(&rq->lock);
	return vhfi_finish(&vhfi_call_on("modify_srq", ibsrq->context), err);
}

static int vhfi_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd;

	return ibv_cmd_query_srq(srq, attr, &cmd, sizeof(cmd));
}

static int vhfi_destroy_srq(struct ibv_srq *ibsrq)
{
	struct vhfi_srq *srq = to_vhfi_srq(ibsrq);
	int err = ibv_cmd_destroy_srq(ibsrq);

	if (!err)
		vhfi_unmap(&srq->rq.map);
	return vhfi_destroyed(vhfi_call_on("destroy_srq", ibsrq->context), "srq", srq, err);
}

const struct verbs_context_ops vhfi_recv_ops = {
	.create_srq = vhfi_create_srq,
	.destroy_srq = vhfi_destroy_srq,
	.modify_srq = vhfi_modify_srq,
	.post_recv = vhfi_post_recv,
	.post_srq_recv = vhfi_post_srq_recv,
	.query_srq = vhfi_query_srq,
};
