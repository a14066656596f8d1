// SPDX-License-Identifier: GPL-2.0
/* A send queue's entry is free only once it, or a later one, has been polled. */
#include "../conformance.h"

#define RETIRED	SPEC("retiring work requests")

static uint32_t depth(struct test *t)
{
	connect_pair(t);
	return t->a->init.cap.max_send_wr;
}

/* Returns once the message has arrived.  Nothing is polled from the send CQ. */
static struct request *deliver(struct test *t, unsigned int flags)
{
	struct request *r = new_request(t->a, t->traffic->opcode, TINY);

	r->wr.send_flags = flags;
	post(r);
	expect_receive(r, IBV_WC_SUCCESS);
	model_request(r);
	return r;
}

static void deliver_many(struct test *t, uint32_t count, unsigned int flags)
{
	while (count--)
		deliver(t, flags);
}

static void expect_full(struct test *t)
{
	int err;

	round_trip();
	err = try_post_send(new_request(t->a, t->traffic->opcode, TINY));
	if (!err)
		fail("a post to a full send queue has been accepted");
	check_equal(err, ENOMEM);
}

static void unsignalled(struct test *t)
{
	deliver_many(t, depth(t), 0);
	expect_full(t);
}

static void poll_frees_one(struct test *t)
{
	uint32_t entries = depth(t);
	struct request *first = deliver(t, IBV_SEND_SIGNALED);

	deliver_many(t, entries - 1, IBV_SEND_SIGNALED);
	expect_send(first, IBV_WC_SUCCESS);
	deliver(t, IBV_SEND_SIGNALED);
	expect_full(t);
	while (entries--)
		check_equal(await_completion(t->a->init.send_cq).status, IBV_WC_SUCCESS);
}

static void unpolled(struct test *t)
{
	uint32_t entries = depth(t);

	deliver_many(t, entries, IBV_SEND_SIGNALED);
	expect_full(t);
	while (entries--)
		check_equal(await_completion(t->a->init.send_cq).status, IBV_WC_SUCCESS);
}

static void poll_frees_earlier(struct test *t)
{
	uint32_t entries = depth(t);

	for (int round = 0; round < 3; round++) {
		deliver_many(t, entries - 1, 0);
		expect_send(deliver(t, IBV_SEND_SIGNALED), IBV_WC_SUCCESS);
	}
}

static void poll_frees_no_later(struct test *t)
{
	uint32_t entries = depth(t);
	struct request *second;

	deliver(t, 0);
	second = deliver(t, IBV_SEND_SIGNALED);
	deliver_many(t, entries - 2, 0);
	expect_send(second, IBV_WC_SUCCESS);
	deliver_many(t, 2, 0);
	expect_full(t);
}

static void shared_cq(struct test *t)
{
	struct test *other = new_test(t->traffic);

	deliver_many(t, depth(t), 0);
	other->a->init.send_cq = t->a->init.send_cq;
	for (uint32_t i = 0; i <= depth(other); i++)
		run(request(other));
	expect_full(t);
}

static void resized_cq(struct test *t)
{
	uint32_t entries = depth(t);
	struct request *last;

	run(request(t));
	deliver_many(t, entries - 1, 0);
	last = deliver(t, IBV_SEND_SIGNALED);
	round_trip();
	check_ok(ibv_resize_cq(t->a->init.send_cq, 1000));
	expect_full(t);
	expect_send(last, IBV_WC_SUCCESS);
	deliver_many(t, entries, 0);
}

static void reset_frees_all(struct test *t)
{
	deliver_many(t, depth(t), 0);
	reconnect_pair(t);
	deliver_many(t, depth(t), 0);
}

static void signal_all(struct test *t)
{
	t->a->init.sq_sig_all = 1;
	for (uint32_t i = 0; i <= depth(t); i++)
		expect_send(deliver(t, 0), IBV_WC_SUCCESS);
}

/* A flushed request completes though it was not signalled. */
static void flush_frees(struct test *t)
{
	uint32_t entries = depth(t);

	set_state(t->a, IBV_QPS_ERR);
	for (uint32_t i = 0; i <= entries; i++) {
		struct request *r = request(t);

		r->wr.send_flags = 0;
		post_send(r);
		expect_send(r, IBV_WC_WR_FLUSH_ERR);
	}
}

const struct row overrun_rows[] = {
	{ "unsignalled", RETIRED, unsignalled, SENDS, 0 },
	{ "unpolled", RETIRED, unpolled, SENDS, 0 },
	{ "poll_frees_one", RETIRED, poll_frees_one, 0, 0 },
	{ "poll_frees_earlier", RETIRED, poll_frees_earlier, SENDS, 0 },
	{ "poll_frees_no_later", RETIRED, poll_frees_no_later, 0, 0 },
	{ "shared_cq", RETIRED, shared_cq, 0, 0 },
	{ "resized_cq", RETIRED, resized_cq, 0, 0 },
	{ "reset_frees_all", RETIRED, reset_frees_all, 0, 0 },
	{ "signal_all", RETIRED, signal_all, 0, 0 },
	{ "flush_frees", RETIRED, flush_frees, 0, 0 },
	{ }
};
