// SPDX-License-Identifier: GPL-2.0
/* The device, its port's tables, and protection domains. */
#include <unistd.h>

#include "../conformance.h"

enum pd_user { PD_MR, PD_QP, PD_SRQ, PD_AH };

static void attributes_agree([[maybe_unused]] struct test *t)
{
	struct ibv_device_attr_ex extended;

	check_ok(ibv_query_device_ex(hca.context, NULL, &extended));
	check_equal(extended.orig_attr.node_guid, ibv_get_device_guid(hca.context->device));
	check_equal(extended.orig_attr.node_guid, hca.attr.node_guid);
	check_equal(extended.orig_attr.device_cap_flags, hca.attr.device_cap_flags);
	check_equal(extended.orig_attr.max_qp_wr, hca.attr.max_qp_wr);
	check(hca.port.active_mtu >= IBV_MTU_256 && hca.port.active_mtu <= hca.port.max_mtu);
}

static void missing_port([[maybe_unused]] struct test *t)
{
	struct ibv_port_attr port;

	check(ibv_query_port(hca.context, 0, &port));
	check(ibv_query_port(hca.context, hca.attr.phys_port_cnt + 1, &port));
}

static void gid_table([[maybe_unused]] struct test *t)
{
	struct ibv_gid_entry entry;

	check_ok(ibv_query_gid_ex(hca.context, hca.port_num, hca.gid_index, &entry, 0));
	check(!memcmp(&entry.gid, &hca.gid, sizeof(hca.gid)));
	check_equal(entry.gid_type == IBV_GID_TYPE_IB, is_infiniband());
	check(ibv_query_gid_ex(hca.context, hca.port_num, hca.port.gid_tbl_len, &entry, 0));
}

static void pkey_table([[maybe_unused]] struct test *t)
{
	__be16 pkey;

	check_ok(ibv_query_pkey(hca.context, hca.port_num, 0, &pkey));
	check_equal(ibv_get_pkey_index(hca.context, hca.port_num, pkey), 0);
	check(ibv_query_pkey(hca.context, hca.port_num, hca.port.pkey_tbl_len, &pkey));
}

static void pd_in_use(struct test *t)
{
	struct end *e = t->a;
	struct ibv_pd *pd = pd_of(e);

	if (t->arg == PD_MR)
		take_memory(e, TINY);
	else if (t->arg == PD_QP)
		create_qp(e);
	else if (t->arg == PD_SRQ)
		e->init.srq = new_srq(pd, DEPTH);
	else
		e->ah = ibv_create_ah(pd, &e->attr.ah_attr);
	check_equal(ibv_dealloc_pd(pd), EBUSY);
	check_ok(e->mr ? ibv_dereg_mr(e->mr) : e->qp ? ibv_destroy_qp(e->qp) :
		 e->ah ? ibv_destroy_ah(e->ah) : ibv_destroy_srq(e->init.srq));
	check_ok(ibv_dealloc_pd(pd));
}

static void two_contexts(struct test *t)
{
	create_qp(t->a);
	hca.context = ibv_open_device(hca.context->device);
	check(hca.context);
	run(first_request(t));
}

/* The parent writes to both buffers while a child shares them.  The child ends with it. */
static void forked(struct test *t)
{
	struct request *r;
	int alive[2];
	char byte;
	pid_t pid;

	check_ok(ibv_fork_init());
	r = first_request(t);
	check_ok(pipe(alive));
	pid = fork();
	check(pid >= 0);
	if (!pid) {
		close(alive[1]);
		_exit(read(alive[0], &byte, 1));
	}
	store(t->a, r->sge[0].addr, "request", TINY);
	store(t->b, r->recv_sge[0].addr, "respond", TINY);
	run(r);
}

const struct row device_rows[] = {
	{ "attributes_agree", "ibv_query_device_ex(3)", attributes_agree, 0, 0 },
	{ "missing_port", "ibv_query_port(3)", missing_port, 0, 0 },
	{ "gid_table", "ibv_query_gid_ex(3)", gid_table, 0, 0 },
	{ "pkey_table", "ibv_query_pkey(3)", pkey_table, 0, 0 },
	{ "pd_with_mr", "ibv_alloc_pd(3)", pd_in_use, 0, PD_MR },
	{ "pd_with_qp", "ibv_alloc_pd(3)", pd_in_use, 0, PD_QP },
	{ "pd_with_srq", "ibv_alloc_pd(3)", pd_in_use, 0, PD_SRQ },
	{ "pd_with_ah", "ibv_alloc_pd(3)", pd_in_use, 0, PD_AH },
	{ "two_contexts", "ibv_open_device(3)", two_contexts, 0, 0 },
	{ "fork", "ibv_fork_init(3)", forked, RC_SEND | RC_READ_LARGE, 0 },
	{ }
};
