// SPDX-License-Identifier: GPL-2.0
/* Requests that the responder must refuse. */
#include "../conformance.h"

#define ACCESS	SPEC("remote access errors")
#define INVALID	SPEC("invalid requests")

/* Both QPs fail, and the next request is flushed and does nothing. */
static enum ibv_wc_status fail_remotely(struct test *t, struct request *r)
{
	struct request *after = new_request(t->a, IBV_WR_RDMA_WRITE, TINY);
	struct ibv_wc wc;

	r->wr.next = &after->wr;
	wc = await_completion(post(r)->from->init.send_cq);
	check_equal(wc.wr_id, r->wr.wr_id);
	expect_send(after, IBV_WC_WR_FLUSH_ERR);
	await_state(t->a, IBV_QPS_ERR);
	await_state(t->b, IBV_QPS_ERR);
	return wc.status;
}

static void bad_rkey(struct test *t)
{
	struct request *r = first_request(t);

	spoil_remote(r, t->arg);
	check_equal(fail_remotely(t, r), IBV_WC_REM_ACCESS_ERR);
	if (t->arg == PAST_END && !is_atomic(r))
		allow_partial_data(r);
}

static void earlier_requests_succeed(struct test *t)
{
	struct request *before = first_request(t), *bad = request(t);

	spoil_remote(bad, WRONG_KEY);
	bad->wr.send_flags = 0;
	post(before);
	post(bad);
	finish(before);
	expect_send(bad, IBV_WC_REM_ACCESS_ERR);
}

static void unreliable_write(struct test *t)
{
	struct request *r = first_request(t);

	spoil_remote(r, t->arg);
	run_lost(r);
	check_equal(query(t->a).qp_state, IBV_QPS_RTS);
}

/* The argument is the right that the QP lacks.  Devices differ in which NAK they send. */
static void qp_forbids(struct test *t)
{
	enum ibv_wc_status status;

	connect_pair(t);
	t->b->attr.qp_access_flags &= ~t->arg;
	check_ok(try_modify(t->b, IBV_QPS_RTS, IBV_QP_ACCESS_FLAGS));
	if (t->traffic->type == IBV_QPT_UC) {
		run_lost(request(t));
		return;
	}
	status = fail_remotely(t, request(t));
	check(status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_ACCESS_ERR);
}

static void no_responder_resources(struct test *t)
{
	t->b->attr.max_dest_rd_atomic = 0;
	connect_pair(t);
	run(new_request(t->a, IBV_WR_RDMA_WRITE, t->traffic->length));
	check_equal(fail_remotely(t, request(t)), IBV_WC_REM_INV_REQ_ERR);
}

static void unaligned_atomic(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.wr.atomic.remote_addr += 4;
	check_equal(fail_remotely(t, r), IBV_WC_REM_INV_REQ_ERR);
}

static void short_receive(struct test *t)
{
	struct request *r = first_request(t);

	r->recv_sge[0].length--;
	check_equal(fail_remotely(t, r), IBV_WC_REM_INV_REQ_ERR);
	expect_receive(r, IBV_WC_LOC_LEN_ERR);
	allow_partial_data(r);
}

/* The receive may fail or stay.  It must not succeed or overflow, as the row's end checks. */
static void short_unreliable_receive(struct test *t)
{
	struct request *r = first_request(t);

	r->recv_sge[0].length--;
	post_receive(r);
	run_lost(r);
	allow_partial_data(r);
}

const struct row remote_error_rows[] = {
	{ "wrong_key", ACCESS, bad_rkey, RC_REMOTE | RC_WRITE_IMM | RC_CMP_SWAP, WRONG_KEY },
	{ "zero_key", ACCESS, bad_rkey, RC_WRITE | RC_READ_LARGE, ZERO_KEY },
	{ "stale_key", ACCESS, bad_rkey, RC_READ | RC_WRITE_LARGE, STALE_KEY },
	{ "other_pd", ACCESS, bad_rkey, RC_WRITE | RC_READ_LARGE, OTHER_PD },
	{ "no_access", ACCESS, bad_rkey, RC_REMOTE, NO_ACCESS },
	{ "before_start", ACCESS, bad_rkey, RC_READ | RC_WRITE_LARGE, BEFORE_START },
	{ "past_end", ACCESS, bad_rkey, RC_REMOTE, PAST_END },
	{ "wraps", ACCESS, bad_rkey, RC_REMOTE, WRAPS_TO_ZERO },
	{ "earlier_requests_succeed", ACCESS, earlier_requests_succeed, RC_REMOTE, 0 },
	{ "unreliable_wrong_key", ACCESS, unreliable_write, UC_WRITE, WRONG_KEY },
	{ "unreliable_no_access", ACCESS, unreliable_write, UC_WRITE_LARGE, NO_ACCESS },
	{ "qp_forbids_write", INVALID, qp_forbids, RC_WRITE | RC_WRITE_LARGE | UC_WRITE,
	  IBV_ACCESS_REMOTE_WRITE },
	{ "qp_forbids_read", INVALID, qp_forbids, RC_READ | RC_READ_LARGE, IBV_ACCESS_REMOTE_READ },
	{ "qp_forbids_atomic", INVALID, qp_forbids, RC_CMP_SWAP, IBV_ACCESS_REMOTE_ATOMIC },
	{ "no_responder_resources", INVALID, no_responder_resources,
	  RC_READ | RC_READ_LARGE | RC_FETCH_ADD, 0 },
	{ "unaligned_atomic", INVALID, unaligned_atomic, ATOMICS, 0 },
	{ "short_receive", INVALID, short_receive, RC_SEND | RC_SEND_LARGE | RC_SRQ, 0 },
	{ "short_unreliable_receive", INVALID, short_unreliable_receive, UC_SEND | UD_SEND, 0 },
	{ }
};
