// SPDX-License-Identifier: GPL-2.0
/* Comparing the device with the model. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "walk.h"

/* MRs without an iova of their own then have the same addresses in every run. */
#define MEMORY_ADDRESS	((void *)0x200000000000)
#define PATIENCE_S	30
#define POLL_PAUSE_US	50

uint8_t *memory;

static struct range undefined[NUM_QPS * MAX_DEPTH * MAX_SGES];
static unsigned int num_undefined;
static struct ibv_qp *barrier_qp;

/* The barrier's QP is connected to itself, and is no part of the model. */
static void create_barrier(void)
{
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = true,
	};
	struct qp qp = { .type = IBV_QPT_RC };
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_4096,
		.ah_attr = own_address(false),
	};
	int required, optional;

	barrier_qp = cq ? ibv_create_qp(ibv_alloc_pd(context), &init) : NULL;
	if (!barrier_qp)
		fail("creating the barrier's QP: %m");
	attr.dest_qp_num = barrier_qp->qp_num;
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++) {
		transition_masks(&qp, attr.qp_state, &required, &optional);
		if (ibv_modify_qp(barrier_qp, &attr, IBV_QP_STATE | required))
			fail("connecting the barrier's QP: %m");
		qp.attr = attr;
	}
}

void check_init(void)
{
	memory = mmap(MEMORY_ADDRESS, MEMORY_SIZE, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (memory == MAP_FAILED)
		fail("mmap: %m");
	fill((struct range) { 0, MEMORY_SIZE });
	create_barrier();
}

static const char *errno_name(int error)
{
	return error ? strerrorname_np(error) ?: "no errno" : "ok";
}

void check_result(const char *call, int result, int expected)
{
	if (result != expected)
		fail("%s gave %s, not %s", call, errno_name(result), errno_name(expected));
	tally("%s %s", call, errno_name(result));
}

/* Gives a range new random bytes, so that a transfer that is missing or repeated shows. */
void fill(struct range range)
{
	uint8_t *to = expected_memory + range.start;
	uint64_t word = random64();
	size_t done;

	for (done = 0; done + sizeof(word) <= range.length; done += sizeof(word)) {
		memcpy(to + done, &word, sizeof(word));
		word = random64();
	}
	memcpy(to + done, &word, range.length - done);
	memcpy(memory + range.start, to, range.length);
}

/* Accepts whatever this step leaves in the range. */
void leave_undefined(struct range range)
{
	undefined[num_undefined++] = range;
}

static const char *opcode_name(enum ibv_wc_opcode opcode)
{
	static const char * const names[] = {
		[IBV_WC_SEND] = "SEND",
		[IBV_WC_RDMA_WRITE] = "RDMA_WRITE",
		[IBV_WC_RDMA_READ] = "RDMA_READ",
		[IBV_WC_COMP_SWAP] = "COMP_SWAP",
		[IBV_WC_FETCH_ADD] = "FETCH_ADD",
		[IBV_WC_RECV] = "RECV",
		[IBV_WC_RECV_RDMA_WITH_IMM] = "RECV_RDMA_WITH_IMM",
	};

	return names[opcode];
}

static void check_field(const struct ibv_wc *wc, const char *name, uint32_t got, uint32_t expected)
{
	if (got != expected)
		fail("request %" PRIu64 " has %s %#x, not %#x", wc->wr_id, name, got, expected);
}

/* Checks only the fields that the verbs define for this kind of completion. */
static void check_success(const struct qp *qp, const struct ibv_wc *wc,
			  const struct ibv_wc *expected)
{
	check_field(wc, "opcode", wc->opcode, expected->opcode);
	if (wc->opcode != IBV_WC_SEND && wc->opcode != IBV_WC_RDMA_WRITE)
		check_field(wc, "byte_len", wc->byte_len, expected->byte_len);
	if (wc->opcode & IBV_WC_RECV)
		check_field(wc, "wc_flags", wc->wc_flags, expected->wc_flags);
	if (expected->wc_flags & IBV_WC_WITH_IMM)
		check_field(wc, "imm_data", wc->imm_data, expected->imm_data);
	if (wc->opcode == IBV_WC_RECV && qp->type == IBV_QPT_UD)
		check_field(wc, "src_qp", wc->src_qp, expected->src_qp);
	tally("%s %s", type_name(qp), opcode_name(wc->opcode));
	if (qp->on_srq && (wc->opcode & IBV_WC_RECV))
		tally("receive from the SRQ");
}

/* Returns whether @wc is for the request that this work queue must complete next. */
static bool take_completion(struct qp *qp, struct completions *owed, struct ibv_cq *cq,
			    const struct ibv_wc *wc)
{
	if (!owed->count || owed->cq != cq || owed->wcs[0].wr_id != wc->wr_id)
		return false;
	if (wc->status != owed->wcs[0].status)
		fail("request %" PRIu64 " ended with \"%s\", not \"%s\"", wc->wr_id,
		     ibv_wc_status_str(wc->status), ibv_wc_status_str(owed->wcs[0].status));
	if (wc->status)
		tally("%s %s: %s", type_name(qp), owed == &qp->sent ? "send" : "receive",
		      ibv_wc_status_str(wc->status));
	else
		check_success(qp, wc, owed->wcs);
	memmove(owed->wcs, owed->wcs + 1, --owed->count * sizeof(*wc));
	return true;
}

static void check_completion(struct ibv_cq *cq, const struct ibv_wc *wc)
{
	struct qp *qp;

	note("  request %" PRIu64 " completes: %s", wc->wr_id, ibv_wc_status_str(wc->status));
	for_each(qp, qps)
		if (qp->ibv && qp->ibv->qp_num == wc->qp_num &&
		    (take_completion(qp, &qp->sent, cq, wc) ||
		     take_completion(qp, &qp->received, cq, wc)))
			return;
	fail("request %" PRIu64 " must not complete now, or not on this QP and CQ", wc->wr_id);
}

static void poll_cqs(void)
{
	struct ibv_cq **cq;
	struct ibv_wc wc;
	int polled;

	for_each(cq, cqs) {
		while ((polled = ibv_poll_cq(*cq, 1, &wc)) > 0)
			check_completion(*cq, &wc);
		if (polled)
			fail("ibv_poll_cq failed");
	}
}

static void await_completions(struct completions *owed, double deadline)
{
	while (owed->count) {
		if (now() > deadline)
			fail("request %" PRIu64 " did not complete with \"%s\"", owed->wcs[0].wr_id,
			     ibv_wc_status_str(owed->wcs[0].status));
		poll_cqs();
		if (owed->count)
			usleep(POLL_PAUSE_US);
	}
}

/* A port keeps its packets in order, so after a round trip the earlier ones have had effect. */
static void pass_barrier(double deadline)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE }, *bad;
	struct ibv_wc wc;

	if (ibv_post_send(barrier_qp, &wr, &bad))
		fail("posting the barrier: %m");
	while (ibv_poll_cq(barrier_qp->send_cq, 1, &wc) != 1) {
		if (now() > deadline)
			fail("the barrier did not complete");
		usleep(POLL_PAUSE_US);
	}
	if (wc.status)
		fail("the barrier ended with \"%s\"", ibv_wc_status_str(wc.status));
}

/* A QP may change its state just after the completion that tells of the error. */
static void await_state(struct qp *qp, double deadline)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	for (;;) {
		if (ibv_query_qp(qp->ibv, &attr, IBV_QP_STATE, &init))
			fail("ibv_query_qp: %m");
		if (attr.qp_state == qp->attr.qp_state)
			return;
		if (now() > deadline)
			fail("qp%td is in %s, not %s", qp - qps, state_name(attr.qp_state),
			     state_name(qp->attr.qp_state));
		usleep(POLL_PAUSE_US);
	}
}

/* On an emulated processor, memcmp() and its vector instructions take over twice as long. */
static bool memory_differs(void)
{
	const uint64_t *got = (void *)memory, *expected = (void *)expected_memory;
	size_t i;

	for (i = 0; i < MEMORY_SIZE / sizeof(*got); i += 4)
		if ((got[i] ^ expected[i]) | (got[i + 1] ^ expected[i + 1]) |
		    (got[i + 2] ^ expected[i + 2]) | (got[i + 3] ^ expected[i + 3]))
			return true;
	return false;
}

/* All of it, so every byte outside a request's buffers is a guard. */
static void check_memory(void)
{
	size_t at = 0;

	while (num_undefined) {
		struct range range = undefined[--num_undefined];

		memcpy(expected_memory + range.start, memory + range.start, range.length);
	}
	if (!memory_differs())
		return;
	while (at < MEMORY_SIZE - 1 && memory[at] == expected_memory[at])
		at++;
	fail("the byte at offset %#zx is %#x, not %#x", at, memory[at], expected_memory[at]);
}

void check_step(void)
{
	double deadline = now() + PATIENCE_S;
	struct qp *qp;

	for_each(qp, qps) {
		await_completions(&qp->sent, deadline);
		await_completions(&qp->received, deadline);
	}
	pass_barrier(deadline);
	poll_cqs();
	for_each(qp, qps)
		if (qp->ibv)
			await_state(qp, deadline);
	check_memory();
}
