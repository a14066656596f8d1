// SPDX-License-Identifier: GPL-2.0
/*
 * destroy_qps ROUNDS [FILE]: destroy QPs while the kernel iterates over them for another thread,
 * which deregisters MRs or, if there is a FILE, reads it.  Prints how often that thread did so.
 *
 * Both threads share a CPU, and the other has the lowest priority.  So it stops at a random QP
 * when this one wakes, and stays there while the QP is destroyed.
 */
#include <err.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"

#define QPS		32
#define MAX_PAUSE_US	20000

static struct ibv_pd *pd;
static atomic_uint iterations;
static atomic_bool finished;
static char buffer[65536];

static void deregister(void)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, buffer, 1, 0);

	check(mr);
	check_ok(ibv_dereg_mr(mr));
}

static void read_file(const char *path)
{
	int fd = open(path, O_RDONLY);

	check(fd >= 0);
	check(read(fd, buffer, sizeof(buffer)) > 0);
	close(fd);
}

static void *iterate(void *path)
{
	check_ok(pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param) { 0 }));
	for (; !finished; iterations++) {
		if (path)
			read_file(path);
		else
			deregister();
	}
	return NULL;
}

/* A QP enters rdmavt's table when it leaves RESET. */
static struct ibv_qp *create_qp(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1, 0 },
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	check(qp);
	check_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					  IBV_QP_ACCESS_FLAGS));
	return qp;
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_qp *qps[QPS];
	struct ibv_cq *cq;
	pthread_t thread;
	cpu_set_t cpus;

	if (argc != 2 && argc != 3)
		errx(2, "usage: destroy_qps ROUNDS [FILE]");
	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	check(!sched_setaffinity(0, sizeof(cpus), &cpus));
	check(devices && devices[0]);
	context = ibv_open_device(devices[0]);
	check(context);
	pd = ibv_alloc_pd(context);
	cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	check(pd && cq);
	check_ok(pthread_create(&thread, NULL, iterate, argv[2]));
	for (int rounds = atoi(argv[1]); rounds > 0; rounds--) {
		for (int i = 0; i < QPS; i++)
			qps[i] = create_qp(cq);
		usleep(rand() % MAX_PAUSE_US);
		for (int i = 0; i < QPS; i++)
			check_ok(ibv_destroy_qp(qps[i]));
	}
	finished = true;
	check_ok(pthread_join(thread, NULL));
	printf("%u\n", iterations);
	return 0;
}
