// SPDX-License-Identifier: GPL-2.0
/*
 * threads SEED: threads that share QPs and a CQ on one port, until the program is killed.
 *
 * Some move data and check it.  Meanwhile another takes a connection apart while
 * its helper posts to it.  A line is printed whenever all of them have made progress.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#define WORKERS		3
#define CONNECTIONS	2
#define DEPTH		16
#define CQ_ENTRIES	256
#define LARGEST		(192 * 1024)
#define PAUSE_US	300
#define PENDING		(-1)
#define ACCESS		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
			 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

struct connection {
	struct ibv_qp *qp[2];
	/* Keeps SENDs in the order of their receives. */
	pthread_mutex_t send_lock;
};

struct thread {
	unsigned int seed;
	atomic_uint rounds;
	uint64_t last_count;
	/* A source and a target. */
	uint64_t data[2][LARGEST / sizeof(uint64_t)];
};

/* The first request's QP, and what is posted to it while it is taken apart. */
struct victim {
	struct connection connection;
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

static struct ibv_port_attr port;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct connection shared[CONNECTIONS];
static uint64_t counter;
static struct ibv_mr *counter_mr;

static void connect_qp(struct ibv_qp *qp, uint32_t peer)
{
	struct ibv_qp_attr attr = {
		.port_num = 1, .qp_access_flags = ACCESS, .dest_qp_num = peer,
		.ah_attr = { .dlid = port.lid, .port_num = 1 }, .path_mtu = port.active_mtu,
		.max_rd_atomic = 4, .max_dest_rd_atomic = 4, .min_rnr_timer = 12, .rnr_retry = 7,
		.timeout = 17, .retry_cnt = 7,
	};
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
				IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		check_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]));
}

static void open_connection(struct connection *connection)
{
	for (int end = 0; end < 2; end++) {
		struct ibv_qp_init_attr init = {
			.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
			.cap = { DEPTH, DEPTH, 1, 1, 0 },
		};

		connection->qp[end] = ibv_create_qp(pd, &init);
		check(connection->qp[end]);
	}
	for (int end = 0; end < 2; end++)
		connect_qp(connection->qp[end], connection->qp[!end]->qp_num);
	pthread_mutex_init(&connection->send_lock, NULL);
}

static struct ibv_mr *register_memory(void *start, size_t length)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, start, length, ACCESS);

	check(mr);
	return mr;
}

/* Any thread may poll a completion.  Its wr_id points to where the status is awaited. */
static void poll_cq(void)
{
	struct ibv_wc wcs[DEPTH];
	int count = ibv_poll_cq(cq, DEPTH, wcs);

	check(count >= 0);
	for (int i = 0; i < count; i++)
		if (wcs[i].wr_id &&
		    atomic_exchange((atomic_int *)wcs[i].wr_id, wcs[i].status) != PENDING)
			errx(1, "a request completed twice");
	if (!count)
		usleep(PAUSE_US);
}

static void await(atomic_int *status)
{
	while (*status == PENDING)
		poll_cq();
	if (*status)
		errx(1, "a request failed: %s", ibv_wc_status_str(*status));
}

/* A request that copies the thread's source to its target. */
static struct ibv_send_wr copy(struct thread *thread, enum ibv_wr_opcode opcode, uint32_t length,
			       struct ibv_mr *mr, struct ibv_sge *sge)
{
	bool is_read = opcode == IBV_WR_RDMA_READ;

	*sge = (struct ibv_sge) { (uintptr_t)thread->data[is_read], length, mr->lkey };
	return (struct ibv_send_wr) {
		.opcode = opcode, .sg_list = sge, .num_sge = 1,
		.wr.rdma = { (uintptr_t)thread->data[!is_read], mr->rkey },
	};
}

static void post(struct ibv_qp *qp, struct ibv_send_wr *wr, atomic_int *status)
{
	struct ibv_send_wr *bad;

	wr->wr_id = (uintptr_t)status;
	check_ok(ibv_post_send(qp, wr, &bad));
}

static void move_data(struct thread *thread, struct connection *connection, int end)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE, IBV_WR_SEND
	};
	uint32_t length = 1 + rand_r(&thread->seed) % (rand_r(&thread->seed) % 2 ? LARGEST : 8192);
	struct ibv_mr *mr = register_memory(thread->data, sizeof(thread->data));
	uint64_t first = (uint64_t)rand_r(&thread->seed) << 32 | rand_r(&thread->seed);
	atomic_int sent = PENDING, received = PENDING;
	struct ibv_sge sge, target = { (uintptr_t)thread->data[1], length, mr->lkey };
	struct ibv_recv_wr *bad, receive = { (uintptr_t)&received, NULL, &target, 1 };
	struct ibv_send_wr wr = copy(thread, opcodes[rand_r(&thread->seed) % 3], length, mr, &sge);

	for (size_t i = 0; i * sizeof(first) < length; i++)
		thread->data[0][i] = first + i;
	if (wr.opcode == IBV_WR_SEND) {
		pthread_mutex_lock(&connection->send_lock);
		check_ok(ibv_post_recv(connection->qp[!end], &receive, &bad));
		post(connection->qp[end], &wr, &sent);
		pthread_mutex_unlock(&connection->send_lock);
		await(&received);
	} else {
		post(connection->qp[end], &wr, &sent);
	}
	await(&sent);
	if (memcmp(thread->data[0], thread->data[1], length))
		errx(1, "opcode %d moved %u bytes wrongly", wr.opcode, length);
	check_ok(ibv_dereg_mr(mr));
}

static void count(struct thread *thread, struct ibv_qp *qp)
{
	uint64_t *found = thread->data[1];
	struct ibv_mr *mr = register_memory(found, sizeof(*found));
	struct ibv_sge sge = { (uintptr_t)found, sizeof(*found), mr->lkey };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, .sg_list = &sge, .num_sge = 1,
		.wr.atomic = { (uintptr_t)&counter, 1, 0, counter_mr->rkey },
	};
	atomic_int status = PENDING;

	post(qp, &wr, &status);
	await(&status);
	if (*found < thread->last_count || *found >= __atomic_load_n(&counter, __ATOMIC_RELAXED))
		errx(1, "an addition was lost");
	thread->last_count = *found + 1;
	check_ok(ibv_dereg_mr(mr));
}

static void *work(void *argument)
{
	for (struct thread *thread = argument;; thread->rounds++) {
		struct connection *connection = &shared[rand_r(&thread->seed) % CONNECTIONS];
		int end = rand_r(&thread->seed) % 2;

		if (rand_r(&thread->seed) % 8)
			move_data(thread, connection, end);
		else
			count(thread, connection->qp[end]);
	}
	return NULL;
}

/* Whether these are refused, fail or succeed depends on when the connection breaks. */
static void *post_blindly(void *argument)
{
	struct victim *victim = argument;
	struct ibv_send_wr *bad;

	for (int i = 0; i < DEPTH / 2; i++)
		ibv_post_send(victim->connection.qp[0], &victim->wr, &bad);
	return NULL;
}

static void break_connection(struct thread *thread)
{
	struct ibv_mr *mr = register_memory(thread->data, sizeof(thread->data));
	int choice = rand_r(&thread->seed);
	struct ibv_qp_attr attr = { .qp_state = choice & 1 ? IBV_QPS_ERR : IBV_QPS_RESET };
	struct victim victim;
	pthread_t poster;

	open_connection(&victim.connection);
	victim.wr = copy(thread, choice & 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, LARGEST, mr,
			 &victim.sge);
	check_ok(pthread_create(&poster, NULL, post_blindly, &victim));
	usleep(rand_r(&thread->seed) % (10 * PAUSE_US));
	if (choice & 4)
		check_ok(ibv_dereg_mr(mr));
	check_ok(ibv_modify_qp(victim.connection.qp[choice >> 3 & 1], &attr, IBV_QP_STATE));
	check_ok(pthread_join(poster, NULL));
	for (int end = 0; end < 2; end++)
		check_ok(ibv_destroy_qp(victim.connection.qp[end]));
	if (!(choice & 4))
		check_ok(ibv_dereg_mr(mr));
}

static void *disturb(void *argument)
{
	for (struct thread *thread = argument;; thread->rounds++) {
		break_connection(thread);
		poll_cq();
		check_ok(ibv_resize_cq(cq, CQ_ENTRIES << thread->rounds % 2));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct thread threads[WORKERS + 1];
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	pthread_t ignored;

	if (argc != 2)
		errx(2, "usage: threads SEED");
	check(devices && devices[0]);
	context = ibv_open_device(devices[0]);
	check(context);
	check_ok(ibv_query_port(context, 1, &port));
	pd = ibv_alloc_pd(context);
	cq = ibv_create_cq(context, CQ_ENTRIES, NULL, NULL, 0);
	check(pd && cq);
	counter_mr = register_memory(&counter, sizeof(counter));
	for (int i = 0; i < CONNECTIONS; i++)
		open_connection(&shared[i]);
	for (int i = 0; i <= WORKERS; i++) {
		threads[i].seed = atoi(argv[1]) * (WORKERS + 1U) + i;
		check_ok(pthread_create(&ignored, NULL, i < WORKERS ? work : disturb, &threads[i]));
	}
	for (;;) {
		for (int i = 0; i <= WORKERS; i++)
			for (unsigned int seen = threads[i].rounds; threads[i].rounds < seen + 8;)
				usleep(100 * PAUSE_US);
		printf("%d\n", getpid());
		fflush(stdout);
	}
}
