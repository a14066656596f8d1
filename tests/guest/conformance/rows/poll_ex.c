// SPDX-License-Identifier: GPL-2.0
/* Polling an extended CQ, and its timestamps. */
#include <time.h>

#include "../conformance.h"

#define CQ_EX		"ibv_create_cq_ex(3)"
#define BATCH		4

static struct ibv_cq_ex *new_extended_cq(struct ibv_cq **cq, uint64_t wc_flags)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 2 * DEPTH, .wc_flags = wc_flags };
	struct ibv_cq_ex *extended = ibv_create_cq_ex(hca.context, &init);

	refused_if(!extended && errno == EOPNOTSUPP);
	check(extended);
	*cq = ibv_cq_ex_to_cq(extended);
	return extended;
}

/* Moves to the next completion, which must be this one.  The @first starts the poll. */
static void step(struct ibv_cq_ex *cq, bool first, uint64_t wr_id, enum ibv_wc_status status)
{
	struct ibv_poll_cq_attr attr = { };
	struct wait wait = { };
	int err;

	while ((err = first ? ibv_start_poll(cq, &attr) : ibv_next_poll(cq)) == ENOENT)
		keep_waiting(&wait, "a completion");
	check_ok(err);
	check_equal(cq->wr_id, wr_id);
	check_equal(cq->status, status);
}

static void receive_fields(struct test *t)
{
	struct ibv_cq_ex *cq = new_extended_cq(&t->b->init.recv_cq, IBV_WC_STANDARD_FLAGS);
	bool datagram = t->traffic->type == IBV_QPT_UD;
	bool write = t->traffic->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	struct request *r;

	t->a->attr.ah_attr.sl = is_infiniband() ? 3 : 0;
	r = post(first_request(t));
	expect_send(r, IBV_WC_SUCCESS);
	step(cq, true, r->recv.wr_id, IBV_WC_SUCCESS);
	check_equal(ibv_wc_read_opcode(cq), write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	check_equal(ibv_wc_read_byte_len(cq), length_of(r) + (datagram ? GRH_SIZE : 0));
	check_equal(ibv_wc_read_wc_flags(cq) & ~IBV_WC_GRH, IBV_WC_WITH_IMM);
	check_equal(ibv_wc_read_imm_data(cq), r->wr.imm_data);
	check_equal(ibv_wc_read_qp_num(cq), t->b->qp->qp_num);
	if (datagram)
		check_equal(ibv_wc_read_src_qp(cq), t->a->qp->qp_num);
	if (datagram && is_infiniband()) {
		check_equal(ibv_wc_read_slid(cq), hca.port.lid);
		check_equal(ibv_wc_read_sl(cq), t->a->attr.ah_attr.sl);
		check_equal(ibv_wc_read_dlid_path_bits(cq), 0);
	}
	ibv_end_poll(cq);
	model_request(r);
}

/* A completion that has been seen frees its request's entry, before the poll ends. */
static void post_while_polling(struct test *t)
{
	struct ibv_cq_ex *cq = new_extended_cq(&t->a->init.send_cq, IBV_WC_EX_WITH_BYTE_LEN);
	struct request *r[2 * DEPTH];

	connect_pair(t);
	for (int i = 0; i < DEPTH; i++)
		r[i] = post(request(t));
	for (int i = 0; i < 2 * DEPTH; i++) {
		step(cq, !i, r[i]->wr.wr_id, IBV_WC_SUCCESS);
		check_equal(ibv_wc_read_opcode(cq), IBV_WC_RDMA_READ);
		check_equal(ibv_wc_read_byte_len(cq), SMALL);
		model_request(r[i]);
		if (i < DEPTH)
			r[i + DEPTH] = post(request(t));
	}
	check_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	run(request(t));
}

static void failure(struct test *t)
{
	struct ibv_cq_ex *cq = new_extended_cq(&t->a->init.send_cq, IBV_WC_EX_WITH_QP_NUM);
	struct request *r = first_request(t), *after = request(t);

	spoil_remote(r, WRONG_KEY);
	post(r);
	post(after);
	step(cq, true, r->wr.wr_id, IBV_WC_REM_ACCESS_ERR);
	check_equal(ibv_wc_read_qp_num(cq), t->a->qp->qp_num);
	step(cq, false, after->wr.wr_id, IBV_WC_WR_FLUSH_ERR);
	ibv_end_poll(cq);
}

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	check_ok(ibv_query_rt_values_ex(hca.context, &values));
	return values.raw_clock.tv_sec * 1000000000ULL + values.raw_clock.tv_nsec;
}

/* Each completion has the time at which it entered the CQ.  The argument asks for a resize. */
static void timestamps(struct test *t)
{
	struct ibv_cq_ex *cq = new_extended_cq(&t->b->init.recv_cq,
					       IBV_WC_EX_WITH_COMPLETION_TIMESTAMP);
	struct ibv_device_attr_ex attr;
	uint64_t clock[BATCH + 1], mask;
	struct request *r[BATCH];

	check_ok(ibv_query_device_ex(hca.context, NULL, &attr));
	mask = attr.completion_timestamp_mask;
	check(mask && attr.hca_core_clock);
	connect_pair(t);
	clock[0] = device_clock();
	for (int i = 0; i < BATCH; i++) {
		r[i] = post(request(t));
		expect_send(r[i], IBV_WC_SUCCESS);
		round_trip();
		clock[i + 1] = device_clock();
		model_request(r[i]);
	}
	if (t->arg)
		check_ok(ibv_resize_cq(t->b->init.recv_cq, 1000));
	for (int i = 0; i < BATCH; i++) {
		step(cq, !i, r[i]->recv.wr_id, IBV_WC_SUCCESS);
		check(((ibv_wc_read_completion_ts(cq) - clock[i]) & mask) <=
		      ((clock[i + 1] - clock[i]) & mask));
	}
	ibv_end_poll(cq);
}

static void clock_rate(struct test *t)
{
	struct ibv_device_attr_ex attr;
	double outer[2], inner[2], seconds;
	uint64_t first;

	new_extended_cq(&t->a->init.send_cq, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP);
	check_ok(ibv_query_device_ex(hca.context, NULL, &attr));
	outer[0] = now();
	first = device_clock();
	inner[0] = now();
	run(first_request(t));
	inner[1] = now();
	seconds = ((device_clock() - first) & attr.completion_timestamp_mask) / 1e3 /
		  attr.hca_core_clock;
	outer[1] = now();
	check(seconds > 0.99 * (inner[1] - inner[0]) && seconds < 1.01 * (outer[1] - outer[0]));
}

static uint64_t wall_clock(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void wallclock(struct test *t)
{
	struct ibv_cq_ex *cq = new_extended_cq(&t->a->init.send_cq,
					       IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK);
	struct request *r = first_request(t);
	uint64_t before = wall_clock(), after;

	step(cq, true, post(r)->wr.wr_id, IBV_WC_SUCCESS);
	after = wall_clock();
	check(ibv_wc_read_completion_wallclock_ns(cq) >= before);
	check(ibv_wc_read_completion_wallclock_ns(cq) <= after);
	ibv_end_poll(cq);
	model_request(r);
}

static void plain_poll(struct test *t)
{
	struct ibv_wc wc;

	new_extended_cq(&t->b->init.recv_cq, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP);
	wc = run(first_request(t));
	check_equal(wc.vendor_err, 0);
	check_equal(wc.pkey_index, 0);
}

const struct row poll_ex_rows[] = {
	{ "receive", CQ_EX, receive_fields, RC_SEND_IMM | UC_WRITE_IMM | UD_SEND_IMM, 0 },
	{ "post_while_polling", CQ_EX, post_while_polling, RC_READ, 0 },
	{ "failure", CQ_EX, failure, RC_WRITE, 0 },
	{ "timestamps", CQ_EX, timestamps, RC_SEND | UD_SEND, false },
	{ "timestamps_after_resize", CQ_EX, timestamps, 0, true },
	{ "clock_rate", "ibv_query_rt_values_ex(3)", clock_rate, 0, 0 },
	{ "wallclock", CQ_EX, wallclock, RC_WRITE, 0 },
	{ "plain_poll", CQ_EX, plain_poll, UD_SEND, 0 },
	{ }
};
