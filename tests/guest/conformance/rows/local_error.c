// SPDX-License-Identifier: GPL-2.0
/* Requests whose own SGEs name memory that they may not use. */
#include "../conformance.h"

#define PROTECTION	SPEC("local protection errors")
#define FETCHES		(RC_READ | RC_READ_LARGE | RC_FETCH_ADD)

static void expect_protection_error(struct request *r)
{
	expect_send(r, IBV_WC_LOC_PROT_ERR);
	/* A device may find the mistake only when the response comes. */
	if (is_atomic(r))
		leave_undefined(r->to, r->wr.wr.atomic.remote_addr, sizeof(uint64_t));
}

/* The request before it succeeds, and those after it are flushed. */
static void send(struct test *t)
{
	struct request *before, *bad, *after;

	connect_pair(t);
	before = new_request(t->a, IBV_WR_SEND, TINY);
	bad = request(t);
	after = new_request(t->a, IBV_WR_SEND, TINY);
	spoil_local(t->a, bad->sge, t->arg);
	post(before);
	post(bad);
	post_send(after);
	finish(before);
	expect_protection_error(bad);
	expect_send(after, IBV_WC_WR_FLUSH_ERR);
	if (t->traffic->type == IBV_QPT_RC)
		await_state(t->a, IBV_QPS_ERR);
	if (t->arg == PAST_END)
		allow_partial_data(bad);
}

static void unsignalled(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.send_flags = 0;
	spoil_local(t->a, r->sge, WRONG_KEY);
	expect_protection_error(post(r));
}

static void last_sge(struct test *t)
{
	struct request *r = first_request(t);

	split(t->a, r->sge, &r->wr.num_sge, SGES);
	spoil_local(t->a, &r->sge[SGES - 1], WRONG_KEY);
	expect_protection_error(post(r));
	allow_partial_data(r);
	check_ok(ibv_dereg_mr(t->a->mr));
}

/* The request before it has to wait for a receive. */
static void waits_its_turn(struct test *t)
{
	struct request *before = first_request(t), *bad = request(t);

	spoil_local(t->a, bad->sge, WRONG_KEY);
	post_send(before);
	post_send(bad);
	expect_no_completion(t->a);
	post_receive(before);
	finish(before);
	expect_protection_error(bad);
}

static void waits_for_rts(struct test *t)
{
	struct request *r = first_request(t);

	spoil_local(t->a, r->sge, WRONG_KEY);
	drain(t->a);
	post(r);
	expect_no_completion(t->a);
	set_state(t->a, IBV_QPS_RTS);
	expect_protection_error(r);
}

static void flushes_receives(struct test *t)
{
	struct request *r = first_request(t), *back = new_request(t->b, IBV_WR_SEND, SMALL);

	post_receive(back);
	spoil_local(t->a, r->sge, WRONG_KEY);
	expect_protection_error(post(r));
	expect_receive(back, IBV_WC_WR_FLUSH_ERR);
	reconnect_pair(t);
	run(request(t));
}

/* An unreliable QP loses only its send queue, until it is moved back to RTS. */
static void sqe(struct test *t)
{
	struct request *r = first_request(t), *back = new_request(t->b, IBV_WR_SEND, SMALL);

	post_receive(back);
	spoil_local(t->a, r->sge, WRONG_KEY);
	post_send(r);
	expect_protection_error(r);
	check_equal(query(t->a).qp_state, IBV_QPS_SQE);
	post_send(back);
	finish(back);
	r = request(t);
	post_send(r);
	expect_send(r, IBV_WC_WR_FLUSH_ERR);
	set_state(t->a, IBV_QPS_RTS);
	run(request(t));
}

static void receive(struct test *t)
{
	struct request *r = first_request(t), *next = new_request(t->a, IBV_WR_SEND, TINY);

	spoil_local(t->b, r->recv_sge, t->arg);
	post_receive(r);
	post_receive(next);
	post_send(r);
	expect_receive(r, IBV_WC_LOC_PROT_ERR);
	expect_send(r, t->traffic->type == IBV_QPT_RC ? IBV_WC_REM_OP_ERR : IBV_WC_SUCCESS);
	await_state(t->b, IBV_QPS_ERR);
	if (!t->traffic->srq)
		expect_receive(next, IBV_WC_WR_FLUSH_ERR);
	if (t->arg == PAST_END)
		allow_partial_data(r);
}

const struct row local_error_rows[] = {
	{ "send_wrong_key", PROTECTION, send, SENDS | RC_REMOTE | UC_WRITE, WRONG_KEY },
	{ "send_zero_key", PROTECTION, send, RC_SEND | RC_READ, ZERO_KEY },
	{ "send_stale_key", PROTECTION, send, RC_SEND | RC_READ, STALE_KEY },
	{ "send_other_pd", PROTECTION, send, RC_SEND | RC_READ | UD_SEND, OTHER_PD },
	{ "send_no_access", PROTECTION, send, FETCHES, NO_ACCESS },
	{ "send_before_start", PROTECTION, send, RC_SEND | RC_READ, BEFORE_START },
	{ "send_past_end", PROTECTION, send, RC_SEND | RC_LARGE_RDMA | RC_FETCH_ADD, PAST_END },
	{ "send_wraps_to_zero", PROTECTION, send, RC_SEND | RC_READ | UD_SEND, WRAPS_TO_ZERO },
	{ "send_wraps_to_low_mr", PROTECTION, send, RC_SEND_LARGE | RC_LARGE_RDMA | UC_SEND_LARGE,
	  WRAPS_TO_LOW_MR },
	{ "unsignalled", PROTECTION, unsignalled, SENDS, 0 },
	{ "last_sge", PROTECTION, last_sge, RC_SEND | RC_READ, 0 },
	{ "waits_its_turn", PROTECTION, waits_its_turn, 0, 0 },
	{ "waits_for_rts", PROTECTION, waits_for_rts, 0, 0 },
	{ "flushes_receives", PROTECTION, flushes_receives, RC_WRITE, 0 },
	{ "sqe", SPEC("the Send Queue Error state"), sqe, UC_SEND | UD_SEND, 0 },
	{ "receive_wrong_key", PROTECTION, receive, SENDS | SRQS, WRONG_KEY },
	{ "receive_zero_key", PROTECTION, receive, 0, ZERO_KEY },
	{ "receive_stale_key", PROTECTION, receive, 0, STALE_KEY },
	{ "receive_other_pd", PROTECTION, receive, RC_SEND | RC_SRQ, OTHER_PD },
	{ "receive_no_access", PROTECTION, receive, 0, NO_ACCESS },
	{ "receive_before_start", PROTECTION, receive, 0, BEFORE_START },
	{ "receive_past_end", PROTECTION, receive, RC_SEND | RC_SEND_LARGE, PAST_END },
	{ "receive_wraps_to_zero", PROTECTION, receive, RC_SEND | UD_SEND, WRAPS_TO_ZERO },
	{ "receive_wraps_to_low_mr", PROTECTION, receive, SENDS | RC_SRQ, WRAPS_TO_LOW_MR },
	{ }
};
