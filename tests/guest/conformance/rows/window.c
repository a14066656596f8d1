// SPDX-License-Identifier: GPL-2.0
/* Memory windows: what they open to a peer, and each way in which that ends. */
#include "../conformance.h"

#define ALLOC_MW	"ibv_alloc_mw(3)"
#define BIND_MW		"ibv_bind_mw(3)"
#define WINDOWS		SPEC("memory windows")
#define ACCESSES	(RC_WRITE | RC_LARGE_RDMA)
/* The MR itself gives peers no access. */
#define BINDABLE	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

/* Most rows have one of these as their argument.  The last posts through ibv_wr_*(). */
enum kind { TYPE_1, TYPE_2, TYPE_2_BUILT };

/* A window of b's, and a request of a's for the memory that it is to cover. */
struct window {
	struct test *t;
	struct ibv_mw *mw;
	struct ibv_mw_bind_info info;
	uint32_t rkey;
	struct request *r;
};

static struct window new_window(struct test *t, enum kind kind)
{
	int flags = kind == TYPE_1 ? IBV_DEVICE_MEM_WINDOW :
				     IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	struct window w = { .t = t };

	w.mw = ibv_alloc_mw(pd_of(t->b), kind == TYPE_1 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
	refused_if(!w.mw && !(hca.attr.device_cap_flags & flags));
	check(w.mw && (hca.attr.device_cap_flags & flags) && hca.attr.max_mw);
	if (kind == TYPE_2_BUILT)
		extend(t->b, IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV);
	w.r = first_request(t);
	w.rkey = w.mw->rkey;
	w.info = (struct ibv_mw_bind_info) {
		register_range(t->b, t->b->iova, t->b->size, BINDABLE),
		w.r->recv_sge[0].addr, length_of(w.r), REMOTE_ACCESS
	};
	return w;
}

static struct request *post_either_way(struct request *r)
{
	if (!r->from->send_ops)
		return post(r);
	build_and_post(r, SET_SGE);
	return r;
}

/* Posts a bind on b's QP, and notes the key that it gives. */
static struct request *post_bind(struct window *w)
{
	struct request *r = new_request(w->t->b, IBV_WR_BIND_MW, 0);
	struct ibv_mw_bind bind = { r->wr.wr_id, r->wr.send_flags, w->info };

	if (w->mw->type == IBV_MW_TYPE_1) {
		check_ok(ibv_bind_mw(w->t->b->qp, w->mw, &bind));
		check(w->mw->rkey != w->rkey);
		w->rkey = w->mw->rkey;
		return r;
	}
	w->rkey = ibv_inc_rkey(w->rkey);
	r->wr.num_sge = 0;
	r->wr.imm_data = 0;
	r->wr.bind_mw.mw = w->mw;
	r->wr.bind_mw.rkey = w->rkey;
	r->wr.bind_mw.bind_info = w->info;
	return post_either_way(r);
}

static struct request *post_invalidate(struct end *e, uint32_t rkey)
{
	struct request *r = new_request(e, IBV_WR_LOCAL_INV, 0);

	r->wr.num_sge = 0;
	r->wr.invalidate_rkey = rkey;
	return post_either_way(r);
}

/* Returns the window's request, aimed at its latest key. */
static struct request *through(struct window *w)
{
	if (is_atomic(w->r))
		w->r->wr.wr.atomic.rkey = w->rkey;
	else
		w->r->wr.wr.rdma.rkey = w->rkey;
	return w->r;
}

/* Binds a window, and uses it once.  Its memory is then changed, so that a second use shows. */
static struct window open_window(struct test *t, enum kind kind)
{
	struct window w = new_window(t, kind);

	finish(post_bind(&w));
	run(through(&w));
	store(t->b, w.info.addr, "changed", TINY);
	return w;
}

static void expect_closed(struct window *w)
{
	expect_send(post(through(w)), IBV_WC_REM_ACCESS_ERR);
}

static void transfer(struct test *t)
{
	open_window(t, t->arg);
}

/* The argument is the window's offset in its MR's buffer, beyond the usual one. */
static void zero_based(struct test *t)
{
	struct window w = new_window(t, TYPE_2);
	struct request copy;

	w.info.addr -= t->arg;
	w.info.length += t->arg;
	w.info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	finish(post_bind(&w));
	copy = *through(&w);
	copy.wr.wr.rdma.remote_addr = t->arg;
	post(&copy);
	finish(w.r);
}

static void mr_with_iova(struct test *t)
{
	fill_buffer(t->b);
	t->b->iova = 1UL << 40;
	open_window(t, t->arg);
}

/* The argument is the flaw, which the MR does not have. */
static void outside(struct test *t)
{
	struct window w = new_window(t, TYPE_1);

	w.info.addr += t->arg == BEFORE_START;
	w.info.length -= t->arg == PAST_END;
	if (t->arg == NO_ACCESS)
		w.info.mw_access_flags = IBV_ACCESS_REMOTE_ATOMIC;
	finish(post_bind(&w));
	expect_closed(&w);
	if (t->arg == PAST_END)
		allow_partial_data(w.r);
}

static void never_bound(struct test *t)
{
	struct window w = new_window(t, t->arg);

	expect_closed(&w);
}

static void no_lkey(struct test *t)
{
	struct window w = open_window(t, t->arg);
	struct request *r = new_request(t->b, IBV_WR_RDMA_READ, TINY);

	r->sge[0] = (struct ibv_sge) { w.info.addr, TINY, w.rkey };
	expect_send(post(r), IBV_WC_LOC_PROT_ERR);
}

static void other_qp(struct test *t)
{
	struct window w = open_window(t, t->arg);
	struct test *other = second_pair(t);

	other->a->pd = t->a->pd;
	other->a->init.send_cq = t->a->init.send_cq;
	connect_pair(other);
	t->a->qp = other->a->qp;
	if (t->arg == TYPE_1)
		run(through(&w));
	else
		expect_closed(&w);
}

static void other_pd(struct test *t)
{
	struct window w = open_window(t, TYPE_1);
	struct request *r = first_request(new_test(t->traffic));

	r->wr.wr.rdma = through(&w)->wr.wr.rdma;
	expect_send(post(r), IBV_WC_REM_ACCESS_ERR);
}

/* The new key opens the new place, and the old key nothing. */
static void bind_again(struct test *t)
{
	struct window old = open_window(t, t->arg), w = old;

	if (t->arg != TYPE_1)
		finish(post_invalidate(t->b, w.rkey));
	w.r = request(t);
	w.info.addr = w.r->recv_sge[0].addr;
	finish(post_bind(&w));
	run(through(&w));
	store(t->b, w.info.addr, "changed", TINY);
	w.rkey = old.rkey;
	expect_closed(&w);
}

/* The argument says whether the peer then tries the key that the bind gave. */
static void unbind(struct test *t)
{
	struct window old = open_window(t, TYPE_1), w = old;

	w.info.length = 0;
	finish(post_bind(&w));
	expect_closed(t->arg ? &w : &old);
}

static void local_invalidate(struct test *t)
{
	struct window w = open_window(t, t->arg);

	finish(post_invalidate(t->b, w.rkey));
	expect_closed(&w);
}

static void invalidate_by_other_qp(struct test *t)
{
	struct window w = open_window(t, TYPE_2);
	struct test *other = second_pair(t);

	connect_pair(other);
	finish(post_invalidate(other->b, w.rkey));
	expect_closed(&w);
}

static struct request *post_send_invalidate(struct window *w)
{
	struct request *r = new_request(w->t->a, IBV_WR_SEND_WITH_INV, w->t->traffic->length);

	r->wr.invalidate_rkey = w->rkey;
	return post_either_way(r);
}

static void remote_invalidate(struct test *t)
{
	struct window w;

	if (t->arg == TYPE_2_BUILT)
		extend(t->a, IBV_QP_EX_WITH_SEND_WITH_INV);
	w = open_window(t, t->arg);
	finish(post_send_invalidate(&w));
	expect_closed(&w);
	check_ok(ibv_dereg_mr(w.info.mr));
}

/* The argument says whether it is the peer that tries. */
static void type_1_stays(struct test *t)
{
	struct window w = open_window(t, TYPE_1);
	struct request *r = t->arg ? post_send_invalidate(&w) : post_invalidate(t->b, w.rkey);

	check(await_completion(r->from->init.send_cq).status != IBV_WC_SUCCESS);
	leave_undefined(r->to, r->recv_sge[0].addr, r->recv_sge[0].length);
	reconnect_pair(t);
	run(through(&w));
}

static void mr_is_not_invalidated(struct test *t)
{
	struct window w = new_window(t, TYPE_2);

	post_invalidate(t->b, t->b->mr->rkey);
	check(await_completion(t->b->init.send_cq).status != IBV_WC_SUCCESS);
	reconnect_pair(t);
	run(w.r);
}

static void deallocate(struct test *t)
{
	struct window w = open_window(t, t->arg);

	check_ok(ibv_dealloc_mw(w.mw));
	expect_closed(&w);
}

static void holds_its_mr(struct test *t)
{
	struct window w = open_window(t, t->arg);

	check(ibv_dereg_mr(w.info.mr));
	check(ibv_rereg_mr(w.info.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0));
	run(through(&w));
	check_ok(ibv_dealloc_mw(w.mw));
	check_ok(ibv_dereg_mr(w.info.mr));
}

/* A peer may use the key as soon as a message that was posted after the bind has told it. */
static void send_follows_bind(struct test *t)
{
	struct window w = new_window(t, t->arg);
	struct request *message = new_request(t->b, IBV_WR_SEND, TINY), *bind;

	post_receive(message);
	bind = post_bind(&w);
	post_send(message);
	expect_receive(message, IBV_WC_SUCCESS);
	model_request(message);
	run(through(&w));
	finish(bind);
	expect_send(message, IBV_WC_SUCCESS);
}

/* The bind fails, and so does its QP. */
static void expect_bad_bind(struct window *w)
{
	expect_send(post_bind(w), IBV_WC_MW_BIND_ERR);
	await_state(w->t->b, IBV_QPS_ERR);
}

/* The argument is all the access that the MR has. */
static void mr_forbids(struct test *t)
{
	struct window w = new_window(t, TYPE_2);

	w.info.mr = register_range(t->b, t->b->iova, t->b->size, t->arg);
	expect_bad_bind(&w);
}

/* The argument is the flaw. */
static void mr_does_not_fit(struct test *t)
{
	struct window w = new_window(t, TYPE_2);

	if (t->arg == OTHER_PD)
		w.info.mr = ibv_reg_mr(ibv_alloc_pd(hca.context), t->b->buffer, t->b->size, BINDABLE);
	else
		w.info.mr = register_range(t->b, w.info.addr + (t->arg == BEFORE_START),
					   w.info.length - (t->arg == PAST_END), BINDABLE);
	check(w.info.mr);
	expect_bad_bind(&w);
}

static void window_of_other_pd(struct test *t)
{
	struct window w = new_window(t, TYPE_2);

	w.mw = ibv_alloc_mw(ibv_alloc_pd(hca.context), IBV_MW_TYPE_2);
	check(w.mw);
	w.rkey = w.mw->rkey;
	expect_bad_bind(&w);
	check_equal(ibv_dealloc_pd(w.mw->pd), EBUSY);
}

static void still_bound(struct test *t)
{
	struct window old = open_window(t, TYPE_2), w = old;

	expect_bad_bind(&w);
	reconnect_pair(t);
	run(through(&old));
}

static void type_2_of_no_bytes(struct test *t)
{
	struct window w = new_window(t, TYPE_2);

	w.info.length = 0;
	expect_bad_bind(&w);
}

static void type_1_is_not_posted(struct test *t)
{
	struct window w = new_window(t, TYPE_1);
	struct request *r = new_request(t->b, IBV_WR_BIND_MW, 0);

	r->wr.bind_mw.mw = w.mw;
	r->wr.bind_mw.rkey = ibv_inc_rkey(w.rkey);
	r->wr.bind_mw.bind_info = w.info;
	expect_refusal_or_error(r);
}

const struct row window_rows[] = {
	{ "type_1", BIND_MW, transfer, RC_REMOTE | UC_WRITE, TYPE_1 },
	{ "type_2", ALLOC_MW, transfer, RC_REMOTE | RC_CMP_SWAP | UC_WRITE_LARGE, TYPE_2 },
	{ "type_2_built", "ibv_wr_post(3)", transfer, RC_WRITE | UC_WRITE, TYPE_2_BUILT },
	{ "zero_based", WINDOWS, zero_based, ACCESSES, TINY },
	{ "mr_with_iova", WINDOWS, mr_with_iova, RC_LARGE_RDMA, TYPE_2 },
	{ "before_start", WINDOWS, outside, ACCESSES, BEFORE_START },
	{ "past_end", WINDOWS, outside, ACCESSES, PAST_END },
	{ "no_access", WINDOWS, outside, ACCESSES, NO_ACCESS },
	{ "never_bound_1", ALLOC_MW, never_bound, RC_WRITE, TYPE_1 },
	{ "never_bound_2", ALLOC_MW, never_bound, RC_READ, TYPE_2 },
	{ "no_lkey", WINDOWS, no_lkey, RC_WRITE, TYPE_1 },
	{ "other_qp_1", WINDOWS, other_qp, RC_WRITE, TYPE_1 },
	{ "other_qp_2", WINDOWS, other_qp, RC_WRITE, TYPE_2 },
	{ "other_pd", WINDOWS, other_pd, RC_WRITE, 0 },
	{ "bind_again_1", BIND_MW, bind_again, ACCESSES, TYPE_1 },
	{ "bind_again_2", ALLOC_MW, bind_again, ACCESSES, TYPE_2 },
	{ "unbind_old_key", ALLOC_MW, unbind, RC_WRITE, false },
	{ "unbind_new_key", ALLOC_MW, unbind, RC_WRITE, true },
	{ "local_invalidate", ALLOC_MW, local_invalidate, ACCESSES, TYPE_2 },
	{ "local_invalidate_built", "ibv_wr_post(3)", local_invalidate, RC_WRITE, TYPE_2_BUILT },
	{ "invalidate_by_other_qp", WINDOWS, invalidate_by_other_qp, RC_WRITE, 0 },
	{ "remote_invalidate", ALLOC_MW, remote_invalidate, ACCESSES, TYPE_2 },
	{ "remote_invalidate_built", "ibv_wr_post(3)", remote_invalidate, RC_WRITE, TYPE_2_BUILT },
	{ "type_1_stays_for_owner", WINDOWS, type_1_stays, RC_WRITE, false },
	{ "type_1_stays_for_peer", WINDOWS, type_1_stays, RC_WRITE, true },
	{ "mr_is_not_invalidated", WINDOWS, mr_is_not_invalidated, RC_WRITE, 0 },
	{ "deallocate_1", ALLOC_MW, deallocate, RC_WRITE, TYPE_1 },
	{ "deallocate_2", ALLOC_MW, deallocate, RC_READ_LARGE, TYPE_2 },
	{ "holds_its_mr_1", ALLOC_MW, holds_its_mr, RC_WRITE, TYPE_1 },
	{ "holds_its_mr_2", ALLOC_MW, holds_its_mr, RC_WRITE, TYPE_2 },
	{ "send_follows_bind_1", BIND_MW, send_follows_bind, RC_WRITE, TYPE_1 },
	{ "send_follows_bind_2", BIND_MW, send_follows_bind, RC_READ, TYPE_2 },
	{ "mr_not_bindable", WINDOWS, mr_forbids, RC_WRITE, FULL_ACCESS },
	{ "mr_not_writable", WINDOWS, mr_forbids, RC_WRITE, IBV_ACCESS_MW_BIND },
	{ "mr_starts_later", WINDOWS, mr_does_not_fit, RC_WRITE, BEFORE_START },
	{ "mr_ends_sooner", WINDOWS, mr_does_not_fit, RC_WRITE, PAST_END },
	{ "mr_of_other_pd", WINDOWS, mr_does_not_fit, RC_WRITE, OTHER_PD },
	{ "window_of_other_pd", WINDOWS, window_of_other_pd, RC_WRITE, 0 },
	{ "still_bound", WINDOWS, still_bound, RC_WRITE, 0 },
	{ "type_2_of_no_bytes", WINDOWS, type_2_of_no_bytes, RC_WRITE, 0 },
	{ "type_1_is_not_posted", BIND_MW, type_1_is_not_posted, RC_WRITE, 0 },
	{ }
};
