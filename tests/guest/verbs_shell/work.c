// SPDX-License-Identifier: GPL-2.0
/* Posts work requests, and collects completions and asynchronous events. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "verbs_shell.h"

#define MAX_STAGED	512

static struct ibv_send_wr staged[MAX_STAGED];
static struct ibv_sge staged_sges[MAX_STAGED][MAX_SGES];
static size_t num_staged;

/* The rest of the line: [ADDRESS LENGTH LKEY]... */
static int parse_sges(struct ibv_sge *sges)
{
	int count;

	for (count = 0; more(); count++) {
		if (count == MAX_SGES)
			die("too many SGEs");
		sges[count].addr = number();
		sges[count].length = number();
		sges[count].lkey = number();
	}
	return count;
}

/*
 * stage ID OPCODE FLAGS IMMEDIATE TARGET SGES
 *
 * TARGET is "ud AH QPN QKEY", "rdma ADDRESS RKEY", "atomic ADDRESS RKEY COMPARE_ADD SWAP"
 * or "window MW RKEY MR ADDRESS LENGTH ACCESS".
 */
int do_stage(void)
{
	struct ibv_send_wr *wr = &staged[num_staged];

	if (num_staged == MAX_STAGED)
		die("too many requests in one list");
	*wr = (struct ibv_send_wr){ .sg_list = staged_sges[num_staged] };
	wr->wr_id = number();
	wr->opcode = number();
	wr->send_flags = number();
	wr->imm_data = number();
	switch (word()[0]) {
	case 'u':
		wr->wr.ud.ah = object(number(), KIND_AH);
		wr->wr.ud.remote_qpn = number();
		wr->wr.ud.remote_qkey = number();
		break;
	case 'r':
		wr->wr.rdma.remote_addr = number();
		wr->wr.rdma.rkey = number();
		break;
	case 'a':
		wr->wr.atomic.remote_addr = number();
		wr->wr.atomic.rkey = number();
		wr->wr.atomic.compare_add = number();
		wr->wr.atomic.swap = number();
		break;
	case 'w':
		wr->bind_mw.mw = object(number(), KIND_MW);
		wr->bind_mw.rkey = number();
		wr->bind_mw.bind_info.mr = object(number(), KIND_MR);
		wr->bind_mw.bind_info.addr = number();
		wr->bind_mw.bind_info.length = number();
		wr->bind_mw.bind_info.mw_access_flags = number();
		break;
	default:
		die("unknown target");
	}
	wr->num_sge = parse_sges(wr->sg_list);
	if (num_staged)
		wr[-1].next = wr;
	num_staged++;
	return 0;
}

/* Hands over the one request that is staged, with its SGEs in @sges. */
void take_staged(struct ibv_send_wr *wr, struct ibv_sge *sges)
{
	if (num_staged != 1)
		die("exactly one request must be staged");
	num_staged = 0;
	*wr = staged[0];
	wr->sg_list = memcpy(sges, staged_sges[0], sizeof(staged_sges[0]));
}

/* A window of type 1 has a verb of its own, so its bind must be staged alone. */
static int post_staged(struct ibv_qp *qp)
{
	struct ibv_mw_bind bind = { staged->wr_id, staged->send_flags, staged->bind_mw.bind_info };
	struct ibv_send_wr *bad;

	if (staged->opcode == IBV_WR_BIND_MW && staged->bind_mw.mw->type == IBV_MW_TYPE_1)
		return ibv_bind_mw(qp, staged->bind_mw.mw, &bind);
	return ibv_post_send(qp, staged, &bad);
}

/*
 * post QP: posts what is staged, as one list.  Scenarios count on the driver having the requests
 * afterwards.  The query makes it take those that wait in the ring of a busy QP.
 */
int do_post(void)
{
	struct ibv_qp *qp = object(number(), KIND_QP);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	int error;

	if (!num_staged)
		die("nothing is staged");
	num_staged = 0;
	error = post_staged(qp);
	return ibv_query_qp(qp, &attr, IBV_QP_SQ_PSN, &init) ?: error;
}

/* receive QP|SRQ ID SGES */
int do_receive(void)
{
	struct ibv_sge sges[MAX_SGES];
	struct ibv_recv_wr wr = { .sg_list = sges }, *bad;
	uint64_t queue = number();

	wr.wr_id = number();
	wr.num_sge = parse_sges(sges);
	if (kind_of(queue) == KIND_SRQ)
		return ibv_post_srq_recv(object(queue, KIND_SRQ), &wr, &bad);
	return ibv_post_recv(object(queue, KIND_QP), &wr, &bad);
}

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

/*
 * poll CQ COUNT MS: [ID,STATUS,OPCODE,BYTES,IMMEDIATE,FLAGS,QPN,SOURCE,SLID]...
 *
 * Empties the CQ.  It waits until it has COUNT completions, or has had none
 * for MS milliseconds.
 */
int do_poll(void)
{
	struct ibv_cq *cq = object(number(), KIND_CQ);
	int64_t missing = number();
	uint64_t timeout = number() * USEC_PER_MSEC;
	uint64_t deadline = now_us() + timeout;

	for (;;) {
		struct ibv_wc wc;
		int found = ibv_poll_cq(cq, 1, &wc);

		if (found < 0)
			return EIO;
		if (!found) {
			if (missing <= 0 || now_us() > deadline)
				return 0;
			usleep(POLL_PAUSE_US);
			continue;
		}
		printf(" %" PRIu64 ",%u,%u,%u,%u,%u,%u,%u,%u", wc.wr_id, wc.status, wc.opcode,
		       wc.byte_len, wc.imm_data, wc.wc_flags, wc.qp_num, wc.src_qp, wc.slid);
		missing--;
		deadline = now_us() + timeout;
	}
}

static uint32_t event_qpn(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return event->element.qp->qp_num;
	default:
		return 0;
	}
}

/* events COUNT MS: [TYPE,QPN|0]...  It waits as poll does. */
int do_events(void)
{
	struct pollfd queue = { .fd = context->async_fd, .events = POLLIN };
	int64_t missing = number();
	int timeout = number();

	while (poll(&queue, 1, missing > 0 ? timeout : 0) > 0) {
		struct ibv_async_event event;

		/* EIO follows the last event of a device that has been removed. */
		if (ibv_get_async_event(context, &event))
			return errno == EIO ? 0 : errno;
		printf(" %u,%u", event.event_type, event_qpn(&event));
		ibv_ack_async_event(&event);
		missing--;
	}
	return 0;
}
