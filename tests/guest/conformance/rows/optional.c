// SPDX-License-Identifier: GPL-2.0
/* Verbs and attributes that a device need not have.  Each works, or is refused. */
#include "../conformance.h"

static void unknown_create_flag(struct test *t)
{
	struct ibv_qp_init_attr_ex init = extended_init(t->a);

	init.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS;
	init.create_flags = BIT(20);
	check(!ibv_create_qp_ex(hca.context, &init));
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
	{ "unknown_create_flag", "ibv_create_qp_ex(3)", unknown_create_flag, 0, 0 },
	{ "resize_qp", "ibv_modify_qp(3)", resize_qp, 0, 0 },
	{ "current_state", "ibv_modify_qp(3)", current_state, 0, 0 },
	{ "advertised", "ibv_query_device_ex(3)", advertised, 0, 0 },
	{ "uc_with_srq", "ibv_create_qp(3)", uc_with_srq, UC_SEND, 0 },
	{ }
};
