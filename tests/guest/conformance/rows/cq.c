// SPDX-License-Identifier: GPL-2.0
/* Completion queues and completion events. */
#include <poll.h>
#include <sched.h>

#include "../conformance.h"

#define CREATE	"ibv_create_cq(3)"
#define RESIZE	"ibv_resize_cq(3)"
#define NOTIFY	"ibv_req_notify_cq(3)"
#define HELD	5

static void refused([[maybe_unused]] struct test *t)
{
	check(!ibv_create_cq(hca.context, 0, NULL, NULL, 0));
	check(!ibv_create_cq(hca.context, hca.attr.max_cqe + 1, NULL, NULL, 0));
	check(!ibv_create_cq(hca.context, 1, NULL, NULL, hca.context->num_comp_vectors));
	check(!ibv_create_cq(hca.context, 1, NULL, NULL, -1));
}

static void in_use(struct test *t)
{
	struct ibv_comp_channel *channel = new_channel();
	struct ibv_cq *cq = new_cq(DEPTH, channel);

	t->a->init.send_cq = cq;
	run(first_request(t));
	check_equal(ibv_destroy_cq(cq), EBUSY);
	check_equal(ibv_destroy_comp_channel(channel), EBUSY);
	run(request(t));
	check_ok(ibv_destroy_qp(t->a->qp));
	check_ok(ibv_destroy_cq(cq));
	check_ok(ibv_destroy_comp_channel(channel));
	t->a->init.send_cq = NULL;
}

/* Leaves @count more completions in the responder's receive CQ. */
static void hold(struct test *t, struct request **held, int count)
{
	connect_pair(t);
	for (int i = 0; i < count; i++) {
		held[i] = post(new_request(t->a, IBV_WR_SEND, TINY));
		expect_send(held[i], IBV_WC_SUCCESS);
		model_request(held[i]);
	}
	round_trip();
}

static void take(struct request **held, int count)
{
	for (int i = 0; i < count; i++)
		expect_receive(held[i], IBV_WC_SUCCESS);
}

static void capacity(struct test *t)
{
	struct ibv_cq *cq = new_cq(HELD, NULL);
	struct request *held[cq->cqe];

	check(cq->cqe >= HELD);
	t->b->init.recv_cq = cq;
	for (int round = 0; round < 2; round++) {
		hold(t, held, cq->cqe);
		take(held, cq->cqe);
	}
	check(!take_event(IBV_EVENT_CQ_ERR, cq));
}

static void poll_several(struct test *t)
{
	struct request *held[HELD];
	struct ibv_wc wc[HELD + 1];

	hold(t, held, HELD);
	check_equal(ibv_poll_cq(t->b->init.recv_cq, 0, wc), 0);
	check_equal(ibv_poll_cq(t->b->init.recv_cq, 2, wc), 2);
	check_equal(ibv_poll_cq(t->b->init.recv_cq, HELD - 1, wc + 2), HELD - 2);
	for (int i = 0; i < HELD; i++)
		check_equal(wc[i].wr_id, held[i]->recv.wr_id);
}

static void shared(struct test *t)
{
	struct ibv_cq *cq = new_cq(DEPTH, NULL);
	struct ibv_wc first, second;
	struct request *r;

	t->a->init.send_cq = cq;
	t->b->init.recv_cq = cq;
	r = post(first_request(t));
	first = await_completion(cq);
	second = await_completion(cq);
	check(first.status == IBV_WC_SUCCESS && second.status == IBV_WC_SUCCESS);
	check_equal(first.wr_id ^ second.wr_id, r->wr.wr_id ^ r->recv.wr_id);
	check_equal(first.qp_num, (first.wr_id == r->wr.wr_id ? t->a : t->b)->qp->qp_num);
	check_equal(first.qp_num ^ second.qp_num, t->a->qp->qp_num ^ t->b->qp->qp_num);
	model_request(r);
}

/* The entries lie across the end of the ring.  The argument is the new size. */
static void resize(struct test *t)
{
	struct ibv_cq *cq = new_cq(HELD + 2, NULL);
	struct request *held[HELD];

	t->b->init.recv_cq = cq;
	hold(t, held, HELD);
	take(held, HELD);
	hold(t, held, HELD);
	if (ibv_resize_cq(cq, t->arg))
		check(t->arg < HELD || t->arg > hca.attr.max_cqe);
	else
		check(cq->cqe >= t->arg && cq->cqe >= HELD);
	take(held, HELD);
	hold(t, held, HELD);
	take(held, HELD);
}

static struct ibv_cq *watch(struct ibv_cq **used)
{
	struct ibv_cq *cq = new_cq(DEPTH, new_channel());

	*used = cq;
	return cq;
}

static void expect_no_event(struct ibv_cq *cq)
{
	round_trip();
	check(!take_cq_event(cq));
}

static void one_shot(struct test *t)
{
	struct ibv_cq *cq = watch(t->arg ? &t->b->init.recv_cq : &t->a->init.send_cq);

	run(first_request(t));
	expect_no_event(cq);
	for (int round = 0; round < 2; round++) {
		struct request *r;

		check_ok(ibv_req_notify_cq(cq, 0));
		check_ok(ibv_req_notify_cq(cq, 0));
		r = post(request(t));
		await_cq_event(cq);
		finish(r);
		run(request(t));
		expect_no_event(cq);
	}
}

/*
 * Where it has the privilege, this process preempts the kernel's thread that has just woken it.
 * It then causes the next event before that thread has finished with the last.
 */
static void armed_again_at_once(struct test *t)
{
	struct ibv_cq *cq = watch(&t->b->init.recv_cq);
	struct pollfd channel = { .fd = cq->channel->fd, .events = POLLIN };
	cpu_set_t first = { };

	connect_pair(t);
	set_state(t->b, IBV_QPS_ERR);
	CPU_SET(0, &first);
	sched_setaffinity(0, sizeof(first), &first);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	for (int round = 0; round < HELD; round++) {
		struct request *r = request(t);

		check_ok(ibv_req_notify_cq(cq, 0));
		post_receive(r);
		check_equal(poll(&channel, 1, hca.timeout_s * 1000), 1);
		check(take_cq_event(cq));
		expect_receive(r, IBV_WC_WR_FLUSH_ERR);
	}
	expect_no_event(cq);
}

static struct request *solicited_request(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.send_flags |= IBV_SEND_SOLICITED;
	return r;
}

static void solicited(struct test *t)
{
	struct ibv_cq *cq = watch(&t->b->init.recv_cq), *sends = watch(&t->a->init.send_cq);

	check_ok(ibv_req_notify_cq(cq, 1));
	check_ok(ibv_req_notify_cq(sends, 1));
	run(first_request(t));
	expect_no_event(cq);
	run(solicited_request(t));
	await_cq_event(cq);
	expect_no_event(sends);
}

static void error_is_solicited(struct test *t)
{
	struct ibv_cq *cq = watch(&t->b->init.recv_cq);

	check_ok(ibv_req_notify_cq(cq, 1));
	post_receive(first_request(t));
	set_state(t->b, IBV_QPS_ERR);
	await_cq_event(cq);
}

static void wider_request_wins(struct test *t)
{
	struct ibv_cq *cq = watch(&t->b->init.recv_cq);

	for (int first = 0; first < 2; first++) {
		check_ok(ibv_req_notify_cq(cq, first));
		check_ok(ibv_req_notify_cq(cq, !first));
		run(first_request(t));
		await_cq_event(cq);
	}
}

static void resize_stays_armed(struct test *t)
{
	struct ibv_cq *cq = watch(&t->b->init.recv_cq);

	check_ok(ibv_req_notify_cq(cq, 0));
	check_ok(ibv_resize_cq(cq, 4 * DEPTH));
	run(first_request(t));
	await_cq_event(cq);
}

const struct row cq_rows[] = {
	{ "refused", CREATE, refused, 0, 0 },
	{ "in_use", CREATE, in_use, 0, 0 },
	{ "capacity", CREATE, capacity, 0, 0 },
	{ "shared", CREATE, shared, 0, 0 },
	{ "poll_several", "ibv_poll_cq(3)", poll_several, 0, 0 },
	{ "grow", RESIZE, resize, 0, 1000 },
	{ "shrink", RESIZE, resize, 0, HELD },
	{ "shrink_too_far", RESIZE, resize, 0, HELD - 1 },
	{ "grow_too_far", RESIZE, resize, 0, INT32_MAX },
	{ "resize_stays_armed", RESIZE, resize_stays_armed, 0, 0 },
	{ "send_event", NOTIFY, one_shot, SENDS, false },
	{ "receive_event", NOTIFY, one_shot, 0, true },
	{ "armed_again_at_once", NOTIFY, armed_again_at_once, 0, 0 },
	{ "solicited", NOTIFY, solicited, SENDS | RC_SEND_LARGE | RC_WRITE_IMM | UC_WRITE_IMM, 0 },
	{ "error_is_solicited", NOTIFY, error_is_solicited, 0, 0 },
	{ "wider_request_wins", SPEC("completion notification"), wider_request_wins, 0, 0 },
	{ }
};
