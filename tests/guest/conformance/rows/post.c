// SPDX-License-Identifier: GPL-2.0
/* Lists of requests, and the requests that a device must not carry out. */
#include "../conformance.h"

#define POST_SEND	"ibv_post_send(3)"
#define POST_RECV	"ibv_post_recv(3)"
#define LISTED		3

static void make_list(struct test *t, struct request **r)
{
	connect_pair(t);
	for (int i = LISTED - 1; i >= 0; i--) {
		r[i] = request(t);
		r[i]->wr.next = i < LISTED - 1 ? &r[i + 1]->wr : NULL;
		r[i]->recv.next = i < LISTED - 1 ? &r[i + 1]->recv : NULL;
	}
}

static void list(struct test *t)
{
	struct request *r[LISTED];

	make_list(t, r);
	post(r[0]);
	for (int i = 0; i < LISTED; i++)
		finish(r[i]);
}

/* One more SGE than @limit. */
static struct ibv_sge *too_many(struct end *e, uint32_t limit, int *num_sge)
{
	struct ibv_sge *sges = calloc(limit + 1, sizeof(*sges));

	check(sges);
	for (*num_sge = 0; *num_sge <= (int)limit; ++*num_sge)
		sges[*num_sge] = take_memory(e, TINY);
	return sges;
}

static void send_list_stops(struct test *t)
{
	struct ibv_send_wr *bad = NULL;
	struct request *r[LISTED];

	make_list(t, r);
	r[1]->wr.sg_list = too_many(t->a, t->a->init.cap.max_send_sge, &r[1]->wr.num_sge);
	r[0]->recv.next = NULL;
	post_receive(r[0]);
	check(ibv_post_send(t->a->qp, &r[0]->wr, &bad) && bad == &r[1]->wr);
	finish(r[0]);
	run(request(t));
}

static void receive_list_stops(struct test *t)
{
	struct ibv_recv_wr *bad = NULL;
	struct request *r[LISTED];
	struct ibv_srq_attr srq;

	make_list(t, r);
	if (t->traffic->srq)
		check_ok(ibv_query_srq(t->b->init.srq, &srq));
	r[1]->recv.sg_list = too_many(t->b, t->traffic->srq ? srq.max_sge :
				      t->b->init.cap.max_recv_sge, &r[1]->recv.num_sge);
	check(t->traffic->srq ? ibv_post_srq_recv(t->b->init.srq, &r[0]->recv, &bad) :
				ibv_post_recv(t->b->qp, &r[0]->recv, &bad));
	check(bad == &r[1]->recv);
	r[0]->wr.next = NULL;
	post_send(r[0]);
	finish(r[0]);
	run(request(t));
}

static void request_is_copied(struct test *t)
{
	struct request *r = first_request(t), copy = *r;

	copy.wr.sg_list = copy.sge;
	copy.recv.sg_list = copy.recv_sge;
	post_send(&copy);
	post_receive(&copy);
	explicit_bzero(&copy, sizeof(copy));
	finish(r);
}

static void receive_queue_full(struct test *t)
{
	struct request *r = first_request(t);

	post_receive(r);
	for (uint32_t i = 1; i < t->b->init.cap.max_recv_wr; i++)
		post_receive(request(t));
	check_equal(try_post_receive(request(t)), ENOMEM);
	post_send(r);
	finish(r);
	post_receive(request(t));
}

static void send_queue_full(struct test *t)
{
	t->a->attr.timeout = 0;
	reach(t->a, IBV_QPS_RTS);
	for (uint32_t i = 0; i < t->a->init.cap.max_send_wr; i++)
		post_send(request(t));
	check_equal(try_post_send(request(t)), ENOMEM);
}

static void wrong_opcode(struct test *t)
{
	struct request *r = first_request(t);

	if (t->traffic->type == IBV_QPT_UC)
		r = new_request(t->a, t->arg, TINY);
	r->wr.opcode = t->arg;
	expect_refusal_or_error(r);
}

static void refused_flag(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.send_flags |= t->arg;
	post_receive(r);
	expect_refusal_or_error(r);
}

/* Two SGEs whose lengths add up to 2^32 + TINY. */
static void length_wraps(struct test *t)
{
	struct request *r = first_request(t);

	r->sge[0].length = 2 * TINY;
	r->sge[1] = r->sge[0];
	r->sge[1].length = -TINY;
	r->wr.num_sge = 2;
	post_receive(r);
	expect_refusal_or_error(r);
}

static void atomic_short_result(struct test *t)
{
	struct request *r = first_request(t);

	r->sge[0].length--;
	expect_refusal_or_error(r);
	/* The responder may have done its part. */
	leave_undefined(t->b, r->recv_sge[0].addr, sizeof(uint64_t));
}

/* It may fail.  If it works, 8 bytes have come and the completion says so. */
static void atomic_long_result(struct test *t)
{
	struct request *r = first_request(t);
	struct ibv_wc wc;

	r->sge[0] = take_memory(t->a, 2 * sizeof(uint64_t));
	if (try_post_send(r))
		pass_as_refused();
	wc = await_completion(t->a->init.send_cq);
	if (wc.status != IBV_WC_SUCCESS) {
		leave_undefined(t->b, r->recv_sge[0].addr, sizeof(uint64_t));
		pass_as_refused();
	}
	check_equal(wc.byte_len, sizeof(uint64_t));
	model_request(r);
}

const struct row post_rows[] = {
	{ "list", POST_SEND, list, SENDS | RC_SRQ | RC_READ | RC_WRITE_LARGE, 0 },
	{ "send_list_stops", POST_SEND, send_list_stops, SENDS, 0 },
	{ "receive_list_stops", POST_RECV, receive_list_stops, RC_SEND | RC_SRQ, 0 },
	{ "request_is_copied", POST_SEND, request_is_copied, 0, 0 },
	{ "receive_queue_full", POST_RECV, receive_queue_full, 0, 0 },
	{ "send_queue_full", POST_SEND, send_queue_full, 0, 0 },
	{ "no_write", POST_SEND, wrong_opcode, UD_SEND, IBV_WR_RDMA_WRITE },
	{ "no_read", POST_SEND, wrong_opcode, UC_SEND | UD_SEND, IBV_WR_RDMA_READ },
	{ "no_atomic", POST_SEND, wrong_opcode, UC_SEND | UD_SEND, IBV_WR_ATOMIC_FETCH_AND_ADD },
	{ "no_tso", POST_SEND, wrong_opcode, 0, IBV_WR_TSO },
	{ "unknown_opcode", POST_SEND, wrong_opcode, 0, 99 },
	{ "no_checksum", POST_SEND, refused_flag, 0, IBV_SEND_IP_CSUM },
	{ "unknown_flag", POST_SEND, refused_flag, 0, BIT(27) },
	{ "length_wraps", SPEC("message length"), length_wraps, RC_SEND | UD_SEND, 0 },
	{ "atomic_short_result", SPEC("atomics"), atomic_short_result, RC_FETCH_ADD, 0 },
	{ "atomic_long_result", SPEC("atomics"), atomic_long_result, RC_FETCH_ADD, 0 },
	{ }
};
