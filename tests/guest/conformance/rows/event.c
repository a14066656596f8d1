// SPDX-License-Identifier: GPL-2.0
/* Asynchronous events of QPs and CQs. */
#include "../conformance.h"

#define EVENTS	"ibv_get_async_event(3)"

static void expect_no_event(enum ibv_event_type type, const void *element)
{
	round_trip();
	if (take_event(type, element))
		fail("an unexpected event has come: %s", ibv_event_type_str(type));
}

static void expect_one_event(enum ibv_event_type type, const void *element)
{
	await_event(type, element);
	expect_no_event(type, element);
}

static void established(struct test *t)
{
	reach(t->b, IBV_QPS_RTR);
	reach(t->a, IBV_QPS_RTS);
	expect_no_event(IBV_EVENT_COMM_EST, t->b->qp);
	run(request(t));
	run(request(t));
	expect_one_event(IBV_EVENT_COMM_EST, t->b->qp);
}

static void none_without_cause(struct test *t)
{
	run(first_request(t));
	drain(t->a);
	set_state(t->b, IBV_QPS_ERR);
	round_trip();
	for (enum ibv_event_type type = 0; type <= IBV_EVENT_QP_LAST_WQE_REACHED; type++)
		if (take_event(type, t->a->qp) || take_event(type, t->b->qp))
			fail("an unexpected event has come: %s", ibv_event_type_str(type));
}

static void start_draining(struct end *e)
{
	e->attr.en_sqd_async_notify = 1;
	check_ok(try_modify(e, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY));
}

static void drained_at_once(struct test *t)
{
	run(first_request(t));
	start_draining(t->a);
	expect_one_event(IBV_EVENT_SQ_DRAINED, t->a->qp);
}

static void drained_later(struct test *t)
{
	struct request *r = first_request(t);

	post_send(r);
	round_trip();
	start_draining(t->a);
	expect_no_event(IBV_EVENT_SQ_DRAINED, t->a->qp);
	check(query(t->a).sq_draining);
	post_receive(r);
	finish(r);
	expect_one_event(IBV_EVENT_SQ_DRAINED, t->a->qp);
	check(!query(t->a).sq_draining);
}

static void access_error(struct test *t)
{
	struct request *r = first_request(t);

	spoil_remote(r, WRONG_KEY);
	post(r);
	expect_one_event(IBV_EVENT_QP_ACCESS_ERR, t->b->qp);
}

static void request_error(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.wr.atomic.remote_addr++;
	post(r);
	expect_one_event(IBV_EVENT_QP_REQ_ERR, t->b->qp);
}

static void last_wqe_on_request(struct test *t)
{
	reach(t->b, IBV_QPS_ERR);
	expect_one_event(IBV_EVENT_QP_LAST_WQE_REACHED, t->b->qp);
}

static void last_wqe_of_responder(struct test *t)
{
	struct request *r = first_request(t);

	spoil_local(t->b, r->recv_sge, WRONG_KEY);
	r->wr.send_flags = 0;
	post(r);
	expect_one_event(IBV_EVENT_QP_LAST_WQE_REACHED, t->b->qp);
}

static void last_wqe_of_requester(struct test *t)
{
	struct request *r;

	connect_pair(t);
	r = new_request(t->b, IBV_WR_RDMA_WRITE, SMALL);
	spoil_local(t->b, r->sge, WRONG_KEY);
	post(r);
	expect_one_event(IBV_EVENT_QP_LAST_WQE_REACHED, t->b->qp);
}

/* The argument says whether it is the receive CQ.  Returns the CQ, which cannot be used again. */
static struct ibv_cq *overflow(struct test *t)
{
	struct ibv_cq **used = t->arg ? &t->b->init.recv_cq : &t->a->init.send_cq;
	struct ibv_cq *cq = new_cq(1, NULL);

	check(cq->cqe + 3 <= DEPTH);
	*used = cq;
	connect_pair(t);
	for (int i = 0; i < cq->cqe + 3; i++) {
		struct request *r = new_request(t->a, t->traffic->opcode, 0);

		r->wr.num_sge = 0;
		r->wr.send_flags = t->arg ? 0 : IBV_SEND_SIGNALED;
		post(r);
	}
	await_event(IBV_EVENT_CQ_ERR, cq);
	*used = NULL;
	return cq;
}

static void cq_error_fails_qp(struct test *t)
{
	struct end *e = t->arg ? t->b : t->a;

	overflow(t);
	await_event(IBV_EVENT_QP_FATAL, e->qp);
	await_state(e, IBV_QPS_ERR);
}

static void cq_error_once(struct test *t)
{
	expect_no_event(IBV_EVENT_CQ_ERR, overflow(t));
}

const struct row event_rows[] = {
	{ "established", EVENTS, established, RC_SEND | RC_READ_LARGE | UC_SEND, 0 },
	{ "none_without_cause", EVENTS, none_without_cause, SENDS, 0 },
	{ "drained_at_once", EVENTS, drained_at_once, SENDS, 0 },
	{ "drained_later", EVENTS, drained_later, 0, 0 },
	{ "access_error", EVENTS, access_error, RC_REMOTE, 0 },
	{ "request_error", EVENTS, request_error, RC_FETCH_ADD, 0 },
	{ "last_wqe_on_request", EVENTS, last_wqe_on_request, SRQS, 0 },
	{ "last_wqe_of_responder", EVENTS, last_wqe_of_responder, SRQS, 0 },
	{ "last_wqe_of_requester", EVENTS, last_wqe_of_requester, RC_SRQ, 0 },
	{ "send_cq_error", EVENTS, cq_error_fails_qp, RC_WRITE, false },
	{ "receive_cq_error", EVENTS, cq_error_fails_qp, RC_SEND, true },
	{ "cq_error_once", EVENTS, cq_error_once, RC_WRITE, false },
	{ }
};
