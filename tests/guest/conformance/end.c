// SPDX-License-Identifier: GPL-2.0
/* Creating QPs, and connecting them on one port. */
#include <sys/mman.h>

#include "conformance.h"

/* Enough for a few large requests, or for many small ones. */
#define BUFFER_SIZE(length)	(3 * (length) + 16384)
#define CQ_ENTRIES		63

static struct end *ends;

struct ibv_ah_attr own_address(bool global)
{
	struct ibv_ah_attr address = { .dlid = hca.port.lid, .port_num = hca.port_num };

	if (global || !is_infiniband()) {
		address.is_global = 1;
		address.grh.dgid = hca.gid;
		address.grh.sgid_index = hca.gid_index;
		address.grh.hop_limit = 1;
	}
	return address;
}

/* It is its own peer. */
struct end *new_end(const struct traffic *traffic)
{
	struct end *e = malloc(sizeof(*e));

	check(e);
	*e = (struct end) {
		.peer = e,
		.init = { .qp_type = traffic->type, .cap = { DEPTH, DEPTH, SGES, SGES, 0 } },
		.attr = {
			.port_num = hca.port_num,
			.qkey = QKEY,
			.qp_access_flags = REMOTE_ACCESS,
			.ah_attr = own_address(false),
			.path_mtu = hca.port.active_mtu,
			.max_rd_atomic = 4,
			.max_dest_rd_atomic = 4,
			.min_rnr_timer = 18,	/* 5 ms */
			.rnr_retry = 7,		/* without end */
			.timeout = 18,		/* 1 s */
			.retry_cnt = 7,
		},
		.size = BUFFER_SIZE(traffic->length),
		.next = ends,
	};
	ends = e;
	return e;
}

struct test *new_test(const struct traffic *traffic)
{
	struct test *t = malloc(sizeof(*t));

	check(t);
	*t = (struct test) { .a = new_end(traffic), .b = new_end(traffic), .traffic = traffic };
	t->a->peer = t->b;
	t->b->peer = t->a;
	t->a->attr.sq_psn = 0x123456;
	t->b->attr.rq_psn = t->a->attr.sq_psn;
	t->b->attr.sq_psn = 0xabcdef;
	t->a->attr.rq_psn = t->b->attr.sq_psn;
	t->b->wants_srq = traffic->srq;
	return t;
}

struct ibv_pd *pd_of(struct end *e)
{
	e->pd = e->pd ?: ibv_alloc_pd(hca.context);
	check(e->pd);
	return e->pd;
}

struct ibv_cq *new_cq(int entries, struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq = ibv_create_cq(hca.context, entries, channel, channel, 0);

	check(cq);
	return cq;
}

struct ibv_srq *new_srq(struct ibv_pd *pd, uint32_t entries)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = entries, .max_sge = SGES } };
	struct ibv_srq *srq = ibv_create_srq(pd, &init);

	check(srq);
	return srq;
}

/* No two buffers, and no two places in one, hold the same bytes. */
void fill_buffer(struct end *e)
{
	static uint64_t word = 1;
	uint64_t *words;

	if (e->buffer)
		return;
	e->size = (e->size + 7) & ~7UL;
	words = mmap(NULL, 2 * e->size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	check(words != MAP_FAILED);
	for (size_t i = 0; i < e->size / sizeof(word); i++) {
		word = word * 6364136223846793005ULL + 1;
		words[i] = word ^ word >> 32;
	}
	e->buffer = (uint8_t *)words;
	e->model = memcpy(e->buffer + e->size, e->buffer, e->size);
	e->iova = (uintptr_t)e->buffer;
}

/* An MR for a part of the buffer, with the addresses that the part has in work requests. */
struct ibv_mr *register_range(struct end *e, uint64_t addr, size_t length, int access)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(pd_of(e), memory_at(e, addr), length, addr, access);

	check(mr);
	return mr;
}

/* Creates what the QP needs, and returns its attributes. */
struct ibv_qp_init_attr_ex extended_init(struct end *e)
{
	e->init.send_cq = e->init.send_cq ?: new_cq(CQ_ENTRIES, NULL);
	e->init.recv_cq = e->init.recv_cq ?: new_cq(CQ_ENTRIES, NULL);
	if (e->wants_srq && !e->init.srq)
		e->init.srq = new_srq(pd_of(e), e->init.cap.max_recv_wr);
	return (struct ibv_qp_init_attr_ex) {
		.send_cq = e->init.send_cq,
		.recv_cq = e->init.recv_cq,
		.srq = e->init.srq,
		.cap = e->init.cap,
		.qp_type = e->init.qp_type,
		.sq_sig_all = e->init.sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd_of(e),
		.send_ops_flags = e->send_ops,
	};
}

struct ibv_qp *try_create_qp(struct end *e)
{
	struct ibv_qp_init_attr_ex init = extended_init(e);

	e->qp = e->send_ops ? ibv_create_qp_ex(hca.context, &init) : ibv_create_qp(e->pd, &e->init);
	if (e->send_ops)
		e->init.cap = init.cap;
	return e->qp;
}

void create_qp(struct end *e)
{
	if (!e->qp && !try_create_qp(e))
		fail("ibv_create_qp: %m");
}

/* The attributes that ibv_modify_qp(3) requires on the way up to @state. */
int required_mask(struct end *e, enum ibv_qp_state state)
{
	bool ud = e->init.qp_type == IBV_QPT_UD, rc = e->init.qp_type == IBV_QPT_RC;
	int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	int retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;

	switch (state) {
	case IBV_QPS_INIT:
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	case IBV_QPS_RTR:
		return (ud ? 0 : path) |
		       (rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	case IBV_QPS_RTS:
		return IBV_QP_SQ_PSN | (rc ? IBV_QP_MAX_QP_RD_ATOMIC | retries : 0);
	default:
		return 0;
	}
}

int try_modify(struct end *e, enum ibv_qp_state state, int mask)
{
	create_qp(e);
	if ((mask & IBV_QP_DEST_QPN) && !e->attr.dest_qp_num) {
		create_qp(e->peer);
		e->attr.dest_qp_num = e->peer->qp->qp_num;
	}
	e->attr.qp_state = state;
	return ibv_modify_qp(e->qp, &e->attr, IBV_QP_STATE | mask);
}

/* For a transition that needs no attributes. */
void set_state(struct end *e, enum ibv_qp_state state)
{
	check_ok(try_modify(e, state, 0));
}

/* Moves a QP from RTS to SQD, and waits until it may be moved on. */
void drain(struct end *e)
{
	struct wait wait = { };

	set_state(e, IBV_QPS_SQD);
	while (query(e).sq_draining)
		keep_waiting(&wait, "the end of sq_draining");
}

/* Goes on from the last state that was set.  SQD and ERR come after RTS. */
void reach(struct end *e, enum ibv_qp_state state)
{
	enum ibv_qp_state last = state < IBV_QPS_RTS ? state : IBV_QPS_RTS;

	create_qp(e);
	for (enum ibv_qp_state next = e->qp->state + 1; next <= last; next++)
		check_ok(try_modify(e, next, required_mask(e, next)));
	if (state == IBV_QPS_SQD)
		drain(e);
	else if (state > IBV_QPS_RTS)
		set_state(e, state);
}

void connect_pair(struct test *t)
{
	reach(t->b, IBV_QPS_RTS);
	reach(t->a, IBV_QPS_RTS);
}

void reconnect_pair(struct test *t)
{
	set_state(t->a, IBV_QPS_RESET);
	set_state(t->b, IBV_QPS_RESET);
	connect_pair(t);
}

/* For a QP that will get no answer.  It must not be connected yet. */
void give_up_soon(struct end *e)
{
	e->attr.timeout = 10;	/* 4 ms */
	e->attr.retry_cnt = 1;
}

/* Two more QPs for the same traffic.  The responders share their PD, and any SRQ. */
struct test *second_pair(struct test *t)
{
	struct test *other = new_test(t->traffic);

	create_qp(t->b);
	other->b->pd = t->b->pd;
	other->b->init.srq = t->b->init.srq;
	return other;
}

/* Leaves alone the state that libibverbs has noted, which reach() goes on from. */
struct ibv_qp_attr query(struct end *e)
{
	enum ibv_qp_state noted = e->qp->state;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	check_ok(ibv_query_qp(e->qp, &attr, 2 * IBV_QP_DEST_QPN - 1, &init));
	e->qp->state = noted;
	return attr;
}

static void check_nothing_succeeded(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (cq && ibv_poll_cq(cq, 1, &wc) == 1)
		if (wc.status == IBV_WC_SUCCESS)
			fail("a request has succeeded that should not have, with opcode %d",
			     wc.opcode);
}

/* Every row ends with this: no byte has changed, and nothing has succeeded, unexpectedly. */
void check_ends(void)
{
	for (struct end *e = ends; e; e = e->next) {
		check_nothing_succeeded(e->init.send_cq);
		check_nothing_succeeded(e->init.recv_cq);
		if (e->buffer)
			check_buffer(e);
	}
}
