// SPDX-License-Identifier: GPL-2.0
/* Automatic path migration.  The alternate path is through the same port, with another SL. */
#include "../conformance.h"

#define MIGRATION	SPEC("automatic path migration")
#define ALT_SL		3
#define ALT_TIMEOUT	19

static void describe_alternate(struct end *e)
{
	e->attr.alt_ah_attr = own_address(false);
	e->attr.alt_ah_attr.sl = ALT_SL;
	e->attr.alt_port_num = hca.port_num;
	e->attr.alt_timeout = ALT_TIMEOUT;
}

static void load(struct end *e)
{
	int err;

	e->attr.path_mig_state = IBV_MIG_REARM;
	err = try_modify(e, IBV_QPS_RTS, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE);
	if (err && !(hca.attr.device_cap_flags & IBV_DEVICE_AUTO_PATH_MIG))
		pass_as_refused();
	check_ok(err);
}

/* A QP is armed once it has heard from a peer that has an alternate path too. */
static void arm_as_described(struct test *t)
{
	connect_pair(t);
	load(t->a);
	load(t->b);
	run(new_request(t->a, IBV_WR_SEND, TINY));
	run(new_request(t->b, IBV_WR_SEND, TINY));
	check_equal(query(t->a).path_mig_state, IBV_MIG_ARMED);
	check_equal(query(t->b).path_mig_state, IBV_MIG_ARMED);
}

static void arm(struct test *t)
{
	describe_alternate(t->a);
	describe_alternate(t->b);
	arm_as_described(t);
}

static void migrate(struct end *e)
{
	e->attr.path_mig_state = IBV_MIG_MIGRATED;
	check_ok(try_modify(e, IBV_QPS_RTS, IBV_QP_PATH_MIG_STATE));
}

static void expect_migrated(struct end *e)
{
	await_event(IBV_EVENT_PATH_MIG, e->qp);
	check_equal(query(e).path_mig_state, IBV_MIG_MIGRATED);
	check_equal(query(e).ah_attr.sl, ALT_SL);
}

static void queried(struct test *t)
{
	struct ibv_qp_attr got;

	arm(t);
	got = query(t->a);
	check(got.alt_ah_attr.sl == ALT_SL && got.alt_port_num == hca.port_num);
	check_equal(got.alt_timeout, ALT_TIMEOUT);
}

static void on_request(struct test *t)
{
	arm(t);
	migrate(t->a);
	run(request(t));
	expect_migrated(t->a);
	expect_migrated(t->b);
}

static void alt_timeout(struct test *t)
{
	on_request(t);
	check_equal(query(t->a).timeout, ALT_TIMEOUT);
	check_equal(query(t->b).timeout, ALT_TIMEOUT);
}

static void again(struct test *t)
{
	on_request(t);
	on_request(t);
}

/* The responder expects the migrated packets from another LID. */
static void mismatch(struct test *t)
{
	describe_alternate(t->a);
	describe_alternate(t->b);
	t->b->attr.alt_ah_attr.dlid ^= 0x4000;
	arm_as_described(t);
	migrate(t->a);
	post(request(t));
	await_event(IBV_EVENT_PATH_MIG_ERR, t->b->qp);
	check_equal(query(t->b).path_mig_state, IBV_MIG_ARMED);
}

const struct row migration_rows[] = {
	{ "queried", "ibv_query_qp(3)", queried, 0, 0 },
	{ "on_request", MIGRATION, on_request, RC_SEND | RC_LARGE_RDMA | UC_SEND, 0 },
	{ "alt_timeout", MIGRATION, alt_timeout, 0, 0 },
	{ "again", MIGRATION, again, 0, 0 },
	{ "mismatch", MIGRATION, mismatch, 0, 0 },
	{ }
};
