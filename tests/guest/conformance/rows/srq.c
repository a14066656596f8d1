// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. */
#include "../conformance.h"

#define CREATE	"ibv_create_srq(3)"
#define MODIFY	"ibv_modify_srq(3)"
#define POSTED	4
/* More than a driver might count ahead in a ring. */
#define MANY	18

static struct ibv_srq *try_create(struct test *t, struct ibv_srq_attr *attr)
{
	struct ibv_srq_init_attr init = { .attr = *attr };

	t->b->init.srq = ibv_create_srq(pd_of(t->b), &init);
	*attr = init.attr;
	return t->b->init.srq;
}

static struct ibv_srq_attr query_srq(struct test *t)
{
	struct ibv_srq_attr attr;

	check_ok(ibv_query_srq(t->b->init.srq, &attr));
	return attr;
}

static int modify_srq(struct test *t, int mask, uint32_t max_wr, uint32_t limit)
{
	struct ibv_srq_attr attr = { .max_wr = max_wr, .srq_limit = limit };

	return ibv_modify_srq(t->b->init.srq, &attr, mask);
}

static void post_receives(struct test *t, struct request **r, int count)
{
	connect_pair(t);
	for (int i = 0; i < count; i++) {
		r[i] = request(t);
		post_receive(r[i]);
	}
}

static void consume(struct request **r, int count)
{
	for (int i = 0; i < count; i++) {
		post_send(r[i]);
		finish(r[i]);
	}
}

static void capacity(struct test *t)
{
	struct ibv_srq_attr attr = { .max_wr = 5, .max_sge = 2 };

	check(try_create(t, &attr) && attr.max_wr >= 5 && attr.max_sge >= 2);
	check(query_srq(t).max_wr == attr.max_wr && query_srq(t).max_sge == attr.max_sge);
	for (uint32_t i = 0; i < attr.max_wr; i++)
		post_receive(request(t));
	check_equal(try_post_receive(request(t)), ENOMEM);
}

static void excess(struct test *t)
{
	check(!try_create(t, &(struct ibv_srq_attr) { hca.attr.max_srq_wr + 1, 1, 0 }));
	check(!try_create(t, &(struct ibv_srq_attr) { 1, hca.attr.max_srq_sge + 1, 0 }));
}

static void in_use(struct test *t)
{
	run(first_request(t));
	check_equal(ibv_destroy_srq(t->b->init.srq), EBUSY);
	run(request(t));
	check_ok(ibv_destroy_qp(t->b->qp));
	check_ok(ibv_destroy_srq(t->b->init.srq));
}

static void qp_capacity_is_ignored(struct test *t)
{
	t->b->init.srq = new_srq(pd_of(t->b), DEPTH);
	t->b->init.cap.max_recv_wr = hca.attr.max_qp_wr + 1;
	t->b->init.cap.max_recv_sge = hca.attr.max_sge + 1;
	run(first_request(t));
}

static void shared_in_order(struct test *t)
{
	struct test *other = second_pair(t);
	struct request *r[POSTED];

	for (int i = 0; i < POSTED; i++)
		post_receives(i % 2 ? other : t, &r[i], 1);
	consume(r, POSTED);
}

/* A receive's keys belong to the SRQ's PD. */
static void own_pd(struct test *t)
{
	take_memory(t->b, TINY);
	t->b->init.srq = new_srq(t->b->pd, DEPTH);
	t->b->pd = NULL;
	run(first_request(t));
}

static void outlives_failed_qp(struct test *t)
{
	struct test *other = second_pair(t);
	struct request *r[POSTED];

	connect_pair(t);
	post_receives(other, r, POSTED);
	set_state(t->b, IBV_QPS_ERR);
	await_event(IBV_EVENT_QP_LAST_WQE_REACHED, t->b->qp);
	expect_no_completion(t->b);
	consume(r, POSTED);
}

/* Each bad receive is used once, and then the queue is empty. */
static void bad_receives(struct test *t)
{
	struct request *r[MANY];

	t->a->attr.rnr_retry = 0;
	t->b->init.cap.max_recv_wr = MANY;
	for (int i = 0; i < MANY; i++) {
		r[i] = request(t);
		spoil_local(t->b, r[i]->recv_sge, WRONG_KEY);
		post_receive(r[i]);
	}
	for (int i = 0; i < MANY; i++) {
		reconnect_pair(t);
		post_send(r[i]);
		expect_receive(r[i], IBV_WC_LOC_PROT_ERR);
		expect_send(r[i], IBV_WC_REM_OP_ERR);
	}
	reconnect_pair(t);
	post_send(r[0]);
	expect_send(r[0], IBV_WC_RNR_RETRY_EXC_ERR);
}

static void expect_no_limit_event(struct test *t)
{
	round_trip();
	check(!take_event(IBV_EVENT_SRQ_LIMIT_REACHED, t->b->init.srq));
}

static void limit(struct test *t)
{
	struct request *r[POSTED];

	for (int round = 0; round < 2; round++) {
		post_receives(t, r, POSTED);
		check_ok(modify_srq(t, IBV_SRQ_LIMIT, 0, POSTED - 1));
		check_equal(query_srq(t).srq_limit, POSTED - 1);
		consume(r, 1);
		expect_no_limit_event(t);
		consume(r + 1, 1);
		await_event(IBV_EVENT_SRQ_LIMIT_REACHED, t->b->init.srq);
		check_equal(query_srq(t).srq_limit, 0);
		consume(r + 2, POSTED - 2);
		expect_no_limit_event(t);
	}
}

static void limit_at_creation(struct test *t)
{
	check(try_create(t, &(struct ibv_srq_attr) { DEPTH, 1, POSTED }));
	run(first_request(t));
	expect_no_limit_event(t);
}

static void limit_too_high(struct test *t)
{
	create_qp(t->b);
	check(modify_srq(t, IBV_SRQ_LIMIT, 0, query_srq(t).max_wr + 1));
	check_equal(query_srq(t).srq_limit, 0);
}

static void unknown_mask(struct test *t)
{
	create_qp(t->b);
	check(modify_srq(t, IBV_SRQ_LIMIT | BIT(5), 0, 1));
	check_equal(query_srq(t).srq_limit, 0);
}

/* The argument is the new size. */
static void resize(struct test *t)
{
	struct request *r[POSTED];

	post_receives(t, r, POSTED);
	if (!(hca.attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE)) {
		check(modify_srq(t, IBV_SRQ_MAX_WR, t->arg, 0));
		pass_as_refused();
	}
	check_ok(modify_srq(t, IBV_SRQ_MAX_WR, t->arg, 0));
	check(query_srq(t).max_wr >= (uint32_t)t->arg);
	for (int i = POSTED; i < t->arg; i++)
		post_receive(request(t));
	consume(r, POSTED);
}

static void refusal_changes_nothing(struct test *t)
{
	struct request *r[POSTED];
	uint32_t before;

	post_receives(t, r, POSTED);
	before = query_srq(t).max_wr;
	check(modify_srq(t, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT, hca.attr.max_srq_wr + 1, 1));
	check(modify_srq(t, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT, 2 * before, hca.attr.max_srq_wr + 1));
	check(query_srq(t).max_wr == before && !query_srq(t).srq_limit);
	consume(r, POSTED);
}

const struct row srq_rows[] = {
	{ "capacity", CREATE, capacity, 0, 0 },
	{ "excess", CREATE, excess, 0, 0 },
	{ "in_use", CREATE, in_use, RC_SRQ, 0 },
	{ "qp_capacity_is_ignored", "ibv_create_qp(3)", qp_capacity_is_ignored, 0, 0 },
	{ "shared_in_order", "ibv_post_srq_recv(3)", shared_in_order, SRQS, 0 },
	{ "own_pd", SPEC("SRQs"), own_pd, 0, 0 },
	{ "outlives_failed_qp", SPEC("SRQs"), outlives_failed_qp, SRQS, 0 },
	{ "bad_receives", SPEC("SRQs"), bad_receives, RC_SRQ, 0 },
	{ "limit", MODIFY, limit, SRQS, 0 },
	{ "limit_at_creation", CREATE, limit_at_creation, 0, 0 },
	{ "limit_too_high", MODIFY, limit_too_high, RC_SRQ, 0 },
	{ "unknown_mask", MODIFY, unknown_mask, RC_SRQ, 0 },
	{ "grow", MODIFY, resize, RC_SRQ, 2 * DEPTH },
	{ "shrink", MODIFY, resize, RC_SRQ, POSTED },
	{ "refusal_changes_nothing", MODIFY, refusal_changes_nothing, RC_SRQ, 0 },
	{ }
};
