// SPDX-License-Identifier: GPL-2.0
/* A QP's attributes: which a transition takes, and that each has its effect. */
#include <stddef.h>

#include "../conformance.h"

#define MODIFY		"ibv_modify_qp(3)"
#define TRANSITIONS	SPEC("QP state transitions")
#define PSN_MASK	0xffffff
/* One byte of the attributes, and the state that needs it, as a row's argument. */
#define BYTE_FOR(state, field)	((state) << 16 | offsetof(struct ibv_qp_attr, field))

static void expect_refused(struct end *e, enum ibv_qp_state state, int mask)
{
	enum ibv_qp_state before = query(e).qp_state;

	if (!try_modify(e, state, mask))
		fail("state %d to %d with mask %#x has been accepted", before, state, mask);
	check_equal(query(e).qp_state, before);
}

static void missing_attribute(struct test *t)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		int mask = required_mask(t->a, state);

		reach(t->a, state - 1);
		for (int bit = 1; bit <= mask; bit <<= 1)
			if (mask & bit)
				expect_refused(t->a, state, mask & ~bit);
	}
	run(first_request(t));
}

static void foreign_attribute(struct test *t)
{
	bool ud = t->traffic->type == IBV_QPT_UD;

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		reach(t->a, state - 1);
		expect_refused(t->a, state,
			       required_mask(t->a, state) | (ud ? IBV_QP_RQ_PSN : IBV_QP_QKEY));
	}
	reach(t->a, IBV_QPS_RTS);
	expect_refused(t->a, IBV_QPS_RTS, IBV_QP_SQ_PSN);
	expect_refused(t->a, IBV_QPS_RTS, IBV_QP_PATH_MTU);
	run(first_request(t));
}

static void illegal_transitions(struct test *t)
{
	static const unsigned int illegal[] = {
		[IBV_QPS_RESET] = BIT(IBV_QPS_RTR) | BIT(IBV_QPS_RTS) | BIT(IBV_QPS_SQD),
		[IBV_QPS_INIT] = BIT(IBV_QPS_RTS) | BIT(IBV_QPS_SQD),
		[IBV_QPS_RTR] = BIT(IBV_QPS_INIT) | BIT(IBV_QPS_RTR) | BIT(IBV_QPS_SQD),
		[IBV_QPS_RTS] = BIT(IBV_QPS_INIT) | BIT(IBV_QPS_RTR),
		[IBV_QPS_SQD] = BIT(IBV_QPS_INIT) | BIT(IBV_QPS_RTR),
		[IBV_QPS_ERR] = BIT(IBV_QPS_INIT) | BIT(IBV_QPS_RTR) | BIT(IBV_QPS_RTS) |
				BIT(IBV_QPS_SQD),
	};

	for (enum ibv_qp_state from = 0; from <= IBV_QPS_ERR; from++) {
		if (!illegal[from])
			continue;
		reach(t->a, from);
		for (enum ibv_qp_state to = 0; to <= IBV_QPS_UNKNOWN; to++)
			if ((illegal[from] | BIT(IBV_QPS_SQE) | BIT(IBV_QPS_UNKNOWN)) & BIT(to))
				expect_refused(t->a, to, required_mask(t->a, to));
	}
}

/* No device has room for 255 in any of these bytes. */
static void bad_value(struct test *t)
{
	uint8_t *byte = (uint8_t *)&t->a->attr + (t->arg & 0xffff), good = *byte;
	enum ibv_qp_state state = t->arg >> 16;

	reach(t->a, state - 1);
	*byte = UINT8_MAX;
	expect_refused(t->a, state, required_mask(t->a, state));
	*byte = good;
	run(first_request(t));
}

static void bad_pkey_index(struct test *t)
{
	create_qp(t->a);
	t->a->attr.pkey_index = hca.port.pkey_tbl_len;
	expect_refused(t->a, IBV_QPS_INIT, required_mask(t->a, IBV_QPS_INIT));
}

static void bad_dest_qpn(struct test *t)
{
	reach(t->a, IBV_QPS_INIT);
	t->a->attr.dest_qp_num = BIT(24) | t->a->qp->qp_num;
	expect_refused(t->a, IBV_QPS_RTR, required_mask(t->a, IBV_QPS_RTR));
}

static void bad_alt_timeout(struct test *t)
{
	connect_pair(t);
	t->a->attr.alt_ah_attr = t->a->attr.ah_attr;
	t->a->attr.alt_port_num = hca.port_num;
	t->a->attr.alt_timeout = 32;
	expect_refused(t->a, IBV_QPS_RTS, IBV_QP_ALT_PATH);
}

static void refusal_changes_nothing(struct test *t)
{
	connect_pair(t);
	t->b->attr.qp_access_flags = 0;
	t->b->attr.min_rnr_timer = 1;
	expect_refused(t->b, IBV_QPS_RTS,
		       IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_DEST_QPN);
	check(query(t->b).min_rnr_timer != 1);
	run(request(t));
}

static void queried(struct test *t)
{
	struct ibv_qp_attr *set = &t->a->attr, got;

	set->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	set->path_mtu = IBV_MTU_512;
	set->max_dest_rd_atomic = 2;
	set->retry_cnt = 5;
	set->rnr_retry = 3;
	set->ah_attr.sl = 2;
	connect_pair(t);
	got = query(t->a);
	check(got.qp_state == IBV_QPS_RTS && got.port_num == hca.port_num && !got.pkey_index);
	check_equal(got.sq_psn, set->sq_psn);
	if (t->traffic->type == IBV_QPT_UD) {
		check_equal(got.qkey, QKEY);
		return;
	}
	check_equal(got.rq_psn, set->rq_psn);
	check_equal(got.dest_qp_num, t->b->qp->qp_num);
	check_equal(got.path_mtu, set->path_mtu);
	check_equal(got.qp_access_flags & REMOTE_ACCESS, set->qp_access_flags);
	check_equal(got.ah_attr.is_global, set->ah_attr.is_global);
	if (is_infiniband())
		check(got.ah_attr.dlid == hca.port.lid && got.ah_attr.sl == set->ah_attr.sl);
	if (t->traffic->type == IBV_QPT_UC)
		return;
	check_equal(got.max_rd_atomic, set->max_rd_atomic);
	check_equal(got.max_dest_rd_atomic, set->max_dest_rd_atomic);
	check_equal(got.min_rnr_timer, set->min_rnr_timer);
	check_equal(got.timeout, set->timeout);
	check_equal(got.retry_cnt, set->retry_cnt);
	check_equal(got.rnr_retry, set->rnr_retry);
}

static void access_granted_later(struct test *t)
{
	t->b->attr.qp_access_flags = 0;
	connect_pair(t);
	t->b->attr.qp_access_flags = REMOTE_ACCESS;
	check_ok(try_modify(t->b, IBV_QPS_RTS, IBV_QP_ACCESS_FLAGS));
	run(request(t));
}

static void every_mtu(struct test *t)
{
	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= hca.port.active_mtu; mtu++) {
		t->a->attr.path_mtu = mtu;
		t->b->attr.path_mtu = mtu;
		reconnect_pair(t);
		t->a->used = 0;
		t->b->used = 0;
		run(new_request(t->a, t->traffic->opcode, (256 << mtu) + 1));
	}
}

static void mtus_differ(struct test *t)
{
	struct request *r;

	t->a->attr.path_mtu = IBV_MTU_256;
	connect_pair(t);
	r = post(new_request(t->a, t->traffic->opcode, 1000));
	expect_send(r, IBV_WC_REM_INV_REQ_ERR);
}

static void psn_wraps(struct test *t)
{
	t->a->attr.sq_psn = PSN_MASK;
	t->b->attr.rq_psn = PSN_MASK;
	run(first_request(t));
	run(request(t));
}

static void psn_has_24_bits(struct test *t)
{
	psn_wraps(t);
	check_equal(query(t->a).sq_psn, 1);
	check_equal(query(t->b).rq_psn, 1);
}

static void global_route(struct test *t)
{
	t->a->attr.ah_attr = own_address(true);
	t->b->attr.ah_attr = own_address(true);
	run(first_request(t));
}

const struct row modify_rows[] = {
	{ "missing_attribute", MODIFY, missing_attribute, SENDS, 0 },
	{ "foreign_attribute", TRANSITIONS, foreign_attribute, SENDS, 0 },
	{ "illegal_transitions", TRANSITIONS, illegal_transitions, SENDS, 0 },
	{ "bad_port", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_INIT, port_num) },
	{ "bad_mtu", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTR, path_mtu) },
	{ "bad_sl", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTR, ah_attr.sl) },
	{ "bad_path_port", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTR, ah_attr.port_num) },
	{ "bad_rnr_timer", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTR, min_rnr_timer) },
	{ "bad_dest_rd_atomic", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTR, max_dest_rd_atomic) },
	{ "bad_rd_atomic", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTS, max_rd_atomic) },
	{ "bad_timeout", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTS, timeout) },
	{ "bad_retry_count", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTS, retry_cnt) },
	{ "bad_rnr_retry", MODIFY, bad_value, 0, BYTE_FOR(IBV_QPS_RTS, rnr_retry) },
	{ "bad_pkey_index", MODIFY, bad_pkey_index, 0, 0 },
	{ "bad_dest_qpn", MODIFY, bad_dest_qpn, 0, 0 },
	{ "bad_alt_timeout", MODIFY, bad_alt_timeout, 0, 0 },
	{ "refusal_changes_nothing", MODIFY, refusal_changes_nothing, RC_WRITE, 0 },
	{ "queried", "ibv_query_qp(3)", queried, SENDS, 0 },
	{ "access_granted_later", MODIFY, access_granted_later, RC_READ | UC_WRITE, 0 },
	{ "every_mtu", MODIFY, every_mtu, RC_SEND | RC_READ | UC_WRITE, 0 },
	{ "mtus_differ", SPEC("payload length"), mtus_differ, 0, 0 },
	{ "psn_wraps", SPEC("PSNs"), psn_wraps, RC_SEND_LARGE | RC_LARGE_RDMA | UC_SEND_LARGE, 0 },
	{ "psn_has_24_bits", SPEC("PSNs"), psn_has_24_bits, 0, 0 },
	{ "global_route", MODIFY, global_route, RC_SEND | UC_SEND | RC_LARGE_RDMA, 0 },
	{ }
};
