// SPDX-License-Identifier: GPL-2.0
/* Inline data is copied in the post, from any memory, and its L_Key is not checked. */
#include "../conformance.h"

#define POST_SEND	"ibv_post_send(3)"
#define MAX_INLINE	512
#define INLINED		(SENDS | RC_WRITE | UC_WRITE)

static struct request *first_inline(struct test *t)
{
	struct request *r;

	t->a->init.cap.max_inline_data = MAX_INLINE;
	r = first_request(t);
	r->wr.send_flags |= IBV_SEND_INLINE;
	return r;
}

/* Posts the request's bytes from unregistered memory with L_Key 0, and overwrites that. */
static void post_from_stack(struct request *r)
{
	uint8_t bytes[MAX_INLINE + SGES], *at = bytes;
	struct request copy = *r;

	for (int i = 0; i < r->wr.num_sge; i++) {
		memcpy(at, memory_at(r->from, r->sge[i].addr), r->sge[i].length);
		copy.sge[i] = (struct ibv_sge) { (uintptr_t)at, r->sge[i].length, 0 };
		at += r->sge[i].length + 1;
	}
	copy.wr.sg_list = copy.sge;
	copy.wr.send_flags |= IBV_SEND_INLINE;
	post_send(&copy);
	explicit_bzero(bytes, sizeof(bytes));
}

/* A queue's worth is posted at a time, so that most posts find others waiting. */
static void every_size(struct test *t)
{
	struct request *r[DEPTH];

	t->a->size = MAX_INLINE * MAX_INLINE;
	t->b->size = MAX_INLINE * MAX_INLINE;
	first_inline(t);
	for (uint32_t size = 1; size <= MAX_INLINE; size += DEPTH) {
		for (int i = 0; i < DEPTH; i++) {
			r[i] = new_request(t->a, t->traffic->opcode, size + i);
			post_receive(r[i]);
			post_from_stack(r[i]);
		}
		for (int i = 0; i < DEPTH; i++)
			finish(r[i]);
	}
}

static void registered_word(struct test *t)
{
	struct ibv_sge word = first_inline(t)->sge[0];
	struct request *r[8];

	word.length = TINY;
	for (size_t i = 0; i < ARRAY_SIZE(r); i++) {
		struct ibv_sge own;

		r[i] = new_request(t->a, t->traffic->opcode, TINY);
		own = r[i]->sge[0];
		store(t->a, word.addr, memory_at(t->a, own.addr), TINY);
		r[i]->sge[0] = word;
		r[i]->wr.send_flags |= IBV_SEND_INLINE;
		post(r[i]);
		r[i]->sge[0] = own;
	}
	for (size_t i = 0; i < ARRAY_SIZE(r); i++)
		finish(r[i]);
}

/* The argument is the number of SGEs. */
static void gathered(struct test *t)
{
	struct request *r = first_inline(t);

	split(t->a, r->sge, &r->wr.num_sge, t->arg);
	post_receive(r);
	post_from_stack(r);
	finish(r);
}

static void several_packets(struct test *t)
{
	struct request *r;

	t->a->attr.path_mtu = IBV_MTU_256;
	t->b->attr.path_mtu = IBV_MTU_256;
	first_inline(t);
	r = new_request(t->a, t->traffic->opcode, MAX_INLINE - 1);
	post_receive(r);
	post_from_stack(r);
	finish(r);
}

static void sent_again(struct test *t)
{
	struct request *r = first_inline(t);

	post_from_stack(r);
	expect_no_completion(t->a);
	post_receive(r);
	finish(r);
}

static void held_in_sqd(struct test *t)
{
	struct request *r = first_inline(t);

	drain(t->a);
	post_receive(r);
	post_from_stack(r);
	expect_no_completion(t->a);
	set_state(t->a, IBV_QPS_RTS);
	finish(r);
}

static void among_others(struct test *t)
{
	struct request *r[DEPTH];

	first_inline(t);
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < DEPTH; i++) {
			r[i] = request(t);
			post_receive(r[i]);
			if (i % 3 == round)
				post_from_stack(r[i]);
			else
				post_send(r[i]);
		}
		for (int i = 0; i < DEPTH; i++)
			finish(r[i]);
	}
}

/* The argument is the capacity that the QP asks for. */
static void capacity(struct test *t)
{
	uint32_t *granted = &t->a->init.cap.max_inline_data;
	struct request *r;

	*granted = t->arg;
	connect_pair(t);
	check(*granted >= (uint32_t)t->arg);
	r = new_request(t->a, t->traffic->opcode, *granted);
	r->wr.send_flags |= IBV_SEND_INLINE;
	run(r);
	r = new_request(t->a, t->traffic->opcode, *granted + 1);
	r->wr.send_flags |= IBV_SEND_INLINE;
	split(t->a, r->sge, &r->wr.num_sge, 2);
	check(try_post_send(r));
	run(request(t));
}

static void not_for_fetching(struct test *t)
{
	expect_refusal_or_error(first_inline(t));
}

const struct row inline_rows[] = {
	{ "every_size", POST_SEND, every_size, INLINED, 0 },
	{ "registered_word", POST_SEND, registered_word, INLINED, 0 },
	{ "gathered", POST_SEND, gathered, RC_SEND_IMM | RC_WRITE_IMM | UD_SEND_IMM, SGES },
	{ "no_bytes", POST_SEND, gathered, 0, 0 },
	{ "several_packets", POST_SEND, several_packets, RC_SEND | UC_WRITE_IMM, 0 },
	{ "sent_again", POST_SEND, sent_again, RC_SEND | RC_WRITE_IMM, 0 },
	{ "held_in_sqd", POST_SEND, held_in_sqd, SENDS, 0 },
	{ "among_others", POST_SEND, among_others, RC_SEND | UD_SEND, 0 },
	{ "capacity", "ibv_create_qp(3)", capacity, RC_SEND | UD_SEND, 64 },
	{ "capacity_of_512", "ibv_create_qp(3)", capacity, 0, MAX_INLINE },
	{ "least_capacity", "ibv_create_qp(3)", capacity, 0, 0 },
	{ "not_for_fetching", POST_SEND, not_for_fetching, RC_READ | RC_FETCH_ADD, 0 },
	{ }
};
