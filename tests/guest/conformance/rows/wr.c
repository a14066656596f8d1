// SPDX-License-Identifier: GPL-2.0
/* The builders and setters of an extended QP.  window.c has those that concern windows. */
#include "../conformance.h"

#define WR_POST		"ibv_wr_post(3)"
#define BATCH		5
#define INLINED		(SENDS | RC_SEND_IMM | RC_WRITE | RC_WRITE_IMM | UC_SEND_IMM | UC_WRITE | \
			 UC_WRITE_IMM | UD_SEND_IMM)

static struct ibv_qp_ex *connect_extended(struct test *t)
{
	struct ibv_qp_ex *qp = extend(t->a, BIT(t->traffic->opcode));

	connect_pair(t);
	return qp;
}

/* The argument is the setter. */
static void transfer(struct test *t)
{
	struct request *r;

	if (t->arg == SET_INLINE || t->arg == SET_INLINE_LIST)
		t->a->init.cap.max_inline_data = SMALL;
	connect_extended(t);
	r = request(t);
	if (t->arg == SET_SGE_LIST || t->arg == SET_INLINE_LIST)
		split(t->a, r->sge, &r->wr.num_sge, SGES);
	build_and_post(r, t->arg);
	finish(r);
}

static void no_bytes(struct test *t)
{
	struct request *r;

	connect_extended(t);
	r = new_request(t->a, t->traffic->opcode, 0);
	r->wr.num_sge = 0;
	build_and_post(r, SET_SGE_LIST);
	finish(r);
}

static void inline_without_sges(struct test *t)
{
	struct request *r[BATCH];
	struct ibv_qp_ex *qp;

	t->a->init.cap.max_send_sge = 0;
	t->a->init.cap.max_inline_data = SMALL;
	qp = connect_extended(t);
	ibv_wr_start(qp);
	for (int i = 0; i < BATCH; i++) {
		r[i] = request(t);
		build(r[i], SET_INLINE);
	}
	check_ok(ibv_wr_complete(qp));
	for (int i = 0; i < BATCH; i++)
		finish(r[i]);
}

/* Each request has its own id and flags, and the two ways to post share one queue. */
static void batches(struct test *t)
{
	struct ibv_qp_ex *qp = connect_extended(t);
	struct request *r[BATCH + 1];

	for (int round = 0; round < DEPTH / 2; round++) {
		for (int i = 0; i <= BATCH; i++) {
			r[i] = request(t);
			r[i]->wr.send_flags = i % 2 ? IBV_SEND_SIGNALED : 0;
			post_receive(r[i]);
		}
		ibv_wr_start(qp);
		for (int i = 0; i < BATCH; i++)
			build(r[i], SET_SGE);
		check_ok(ibv_wr_complete(qp));
		post_send(r[BATCH]);
		for (int i = 0; i <= BATCH; i++)
			finish(r[i]);
	}
}

static void empty_batch(struct test *t)
{
	struct ibv_qp_ex *qp = connect_extended(t);

	ibv_wr_start(qp);
	check_ok(ibv_wr_complete(qp));
	run(request(t));
}

/* The QP is at work on an earlier request meanwhile. */
static void waits_for_complete(struct test *t)
{
	struct ibv_qp_ex *qp = connect_extended(t);
	struct request *earlier = request(t), *r[2] = { request(t), request(t) };

	build_and_post(earlier, SET_SGE);
	post_receive(r[0]);
	post_receive(r[1]);
	ibv_wr_start(qp);
	build(r[0], SET_SGE);
	build(r[1], SET_SGE);
	finish(earlier);
	expect_no_completion(t->a);
	check_buffer(t->b);
	check_ok(ibv_wr_complete(qp));
	finish(r[0]);
	finish(r[1]);
}

/* The aborted requests outnumber the queue's entries. */
static void abort_discards(struct test *t)
{
	struct ibv_qp_ex *qp = connect_extended(t);
	struct request *aborted = request(t), *r = request(t);

	for (int round = 0; round < DEPTH; round++) {
		ibv_wr_start(qp);
		build(aborted, SET_SGE);
		build(aborted, SET_SGE);
		ibv_wr_abort(qp);
	}
	build_and_post(r, SET_SGE);
	finish(r);
	expect_no_completion(t->a);
}

/* Ends a batch that must fail whole, and shows that the QP goes on. */
static void expect_failed_batch(struct test *t, struct ibv_qp_ex *qp)
{
	struct request *r = request(t);

	check(ibv_wr_complete(qp));
	build_and_post(r, SET_SGE);
	finish(r);
	expect_no_completion(t->a);
}

static void too_many_sges(struct test *t)
{
	struct ibv_qp_ex *qp = connect_extended(t);
	struct request *bad = request(t);

	bad->wr.num_sge = t->a->init.cap.max_send_sge + 1;
	bad->wr.sg_list = calloc(bad->wr.num_sge, sizeof(struct ibv_sge));
	check(bad->wr.sg_list);
	ibv_wr_start(qp);
	build(request(t), SET_SGE);
	build(bad, SET_SGE_LIST);
	build(request(t), SET_SGE);
	expect_failed_batch(t, qp);
}

/* The argument is the setter. */
static void too_much_inline(struct test *t)
{
	struct ibv_qp_ex *qp = connect_extended(t);
	struct request *bad = new_request(t->a, t->traffic->opcode,
					  t->a->init.cap.max_inline_data + 1);

	ibv_wr_start(qp);
	build(request(t), SET_SGE);
	build(bad, t->arg);
	expect_failed_batch(t, qp);
}

static void too_many_requests(struct test *t)
{
	struct ibv_qp_ex *qp = connect_extended(t);
	struct request *r = request(t);

	ibv_wr_start(qp);
	for (uint32_t i = 0; i <= t->a->init.cap.max_send_wr; i++)
		build(r, SET_SGE);
	expect_failed_batch(t, qp);
}

static void bad_lkey(struct test *t)
{
	struct request *r;

	connect_extended(t);
	r = request(t);
	spoil_local(t->a, r->sge, WRONG_KEY);
	build_and_post(r, SET_SGE);
	expect_send(r, IBV_WC_LOC_PROT_ERR);
}

/* The argument is an operation that this type of QP does not have. */
static void missing_operation(struct test *t)
{
	extend(t->b, IBV_QP_EX_WITH_SEND);
	t->a->send_ops = IBV_QP_EX_WITH_SEND | t->arg;
	check(!try_create_qp(t->a));
}

static void plain_qp(struct test *t)
{
	extend(t->b, IBV_QP_EX_WITH_SEND);
	create_qp(t->a);
	check(!ibv_qp_to_qp_ex(t->a->qp));
}

const struct row wr_rows[] = {
	{ "sge", WR_POST, transfer, ALL_TRAFFIC, SET_SGE },
	{ "sge_list", WR_POST, transfer, SENDS | RC_RDMA | UC_WRITE_LARGE, SET_SGE_LIST },
	{ "inline", WR_POST, transfer, INLINED, SET_INLINE },
	{ "inline_list", WR_POST, transfer, SENDS | RC_WRITE_IMM, SET_INLINE_LIST },
	{ "inline_without_sges", WR_POST, inline_without_sges, RC_WRITE, 0 },
	{ "no_bytes", WR_POST, no_bytes, SENDS | RC_WRITE_IMM, 0 },
	{ "batches", WR_POST, batches, SENDS | RC_READ, 0 },
	{ "empty_batch", WR_POST, empty_batch, 0, 0 },
	{ "waits_for_complete", WR_POST, waits_for_complete, RC_WRITE | UD_SEND, 0 },
	{ "abort", WR_POST, abort_discards, SENDS | RC_WRITE, 0 },
	{ "too_many_sges", WR_POST, too_many_sges, RC_WRITE | UD_SEND, 0 },
	{ "too_much_inline", WR_POST, too_much_inline, RC_WRITE, SET_INLINE },
	{ "too_much_inline_list", WR_POST, too_much_inline, RC_WRITE, SET_INLINE_LIST },
	{ "too_many_requests", WR_POST, too_many_requests, RC_WRITE, 0 },
	{ "bad_lkey", WR_POST, bad_lkey, RC_READ, 0 },
	{ "no_read", WR_POST, missing_operation, UC_SEND | UD_SEND, IBV_QP_EX_WITH_RDMA_READ },
	{ "no_bind", WR_POST, missing_operation, UD_SEND, IBV_QP_EX_WITH_BIND_MW },
	{ "no_tso", WR_POST, missing_operation, 0, IBV_QP_EX_WITH_TSO },
	{ "plain_qp", "ibv_create_qp_ex(3)", plain_qp, 0, 0 },
	{ }
};
