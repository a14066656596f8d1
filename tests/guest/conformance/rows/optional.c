// SPDX-License-Identifier: GPL-2.0
/* Verbs and attributes that a device need not have.  Each works, or is refused. */
#include "../conformance.h"

static void refused_if(bool refused)
{
	if (refused)
		pass_as_refused();
}

static void reregister(struct test *t)
{
	struct request *r;

	take_memory(t->b, TINY);
	refused_if(ibv_rereg_mr(t->b->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				IBV_ACCESS_LOCAL_WRITE));
	r = first_request(t);
	expect_send(post(r), IBV_WC_REM_ACCESS_ERR);
}

static void memory_window(struct test *t)
{
	struct ibv_mw *window = ibv_alloc_mw(pd_of(t->b), IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED };
	struct request *r;

	refused_if(!window && !(hca.attr.device_cap_flags & IBV_DEVICE_MEM_WINDOW));
	check(window);
	r = first_request(t);
	bind.bind_info = (struct ibv_mw_bind_info) {
		register_range(t->b, t->b->iova, t->b->size,
			       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND),
		r->wr.wr.rdma.remote_addr, length_of(r), IBV_ACCESS_REMOTE_WRITE
	};
	check_ok(ibv_bind_mw(t->b->qp, window, &bind));
	check_equal(await_completion(t->b->init.send_cq).status, IBV_WC_SUCCESS);
	r->wr.wr.rdma.rkey = window->rkey;
	run(r);
}

static void extended_cq(struct test *t)
{
	struct ibv_cq_init_attr_ex init = { .cqe = DEPTH, .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(hca.context, &init);
	struct ibv_poll_cq_attr poll = { };
	struct wait wait = { };
	struct request *r;

	refused_if(!cq);
	t->b->init.recv_cq = ibv_cq_ex_to_cq(cq);
	r = post(first_request(t));
	expect_send(r, IBV_WC_SUCCESS);
	while (ibv_start_poll(cq, &poll))
		keep_waiting(&wait, "a completion");
	check(cq->wr_id == r->recv.wr_id && cq->status == IBV_WC_SUCCESS);
	check_equal(ibv_wc_read_byte_len(cq), length_of(r));
	ibv_end_poll(cq);
	model_request(r);
}

static void create_extended(struct end *e, uint32_t mask, uint32_t create_flags)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = new_cq(DEPTH, NULL),
		.recv_cq = new_cq(DEPTH, NULL),
		.cap = e->init.cap,
		.qp_type = e->init.qp_type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | mask,
		.pd = pd_of(e),
		.create_flags = create_flags,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	e->qp = ibv_create_qp_ex(hca.context, &init);
	e->init.send_cq = init.send_cq;
	e->init.recv_cq = init.recv_cq;
}

static void extended_qp(struct test *t)
{
	struct ibv_qp_ex *qp;
	struct request *r;

	create_extended(t->a, IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, 0);
	refused_if(!t->a->qp);
	qp = ibv_qp_to_qp_ex(t->a->qp);
	check(qp);
	r = first_request(t);
	post_receive(r);
	ibv_wr_start(qp);
	qp->wr_id = r->wr.wr_id;
	qp->wr_flags = r->wr.send_flags;
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 1, r->sge);
	check_ok(ibv_wr_complete(qp));
	finish(r);
}

static void unknown_create_flag(struct test *t)
{
	create_extended(t->a, IBV_QP_INIT_ATTR_CREATE_FLAGS, BIT(20));
	check(!t->a->qp);
}

static void resize_qp(struct test *t)
{
	connect_pair(t);
	t->a->attr.cap = t->a->init.cap;
	t->a->attr.cap.max_send_wr *= 4;
	refused_if(try_modify(t->a, IBV_QPS_RTS, IBV_QP_CAP));
	check(query(t->a).cap.max_send_wr >= t->a->attr.cap.max_send_wr);
}

static void current_state(struct test *t)
{
	reach(t->a, IBV_QPS_RTR);
	t->a->attr.cur_qp_state = IBV_QPS_RTR;
	refused_if(try_modify(t->a, IBV_QPS_RTS,
			      required_mask(t->a, IBV_QPS_RTS) | IBV_QP_CUR_STATE));
	run(first_request(t));
}

/* These are accepted only by a device that says it has them. */
static void advertised(struct test *t)
{
	struct ibv_modify_cq_attr moderation = { IBV_CQ_ATTR_MODERATE, { 2, 10 } };
	struct ibv_alloc_dm_attr memory = { .length = 64 };
	struct ibv_device_attr_ex attr;

	check_ok(ibv_query_device_ex(hca.context, NULL, &attr));
	connect_pair(t);
	t->a->attr.rate_limit = 1000;
	check(attr.packet_pacing_caps.qp_rate_limit_max ||
	      try_modify(t->a, IBV_QPS_RTS, IBV_QP_RATE_LIMIT));
	check(attr.cq_mod_caps.max_cq_count || ibv_modify_cq(t->a->init.send_cq, &moderation));
	check(attr.max_dm_size || !ibv_alloc_dm(hca.context, &memory));
}

static void uc_with_srq(struct test *t)
{
	t->b->wants_srq = true;
	refused_if(!try_create_qp(t->b));
	run(first_request(t));
}

const struct row optional_rows[] = {
	{ "reregister", "ibv_rereg_mr(3)", reregister, RC_WRITE, 0 },
	{ "memory_window", "ibv_bind_mw(3)", memory_window, RC_WRITE, 0 },
	{ "extended_cq", "ibv_create_cq_ex(3)", extended_cq, 0, 0 },
	{ "extended_qp", "ibv_wr_post(3)", extended_qp, 0, 0 },
	{ "unknown_create_flag", "ibv_create_qp_ex(3)", unknown_create_flag, 0, 0 },
	{ "resize_qp", "ibv_modify_qp(3)", resize_qp, 0, 0 },
	{ "current_state", "ibv_modify_qp(3)", current_state, 0, 0 },
	{ "advertised", "ibv_query_device_ex(3)", advertised, 0, 0 },
	{ "uc_with_srq", "ibv_create_qp(3)", uc_with_srq, UC_SEND, 0 },
	{ }
};
