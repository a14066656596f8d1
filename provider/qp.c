// SPDX-License-Identifier: GPL-2.0
/* Creating, modifying and destroying QPs. */
#include "vhfi.h"

#define VHFI_QP_INIT_MASK	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
				 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static_assert(IBV_QP_EX_WITH_RDMA_WRITE == 1 << IBV_WR_RDMA_WRITE &&
	      IBV_QP_EX_WITH_SEND_WITH_INV == 1 << IBV_WR_SEND_WITH_INV,
	      "send_ops_flags has a bit for each opcode");

static int vhfi_qp_map(struct vhfi_qp *qp, const struct ibv_qp_cap *cap,
		       const struct vhfi_create_qp_resp *resp)
{
	struct ibv_qp *ibqp = &qp->verbs.qp;
	struct vhfi_sq *sq = &qp->sq;

	pthread_mutex_init(&sq->lock, NULL);
	sq->size = cap->max_send_wr + 1;
	sq->wqe_size = resp->wqe_size;
	sq->max_sge = cap->max_send_sge;
	sq->max_inline = cap->max_inline_data;
	sq->max_length = resp->max_length;
	sq->opcodes = resp->opcodes;
	pthread_mutex_init(&qp->rq.lock, NULL);
	qp->rq.max_sge = cap->max_recv_sge;

	return vhfi_map(&sq->map, ibqp->context, resp->sq_offset,
			sizeof(struct vhfi_user_sq) + sq->size * sq->wqe_size) ?:
	       ibqp->srq ? 0 : vhfi_rq_map(&qp->rq, ibqp->context, resp->rq_offset,
					   cap->max_recv_wr);
}

static void vhfi_discard_completions(struct ibv_qp *ibqp)
{
	vhfi_cq_discard(ibqp->send_cq, ibqp->qp_num);
	vhfi_cq_discard(ibqp->recv_cq, ibqp->qp_num);
}

static int vhfi_qp_release(struct vhfi_qp *qp)
{
	int err = ibv_cmd_destroy_qp(&qp->verbs.qp);

	if (!err) {
		vhfi_unmap(&qp->sq.map);
		vhfi_unmap(&qp->rq.map);
	}
	return err;
}

static int vhfi_qp_init(struct vhfi_qp *qp, struct ibv_context *context,
			struct ibv_qp_init_attr_ex *attr, struct vhfi_reason *why)
{
	bool extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct {
		struct ib_uverbs_ex_create_qp_resp core;
		struct vhfi_create_qp_resp vhfi;
	} resp;
	struct ibv_create_qp_ex cmd;
	int err;

	if (vhfi_supported(why, "comp_mask", attr->comp_mask, VHFI_QP_INIT_MASK) ||
	    ((attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) &&
	     vhfi_supported(why, "create_flags", attr->create_flags, 0)))
		return EOPNOTSUPP;
	/* libibverbs would follow these pointers.  An XRC target has no CQs, and is refused later. */
	if (attr->qp_type <= IBV_QPT_UD && (!attr->send_cq || !attr->recv_cq))
		return vhfi_because(why, bad_value, attr->send_cq ? "recv_cq" : "send_cq", 0, 0);
	err = ibv_cmd_create_qp_ex2(context, &qp->verbs, attr, &cmd, sizeof(cmd), &resp.core,
				    sizeof(resp));
	if (err) {
		vhfi_explain_create_qp(attr, why);
		return err;
	}

	if (extended) {
		qp->send_ops = attr->send_ops_flags;
		qp->verbs.comp_mask |= VERBS_QP_EX;
		vhfi_set_wr_ops(&qp->verbs.qp_ex);
	}
	err = vhfi_supported(why, "send_ops_flags", qp->send_ops, resp.vhfi.opcodes) ?:
	      vhfi_qp_map(qp, &attr->cap, &resp.vhfi);
	if (err)
		vhfi_qp_release(qp);
	return err;
}

static struct ibv_qp *vhfi_create_qp_ex(struct ibv_context *context,
					struct ibv_qp_init_attr_ex *attr)
{
	struct vhfi_call call = vhfi_call_on("create_qp", context);
	struct vhfi_qp *qp = calloc(1, sizeof(*qp));

	return qp ? vhfi_created(&call, qp, vhfi_qp_init(qp, context, attr, &call.why)) : NULL;
}

static struct ibv_qp *vhfi_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = vhfi_create_qp_ex(pd->context, &extended);

	if (qp)
		attr->cap = extended.cap;
	return qp;
}

static int vhfi_change_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask)
{
	struct vhfi_sq *sq = &to_vhfi_qp(ibqp)->sq;
	struct ibv_modify_qp cmd = { };
	int err;

	if (!(mask & IBV_QP_STATE) || attr->qp_state != IBV_QPS_RESET)
		return ibv_cmd_modify_qp(ibqp, attr, mask, &cmd, sizeof(cmd));

	/* The driver rewinds the ring, so no post may be under way. */
	pthread_mutex_lock(&sq->lock);
	err = ibv_cmd_modify_qp(ibqp, attr, mask, &cmd, sizeof(cmd));
	if (!err) {
		sq->freed = 0;
		sq->overrun = false;
		sq->head = 0;
		sq->next = 0;
	}
	pthread_mutex_unlock(&sq->lock);
	/* A program may post while it polls, so a CQ's lock is never taken under the queue's. */
	if (!err)
		vhfi_discard_completions(ibqp);
	return err;
}

static int vhfi_modify_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask)
{
	struct vhfi_call call = vhfi_qp_call("modify_qp", ibqp);
	int err = vhfi_change_qp(ibqp, attr, mask);

	call.next_state = mask & IBV_QP_STATE ? attr->qp_state : ibqp->state;
	if (err)
		vhfi_explain_modify(ibqp, attr, mask, &call.why);
	return vhfi_finish(&call, err);
}

static int vhfi_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			 struct ibv_qp_init_attr *init_attr)
{
	struct ibv_query_qp cmd;

	return ibv_cmd_query_qp(qp, attr, mask, init_attr, &cmd, sizeof(cmd));
}

static int vhfi_destroy_qp(struct ibv_qp *ibqp)
{
	struct vhfi_qp *qp = to_vhfi_qp(ibqp);
	int err = vhfi_qp_release(qp);

	if (!err)
		vhfi_discard_completions(ibqp);
	return vhfi_destroyed(vhfi_qp_call("destroy_qp", ibqp), "qp", qp, err);
}

static int vhfi_attach_mcast(struct ibv_qp *ibqp, const union ibv_gid *gid, uint16_t lid)
{
	struct vhfi_call call = vhfi_qp_call("attach_mcast", ibqp);
	int err = ibv_cmd_attach_mcast(ibqp, gid, lid);

	if (err)
		vhfi_explain_group(ibqp, gid, lid, &call.why);
	return vhfi_finish(&call, err);
}

static int vhfi_detach_mcast(struct ibv_qp *ibqp, const union ibv_gid *gid, uint16_t lid)
{
	struct vhfi_call call = vhfi_qp_call("detach_mcast", ibqp);
	int err = ibv_cmd_detach_mcast(ibqp, gid, lid);

	if (err == EINVAL)
		vhfi_because(&call.why, not_attached, "lid", lid, 0);
	return vhfi_finish(&call, err);
}

const struct verbs_context_ops vhfi_qp_ops = {
	.attach_mcast = vhfi_attach_mcast,
	.create_qp = vhfi_create_qp,
	.create_qp_ex = vhfi_create_qp_ex,
	.destroy_qp = vhfi_destroy_qp,
	.detach_mcast = vhfi_detach_mcast,
	.modify_qp = vhfi_modify_qp,
	.query_qp = vhfi_query_qp,
};
