// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying QPs. */
#include <stddef.h>

#include "../conformance.h"

#define CREATE		"ibv_create_qp(3)"
#define CAP(field)	offsetof(struct ibv_qp_cap, field)

static void created(struct test *t)
{
	struct ibv_qp_cap asked = { 5, 6, 2, 3, 7 }, *granted = &t->a->init.cap;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	*granted = asked;
	t->a->init.qp_context = t;
	t->a->init.sq_sig_all = 1;
	create_qp(t->a);
	check(t->a->qp->qp_num > 1 && t->a->qp->qp_num < 0xffffff);
	check(granted->max_send_wr >= asked.max_send_wr);
	check(granted->max_recv_wr >= asked.max_recv_wr);
	check(granted->max_send_sge >= asked.max_send_sge);
	check(granted->max_recv_sge >= asked.max_recv_sge);
	check(granted->max_inline_data >= asked.max_inline_data);

	check_ok(ibv_query_qp(t->a->qp, &attr, IBV_QP_STATE | IBV_QP_CAP, &init));
	check_equal(attr.qp_state, IBV_QPS_RESET);
	check(!memcmp(&attr.cap, granted, sizeof(asked)));
	check(!memcmp(&init.cap, granted, sizeof(asked)));
	check(init.qp_context == t && init.qp_type == t->traffic->type && init.sq_sig_all);
	check(init.send_cq == t->a->init.send_cq && init.recv_cq == t->a->init.recv_cq);
}

/* The argument is the offset of a capacity. */
static void excess(struct test *t)
{
	struct ibv_qp_cap limits = {
		hca.attr.max_qp_wr, hca.attr.max_qp_wr, hca.attr.max_sge, hca.attr.max_sge, BIT(30)
	};
	uint32_t *asked = (void *)&t->a->init.cap + t->arg;

	*asked = *(uint32_t *)((void *)&limits + t->arg) + 1;
	check(!try_create_qp(t->a));
	*asked = UINT32_MAX;
	check(!try_create_qp(t->a));
}

static void unknown_type(struct test *t)
{
	t->a->init.qp_type = IBV_QPT_RC - 1;
	check(!try_create_qp(t->a));
	t->a->init.qp_type = 77;
	check(!try_create_qp(t->a));
}

static void one_way(struct test *t)
{
	t->a->init.cap = (struct ibv_qp_cap) { .max_send_wr = 1, .max_send_sge = 1 };
	t->b->init.cap = (struct ibv_qp_cap) { .max_recv_wr = 1, .max_recv_sge = 1 };
	for (int i = 0; i < 3; i++)
		run(first_request(t));
}

static void most_sges(struct test *t)
{
	struct ibv_sge gather[hca.attr.max_sge], scatter[hca.attr.max_sge];
	struct request *r;

	t->a->init.cap.max_send_sge = hca.attr.max_sge;
	t->b->init.cap.max_recv_sge = hca.attr.max_sge;
	r = first_request(t);
	for (int i = 0; i < hca.attr.max_sge; i++) {
		gather[i] = take_memory(t->a, i + 1);
		scatter[i] = take_memory(t->b, hca.attr.max_sge - i);
	}
	r->wr.sg_list = gather;
	r->wr.num_sge = hca.attr.max_sge;
	r->recv.sg_list = scatter;
	r->recv.num_sge = hca.attr.max_sge;
	run(r);
}

/* The argument is sq_sig_all. */
static void signalling(struct test *t)
{
	struct request *r;

	t->a->init.sq_sig_all = t->arg;
	r = first_request(t);
	r->wr.send_flags = 0;
	run(r);
	run(request(t));
}

static void own_peer(struct test *t)
{
	struct end *e = new_end(t->traffic);

	e->size *= 2;
	reach(e, IBV_QPS_RTS);
	run(new_request(e, t->traffic->opcode, t->traffic->length));
}

/* The send is waiting for a receive.  Once the QP has gone, nothing holds its MR. */
static void destroy_with_work(struct test *t)
{
	post_send(first_request(t));
	post_receive(new_request(t->b, IBV_WR_SEND, SMALL));
	round_trip();
	check_ok(ibv_destroy_qp(t->a->qp));
	check_ok(ibv_dereg_mr(t->a->mr));
	check_ok(ibv_dealloc_pd(t->a->pd));
}

const struct row qp_rows[] = {
	{ "created", "ibv_query_qp(3)", created, SENDS, 0 },
	{ "excess_sends", CREATE, excess, 0, CAP(max_send_wr) },
	{ "excess_receives", CREATE, excess, 0, CAP(max_recv_wr) },
	{ "excess_send_sges", CREATE, excess, 0, CAP(max_send_sge) },
	{ "excess_receive_sges", CREATE, excess, 0, CAP(max_recv_sge) },
	{ "excess_inline", CREATE, excess, 0, CAP(max_inline_data) },
	{ "unknown_type", CREATE, unknown_type, 0, 0 },
	{ "one_way", CREATE, one_way, SENDS, 0 },
	{ "most_sges", "ibv_query_device(3)", most_sges, 0, 0 },
	{ "signal_all", CREATE, signalling, SENDS, true },
	{ "unsignalled", CREATE, signalling, SENDS | RC_LARGE_RDMA | RC_FETCH_ADD, false },
	{ "own_peer", SPEC("loopback"), own_peer, SENDS | RC_LARGE_RDMA, 0 },
	{ "destroy_with_work", CREATE, destroy_with_work, 0, 0 },
	{ }
};
