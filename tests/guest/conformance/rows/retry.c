// SPDX-License-Identifier: GPL-2.0
/* Missing receives and missing answers.  A wait is checked only for being long enough. */
#include "../conformance.h"

#define RNR		SPEC("RNR NAKs")
#define TIMEOUT		SPEC("the transport timer")
#define NEEDS_RECEIVE	(RC_SEND | RC_SEND_LARGE | RC_WRITE_IMM | RC_WRITE_IMM_LARGE | RC_SRQ)

static void late_receive(struct test *t)
{
	struct request *r = first_request(t);

	post_send(r);
	expect_no_completion(t->a);
	post_receive(r);
	finish(r);
}

/* The argument is rnr_retry.  Each retry follows the responder's delay, not the requester's. */
static void rnr_retries_run_out(struct test *t)
{
	struct request *r;
	double start;

	t->a->attr.rnr_retry = t->arg;
	t->a->attr.min_rnr_timer = 1;
	t->b->attr.min_rnr_timer = 26;	/* 81.92 ms */
	r = first_request(t);
	start = now();
	post_send(r);
	expect_send(r, IBV_WC_RNR_RETRY_EXC_ERR);
	check(now() - start >= t->arg * 0.08192);
	await_state(t->a, IBV_QPS_ERR);
	check_equal(query(t->b).qp_state, IBV_QPS_RTS);
	if (r->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		leave_undefined(t->b, r->recv_sge[0].addr, length_of(r));
}

static void rnr_retry_without_end(struct test *t)
{
	struct request *r;

	t->b->attr.min_rnr_timer = 1;
	t->a->attr.retry_cnt = 0;
	t->a->attr.timeout = 0;
	r = first_request(t);
	post_send(r);
	for (int i = 0; i < 16; i++)
		expect_no_completion(t->a);
	post_receive(r);
	finish(r);
}

static void unreliable_without_receive(struct test *t)
{
	run_lost(first_request(t));
	run(request(t));
}

static void retries_run_out(struct test *t)
{
	struct request *r = request(t), *after = request(t);
	double start;

	t->a->attr.timeout = 13;
	t->a->attr.retry_cnt = 2;
	reach(t->a, IBV_QPS_RTS);
	start = now();
	post_send(r);
	post_send(after);
	expect_send(r, IBV_WC_RETRY_EXC_ERR);
	check(now() - start >= 3 * 4.096e-6 * BIT(13));
	expect_send(after, IBV_WC_WR_FLUSH_ERR);
	await_state(t->a, IBV_QPS_ERR);
}

static void late_peer(struct test *t)
{
	struct request *r = request(t);

	t->a->attr.timeout = 16;	/* 268 ms */
	reach(t->a, IBV_QPS_RTS);
	reach(t->b, IBV_QPS_INIT);
	post(r);
	expect_no_completion(t->a);
	reach(t->b, IBV_QPS_RTR);
	finish(r);
}

static void destroyed_peer(struct test *t)
{
	struct request *r;

	give_up_soon(t->a);
	r = first_request(t);
	check_ok(ibv_destroy_qp(t->b->qp));
	run_lost(r);
}

static void psn_ahead(struct test *t)
{
	struct request *r;

	give_up_soon(t->a);
	t->a->attr.sq_psn += 100;
	r = first_request(t);
	post_receive(r);
	run_lost(r);
}

static void unreliable_psn_ahead(struct test *t)
{
	t->a->attr.sq_psn += 100;
	run(first_request(t));
}

static void other_transport(struct test *t)
{
	struct request *r;

	give_up_soon(t->a);
	t->b->init.qp_type = t->traffic->type == IBV_QPT_RC ? IBV_QPT_UC : IBV_QPT_RC;
	r = first_request(t);
	post_receive(r);
	run_lost(r);
}

const struct row retry_rows[] = {
	{ "late_receive", RNR, late_receive, NEEDS_RECEIVE, 0 },
	{ "no_rnr_retry", RNR, rnr_retries_run_out, RC_SEND | RC_WRITE_IMM | RC_SRQ, 0 },
	{ "rnr_retries_run_out", RNR, rnr_retries_run_out, 0, 3 },
	{ "rnr_retry_without_end", RNR, rnr_retry_without_end, 0, 0 },
	{ "unreliable_without_receive", RNR, unreliable_without_receive,
	  UC_SEND | UD_SEND | UD_SRQ, 0 },
	{ "retries_run_out", TIMEOUT, retries_run_out, RC_SEND | RC_LARGE_RDMA | RC_FETCH_ADD, 0 },
	{ "late_peer", TIMEOUT, late_peer, RC_SEND | RC_LARGE_RDMA | RC_FETCH_ADD, 0 },
	{ "destroyed_peer", TIMEOUT, destroyed_peer, RC_WRITE, 0 },
	{ "psn_ahead", SPEC("PSNs"), psn_ahead, 0, 0 },
	{ "unreliable_psn_ahead", SPEC("PSNs"), unreliable_psn_ahead, UC_SEND, 0 },
	{ "other_transport", SPEC("packet validation"), other_transport, RC_SEND | UC_SEND, 0 },
	{ }
};
