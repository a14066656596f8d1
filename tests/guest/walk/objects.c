// SPDX-License-Identifier: GPL-2.0
/* The steps that create, resize and destroy objects. */
#include <errno.h>
#include <inttypes.h>

#include "walk.h"

/* No CQ can overflow, even if all queues share it and flush at once. */
#define CQ_SIZE		((2 * NUM_QPS + 1) * (MAX_DEPTH + MAX_LIST))
#define MIN_MR_SIZE	16

/* The key of the MR that was deregistered last */
uint32_t stale_key;

/* The QPs of two neighbouring slots connect to each other. */
static const enum ibv_qp_type pair_types[NUM_QPS / 2] = {
	IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
};

static int errno_of(const void *created)
{
	return created ? 0 : errno;
}

struct ibv_ah_attr own_address(bool grh)
{
	struct ibv_ah_attr address = { .port_num = PORT, .is_global = grh, .grh.hop_limit = 1 };
	struct ibv_port_attr port;

	if (ibv_query_port(context, PORT, &port) ||
	    ibv_query_gid(context, PORT, 0, &address.grh.dgid))
		fail("querying the port: %m");
	address.dlid = port.lid;
	return address;
}

static void create_cq(struct ibv_cq **cq)
{
	*cq = ibv_create_cq(context, CQ_SIZE, NULL, NULL, 0);
	check_result("create_cq", errno_of(*cq), 0);
}

/* An iova must have the same offset in its page as the memory has. */
static uint64_t pick_iova(const struct mr *mr)
{
	uint64_t highest = -(uint64_t)roundup(mr->offset % PAGE + mr->length + 1, PAGE);

	if (chance(50))
		return (uintptr_t)memory + mr->offset;
	return ONE_OF(0, 0x10000, (1ULL << 32) - PAGE, (1ULL << 63) - PAGE, highest) +
	       mr->offset % PAGE;
}

/* Spoils the arguments, and returns the errno that they deserve. */
static int spoil_mr(struct mr *mr, uint8_t **address)
{
	switch (below(4)) {
	case 0:
		mr->access = ONE_OF(IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_ATOMIC);
		return EINVAL;
	case 1:
		mr->length = MAX(mr->length, 2 * PAGE);
		mr->offset %= PAGE;
		mr->iova = mr->offset - PAGE;
		*address = memory + mr->offset;
		return EINVAL;
	case 2:
		mr->length = -(size_t)ONE_OF(1, PAGE);
		return EINVAL;
	default:
		/* Nothing is mapped there. */
		*address -= MEMORY_SIZE;
		return EFAULT;
	}
}

bool step_register(void)
{
	struct mr *mr = ANY(mrs);
	uint8_t *address;
	int expected = 0;

	if (mr->ibv)
		return false;
	mr->pd = ANY(pds);
	mr->length = MIN_MR_SIZE + below(chance(80) ? MEMORY_SIZE - 2 * PAGE : 2 * PAGE);
	mr->offset = below(MEMORY_SIZE - mr->length);
	if (chance(30))
		mr->offset -= mr->offset % PAGE;
	mr->iova = pick_iova(mr);
	mr->access = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS;
	if (chance(40))
		mr->access &= random64();
	if (mr->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC))
		mr->access |= IBV_ACCESS_LOCAL_WRITE;
	address = memory + mr->offset;
	if (chance(20))
		expected = spoil_mr(mr, &address);

	note("register mr%td: pd%td, offset %#zx, length %#zx, iova %#" PRIx64 ", access %#x",
	     mr - mrs, mr->pd - pds, mr->offset, mr->length, mr->iova, mr->access);
	mr->ibv = ibv_reg_mr_iova2(mr->pd->ibv, address, mr->length, mr->iova, mr->access);
	check_result("reg_mr", errno_of(mr->ibv), expected);
	if (mr->ibv)
		note("  key %#x", mr->ibv->lkey);
	return true;
}

/* Behind a request that waits, nobody can tell which others have had their keys checked. */
static bool may_be_in_use(const struct mr *mr)
{
	struct request *request;
	struct qp *qp;
	int i;

	for_each(qp, qps) {
		if (!qp->sends.count || !qp->sends.requests[0].started)
			continue;
		for_each_request(request, &qp->sends) {
			for (i = 0; i < request->wr.num_sge; i++)
				if (request->sges[i].lkey == mr->ibv->lkey)
					return true;
			if (has_remote_address(request) &&
			    remote_sge(request).lkey == mr->ibv->rkey)
				return true;
		}
	}
	return false;
}

static void destroy_mr(struct mr *mr)
{
	note("deregister mr%td", mr - mrs);
	stale_key = mr->ibv->lkey;
	check_result("dereg_mr", ibv_dereg_mr(mr->ibv), 0);
	mr->ibv = NULL;
}

bool step_deregister(void)
{
	struct mr *mr = ANY(mrs);

	if (!mr->ibv || may_be_in_use(mr))
		return false;
	destroy_mr(mr);
	return true;
}

static unsigned int pick_depth(void)
{
	return MAX_LIST + below(MAX_DEPTH - MAX_LIST + 1);
}

static void spoil_capacities(struct ibv_qp_init_attr *init)
{
	if (chance(30))
		init->cap.max_send_wr = ONE_OF(device.max_qp_wr + 1, UINT32_MAX);
	else if (chance(50))
		init->cap.max_send_sge = ONE_OF(device.max_sge + 1, UINT32_MAX);
	else
		init->cap.max_inline_data = ONE_OF(1 << 20, UINT32_MAX);
}

/* A device may grant more than it is asked for, and the model has room up to @most. */
static unsigned int granted(unsigned int asked, unsigned int got, unsigned int most)
{
	if (got < asked || got > most)
		fail("a capacity is %u, not from %u to %u", got, asked, most);
	return got;
}

static void take_capacities(struct qp *qp, const struct ibv_qp_cap *asked,
			    const struct ibv_qp_cap *got)
{
	qp->sends.depth = granted(asked->max_send_wr, got->max_send_wr, MAX_DEPTH);
	qp->sends.max_sge = granted(asked->max_send_sge, got->max_send_sge, MAX_SGES);
	qp->max_inline = granted(asked->max_inline_data, got->max_inline_data, MAX_INLINE);
	if (qp->on_srq)
		return;
	qp->receives.depth = granted(asked->max_recv_wr, got->max_recv_wr, MAX_DEPTH);
	qp->receives.max_sge = granted(asked->max_recv_sge, got->max_recv_sge, MAX_SGES);
}

bool step_create_qp(void)
{
	struct ibv_qp_init_attr init = { };
	struct qp *qp = ANY(qps);
	bool spoilt = chance(10);
	struct ibv_qp_cap asked;

	if (qp->ibv)
		return false;
	qp->type = pair_types[(qp - qps) / 2];
	qp->pd = ANY(pds);
	qp->signal_all = chance(30);
	qp->on_srq = qp->type != IBV_QPT_UC && chance(30);
	qp->sent.cq = *ANY(cqs);
	qp->received.cq = chance(50) ? qp->sent.cq : *ANY(cqs);

	init.qp_type = qp->type;
	init.sq_sig_all = qp->signal_all;
	init.srq = qp->on_srq ? srq.ibv : NULL;
	init.send_cq = qp->sent.cq;
	init.recv_cq = qp->received.cq;
	init.cap.max_send_wr = pick_depth();
	init.cap.max_recv_wr = pick_depth();
	init.cap.max_send_sge = 1 + below(MAX_SGES);
	init.cap.max_recv_sge = 1 + below(MAX_SGES);
	init.cap.max_inline_data = ONE_OF(0, 60, MAX_INLINE, MAX_INLINE);
	if (spoilt)
		spoil_capacities(&init);

	note("create qp%td: %s, pd%td, %u sends of %u SGEs or %u bytes inline, %s", qp - qps,
	     type_name(qp), qp->pd - pds, init.cap.max_send_wr, init.cap.max_send_sge,
	     init.cap.max_inline_data, qp->on_srq ? "SRQ" : "no SRQ");
	asked = init.cap;
	qp->ibv = ibv_create_qp(qp->pd->ibv, &init);
	check_result("create_qp", errno_of(qp->ibv), spoilt ? EINVAL : 0);
	if (qp->ibv)
		take_capacities(qp, &asked, &init.cap);
	return true;
}

static void destroy_qp(struct qp *qp)
{
	note("destroy qp%td", qp - qps);
	check_result("destroy_qp", ibv_destroy_qp(qp->ibv), 0);
	model_reset(qp);
	qp->ibv = NULL;
}

bool step_destroy_qp(void)
{
	struct qp *qp = ANY(qps);

	if (!qp->ibv)
		return false;
	destroy_qp(qp);
	return true;
}

bool step_cq(void)
{
	struct ibv_cq **cq = ANY(cqs);
	bool busy = false;
	struct qp *qp;

	if (chance(50)) {
		note("resize cq%td", cq - cqs);
		check_result("resize_cq", ibv_resize_cq(*cq, CQ_SIZE + below(CQ_SIZE)), 0);
		return true;
	}
	for_each(qp, qps)
		busy |= qp->ibv && (qp->sent.cq == *cq || qp->received.cq == *cq);
	note("destroy cq%td", cq - cqs);
	check_result("destroy_cq", ibv_destroy_cq(*cq), busy ? EBUSY : 0);
	if (!busy)
		create_cq(cq);
	return true;
}

static void create_srq(void)
{
	struct ibv_srq_init_attr init = { };

	srq.pd = ANY(pds);
	srq.receives.count = 0;
	srq.receives.depth = pick_depth();
	srq.receives.max_sge = 1 + below(MAX_SGES);
	init.attr.max_wr = srq.receives.depth;
	init.attr.max_sge = srq.receives.max_sge;
	note("create the SRQ: pd%td, %u receives", srq.pd - pds, srq.receives.depth);
	srq.ibv = ibv_create_srq(srq.pd->ibv, &init);
	check_result("create_srq", errno_of(srq.ibv), 0);
}

/* Returns whether it could. */
static bool destroy_srq(void)
{
	bool busy = false;
	struct qp *qp;

	for_each(qp, qps)
		busy |= qp->ibv && qp->on_srq;
	note("destroy the SRQ");
	check_result("destroy_srq", ibv_destroy_srq(srq.ibv), busy ? EBUSY : 0);
	return !busy;
}

bool step_srq(void)
{
	struct ibv_srq_attr attr = { .max_wr = pick_depth() };

	if (chance(50)) {
		if (destroy_srq())
			create_srq();
		return true;
	}
	if (attr.max_wr < srq.receives.count)
		return false;
	note("resize the SRQ to %u", attr.max_wr);
	check_result("modify_srq", ibv_modify_srq(srq.ibv, &attr, IBV_SRQ_MAX_WR), 0);
	srq.receives.depth = attr.max_wr;
	return true;
}

/* A PD always has its AHs. */
bool step_busy_pd(void)
{
	struct pd *pd = ANY(pds);

	note("deallocate pd%td", pd - pds);
	check_result("dealloc_pd", ibv_dealloc_pd(pd->ibv), EBUSY);
	return true;
}

void objects_init(void)
{
	struct ibv_cq **cq;
	struct pd *pd;
	int grh;

	for_each(cq, cqs)
		create_cq(cq);
	for_each(pd, pds) {
		pd->ibv = ibv_alloc_pd(context);
		check_result("alloc_pd", errno_of(pd->ibv), 0);
		for (grh = false; grh <= true; grh++) {
			struct ibv_ah_attr address = own_address(grh);

			pd->ahs[grh] = ibv_create_ah(pd->ibv, &address);
			check_result("create_ah", errno_of(pd->ahs[grh]), 0);
		}
	}
	create_srq();
}

/* Nothing that the walk has done may leave an object busy. */
void objects_destroy(void)
{
	struct ibv_cq **cq;
	struct ibv_ah **ah;
	struct qp *qp;
	struct mr *mr;
	struct pd *pd;

	for_each(qp, qps)
		if (qp->ibv)
			destroy_qp(qp);
	for_each(mr, mrs)
		if (mr->ibv)
			destroy_mr(mr);
	destroy_srq();
	for_each(cq, cqs)
		check_result("destroy_cq", ibv_destroy_cq(*cq), 0);
	for_each(pd, pds) {
		for_each(ah, pd->ahs)
			check_result("destroy_ah", ibv_destroy_ah(*ah), 0);
		check_result("dealloc_pd", ibv_dealloc_pd(pd->ibv), 0);
	}
}
