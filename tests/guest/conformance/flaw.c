// SPDX-License-Identifier: GPL-2.0
/* The ways in which a key and a range can fail to name memory that a request may use. */
#include <sys/mman.h>

#include "conformance.h"

/* The lowest address that Linux lets a program map by default. */
#define LOW_ADDRESS	0x10000
#define LOW_SIZE	0x20000

static struct ibv_mr *register_at(struct ibv_pd *pd, void *memory, size_t length, uint64_t iova)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(pd, memory, length, iova, FULL_ACCESS);

	check(mr);
	return mr;
}

/* The range starts just below 2^64, and its end comes round to lie inside an MR. */
static struct ibv_mr *wrap(struct end *e, struct ibv_sge *sge, enum flaw flaw)
{
	void *low;

	sge->addr = -sizeof(uint64_t);
	if (flaw == WRAPS_TO_ZERO)
		return register_at(pd_of(e), e->buffer, e->size, 0);
	low = mmap((void *)LOW_ADDRESS, LOW_SIZE, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	check(low == (void *)LOW_ADDRESS);
	sge->length = LOW_ADDRESS + 2 * sizeof(uint64_t);
	return register_at(pd_of(e), low, LOW_SIZE, LOW_ADDRESS);
}

/* @needed is the access that the request needs.  With a remote one the SGE's key is an R_Key. */
static void spoil(struct end *e, struct ibv_sge *sge, enum flaw flaw, int needed)
{
	bool remote = needed & REMOTE_ACCESS;
	struct ibv_mr *mr;

	switch (flaw) {
	case WRONG_KEY:
		/* This byte of a key is never part of an index. */
		sge->lkey ^= 0x55;
		return;
	case ZERO_KEY:
		sge->lkey = 0;
		return;
	case STALE_KEY:
		mr = register_range(e, sge->addr, sge->length, FULL_ACCESS);
		break;
	case OTHER_PD:
		mr = register_at(ibv_alloc_pd(hca.context), e->buffer, e->size, e->iova);
		break;
	case NO_ACCESS:
		mr = register_range(e, sge->addr, sge->length,
				    remote ? FULL_ACCESS & ~needed : IBV_ACCESS_REMOTE_READ);
		break;
	case BEFORE_START:
		mr = register_range(e, sge->addr + 1, sge->length, FULL_ACCESS);
		break;
	case PAST_END:
		mr = register_range(e, sge->addr, sge->length - 1, FULL_ACCESS);
		break;
	default:
		mr = wrap(e, sge, flaw);
	}
	sge->lkey = remote ? mr->rkey : mr->lkey;
	if (flaw == STALE_KEY)
		check_ok(ibv_dereg_mr(mr));
}

void spoil_local(struct end *e, struct ibv_sge *sge, enum flaw flaw)
{
	spoil(e, sge, flaw, IBV_ACCESS_LOCAL_WRITE);
}

void spoil_remote(struct request *r, enum flaw flaw)
{
	struct ibv_sge sge = { r->recv_sge[0].addr, length_of(r), r->to->mr->rkey };

	if (is_atomic(r)) {
		spoil(r->to, &sge, flaw, IBV_ACCESS_REMOTE_ATOMIC);
		r->wr.wr.atomic.remote_addr = sge.addr;
		r->wr.wr.atomic.rkey = sge.lkey;
		return;
	}
	spoil(r->to, &sge, flaw,
	      r->wr.opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
	r->wr.wr.rdma.remote_addr = sge.addr;
	r->wr.wr.rdma.rkey = sge.lkey;
}
