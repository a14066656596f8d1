// SPDX-License-Identifier: GPL-2.0
/* A QP that has been reset keeps nothing of its last connection. */
#include "../conformance.h"

#define RESET	SPEC("the Reset state")
/* More than a driver might count ahead in a ring. */
#define MANY	40

static void discards_receives(struct test *t)
{
	for (int round = 0; round < 2; round++) {
		post_receive(first_request(t));
		reconnect_pair(t);
		run(request(t));
	}
}

static void discards_receives_in_init(struct test *t)
{
	reach(t->b, IBV_QPS_INIT);
	post_receive(request(t));
	reconnect_pair(t);
	run(request(t));
}

static void frees_receive_queue(struct test *t)
{
	for (int round = 0; round < 2; round++) {
		reconnect_pair(t);
		for (uint32_t i = 0; i < t->b->init.cap.max_recv_wr; i++)
			post_receive(new_request(t->a, IBV_WR_SEND, TINY));
	}
}

/* The argument says whether the QP is drained in ERR first. */
static void revives_no_receive(struct test *t)
{
	struct request *r[MANY];

	t->a->attr.rnr_retry = 0;
	t->b->init.cap.max_recv_wr = MANY;
	connect_pair(t);
	for (int i = 0; i < MANY; i++) {
		r[i] = new_request(t->a, IBV_WR_SEND, TINY);
		post_receive(r[i]);
	}
	post_send(r[0]);
	finish(r[0]);
	if (t->arg) {
		set_state(t->b, IBV_QPS_ERR);
		for (int i = 1; i < MANY; i++)
			expect_receive(r[i], IBV_WC_WR_FLUSH_ERR);
	}
	reconnect_pair(t);
	r[0] = new_request(t->a, IBV_WR_SEND, TINY);
	if (t->traffic->type == IBV_QPT_RC) {
		post_send(r[0]);
		expect_send(r[0], IBV_WC_RNR_RETRY_EXC_ERR);
	} else {
		run_lost(r[0]);
	}
	expect_no_completion(t->b);
}

static void discards_sends(struct test *t)
{
	reach(t->a, IBV_QPS_RTS);
	if (t->traffic->type != IBV_QPT_RC)
		drain(t->a);
	post_send(request(t));
	round_trip();
	reconnect_pair(t);
	run(request(t));
}

static void after_error(struct test *t)
{
	struct request *r = first_request(t);

	spoil_remote(r, WRONG_KEY);
	expect_send(post(r), IBV_WC_REM_ACCESS_ERR);
	reconnect_pair(t);
	run(request(t));
}

static void other_peer(struct test *t)
{
	struct test *other = new_test(t->traffic);

	run(first_request(t));
	set_state(t->a, IBV_QPS_RESET);
	t->a->peer = other->b;
	other->b->peer = t->a;
	other->a = t->a;
	t->a->attr.dest_qp_num = 0;
	t->a->attr.path_mtu = IBV_MTU_1024;
	other->b->attr.path_mtu = IBV_MTU_1024;
	run(first_request(other));
}

static void leaves_srq_alone(struct test *t)
{
	struct request *r = first_request(t);

	post_receive(r);
	reconnect_pair(t);
	post_send(r);
	finish(r);
}

const struct row reset_rows[] = {
	{ "discards_receives", RESET, discards_receives, SENDS | RC_WRITE_IMM, 0 },
	{ "discards_receives_in_init", RESET, discards_receives_in_init, 0, 0 },
	{ "frees_receive_queue", RESET, frees_receive_queue, 0, 0 },
	{ "revives_no_discarded_receive", RESET, revives_no_receive, SENDS, false },
	{ "revives_no_flushed_receive", RESET, revives_no_receive, SENDS, true },
	{ "discards_sends", RESET, discards_sends, SENDS | RC_LARGE_RDMA, 0 },
	{ "after_error", RESET, after_error, RC_LARGE_RDMA, 0 },
	{ "other_peer", RESET, other_peer, RC_LARGE_RDMA | UC_SEND, 0 },
	{ "leaves_srq_alone", RESET, leaves_srq_alone, SRQS, 0 },
	{ }
};
