// SPDX-License-Identifier: GPL-2.0
/*
 * Choosing the buffers of requests.
 *
 * The verbs do not order two accesses to the same bytes, except at the responder of one QP, so
 * no buffer from here overlaps that of another outstanding request.
 */
#include "walk.h"

#define PLACEMENT_TRIES	16

/* A buffer of the request that is being made could not be placed. */
bool no_room;

static struct range claims[(2 * NUM_QPS + 1) * (MAX_DEPTH + MAX_LIST) * (MAX_SGES + 2)];
static unsigned int num_claims;

void claim_range(struct range range)
{
	claims[num_claims++] = range;
}

static void claim(struct ibv_sge sge)
{
	struct range range;

	if (sge.length && locate(sge, &range))
		claim_range(range);
}

static void claim_queue(struct queue *queue)
{
	struct request *request;
	int i;

	for_each_request(request, queue) {
		for (i = 0; i < request->wr.num_sge; i++)
			if (!(request->wr.send_flags & IBV_SEND_INLINE))
				claim(request->sges[i]);
		if (has_remote_address(request))
			claim(remote_sge(request));
	}
}

/* Starts a step: the buffers of queued requests are taken, and all else is free. */
void claim_outstanding(void)
{
	struct qp *qp;

	num_claims = 0;
	claim_queue(&srq.receives);
	for_each(qp, qps) {
		claim_queue(&qp->sends);
		claim_queue(&qp->receives);
	}
}

static bool is_claimed(struct range range)
{
	unsigned int i;

	for (i = 0; i < num_claims; i++)
		if (range.start < claims[i].start + claims[i].length &&
		    claims[i].start < range.start + range.length)
			return true;
	return false;
}

/* Without @pd, any MR will do. */
struct mr *pick_mr(const struct pd *pd, unsigned int access, uint32_t length)
{
	struct mr *mr, *picked = NULL;
	unsigned int count = 0;

	for_each(mr, mrs)
		if (mr->ibv && mr->length >= length &&
		    (!pd || (mr->pd == pd && (mr->access & access) == access)) && !below(++count))
			picked = mr;
	return picked;
}

static void spoil_sge(struct ibv_sge *sge, const struct mr *mr)
{
	switch (below(4)) {
	case 0:
		sge->lkey = ONE_OF(0, UINT32_MAX, sge->lkey ^ 1, stale_key);
		break;
	case 1:
		sge->addr = ONE_OF(mr->iova - 1, mr->iova + mr->length - sge->length + 1);
		break;
	case 2:
		/* The first ends just where the address space does, and the next wraps round. */
		sge->addr = ONE_OF(-(uint64_t)sge->length, -8, 0, sge->addr + (1ULL << 32),
				   sge->addr ^ (1ULL << 63));
		break;
	default:
		/* It may be right after all, or have the wrong PD or rights. */
		mr = pick_mr(NULL, 0, sge->length);
		sge->lkey = mr->ibv->lkey;
		sge->addr = mr->iova + below(mr->length - sge->length + 1);
	}
}

/* Returns a buffer that is free and usually valid, or sets no_room. */
struct ibv_sge pick_sge(const struct pd *pd, unsigned int access, uint32_t length,
			unsigned int alignment)
{
	bool spoilt = chance(BAD_BUFFERS);
	struct ibv_sge sge = { .length = length };
	struct range range;
	int tries;

	for (tries = 0; tries < PLACEMENT_TRIES; tries++) {
		struct mr *mr = pick_mr(pd, access, length);
		uint64_t last;

		if (!mr)
			break;
		last = mr->length - length;
		sge.lkey = mr->ibv->lkey;
		sge.addr = mr->iova + (chance(10) ? ONE_OF(0, last) : below(last + 1));
		sge.addr -= sge.addr % alignment;
		if (spoilt)
			spoil_sge(&sge, mr);
		locate(sge, &range);
		if (is_claimed(range) || (!spoilt && range.length != length))
			continue;
		claim(sge);
		fill(range);
		return sge;
	}
	no_room = true;
	return sge;
}
