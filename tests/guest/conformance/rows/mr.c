// SPDX-License-Identifier: GPL-2.0
/* Registering memory, the addresses that name it, and the end of a key. */
#include <sys/mman.h>

#include "../conformance.h"

#define REG_MR		"ibv_reg_mr(3)"
#define INVALIDATE	SPEC("Send with Invalidate")
#define PAGE		4096
#define ADDRESSED	(RC_SEND | RC_REMOTE | UD_SEND)

static struct ibv_mr *try_register(struct end *e, int access)
{
	fill_buffer(e);
	return ibv_reg_mr(pd_of(e), e->buffer, e->size, access);
}

static void refused_access(struct test *t)
{
	check(!try_register(t->a, t->arg));
}

static void unmapped(struct test *t)
{
	struct ibv_pd *pd = pd_of(t->a);
	char *page = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* PROT_NONE would not do: Linux 6.1 pins such a page for an MR that is only read. */
	check(page != MAP_FAILED);
	check_ok(munmap(page + PAGE, PAGE));
	check(!ibv_reg_mr(pd, page, PAGE + 1, 0));
	check(!ibv_reg_mr(pd, page, SIZE_MAX, 0));
}

static void read_only_pages(struct test *t)
{
	fill_buffer(t->a);
	check_ok(mprotect(t->a->buffer, t->a->size, PROT_READ));
	check(!try_register(t->a, IBV_ACCESS_LOCAL_WRITE));
	t->a->mr = try_register(t->a, 0);
	check(t->a->mr);
	run(first_request(t));
}

/* Each MR has just the bytes and just the access that the request needs. */
static void least_needed(struct test *t)
{
	struct request *r = first_request(t);
	bool read = r->wr.opcode == IBV_WR_RDMA_READ;
	int local = read || is_atomic(r) ? IBV_ACCESS_LOCAL_WRITE : 0;
	int remote = IBV_ACCESS_LOCAL_WRITE;
	struct ibv_mr *mr;

	if (read)
		remote = IBV_ACCESS_REMOTE_READ;
	else if (!takes_receive(r))
		remote |= is_atomic(r) ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_WRITE;
	r->sge[0].lkey = register_range(t->a, r->sge[0].addr, r->sge[0].length, local)->lkey;
	mr = register_range(t->b, r->recv_sge[0].addr, r->recv_sge[0].length, remote);
	if (takes_receive(r))
		r->recv_sge[0].lkey = mr->lkey;
	else if (is_atomic(r))
		r->wr.wr.atomic.rkey = mr->rkey;
	else
		r->wr.wr.rdma.rkey = mr->rkey;
	run(r);
}

/* The argument is the address in GiB. */
static void iova(struct test *t)
{
	fill_buffer(t->a);
	fill_buffer(t->b);
	t->a->iova = (uint64_t)t->arg << 30;
	t->b->iova = t->a->iova;
	run(first_request(t));
}

static void iova_hides_address(struct test *t)
{
	struct request *r;

	fill_buffer(t->a);
	t->a->iova = 0;
	r = first_request(t);
	r->sge[0].addr += (uintptr_t)t->a->buffer;
	expect_send(post(r), IBV_WC_LOC_PROT_ERR);
}

static void iova_wraps(struct test *t)
{
	fill_buffer(t->a);
	check(!ibv_reg_mr_iova(pd_of(t->a), t->a->buffer, 2 * PAGE, -(uint64_t)PAGE, 0));
}

static void register_both(struct test *t, int flags)
{
	t->a->mr = try_register(t->a, FULL_ACCESS | flags);
	t->b->mr = try_register(t->b, FULL_ACCESS | flags);
	if (!t->a->mr && !t->b->mr)
		pass_as_refused();
	check(t->a->mr && t->b->mr);
}

static void skip_start(struct end *e, size_t bytes)
{
	fill_buffer(e);
	e->buffer += bytes;
	e->model += bytes;
	e->size -= bytes;
}

/* The argument is the MR's offset in its page. */
static void zero_based(struct test *t)
{
	skip_start(t->a, t->arg);
	skip_start(t->b, t->arg);
	register_both(t, IBV_ACCESS_ZERO_BASED);
	t->a->iova = 0;
	t->b->iova = 0;
	run(first_request(t));
}

static void optional_flag(struct test *t)
{
	register_both(t, t->arg);
	run(first_request(t));
}

static void overlapping(struct test *t)
{
	struct request *r = first_request(t);
	struct ibv_mr *twin = try_register(t->b, FULL_ACCESS);

	check(twin && twin->lkey != t->b->mr->lkey && twin->rkey != t->b->mr->rkey);
	check_ok(ibv_dereg_mr(twin));
	run(r);
}

static void deregister_after_use(struct test *t)
{
	run(first_request(t));
	check_ok(ibv_dereg_mr(t->a->mr));
	check_ok(ibv_dereg_mr(t->b->mr));
	t->a->mr = NULL;
	t->b->mr = NULL;
	run(request(t));
}

static void deregister_under_receive(struct test *t)
{
	struct request *r = first_request(t);

	post_receive(r);
	check_ok(ibv_dereg_mr(t->b->mr));
	post_send(r);
	expect_receive(r, IBV_WC_LOC_PROT_ERR);
}

/* The program learns of its mistake from the completion, or from an event. */
static void deregister_under_send(struct test *t)
{
	struct request *r = first_request(t);
	struct ibv_wc wc;

	drain(t->a);
	post(r);
	expect_no_completion(t->a);
	check_ok(ibv_dereg_mr(t->a->mr));
	if (query(t->a).qp_state == IBV_QPS_SQD)
		set_state(t->a, IBV_QPS_RTS);
	wc = await_completion(t->a->init.send_cq);
	if (wc.status == IBV_WC_WR_FLUSH_ERR)
		await_event(IBV_EVENT_QP_FATAL, t->a->qp);
	else
		check_equal(wc.status, IBV_WC_LOC_PROT_ERR);
}

/* Both ends fail, the requester with a remote error, and the responder's MR still works. */
static void fail_to_invalidate(struct test *t, struct request *r, uint32_t rkey)
{
	struct ibv_wc wc;

	r->wr.opcode = IBV_WR_SEND_WITH_INV;
	r->wr.invalidate_rkey = rkey;
	post(r);
	wc = await_completion(t->b->init.recv_cq);
	check(wc.wr_id == r->recv.wr_id && wc.status != IBV_WC_SUCCESS);
	wc = await_completion(t->a->init.send_cq);
	check(wc.status == IBV_WC_REM_INV_REQ_ERR || wc.status == IBV_WC_REM_ACCESS_ERR ||
	      wc.status == IBV_WC_REM_OP_ERR);
	leave_undefined(t->b, r->recv_sge[0].addr, r->recv_sge[0].length);
	reconnect_pair(t);
	run(new_request(t->a, IBV_WR_RDMA_WRITE, SMALL));
}

static void invalidate(struct test *t)
{
	struct request *r = first_request(t);
	struct ibv_sge named = r->recv_sge[0];

	spoil_local(t->b, &named, t->arg);
	fail_to_invalidate(t, r, named.lkey);
}

/* The argument is the access to the message's source. */
static void invalidate_registered(struct test *t)
{
	struct request *r = first_request(t);

	r->sge[0].lkey = register_range(t->a, r->sge[0].addr, r->sge[0].length, t->arg)->lkey;
	fail_to_invalidate(t, r, t->b->mr->rkey);
}

const struct row mr_rows[] = {
	{ "remote_write_alone", REG_MR, refused_access, 0, IBV_ACCESS_REMOTE_WRITE },
	{ "remote_atomic_alone", REG_MR, refused_access, 0, IBV_ACCESS_REMOTE_ATOMIC },
	{ "unknown_flag", REG_MR, refused_access, 0, BIT(15) },
	{ "unmapped", REG_MR, unmapped, 0, 0 },
	{ "read_only_pages", REG_MR, read_only_pages, RC_SEND | RC_WRITE_LARGE, 0 },
	{ "least_needed", REG_MR, least_needed, ADDRESSED, 0 },
	{ "iova", REG_MR, iova, ADDRESSED | RC_SRQ, 1 },
	{ "iova_zero", REG_MR, iova, RC_SEND | RC_READ_LARGE, 0 },
	{ "iova_high", REG_MR, iova, RC_SEND | RC_WRITE_LARGE, -1 },
	{ "iova_hides_address", REG_MR, iova_hides_address, 0, 0 },
	{ "iova_wraps", REG_MR, iova_wraps, 0, 0 },
	{ "zero_based", REG_MR, zero_based, RC_SEND | RC_READ | RC_WRITE_LARGE, 0 },
	{ "zero_based_within_page", REG_MR, zero_based, RC_READ_LARGE | RC_FETCH_ADD, 1000 },
	{ "relaxed_ordering", REG_MR, optional_flag, RC_WRITE, IBV_ACCESS_RELAXED_ORDERING },
	{ "on_demand", REG_MR, optional_flag, RC_WRITE, IBV_ACCESS_ON_DEMAND },
	{ "mw_bind", REG_MR, optional_flag, RC_WRITE, IBV_ACCESS_MW_BIND },
	{ "overlapping", REG_MR, overlapping, RC_WRITE_LARGE, 0 },
	{ "deregister_after_use", REG_MR, deregister_after_use, SENDS | RC_LARGE_RDMA, 0 },
	{ "deregister_under_receive", SPEC("deregistration"), deregister_under_receive, 0, 0 },
	{ "deregister_under_send", SPEC("deregistration"), deregister_under_send, 0, 0 },
	{ "invalidate_registered", INVALIDATE, invalidate_registered, RC_SEND | RC_SEND_LARGE,
	  FULL_ACCESS },
	{ "invalidate_from_read_only", INVALIDATE, invalidate_registered, 0, 0 },
	{ "invalidate_wrong_key", INVALIDATE, invalidate, 0, WRONG_KEY },
	{ "invalidate_zero_key", INVALIDATE, invalidate, 0, ZERO_KEY },
	{ "invalidate_other_pd", INVALIDATE, invalidate, 0, OTHER_PD },
	{ }
};
