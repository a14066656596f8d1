// SPDX-License-Identifier: GPL-2.0
/* Requests that succeed: their data, their completions and their order. */
#include "../conformance.h"

#define POST_SEND	"ibv_post_send(3)"
#define ORDERING	SPEC("transaction ordering")
#define ATOMIC		SPEC("atomics")
#define GATHERED	(SENDS | RC_SEND_LARGE | RC_RDMA | RC_SRQ | UC_WRITE_LARGE)
/* Several of vhfi's TID segments. */
#define LONG_READ	(5 << 19)

static void plain(struct test *t)
{
	run(first_request(t));
	run(request(t));
}

static void no_bytes(struct test *t)
{
	struct request *r;

	connect_pair(t);
	r = new_request(t->a, t->traffic->opcode, 0);
	r->wr.num_sge = 0;
	if (t->traffic->type != IBV_QPT_UD) {
		r->recv.num_sge = 0;
		r->wr.wr.rdma.rkey = 0;
		r->wr.wr.rdma.remote_addr = 0;
	}
	run(r);
}

static void around_mtu(struct test *t)
{
	t->a->attr.path_mtu = IBV_MTU_256;
	t->b->attr.path_mtu = IBV_MTU_256;
	connect_pair(t);
	for (uint32_t length = 0; length <= 512; length += 256)
		for (uint32_t near = length ? length - 3 : 1; near <= length + 3; near++)
			run(new_request(t->a, t->traffic->opcode, near));
}

static void scattered(struct test *t)
{
	struct request *r = first_request(t);

	split(t->a, r->sge, &r->wr.num_sge, SGES);
	if (takes_receive(r))
		split(t->b, r->recv_sge, &r->recv.num_sge, SGES - 1);
	else
		r->wr.wr.rdma.remote_addr += 3;
	run(r);
}

static void several_mrs(struct test *t)
{
	struct request *r = first_request(t);

	split(t->a, r->sge, &r->wr.num_sge, SGES);
	for (int i = 0; i < SGES; i++)
		r->sge[i].lkey = register_range(t->a, r->sge[i].addr, r->sge[i].length,
						IBV_ACCESS_LOCAL_WRITE)->lkey;
	run(r);
}

static void roomy_receive(struct test *t)
{
	struct request *r = first_request(t);

	r->sge[0].length /= 2;
	r->recv_sge[1] = take_memory(t->b, SMALL);
	r->recv.num_sge = 2;
	run(r);
}

static void write_leaves_receive_alone(struct test *t)
{
	struct request *r = first_request(t);

	r->recv_sge[0] = take_memory(t->b, TINY);
	r->recv.num_sge = 1;
	run(r);
}

static void write_takes_no_receive(struct test *t)
{
	struct request *r = first_request(t), *send = new_request(t->a, IBV_WR_SEND, SMALL);

	post_receive(send);
	run(r);
	post_send(send);
	finish(send);
}

static void both_ways(struct test *t)
{
	struct request *there = first_request(t);
	struct request *back = new_request(t->b, t->traffic->opcode, t->traffic->length);

	post(there);
	post(back);
	finish(there);
	finish(back);
}

static void mixed_in_order(struct test *t)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_READ, IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ, IBV_WR_SEND_WITH_IMM,
	};
	struct request *r[ARRAY_SIZE(opcodes)];

	connect_pair(t);
	for (size_t i = 0; i < ARRAY_SIZE(r); i++)
		r[i] = post(new_request(t->a, opcodes[i], i == 0 || i == 2 ? LARGE : TINY));
	for (size_t i = 0; i < ARRAY_SIZE(r); i++)
		finish(r[i]);
}

static void send_follows_write(struct test *t)
{
	struct request *write = first_request(t), *send = new_request(t->a, IBV_WR_SEND, TINY);

	write->wr.send_flags = 0;
	send->wr.send_flags = 0;
	model_request(write);
	post(write);
	run(send);
	check(has_arrived(write));
}

/* The argument is the opcode of a request for the WRITE's last bytes. */
static void sees_earlier_write(struct test *t)
{
	struct request *write = first_request(t), *next = new_request(t->a, t->arg, TINY);
	uint64_t last = (write->wr.wr.rdma.remote_addr + length_of(write) - TINY) & ~7UL;

	if (is_atomic(next))
		next->wr.wr.atomic.remote_addr = last;
	else
		next->wr.wr.rdma.remote_addr = last;
	post(write);
	post(next);
	expect_send(write, IBV_WC_SUCCESS);
	model_request(write);
	finish(next);
}

/* The SEND's data is what the request before it fetches. */
static void fence(struct test *t)
{
	struct request *fetch = first_request(t), *send = new_request(t->a, IBV_WR_SEND, TINY);

	send->sge[0].addr = fetch->sge[0].addr + length_of(fetch) - TINY;
	send->wr.send_flags |= IBV_SEND_FENCE;
	fetch->wr.next = &send->wr;
	post_receive(send);
	post_send(fetch);
	finish(fetch);
	finish(send);
}

/* The argument is the limit at both ends.  Requests beyond it wait. */
static void read_limit(struct test *t)
{
	struct request *r[DEPTH];

	t->a->attr.max_rd_atomic = t->arg;
	t->b->attr.max_dest_rd_atomic = t->arg;
	connect_pair(t);
	for (int i = DEPTH - 1; i >= 0; i--) {
		r[i] = new_request(t->a, t->traffic->opcode,
				   t->traffic->length == LARGE ? LARGE / 6 : t->traffic->length);
		r[i]->wr.next = i < DEPTH - 1 ? &r[i + 1]->wr : NULL;
	}
	post_send(r[0]);
	for (int i = 0; i < DEPTH; i++)
		finish(r[i]);
}

/* However long it is, one READ needs one of the responder's resources. */
static void one_long_read(struct test *t)
{
	t->a->size += LONG_READ;
	t->b->size += LONG_READ;
	t->b->attr.max_dest_rd_atomic = 1;
	connect_pair(t);
	run(new_request(t->a, IBV_WR_RDMA_READ, LONG_READ));
}

static void compare_fails(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.wr.atomic.compare_add ^= 1ULL << 63;
	run(r);
}

static void sum_wraps(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.wr.atomic.compare_add = -r->wr.wr.atomic.compare_add;
	run(r);
}

/* Only the remote address must be aligned.  The result lies across two pages. */
static void atomic_unaligned_result(struct test *t)
{
	struct request *r = first_request(t);

	r->sge[0].addr = t->a->iova + 4096 - 3;
	run(r);
}

const struct row transfer_rows[] = {
	{ "plain", POST_SEND, plain, ALL_TRAFFIC, 0 },
	{ "no_bytes", SPEC("messages of no bytes"), no_bytes,
	  SENDS | RC_SEND_IMM | RC_WRITE | RC_WRITE_IMM | RC_READ | UC_WRITE_IMM, 0 },
	{ "around_mtu", POST_SEND, around_mtu, RC_SEND_IMM | RC_WRITE_IMM | RC_READ | UC_SEND, 0 },
	{ "scattered", POST_SEND, scattered, GATHERED, 0 },
	{ "several_mrs", POST_SEND, several_mrs, RC_SEND | RC_LARGE_RDMA, 0 },
	{ "roomy_receive", "ibv_poll_cq(3)", roomy_receive, SENDS, 0 },
	{ "write_leaves_receive_alone", SPEC("immediate data"), write_leaves_receive_alone,
	  RC_WRITE_IMM | UC_WRITE_IMM, 0 },
	{ "write_takes_no_receive", POST_SEND, write_takes_no_receive, RC_WRITE | UC_WRITE, 0 },
	{ "both_ways", POST_SEND, both_ways, RC_SEND_LARGE | RC_LARGE_RDMA, 0 },
	{ "mixed_in_order", ORDERING, mixed_in_order, RC_SEND_LARGE, 0 },
	{ "send_follows_write", ORDERING, send_follows_write, RC_WRITE_LARGE | UC_WRITE_LARGE, 0 },
	{ "read_follows_write", ORDERING, sees_earlier_write, RC_WRITE_LARGE, IBV_WR_RDMA_READ },
	{ "write_follows_write", ORDERING, sees_earlier_write, RC_WRITE_LARGE, IBV_WR_RDMA_WRITE },
	{ "atomic_follows_write", ORDERING, sees_earlier_write, RC_WRITE_LARGE,
	  IBV_WR_ATOMIC_FETCH_AND_ADD },
	{ "fence", POST_SEND, fence, RC_READ | RC_READ_LARGE | RC_FETCH_ADD, 0 },
	{ "read_limit", "ibv_modify_qp(3)", read_limit, RC_READ | RC_READ_LARGE | RC_CMP_SWAP, 1 },
	{ "read_limit_of_four", "ibv_modify_qp(3)", read_limit, RC_READ | RC_READ_LARGE, 4 },
	{ "one_long_read", "ibv_modify_qp(3)", one_long_read, 0, 0 },
	{ "compare_fails", ATOMIC, compare_fails, RC_CMP_SWAP, 0 },
	{ "sum_wraps", ATOMIC, sum_wraps, RC_FETCH_ADD, 0 },
	{ "atomic_unaligned_result", ATOMIC, atomic_unaligned_result, RC_FETCH_ADD, 0 },
	{ }
};
