// SPDX-License-Identifier: GPL-2.0
/* Creates objects of one kind until the device has no more. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "verbs_shell.h"

static struct ibv_cq *cq;

static void *new_pd(void)
{
	return ibv_alloc_pd(context);
}

static void *new_ah(void)
{
	struct ibv_ah_attr path;

	set_path(&path, 1, 0);
	return ibv_create_ah(pd, &path);
}

static void *new_mr(void)
{
	static char byte;

	return ibv_reg_mr(pd, &byte, sizeof(byte), IBV_ACCESS_LOCAL_WRITE);
}

static void *new_cq(void)
{
	return ibv_create_cq(context, 1, NULL, NULL, 0);
}

static void *new_srq(void)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };

	return ibv_create_srq(pd, &init);
}

static void *new_qp(void)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_UC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
	};

	return ibv_create_qp(pd, &init);
}

static const struct {
	const char *name;
	void *(*create)(void);
} kinds[] = {
	{ "pd", new_pd },
	{ "ah", new_ah },
	{ "mr", new_mr },
	{ "cq", new_cq },
	{ "srq", new_srq },
	{ "qp", new_qp },
};

/*
 * exhaust KIND CQ MOST: COUNT ERRNO|0
 *
 * The objects get no ids, and last as long as the verbs shell.
 */
int do_exhaust(void)
{
	const char *name = word();
	uint64_t count = 0, most;

	cq = object(number(), KIND_CQ);
	most = number();
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(kinds[i].name, name))
			continue;
		while (count < most && kinds[i].create())
			count++;
		printf(" %" PRIu64 " %d", count, count < most ? errno : 0);
		return 0;
	}
	die("unknown kind");
}
