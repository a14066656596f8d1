// SPDX-License-Identifier: GPL-2.0
/* Building and posting work requests, and checking their completions. */
#include "conformance.h"

/* Bytes between any two pieces of memory that requests use.  They must never change. */
#define GAP	16

static const enum ibv_wc_opcode completion_opcodes[] = {
	[IBV_WR_SEND] = IBV_WC_SEND,
	[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
	[IBV_WR_SEND_WITH_INV] = IBV_WC_SEND,
	[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
	[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
	[IBV_WR_LOCAL_INV] = IBV_WC_LOCAL_INV,
	[IBV_WR_BIND_MW] = IBV_WC_BIND_MW,
};

/* A piece of the buffer that nothing has used, aligned to 8 bytes. */
struct ibv_sge take_memory(struct end *e, uint32_t length)
{
	size_t offset = (e->used + GAP + 7) & ~7UL;

	fill_buffer(e);
	e->mr = e->mr ?: register_range(e, e->iova, e->size, FULL_ACCESS);
	e->used = offset + length;
	check(e->used + GAP <= e->size);
	return (struct ibv_sge) { e->iova + offset, length, e->mr->lkey };
}

/* Replaces a list of one SGE by as many bytes in pieces that are unequal and unaligned. */
void split(struct end *e, struct ibv_sge *sges, int *num_sge, int pieces)
{
	uint32_t left = sges[0].length;

	for (int i = 0; i < pieces; i++) {
		uint32_t length = i == pieces - 1 ? left : left / 3;

		sges[i] = take_memory(e, length + i + 1);
		sges[i].addr += i + 1;
		sges[i].length = length;
		left -= length;
	}
	*num_sge = pieces;
}

static bool is_datagram(const struct request *r)
{
	return r->from->init.qp_type == IBV_QPT_UD;
}

bool is_atomic(const struct request *r)
{
	return r->wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       r->wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

bool takes_receive(const struct request *r)
{
	return completion_opcodes[r->wr.opcode] == IBV_WC_SEND ||
	       r->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static void address_request(struct request *r)
{
	uint64_t target = r->recv_sge[0].addr;
	struct end *from = r->from;

	if (is_datagram(r)) {
		from->ah = from->ah ?: ibv_create_ah(pd_of(from), &from->attr.ah_attr);
		check(from->ah);
		r->wr.wr.ud.ah = from->ah;
		r->wr.wr.ud.remote_qpn = r->to->qp->qp_num;
		r->wr.wr.ud.remote_qkey = r->to->attr.qkey;
	} else if (is_atomic(r)) {
		r->wr.wr.atomic.remote_addr = target;
		r->wr.wr.atomic.rkey = r->to->mr->rkey;
		/* So a compare succeeds, and a sum doubles the word. */
		memcpy(&r->wr.wr.atomic.compare_add, memory_at(r->to, target), sizeof(uint64_t));
		r->wr.wr.atomic.swap = 0x0123456789abcdef;
	} else {
		r->wr.wr.rdma.remote_addr = target;
		r->wr.wr.rdma.rkey = r->to->mr->rkey;
	}
}

/*
 * A signalled request with fresh memory at both ends.  recv_sge[0] describes the
 * peer's memory, whether or not the opcode takes a receive.
 */
struct request *new_request(struct end *from, enum ibv_wr_opcode opcode, uint32_t length)
{
	static uint64_t last_id = 0xfedcba9800000000;
	struct request *r = calloc(1, sizeof(*r));

	check(r);
	r->from = from;
	r->to = from->peer;
	create_qp(r->from);
	create_qp(r->to);
	r->sge[0] = take_memory(from, length);
	r->recv_sge[0] = take_memory(r->to, length + (is_datagram(r) ? GRH_SIZE : 0));
	r->wr = (struct ibv_send_wr) {
		.wr_id = ++last_id,
		.sg_list = r->sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
	};
	r->wr.imm_data = htobe32(0x89ab0000 + last_id);
	r->recv = (struct ibv_recv_wr) {
		.wr_id = ++last_id,
		.sg_list = r->recv_sge,
		.num_sge = opcode != IBV_WR_RDMA_WRITE_WITH_IMM,
	};
	address_request(r);
	return r;
}

/* A request of the row's kind of traffic. */
struct request *request(struct test *t)
{
	return new_request(t->a, t->traffic->opcode, t->traffic->length);
}

struct request *first_request(struct test *t)
{
	connect_pair(t);
	return request(t);
}

int try_post_receive(struct request *r)
{
	struct ibv_srq *srq = r->to->init.srq;
	struct ibv_recv_wr *bad = NULL;
	int err = srq ? ibv_post_srq_recv(srq, &r->recv, &bad) :
			ibv_post_recv(r->to->qp, &r->recv, &bad);

	check(!err || bad == &r->recv);
	return err;
}

int try_post_send(struct request *r)
{
	struct ibv_send_wr *bad = NULL;
	int err = ibv_post_send(r->from->qp, &r->wr, &bad);

	check(!err || bad == &r->wr);
	return err;
}

/* Does nothing if the request takes no receive. */
void post_receive(struct request *r)
{
	if (takes_receive(r))
		check_ok(try_post_receive(r));
}

void post_send(struct request *r)
{
	int err = try_post_send(r);

	if (err)
		fail("ibv_post_send: %s", strerror(err));
}

struct request *post(struct request *r)
{
	post_receive(r);
	post_send(r);
	return r;
}

static struct ibv_wc expect(const char *what, struct end *e, struct ibv_cq *cq, uint64_t wr_id,
			    enum ibv_wc_status status)
{
	struct ibv_wc wc = await_completion(cq);

	if (wc.wr_id != wr_id)
		fail("another request than the expected %s has completed, with '%s'", what,
		     ibv_wc_status_str(wc.status));
	if (wc.status != status)
		fail("a %s has completed with '%s', not '%s'", what, ibv_wc_status_str(wc.status),
		     ibv_wc_status_str(status));
	check_equal(wc.qp_num, e->qp->qp_num);
	return wc;
}

/* With each of these two, the request must be the next to complete on its CQ. */
struct ibv_wc expect_send(struct request *r, enum ibv_wc_status status)
{
	return expect("send", r->from, r->from->init.send_cq, r->wr.wr_id, status);
}

struct ibv_wc expect_receive(struct request *r, enum ibv_wc_status status)
{
	return expect("receive", r->to, r->to->init.recv_cq, r->recv.wr_id, status);
}

/* For a mistake that a device may find either in the post or later. */
void expect_refusal_or_error(struct request *r)
{
	struct ibv_wc wc;

	if (try_post_send(r))
		return;
	wc = await_completion(r->from->init.send_cq);
	check_equal(wc.wr_id, r->wr.wr_id);
	if (wc.status == IBV_WC_SUCCESS || wc.status == IBV_WC_WR_FLUSH_ERR)
		fail("the request was accepted, and completed with '%s'",
		     ibv_wc_status_str(wc.status));
}

static struct ibv_wc finish_send(struct request *r)
{
	struct ibv_wc wc = expect_send(r, IBV_WC_SUCCESS);

	check_equal(wc.opcode, completion_opcodes[r->wr.opcode]);
	if (r->wr.opcode == IBV_WR_RDMA_READ)
		check_equal(wc.byte_len, length_of(r));
	if (is_atomic(r))
		check_equal(wc.byte_len, sizeof(uint64_t));
	return wc;
}

static struct ibv_wc finish_receive(struct request *r)
{
	bool write = r->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	bool immediate = write || r->wr.opcode == IBV_WR_SEND_WITH_IMM;
	struct ibv_wc wc = expect_receive(r, IBV_WC_SUCCESS);

	check_equal(wc.opcode, write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	check_equal(wc.byte_len, length_of(r) + (is_datagram(r) ? GRH_SIZE : 0));
	check_equal(!!(wc.wc_flags & IBV_WC_WITH_IMM), immediate);
	check_equal(!!(wc.wc_flags & IBV_WC_WITH_INV), r->wr.opcode == IBV_WR_SEND_WITH_INV);
	if (immediate)
		check_equal(wc.imm_data, r->wr.imm_data);
	if (r->wr.opcode == IBV_WR_SEND_WITH_INV)
		check_equal(wc.invalidated_rkey, r->wr.invalidate_rkey);
	if (is_datagram(r))
		check_equal(wc.src_qp, r->from->qp->qp_num);
	return wc;
}

/* Checks the completions and the data.  Returns the receive's completion, if there is one. */
struct ibv_wc finish(struct request *r)
{
	bool signalled = (r->wr.send_flags & IBV_SEND_SIGNALED) || r->from->init.sq_sig_all;
	struct wait wait = { };
	struct ibv_wc wc = { };

	if (signalled)
		wc = finish_send(r);
	if (takes_receive(r))
		wc = finish_receive(r);
	model_request(r);
	/* Only these completions say that the data is in place. */
	if (takes_receive(r) || (signalled && r->from->init.qp_type == IBV_QPT_RC))
		check(has_arrived(r));
	while (!has_arrived(r))
		keep_waiting(&wait, "the data");
	return wc;
}

struct ibv_wc run(struct request *r)
{
	return finish(post(r));
}

/* Sends a message that the peer must drop.  It posts no receive. */
void run_lost(struct request *r)
{
	post_send(r);
	expect_send(r, r->from->init.qp_type == IBV_QPT_RC ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS);
	round_trip();
}

/* The unreliable message @lost must leave the receive for @r. */
void run_past_lost(struct request *lost, struct request *r)
{
	post_receive(r);
	run_lost(lost);
	post_send(r);
	finish(r);
}
