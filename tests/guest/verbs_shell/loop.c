// SPDX-License-Identifier: GPL-2.0
/*
 * Continuous traffic.
 *
 * A loop keeps copies of one request posted, and posts another for each that
 * succeeds.  Loops are polled while the shell waits for input, and during the
 * commands in this file.  Nothing else may use their QPs' CQs.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "verbs_shell.h"

struct loop {
	LIST_ENTRY(loop) link;
	struct ibv_qp *qp;
	struct ibv_send_wr wr;
	struct ibv_sge sges[MAX_SGES];
	bool ending;
	uint64_t outstanding;
	uint64_t succeeded;
	uint64_t failed;
	enum ibv_wc_status first_failure;
};

static LIST_HEAD(, loop) loops;

static int post_copy(struct loop *loop)
{
	struct ibv_send_wr *bad;
	int error = ibv_post_send(loop->qp, &loop->wr, &bad);

	if (error)
		loop->ending = true;
	else
		loop->outstanding++;
	return error;
}

static void take_completion(const struct ibv_wc *wc)
{
	struct loop *loop;

	/* A loop that was destroyed leaves its completions behind. */
	if (kind_of(wc->wr_id) != KIND_LOOP)
		return;
	loop = object(wc->wr_id, KIND_LOOP);
	if (!loop->outstanding--)
		die("a request completed twice");
	if (wc->status) {
		if (!loop->failed++)
			loop->first_failure = wc->status;
		return;
	}
	if (loop->failed)
		die("a request succeeded after one that failed");
	loop->succeeded++;
	if (!loop->ending)
		post_copy(loop);
}

/* Returns whether any loop has requests outstanding. */
bool poll_loops(void)
{
	bool busy = false;
	struct loop *loop;

	LIST_FOREACH(loop, &loops, link) {
		struct ibv_wc found[16];
		int count = ibv_poll_cq(loop->qp->send_cq, ARRAY_SIZE(found), found);

		for (int i = 0; i < count; i++)
			take_completion(&found[i]);
		busy |= loop->outstanding != 0;
	}
	return busy;
}

/* loop QP COPIES: ID.  It repeats the one request that is staged. */
int do_loop(void)
{
	struct loop *loop = calloc(1, sizeof(*loop));
	int error = 0;

	if (!loop)
		return errno;
	loop->qp = object(number(), KIND_QP);
	take_staged(&loop->wr, loop->sges);
	loop->wr.wr_id = add_object(KIND_LOOP, loop, 0);
	LIST_INSERT_HEAD(&loops, loop, link);
	for (uint64_t copies = number(); copies && !error; copies--)
		error = post_copy(loop);
	return error;
}

int destroy_loop(struct loop *loop)
{
	LIST_REMOVE(loop, link);
	free(loop);
	return 0;
}

/* poll_loops MICROSECONDS: keeps the loops going for that long. */
int do_poll_loops(void)
{
	uint64_t end = now_us() + number();

	while (poll_loops() && now_us() < end)
		usleep(POLL_PAUSE_US);
	return 0;
}

/* Returns without sleeping once @goal is reached, so that the next command follows at once. */
static int await(struct loop *loop, uint64_t goal)
{
	uint64_t deadline = now_us() + number() * USEC_PER_MSEC;

	for (poll_loops(); loop->outstanding && loop->succeeded < goal; poll_loops()) {
		if (now_us() > deadline)
			return ETIMEDOUT;
		usleep(POLL_PAUSE_US);
	}
	printf(" %" PRIu64 " %" PRIu64 " %u", loop->succeeded, loop->failed, loop->first_failure);
	return 0;
}

/*
 * await LOOP COUNT MS: SUCCEEDED FAILED FIRST_STATUS
 *
 * Waits for COUNT more successes, or until nothing is outstanding.
 */
int do_await(void)
{
	struct loop *loop = object(number(), KIND_LOOP);

	return await(loop, loop->succeeded + number());
}

/* drain LOOP MS: as await, but it posts no more and waits for all the rest. */
int do_drain(void)
{
	struct loop *loop = object(number(), KIND_LOOP);

	loop->ending = true;
	return await(loop, UINT64_MAX);
}
