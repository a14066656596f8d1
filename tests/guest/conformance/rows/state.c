// SPDX-License-Identifier: GPL-2.0
/* What a QP does with requests and packets in each state. */
#include "../conformance.h"

#define STATES	SPEC("QP states")
#define QUEUED	3

static void send_refused(struct test *t)
{
	struct request *r = request(t);

	reach(t->a, t->arg);
	r->wr.next = &request(t)->wr;
	check(try_post_send(r));
	run(first_request(t));
}

static void receive_in_init(struct test *t)
{
	struct request *r = request(t);

	reach(t->b, IBV_QPS_INIT);
	post_receive(r);
	connect_pair(t);
	post_send(r);
	finish(r);
}

static void drops(struct test *t)
{
	struct request *r = request(t);

	give_up_soon(t->a);
	reach(t->a, IBV_QPS_RTS);
	reach(t->b, IBV_QPS_INIT);
	post_receive(r);
	reach(t->b, t->arg);
	run_lost(r);
}

static void responds(struct test *t)
{
	reach(t->b, t->arg);
	reach(t->a, IBV_QPS_RTS);
	run(request(t));
	check_equal(query(t->b).qp_state, t->arg);
}

/* The argument is the state that the QP leaves. */
static void error_flushes_receives(struct test *t)
{
	struct request *r[QUEUED];

	reach(t->b, t->arg);
	for (int i = 0; i < QUEUED; i++) {
		r[i] = request(t);
		post_receive(r[i]);
	}
	set_state(t->b, IBV_QPS_ERR);
	for (int i = 0; i < QUEUED; i++)
		expect_receive(r[i], IBV_WC_WR_FLUSH_ERR);
	set_state(t->b, IBV_QPS_ERR);
	expect_no_completion(t->b);
}

/* The peer answers nothing, so the requests stay.  The second is not signalled. */
static void error_flushes_sends(struct test *t)
{
	struct request *r[2];

	t->a->attr.timeout = 0;
	reach(t->a, IBV_QPS_RTS);
	for (int i = 0; i < 2; i++) {
		r[i] = request(t);
		r[i]->wr.send_flags = i ? 0 : IBV_SEND_SIGNALED;
		post_send(r[i]);
	}
	expect_no_completion(t->a);
	set_state(t->a, IBV_QPS_ERR);
	for (int i = 0; i < 2; i++)
		expect_send(r[i], IBV_WC_WR_FLUSH_ERR);
}

static void send_in_error(struct test *t)
{
	struct request *r = first_request(t);

	set_state(t->a, IBV_QPS_ERR);
	expect_send(post(r), IBV_WC_WR_FLUSH_ERR);
	r = request(t);
	r->wr.send_flags = 0;
	spoil_local(t->a, r->sge, WRONG_KEY);
	expect_send(post(r), IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(t->b);
}

/* More are posted in all than the queue has room for. */
static void receive_in_error(struct test *t)
{
	struct request *r[DEPTH];

	reach(t->b, IBV_QPS_ERR);
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < DEPTH; i++) {
			r[i] = request(t);
			post_receive(r[i]);
		}
		for (int i = 0; i < DEPTH; i++)
			expect_receive(r[i], IBV_WC_WR_FLUSH_ERR);
	}
}

/* The QP has failed by itself, and the program sleeps until the receive completes. */
static void receive_after_failure(struct test *t)
{
	struct request *r;

	t->a->init.recv_cq = new_cq(DEPTH, new_channel());
	r = first_request(t);
	spoil_remote(r, WRONG_KEY);
	expect_send(post(r), IBV_WC_REM_ACCESS_ERR);
	await_state(t->a, IBV_QPS_ERR);
	check_ok(ibv_req_notify_cq(t->a->init.recv_cq, 0));
	r = new_request(t->b, IBV_WR_SEND, SMALL);
	post_receive(r);
	await_cq_event(t->a->init.recv_cq);
	expect_receive(r, IBV_WC_WR_FLUSH_ERR);
}

/* The argument is the state that follows. */
static void sqd_holds_sends(struct test *t)
{
	struct request *r = first_request(t);

	drain(t->a);
	post(r);
	expect_no_completion(t->a);
	check_buffer(t->b);
	set_state(t->a, t->arg);
	if (t->arg == IBV_QPS_RTS)
		finish(r);
	else
		expect_send(r, IBV_WC_WR_FLUSH_ERR);
}

static void modify_when_drained(struct test *t)
{
	reach(t->a, IBV_QPS_SQD);
	t->a->attr.timeout = 20;
	t->a->attr.max_rd_atomic = 1;
	check_ok(try_modify(t->a, IBV_QPS_SQD, IBV_QP_TIMEOUT | IBV_QP_MAX_QP_RD_ATOMIC));
	set_state(t->a, IBV_QPS_RTS);
	check(query(t->a).timeout == 20 && query(t->a).max_rd_atomic == 1);
	run(first_request(t));
}

static void modify_while_draining(struct test *t)
{
	post_send(first_request(t));
	round_trip();
	set_state(t->a, IBV_QPS_SQD);
	check(query(t->a).sq_draining);
	check(try_modify(t->a, IBV_QPS_SQD, IBV_QP_TIMEOUT));
}

const struct row state_rows[] = {
	{ "send_refused_in_reset", STATES, send_refused, 0, IBV_QPS_RESET },
	{ "send_refused_in_init", STATES, send_refused, 0, IBV_QPS_INIT },
	{ "send_refused_in_rtr", STATES, send_refused, SENDS, IBV_QPS_RTR },
	{ "receive_in_init", STATES, receive_in_init, SENDS, 0 },
	{ "init_drops", STATES, drops, SENDS | RC_WRITE, IBV_QPS_INIT },
	{ "error_drops", STATES, drops, RC_WRITE | RC_READ_LARGE | UC_WRITE | SRQS, IBV_QPS_ERR },
	{ "rtr_responds", STATES, responds, SENDS | RC_REMOTE, IBV_QPS_RTR },
	{ "sqd_responds", STATES, responds, SENDS | RC_LARGE_RDMA, IBV_QPS_SQD },
	{ "error_flushes_receives", STATES, error_flushes_receives, SENDS, IBV_QPS_RTS },
	{ "error_after_init", STATES, error_flushes_receives, 0, IBV_QPS_INIT },
	{ "error_after_rtr", STATES, error_flushes_receives, 0, IBV_QPS_RTR },
	{ "error_flushes_sends", STATES, error_flushes_sends, RC_SEND | RC_LARGE_RDMA, 0 },
	{ "send_in_error", STATES, send_in_error, SENDS, 0 },
	{ "receive_in_error", STATES, receive_in_error, SENDS, 0 },
	{ "receive_after_failure", STATES, receive_after_failure, RC_WRITE, 0 },
	{ "sqd_holds_sends", STATES, sqd_holds_sends, SENDS | RC_WRITE_LARGE, IBV_QPS_RTS },
	{ "error_after_sqd", STATES, sqd_holds_sends, SENDS, IBV_QPS_ERR },
	{ "modify_when_drained", STATES, modify_when_drained, RC_READ, 0 },
	{ "modify_while_draining", STATES, modify_while_draining, 0, 0 },
	{ }
};
