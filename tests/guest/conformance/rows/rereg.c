// SPDX-License-Identifier: GPL-2.0
/* Re-registering an MR.  Its keys may change, so each row reads them afresh. */
#include <sys/mman.h>

#include "../conformance.h"

#define REREG_MR	"ibv_rereg_mr(3)"
#define ACCESSES	(RC_WRITE | RC_LARGE_RDMA)

static void reregister(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		       int access)
{
	int result = ibv_rereg_mr(mr, flags, pd, addr, length, access);

	refused_if(result == IBV_REREG_MR_ERR_CMD && errno == EOPNOTSUPP);
	check_ok(result);
}

static void set_access(struct ibv_mr *mr, int access)
{
	reregister(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access);
}

static struct request *aimed_at(struct request *r, struct ibv_mr *mr)
{
	r->wr.wr.rdma.rkey = mr->rkey;
	return r;
}

static void less_access(struct test *t)
{
	run(first_request(t));
	set_access(t->b->mr, IBV_ACCESS_LOCAL_WRITE);
	run(new_request(t->a, IBV_WR_SEND, SMALL));
	expect_send(post(request(t)), IBV_WC_REM_ACCESS_ERR);
}

/* The argument is the access that the MR starts with. */
static void more_access(struct test *t)
{
	struct request *r = first_request(t);
	struct ibv_mr *mr = register_range(t->b, t->b->iova, t->b->size, t->arg);

	set_access(mr, FULL_ACCESS);
	run(aimed_at(r, mr));
	check_ok(ibv_dereg_mr(mr));
}

static void keeps_iova(struct test *t)
{
	fill_buffer(t->b);
	t->b->iova = 1UL << 40;
	more_access(t);
}

/* The MR must not come to write what the program itself may not. */
static void read_only_pages(struct test *t)
{
	struct ibv_mr *mr;

	fill_buffer(t->a);
	check_ok(mprotect(t->a->buffer, t->a->size, PROT_READ));
	mr = register_range(t->a, t->a->iova, t->a->size, 0);
	set_access(mr, IBV_ACCESS_REMOTE_READ);
	check(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
	check_ok(ibv_dereg_mr(mr));
}

static void other_pd(struct test *t)
{
	struct request *r = first_request(t);
	struct ibv_pd *pd = ibv_alloc_pd(hca.context);
	struct ibv_mr *mr = ibv_reg_mr(pd, t->b->buffer, t->b->size, FULL_ACCESS);

	check(mr);
	reregister(mr, IBV_REREG_MR_CHANGE_PD, t->b->pd, NULL, 0, 0);
	run(aimed_at(r, mr));
	reregister(mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0);
	check_equal(ibv_dealloc_pd(pd), EBUSY);
	expect_send(post(aimed_at(request(t), mr)), IBV_WC_REM_ACCESS_ERR);
	check_ok(ibv_dereg_mr(mr));
	check_ok(ibv_dealloc_pd(pd));
}

/* The argument is what else changes.  The old memory is closed under the old key. */
static void other_memory(struct test *t)
{
	struct request *old = first_request(t), *r = request(t);
	struct ibv_pd *pd = t->arg & IBV_REREG_MR_CHANGE_PD ? ibv_alloc_pd(hca.context) : t->b->pd;
	bool new_access = t->arg & IBV_REREG_MR_CHANGE_ACCESS;
	struct ibv_mr *mr = ibv_reg_mr(pd, memory_at(t->b, old->recv_sge[0].addr), length_of(old),
				       new_access ? 0 : FULL_ACCESS);

	check(mr);
	aimed_at(old, mr);
	reregister(mr, IBV_REREG_MR_CHANGE_TRANSLATION | t->arg, t->b->pd,
		   memory_at(t->b, r->recv_sge[0].addr), length_of(r), new_access ? FULL_ACCESS : 0);
	run(aimed_at(r, mr));
	expect_send(post(old), IBV_WC_REM_ACCESS_ERR);
	check_ok(ibv_dereg_mr(mr));
	if (pd != t->b->pd)
		check_ok(ibv_dealloc_pd(pd));
}

/* The SEND waits for a receive.  Its MR has gone, so it must not succeed when one comes. */
static void under_request(struct test *t)
{
	struct request *r = first_request(t);

	post_send(r);
	expect_no_completion(t->a);
	reregister(t->a->mr, IBV_REREG_MR_CHANGE_PD, t->b->pd, NULL, 0, 0);
	post_receive(r);
	expect_send(r, IBV_WC_LOC_PROT_ERR);
	check_ok(ibv_dereg_mr(t->a->mr));
}

const struct row rereg_rows[] = {
	{ "less_access", REREG_MR, less_access, ACCESSES, 0 },
	{ "more_access", REREG_MR, more_access, ACCESSES, IBV_ACCESS_LOCAL_WRITE },
	{ "becomes_writable", REREG_MR, more_access, ACCESSES, 0 },
	{ "keeps_iova", REREG_MR, keeps_iova, RC_WRITE_LARGE, 0 },
	{ "read_only_pages", REREG_MR, read_only_pages, 0, 0 },
	{ "other_pd", REREG_MR, other_pd, ACCESSES, 0 },
	{ "under_request", REREG_MR, under_request, 0, 0 },
	{ "other_memory", REREG_MR, other_memory, ACCESSES, 0 },
	{ "everything", REREG_MR, other_memory, RC_WRITE,
	  IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS },
	{ }
};
