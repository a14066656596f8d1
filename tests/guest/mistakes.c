// SPDX-License-Identifier: GPL-2.0-only
/*
 * Beginners' mistakes, one to a row, for the tests of "vhfi explain".  The conformance suite's
 * main() runs them.  A row that gets stuck prints "waiting" first.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "conformance/conformance.h"

#define MLID	0xc001
#define NOBODY	65534

static const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };

static void refuse_step(struct end *e, enum ibv_qp_state state, int without, int with)
{
	reach(e, state - 1);
	check(try_modify(e, state, (required_mask(e, state) & ~without) | with));
}

static void drop_privilege(void)
{
	check_ok(setuid(NOBODY));
}

static void spin_on(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	puts("waiting");
	while (!ibv_poll_cq(cq, 1, &wc))
		;
	fail("a completion has come");
}

static struct ibv_cq *cq_with_channel(struct test *t)
{
	t->a->init.send_cq = new_cq(DEPTH, new_channel());
	connect_pair(t);
	return t->a->init.send_cq;
}

static void sleep_on(struct ibv_cq *cq)
{
	void *context;

	round_trip();
	check_ok(fcntl(cq->channel->fd, F_SETFL, 0));
	puts("waiting");
	ibv_get_cq_event(cq->channel, &cq, &context);
	fail("an event has come");
}

static void send_in_init(struct test *t)
{
	reach(t->a, IBV_QPS_INIT);
	check(try_post_send(request(t)));
}

static void read_on_uc(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.opcode = IBV_WR_RDMA_READ;
	check(try_post_send(r));
}

static void too_many_sges(struct test *t)
{
	struct request *r = first_request(t);

	split(t->a, r->sge, &r->wr.num_sge, SGES + 1);
	check(try_post_send(r));
}

static void inline_too_long(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.send_flags |= IBV_SEND_INLINE;
	check(try_post_send(r));
}

static void inline_read(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.send_flags |= IBV_SEND_INLINE;
	check(try_post_send(r));
}

static void checksum_flag(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.send_flags |= IBV_SEND_IP_CSUM;
	check(try_post_send(r));
}

static void short_atomic(struct test *t)
{
	struct request *r = first_request(t);

	r->sge[0].length = 4;
	check(try_post_send(r));
}

static void long_datagram(struct test *t)
{
	struct request *r = first_request(t);

	r->sge[0].length = 5000;
	check(try_post_send(r));
}

static void foreign_ah(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.wr.ud.ah = ibv_create_ah(pd_of(t->b), &t->a->attr.ah_attr);
	check(try_post_send(r));
}

static void read_without_resources(struct test *t)
{
	t->a->attr.max_rd_atomic = 0;
	check(try_post_send(first_request(t)));
}

static void send_queue_full(struct test *t)
{
	reach(t->a, IBV_QPS_RTS);
	drain(t->a);
	for (int i = 0; i < DEPTH; i++)
		post_send(request(t));
	check_equal(try_post_send(request(t)), ENOMEM);
}

static void receive_in_reset(struct test *t)
{
	check(try_post_receive(request(t)));
}

static void receive_queue_full(struct test *t)
{
	connect_pair(t);
	for (int i = 0; i < DEPTH; i++)
		post_receive(request(t));
	check_equal(try_post_receive(request(t)), ENOMEM);
}

static void receive_sges(struct test *t)
{
	struct request *r = first_request(t);

	split(t->b, r->recv_sge, &r->recv.num_sge, SGES + 1);
	check(try_post_receive(r));
}

static void receive_beside_srq(struct test *t)
{
	struct ibv_recv_wr *bad;
	struct request *r = first_request(t);

	check(ibv_post_recv(t->b->qp, &r->recv, &bad));
}

static void no_setter(struct test *t)
{
	struct ibv_qp_ex *qp = extend(t->a, IBV_QP_EX_WITH_SEND);

	connect_pair(t);
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	check(ibv_wr_complete(qp));
}

static void unrequested_op(struct test *t)
{
	struct ibv_qp_ex *qp = extend(t->a, IBV_QP_EX_WITH_RDMA_WRITE);

	connect_pair(t);
	ibv_wr_start(qp);
	build(request(t), SET_SGE);
	check(ibv_wr_complete(qp));
}

static void wrong_window_type(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.opcode = IBV_WR_BIND_MW;
	r->wr.bind_mw.mw = ibv_alloc_mw(t->a->pd, IBV_MW_TYPE_1);
	check(try_post_send(r));
}

static void no_rnr_timer(struct test *t)
{
	refuse_step(t->a, IBV_QPS_RTR, IBV_QP_MIN_RNR_TIMER, 0);
}

static void no_port(struct test *t)
{
	refuse_step(t->a, IBV_QPS_INIT, IBV_QP_PORT, 0);
}

static void no_retries(struct test *t)
{
	refuse_step(t->a, IBV_QPS_RTS, IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY, 0);
}

static void no_state(struct test *t)
{
	reach(t->a, IBV_QPS_INIT);
	check(ibv_modify_qp(t->a->qp, &t->a->attr, required_mask(t->a, IBV_QPS_RTR)));
}

static void timeout_on_uc(struct test *t)
{
	refuse_step(t->a, IBV_QPS_RTS, 0, IBV_QP_TIMEOUT);
}

static void skips_rtr(struct test *t)
{
	reach(t->a, IBV_QPS_INIT);
	check(try_modify(t->a, IBV_QPS_RTS, required_mask(t->a, IBV_QPS_RTS)));
}

static void skips_init(struct test *t)
{
	check(try_modify(t->a, IBV_QPS_RTR, required_mask(t->a, IBV_QPS_RTR)));
}

static void leaves_error(struct test *t)
{
	reach(t->a, IBV_QPS_ERR);
	check(try_modify(t->a, IBV_QPS_RTS, 0));
}

static void false_state(struct test *t)
{
	t->a->attr.cur_qp_state = IBV_QPS_SQD;
	reach(t->a, IBV_QPS_RTS);
	check(try_modify(t->a, IBV_QPS_RTS, IBV_QP_CUR_STATE));
}

static void rearm_without_path(struct test *t)
{
	t->a->attr.path_mig_state = IBV_MIG_REARM;
	refuse_step(t->a, IBV_QPS_RTS, 0, IBV_QP_PATH_MIG_STATE);
}

static void port_zero(struct test *t)
{
	t->a->attr.port_num = 0;
	refuse_step(t->a, IBV_QPS_INIT, 0, 0);
}

static void path_port_zero(struct test *t)
{
	t->a->attr.ah_attr.port_num = 0;
	refuse_step(t->a, IBV_QPS_RTR, 0, 0);
}

static void roce_gid(struct test *t)
{
	t->a->attr.ah_attr = own_address(true);
	t->a->attr.ah_attr.grh.sgid_index = 3;
	refuse_step(t->a, IBV_QPS_RTR, 0, 0);
}

static void mtu_in_bytes(struct test *t)
{
	t->a->attr.path_mtu = 100;
	refuse_step(t->a, IBV_QPS_RTR, 0, 0);
}

static void mtu_unset(struct test *t)
{
	t->a->attr.path_mtu = 0;
	refuse_step(t->a, IBV_QPS_RTR, 0, 0);
}

static void pkey_for_index(struct test *t)
{
	t->a->attr.pkey_index = 0xffff;
	refuse_step(t->a, IBV_QPS_INIT, 0, 0);
}

static void many_retries(struct test *t)
{
	t->a->attr.retry_cnt = 10;
	refuse_step(t->a, IBV_QPS_RTS, 0, 0);
}

static void timeout_in_ms(struct test *t)
{
	t->a->attr.timeout = 100;
	refuse_step(t->a, IBV_QPS_RTS, 0, 0);
}

static void many_reads(struct test *t)
{
	t->a->attr.max_dest_rd_atomic = 64;
	refuse_step(t->a, IBV_QPS_RTR, 0, 0);
}

static void controlled_qkey(struct test *t)
{
	t->a->attr.qkey = 0x80010000;
	drop_privilege();
	refuse_step(t->a, IBV_QPS_INIT, 0, 0);
}

static void deep_queue(struct test *t)
{
	t->a->init.cap.max_send_wr = 1000000;
	check(!try_create_qp(t->a));
}

static void wide_receives(struct test *t)
{
	t->a->init.cap.max_recv_sge = 1000;
	check(!try_create_qp(t->a));
}

static void much_inline(struct test *t)
{
	t->a->init.cap.max_inline_data = 4096;
	check(!try_create_qp(t->a));
}

static void no_qp_type(struct test *t)
{
	t->a->init.qp_type = 0;
	check(!try_create_qp(t->a));
}

static void raw_qp(struct test *t)
{
	t->a->init.qp_type = IBV_QPT_RAW_PACKET;
	check(!try_create_qp(t->a));
}

static void no_cq(struct test *t)
{
	check(!ibv_create_qp(pd_of(t->a), &t->a->init));
}

static void empty_cq([[gnu::unused]] struct test *t)
{
	check(!ibv_create_cq(hca.context, 0, NULL, NULL, 0));
}

static void deep_cq([[gnu::unused]] struct test *t)
{
	check(!ibv_create_cq(hca.context, 100000000, NULL, NULL, 0));
}

static void empties_cq([[gnu::unused]] struct test *t)
{
	check(ibv_resize_cq(new_cq(DEPTH, NULL), 0));
}

static void bad_vector([[gnu::unused]] struct test *t)
{
	check(!ibv_create_cq(hca.context, 1, NULL, NULL, 99));
}

static void srq_without_sges(struct test *t)
{
	check(!ibv_create_srq(pd_of(t->a), &(struct ibv_srq_init_attr) { .attr.max_wr = 1 }));
}

static void srq_limit(struct test *t)
{
	check(ibv_modify_srq(new_srq(pd_of(t->a), 4), &(struct ibv_srq_attr) { .srq_limit = 9 },
			     IBV_SRQ_LIMIT));
}

static void shrinks_full_cq(struct test *t)
{
	connect_pair(t);
	post(request(t));
	post(request(t));
	round_trip();
	check(ibv_resize_cq(t->b->init.recv_cq, 1));
	_exit(0);
}

static void service_level(struct test *t)
{
	t->a->attr.ah_attr.sl = 16;
	check(!ibv_create_ah(pd_of(t->a), &t->a->attr.ah_attr));
}

static void queries_port_zero([[gnu::unused]] struct test *t)
{
	check(ibv_query_port(hca.context, 0, &hca.port));
}

static void empty_mr(struct test *t)
{
	check(!ibv_reg_mr(pd_of(t->a), t, 0, 0));
}

static void null_mr(struct test *t)
{
	check(!ibv_reg_mr(pd_of(t->a), NULL, 100, 0));
}

static void constant_mr(struct test *t)
{
	check(!ibv_reg_mr(pd_of(t->a), (void *)"text", 4, IBV_ACCESS_LOCAL_WRITE));
}

static void remote_write_alone(struct test *t)
{
	check(!ibv_reg_mr(pd_of(t->a), t, 8, IBV_ACCESS_REMOTE_WRITE));
}

static void on_demand(struct test *t)
{
	check(!ibv_reg_mr(pd_of(t->a), t, 8, IBV_ACCESS_ON_DEMAND));
}

static void shifted_iova(struct test *t)
{
	check(!ibv_reg_mr_iova(pd_of(t->a), t, 8, (uintptr_t)t + 1, 0));
}

static void locked_limit(struct test *t)
{
	check_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit) { 65536, 65536 }));
	drop_privilege();
	check(!ibv_reg_mr(pd_of(t->a), malloc(1 << 20), 1 << 20, 0));
}

static void pd_in_use(struct test *t)
{
	create_qp(t->a);
	check_equal(ibv_dealloc_pd(t->a->pd), EBUSY);
}

static void cq_in_use(struct test *t)
{
	create_qp(t->a);
	check_equal(ibv_destroy_cq(t->a->init.send_cq), EBUSY);
}

static void srq_in_use(struct test *t)
{
	create_qp(t->b);
	check_equal(ibv_destroy_srq(t->b->init.srq), EBUSY);
}

static void qp_in_group(struct test *t)
{
	create_qp(t->a);
	check_ok(ibv_attach_mcast(t->a->qp, &group, MLID));
	check_equal(ibv_destroy_qp(t->a->qp), EBUSY);
}

static void rc_in_group(struct test *t)
{
	create_qp(t->a);
	check(ibv_attach_mcast(t->a->qp, &group, MLID));
}

static void never_joined(struct test *t)
{
	create_qp(t->a);
	check(ibv_detach_mcast(t->a->qp, &group, MLID));
}

static void wrong_lkey(struct test *t)
{
	struct request *r;

	r = first_request(t);
	spoil_local(t->a, r->sge, WRONG_KEY);
	post_send(r);
	expect_send(r, IBV_WC_LOC_PROT_ERR);
}

static void wrong_rkey(struct test *t)
{
	struct request *r;

	r = first_request(t);
	spoil_remote(r, WRONG_KEY);
	post_send(r);
	expect_send(r, IBV_WC_REM_ACCESS_ERR);
}

static void past_the_mr(struct test *t)
{
	struct request *r;

	r = first_request(t);
	spoil_remote(r, PAST_END);
	post_send(r);
	expect_send(r, IBV_WC_REM_ACCESS_ERR);
}

static void no_receive(struct test *t)
{
	struct request *r;

	t->a->attr.rnr_retry = 0;
	r = first_request(t);
	post_send(r);
	expect_send(r, IBV_WC_RNR_RETRY_EXC_ERR);
}

static void no_qp_access(struct test *t)
{
	struct request *r;

	t->b->attr.qp_access_flags = 0;
	r = first_request(t);
	post_send(r);
	expect_send(r, IBV_WC_REM_INV_REQ_ERR);
}

static void wrong_psn(struct test *t)
{
	struct request *r;

	t->b->attr.rq_psn = 7;
	give_up_soon(t->a);
	r = first_request(t);
	post_send(r);
	expect_send(r, IBV_WC_RETRY_EXC_ERR);
}

static void posts_after_failure(struct test *t)
{
	struct request *r = first_request(t);

	spoil_remote(r, WRONG_KEY);
	post_send(r);
	expect_send(r, IBV_WC_REM_ACCESS_ERR);
	check(try_modify(t->a, IBV_QPS_RTS, 0));
}

static void probes(struct test *t)
{
	t->a->init.cap.max_inline_data = 4096;
	check(!try_create_qp(t->a));
	t->a->init.cap.max_inline_data = 64;
	run(first_request(t));
}

static void unsignalled(struct test *t)
{
	struct request *r = first_request(t);

	r->wr.send_flags = 0;
	post(r);
	spin_on(t->a->init.send_cq);
}

static void polls_the_other_cq(struct test *t)
{
	post(first_request(t));
	spin_on(t->a->init.recv_cq);
}

static void never_arms(struct test *t)
{
	struct ibv_cq *cq = cq_with_channel(t);

	post(request(t));
	sleep_on(cq);
}

static void arms_once(struct test *t)
{
	struct ibv_cq *cq = cq_with_channel(t);

	check_ok(ibv_req_notify_cq(cq, 0));
	run(request(t));
	await_cq_event(cq);
	post(request(t));
	sleep_on(cq);
}

static void arms_late(struct test *t)
{
	struct ibv_cq *cq = cq_with_channel(t);

	post(request(t));
	round_trip();
	check_ok(ibv_req_notify_cq(cq, 0));
	sleep_on(cq);
}

static void arms_for_solicited(struct test *t)
{
	struct ibv_cq *cq = cq_with_channel(t);

	check_ok(ibv_req_notify_cq(cq, 1));
	post(request(t));
	sleep_on(cq);
}

static void waits_rightly(struct test *t)
{
	struct ibv_cq *cq = cq_with_channel(t);

	check_ok(ibv_req_notify_cq(cq, 0));
	sleep_on(cq);
}

static void polls_slowly(struct test *t)
{
	struct request *r = first_request(t);

	post(first_request(second_pair(t)));
	puts("waiting");
	for (;;) {
		post_send(r);
		expect_send(r, IBV_WC_SUCCESS);
		usleep(100000);
	}
}

#define ROW(name, traffic) { #name, "", name, traffic, 0 }

static const struct row rows[] = {
	ROW(send_in_init, RC_SEND),
	ROW(read_on_uc, UC_SEND),
	ROW(too_many_sges, RC_SEND),
	ROW(inline_too_long, RC_SEND),
	ROW(inline_read, RC_READ),
	ROW(checksum_flag, RC_SEND),
	ROW(short_atomic, RC_FETCH_ADD),
	ROW(long_datagram, UD_SEND),
	ROW(foreign_ah, UD_SEND),
	ROW(read_without_resources, RC_READ),
	ROW(send_queue_full, RC_SEND),
	ROW(receive_in_reset, RC_SEND),
	ROW(receive_queue_full, RC_SEND),
	ROW(receive_sges, RC_SEND),
	ROW(receive_beside_srq, RC_SRQ),
	ROW(no_setter, RC_SEND),
	ROW(unrequested_op, RC_SEND),
	ROW(wrong_window_type, RC_SEND),
	ROW(no_rnr_timer, RC_SEND),
	ROW(no_port, RC_SEND),
	ROW(no_retries, RC_SEND),
	ROW(no_state, RC_SEND),
	ROW(timeout_on_uc, UC_SEND),
	ROW(skips_rtr, RC_SEND),
	ROW(skips_init, RC_SEND),
	ROW(leaves_error, RC_SEND),
	ROW(false_state, RC_SEND),
	ROW(rearm_without_path, RC_SEND),
	ROW(port_zero, RC_SEND),
	ROW(path_port_zero, RC_SEND),
	ROW(roce_gid, RC_SEND),
	ROW(mtu_in_bytes, RC_SEND),
	ROW(mtu_unset, RC_SEND),
	ROW(pkey_for_index, RC_SEND),
	ROW(many_retries, RC_SEND),
	ROW(timeout_in_ms, RC_SEND),
	ROW(many_reads, RC_SEND),
	ROW(controlled_qkey, UD_SEND),
	ROW(deep_queue, RC_SEND),
	ROW(wide_receives, RC_SEND),
	ROW(much_inline, RC_SEND),
	ROW(no_qp_type, RC_SEND),
	ROW(raw_qp, RC_SEND),
	ROW(no_cq, RC_SEND),
	ROW(empty_cq, RC_SEND),
	ROW(deep_cq, RC_SEND),
	ROW(empties_cq, RC_SEND),
	ROW(bad_vector, RC_SEND),
	ROW(srq_without_sges, RC_SEND),
	ROW(srq_limit, RC_SEND),
	ROW(shrinks_full_cq, RC_SEND),
	ROW(service_level, RC_SEND),
	ROW(queries_port_zero, RC_SEND),
	ROW(empty_mr, RC_SEND),
	ROW(null_mr, RC_SEND),
	ROW(constant_mr, RC_SEND),
	ROW(remote_write_alone, RC_SEND),
	ROW(on_demand, RC_SEND),
	ROW(shifted_iova, RC_SEND),
	ROW(locked_limit, RC_SEND),
	ROW(pd_in_use, RC_SEND),
	ROW(cq_in_use, RC_SEND),
	ROW(srq_in_use, RC_SRQ),
	ROW(qp_in_group, UD_SEND),
	ROW(rc_in_group, RC_SEND),
	ROW(never_joined, UD_SEND),
	ROW(wrong_lkey, RC_WRITE),
	ROW(wrong_rkey, RC_WRITE),
	ROW(past_the_mr, RC_READ),
	ROW(no_receive, RC_SEND),
	ROW(no_qp_access, RC_WRITE),
	ROW(wrong_psn, RC_WRITE),
	ROW(posts_after_failure, RC_WRITE),
	ROW(probes, RC_SEND),
	ROW(unsignalled, RC_WRITE),
	ROW(polls_the_other_cq, RC_WRITE),
	ROW(never_arms, RC_WRITE),
	ROW(arms_once, RC_WRITE),
	ROW(arms_late, RC_WRITE),
	ROW(arms_for_solicited, RC_WRITE),
	ROW(waits_rightly, RC_WRITE),
	ROW(polls_slowly, RC_WRITE),
	{ }
};

const struct subject subjects[] = { { "mistake", rows }, { } };
