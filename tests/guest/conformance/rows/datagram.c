// SPDX-License-Identifier: GPL-2.0
/* UD QPs and address handles. */
#include "../conformance.h"

#define CREATE_AH	"ibv_create_ah(3)"
#define QKEYS		SPEC("Q_Keys")
#define CONTROLLED	BIT(31)

static uint32_t mtu_bytes(void)
{
	return 128 << hca.port.active_mtu;
}

static void longest(struct test *t)
{
	connect_pair(t);
	run(new_request(t->a, IBV_WR_SEND, mtu_bytes()));
}

static void too_long(struct test *t)
{
	struct request *r;

	connect_pair(t);
	r = new_request(t->a, IBV_WR_SEND, mtu_bytes() + 1);
	post_receive(r);
	expect_refusal_or_error(r);
}

static void source(struct test *t)
{
	struct ibv_wc wc;

	t->a->attr.ah_attr.sl = 5;
	wc = run(first_request(t));
	check_equal(!!(wc.wc_flags & IBV_WC_GRH), t->a->attr.ah_attr.is_global);
	if (is_infiniband())
		check(wc.slid == hca.port.lid && wc.sl == 5 && !wc.dlid_path_bits);
}

/* With RoCE v2 over IPv4 the room holds an IP header, which only reply() checks. */
static void grh(struct test *t)
{
	const struct ibv_grh *header;
	struct request *r;

	t->a->attr.ah_attr = own_address(true);
	t->a->attr.ah_attr.grh.traffic_class = 0x28;
	t->a->attr.ah_attr.grh.flow_label = 0x12345;
	t->a->attr.ah_attr.grh.hop_limit = 9;
	r = first_request(t);
	check(run(r).wc_flags & IBV_WC_GRH);
	if (!is_infiniband())
		return;
	header = (void *)memory_at(t->b, r->recv_sge[0].addr);
	check_equal(be32toh(header->version_tclass_flow), 0x62812345);
	check_equal(header->hop_limit, 9);
	check(!memcmp(&header->sgid, &hca.gid, sizeof(hca.gid)));
	check(!memcmp(&header->dgid, &hca.gid, sizeof(hca.gid)));
}

/* The argument says whether the request has a GRH. */
static void reply(struct test *t)
{
	struct request *r;
	struct ibv_wc wc;

	t->a->attr.ah_attr = own_address(t->arg);
	r = first_request(t);
	wc = run(r);
	t->b->ah = ibv_create_ah_from_wc(t->b->pd, &wc,
					 (void *)memory_at(t->b, r->recv_sge[0].addr),
					 hca.port_num);
	check(t->b->ah);
	run(new_request(t->b, IBV_WR_SEND, SMALL));
}

static void grh_in_own_sge(struct test *t)
{
	struct request *r;

	t->a->attr.ah_attr = own_address(t->arg);
	r = first_request(t);
	r->recv_sge[0].length = GRH_SIZE;
	r->recv_sge[1] = take_memory(t->b, length_of(r));
	r->recv.num_sge = 2;
	run(r);
}

static void wrong_qkey(struct test *t)
{
	struct request *lost = first_request(t);
	struct ibv_port_attr before, after;

	check_ok(ibv_query_port(hca.context, hca.port_num, &before));
	lost->wr.wr.ud.remote_qkey++;
	run_past_lost(lost, request(t));
	check_ok(ibv_query_port(hca.context, hca.port_num, &after));
	if (hca.attr.device_cap_flags & IBV_DEVICE_BAD_QKEY_CNTR)
		check(after.qkey_viol_cntr > before.qkey_viol_cntr ||
		      after.qkey_viol_cntr >= UINT16_MAX);
}

static void request_qkey(struct test *t)
{
	t->a->attr.qkey++;
	run(first_request(t));
}

/* With its top bit set, a request's Q_Key stands for the QP's own. */
static void own_qkey(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.wr.ud.remote_qkey = CONTROLLED;
	run(r);
}

static void changed_qkey(struct test *t)
{
	struct request *lost = first_request(t);

	t->b->attr.qkey++;
	check_ok(try_modify(t->b, IBV_QPS_RTS, IBV_QP_QKEY));
	run_past_lost(lost, request(t));
}

static void connected_destination(struct test *t)
{
	struct request *lost = first_request(t), *r;
	struct test *other = new_test(t->traffic);

	other->a->init.qp_type = IBV_QPT_UC;
	other->b->init.qp_type = IBV_QPT_UC;
	r = first_request(other);
	lost->wr.wr.ud.remote_qpn = other->b->qp->qp_num;
	run_past_lost(lost, r);
}

/* The LID is this port's.  RoCE has only the GID to find a port by, so there is no such case. */
static void wrong_gid(struct test *t)
{
	struct ibv_ah_attr address = own_address(true);
	struct request *lost = first_request(t);

	if (!is_infiniband())
		pass_as_refused();
	address.grh.dgid.raw[8] ^= 0x55;
	lost->wr.wr.ud.ah = ibv_create_ah(t->a->pd, &address);
	check(lost->wr.wr.ud.ah);
	run_past_lost(lost, request(t));
}

static void several_peers(struct test *t)
{
	struct test *other = new_test(t->traffic);

	run(first_request(t));
	reach(other->b, IBV_QPS_RTS);
	t->a->peer = other->b;
	run(request(t));
	other->b->peer = t->b;
	run(new_request(other->b, IBV_WR_SEND, SMALL));
}

static void ah_of_other_pd(struct test *t)
{
	struct request *r;

	t->a->ah = ibv_create_ah(pd_of(t->b), &t->a->attr.ah_attr);
	check(t->a->ah);
	r = first_request(t);
	post_receive(r);
	expect_refusal_or_error(r);
}

enum bad_field { BAD_PORT, BAD_GID_INDEX, BAD_SL, BAD_FLOW_LABEL, BAD_RATE };

static void bad_address(struct test *t)
{
	struct ibv_ah_attr address = own_address(true);

	if (t->arg == BAD_PORT)
		address.port_num = hca.attr.phys_port_cnt + 1;
	else if (t->arg == BAD_GID_INDEX)
		address.grh.sgid_index = UINT8_MAX;
	else if (t->arg == BAD_SL)
		address.sl = 16;
	else if (t->arg == BAD_FLOW_LABEL)
		address.grh.flow_label = BIT(20);
	else
		address.static_rate = UINT8_MAX;
	check(!ibv_create_ah(pd_of(t->a), &address));
}

const struct row datagram_rows[] = {
	{ "longest", SPEC("datagram length"), longest, UD_SEND, 0 },
	{ "too_long", SPEC("datagram length"), too_long, UD_SEND, 0 },
	{ "source", "ibv_poll_cq(3)", source, UD_SEND, 0 },
	{ "grh", "ibv_post_recv(3)", grh, UD_SEND, 0 },
	{ "grh_in_own_sge", "ibv_post_recv(3)", grh_in_own_sge, UD_SEND, true },
	{ "room_in_own_sge", "ibv_post_recv(3)", grh_in_own_sge, UD_SEND, false },
	{ "reply", "ibv_create_ah_from_wc(3)", reply, UD_SEND, false },
	{ "global_reply", "ibv_create_ah_from_wc(3)", reply, UD_SEND, true },
	{ "wrong_qkey", QKEYS, wrong_qkey, UD_SEND, 0 },
	{ "request_qkey", QKEYS, request_qkey, UD_SEND, 0 },
	{ "own_qkey", QKEYS, own_qkey, UD_SEND, 0 },
	{ "changed_qkey", QKEYS, changed_qkey, UD_SEND, 0 },
	{ "connected_destination", SPEC("packet validation"), connected_destination, UD_SEND, 0 },
	{ "wrong_gid", SPEC("packet validation"), wrong_gid, UD_SEND, 0 },
	{ "several_peers", "ibv_post_send(3)", several_peers, UD_SEND, 0 },
	{ "ah_of_other_pd", SPEC("protection domains"), ah_of_other_pd, UD_SEND, 0 },
	{ "bad_port", CREATE_AH, bad_address, 0, BAD_PORT },
	{ "bad_gid_index", CREATE_AH, bad_address, 0, BAD_GID_INDEX },
	{ "bad_sl", CREATE_AH, bad_address, 0, BAD_SL },
	{ "bad_flow_label", CREATE_AH, bad_address, 0, BAD_FLOW_LABEL },
	{ "bad_rate", CREATE_AH, bad_address, 0, BAD_RATE },
	{ }
};
