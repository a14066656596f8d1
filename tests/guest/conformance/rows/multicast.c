// SPDX-License-Identifier: GPL-2.0
/* Multicast groups.  A port delivers to its own QPs without a join at the subnet manager. */
#include <netinet/in.h>
#include <unistd.h>

#include "../conformance.h"

#define ATTACH		"ibv_attach_mcast(3)"
#define GROUP_LID	0xc123
#define GROUP_QPN	0xffffff

/* Rows that run at once have different groups. */
static union ibv_gid group(void)
{
	union ibv_gid gid = { .raw = { 0xff, 0x12, 0x76, 0x68 } };

	gid.global.interface_id = htobe64(getpid());
	/* A RoCE port with an IPv4 address reaches only IPv4 groups. */
	if (IN6_IS_ADDR_V4MAPPED(hca.gid.raw)) {
		gid.global.subnet_prefix = 0;
		gid.global.interface_id |= htobe64(0xffffef000000);
	}
	return gid;
}

static int attach(struct end *e)
{
	union ibv_gid gid = group();

	create_qp(e);
	return ibv_attach_mcast(e->qp, &gid, GROUP_LID);
}

static int detach(struct end *e)
{
	union ibv_gid gid = group();

	return ibv_detach_mcast(e->qp, &gid, GROUP_LID);
}

static struct request *group_request(struct test *t)
{
	struct ibv_ah_attr address = own_address(true);
	struct request *r = first_request(t);

	address.dlid = GROUP_LID;
	address.grh.dgid = group();
	r->wr.wr.ud.ah = ibv_create_ah(t->a->pd, &address);
	check(r->wr.wr.ud.ah);
	r->wr.wr.ud.remote_qpn = GROUP_QPN;
	return r;
}

static void each_member(struct test *t)
{
	struct test *other = second_pair(t);
	struct request *r, *copy;

	other->a = t->a;
	r = group_request(t);
	t->a->peer = other->b;
	copy = first_request(other);
	copy->sge[0] = r->sge[0];
	copy->wr.send_flags = 0;
	check_ok(attach(t->b));
	check_ok(attach(other->b));
	post_receive(copy);
	check(run(r).wc_flags & IBV_WC_GRH);
	finish(copy);
}

static void one_copy(struct test *t)
{
	struct request *r = group_request(t), *next = request(t);

	check_ok(attach(t->b));
	check_ok(attach(t->b));
	post_receive(r);
	post_receive(next);
	post_send(r);
	finish(r);
	expect_no_completion(t->b);
}

static void detached(struct test *t)
{
	struct request *lost = group_request(t);

	check_ok(attach(t->b));
	check_ok(detach(t->b));
	check(detach(t->b));
	run_past_lost(lost, request(t));
}

static void attach_in_reset(struct test *t)
{
	check_ok(attach(t->b));
	run(group_request(t));
}

static void holds_qp(struct test *t)
{
	connect_pair(t);
	check_ok(attach(t->b));
	check(ibv_destroy_qp(t->b->qp));
	check_ok(detach(t->b));
	check_ok(ibv_destroy_qp(t->b->qp));
}

static void only_datagrams(struct test *t)
{
	connect_pair(t);
	check(attach(t->b));
}

static void unicast_address(struct test *t)
{
	union ibv_gid gid = group();

	connect_pair(t);
	check(ibv_attach_mcast(t->b->qp, &hca.gid, GROUP_LID));
	if (is_infiniband())
		check(ibv_attach_mcast(t->b->qp, &gid, hca.port.lid));
}

const struct row multicast_rows[] = {
	{ "each_member", ATTACH, each_member, UD_SEND, 0 },
	{ "one_copy", ATTACH, one_copy, UD_SEND, 0 },
	{ "detached", ATTACH, detached, UD_SEND, 0 },
	{ "attach_in_reset", ATTACH, attach_in_reset, UD_SEND, 0 },
	{ "holds_qp", "ibv_create_qp(3)", holds_qp, UD_SEND, 0 },
	{ "only_datagrams", ATTACH, only_datagrams, RC_SEND | UC_SEND, 0 },
	{ "unicast_address", ATTACH, unicast_address, UD_SEND, 0 },
	{ }
};
