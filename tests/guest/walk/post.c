// SPDX-License-Identifier: GPL-2.0
/* The steps that post requests. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "walk.h"

#define MAX_SENDERS		3
#define UNKNOWN_FLAG		(1 << 20)
#define TID_READ_THRESHOLD	(8 << 10)
#define TID_WRITE_THRESHOLD	(64 << 10)

static uint64_t last_wr_id;

static uint32_t pick_length(void)
{
	uint32_t edge;

	if (chance(45))
		return below(ONE_OF(2, 64, 600, 600));
	if (chance(50))
		return below(ONE_OF(PAGE, 4 * PAGE));
	edge = ONE_OF(256, 1024, 4096, TID_READ_THRESHOLD, TID_WRITE_THRESHOLD);
	return chance(70) ? edge - 1 + below(3) : edge + below(2 * edge);
}

static void split(struct request *request, unsigned int max_sge, uint32_t length)
{
	int i;

	request->wr.num_sge = !length && chance(50) ? 0 : 1 + below(max_sge);
	for (i = 0; i < request->wr.num_sge; i++) {
		request->sges[i].length = length;
		if (i < request->wr.num_sge - 1)
			request->sges[i].length = chance(10) ? 0 : below(length + 1);
		length -= request->sges[i].length;
	}
}

static void place(struct request *request, const struct pd *pd, unsigned int access)
{
	int i;

	for (i = 0; i < request->wr.num_sge; i++)
		request->sges[i] = pick_sge(pd, access, request->sges[i].length, 1);
}

/* No MR is that long.  One of these ranges wraps round the address space and ends in its MR. */
static void make_huge(struct ibv_sge *sge)
{
	uint64_t end = sge->addr + sge->length;

	sge->length = ONE_OF(MAX_MESSAGE / 2, MAX_MESSAGE, MAX_MESSAGE + 1, UINT32_MAX);
	if (chance(50))
		sge->addr = end - sge->length;
}

static void note_request(const struct request *request)
{
	const struct ibv_sge remote = remote_sge(request), *sge;

	note("  request %" PRIu64 ": opcode %d, flags %#x", request->wr.wr_id, request->wr.opcode,
	     request->wr.send_flags);
	if (has_remote_address(request))
		note("    remote %#" PRIx64 ", key %#x", remote.addr, remote.lkey);
	for (sge = request->sges; sge < request->sges + request->wr.num_sge; sge++)
		note("    %#" PRIx64 " + %#x, key %#x", sge->addr, sge->length, sge->lkey);
}

static enum ibv_wr_opcode pick_opcode(const struct qp *qp)
{
	if (qp->type == IBV_QPT_UD || chance(35))
		return ONE_OF(IBV_WR_SEND, IBV_WR_SEND_WITH_IMM);
	if (qp->type == IBV_QPT_UC || chance(40))
		return ONE_OF(IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM);
	if (chance(2))
		return IBV_WR_SEND_WITH_INV;
	return ONE_OF(IBV_WR_RDMA_READ, IBV_WR_RDMA_READ, IBV_WR_RDMA_READ,
		      IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD);
}

/* A UD QP never sends to itself, since a failed receive would race with its sends. */
static void address_datagram(const struct qp *qp, struct ibv_send_wr *wr)
{
	const struct qp *to = chance(90) ? partner(qp) : ANY(qps);

	wr->wr.ud.ah = *ANY(qp->pd->ahs);
	wr->wr.ud.remote_qpn = to->ibv && to != qp ? to->ibv->qp_num : NO_QPN;
	wr->wr.ud.remote_qkey = chance(85) ? to->attr.qkey : ONE_OF(0, 1, CONTROLLED_QKEY);
}

static void set_remote(struct request *request, struct ibv_sge remote)
{
	struct ibv_send_wr *wr = &request->wr;
	struct range range;

	if (!is_atomic(request)) {
		wr->wr.rdma.remote_addr = remote.addr;
		wr->wr.rdma.rkey = remote.lkey;
		return;
	}
	wr->wr.atomic.remote_addr = remote.addr;
	wr->wr.atomic.rkey = remote.lkey;
	wr->wr.atomic.swap = random64();
	wr->wr.atomic.compare_add = random64();
	if (chance(50) && locate(remote_sge(request), &range))
		memcpy(&wr->wr.atomic.compare_add, expected_memory + range.start, range.length);
}

static void pick_remote(const struct qp *qp, struct request *request,
			const struct request *previous)
{
	unsigned int alignment = is_atomic(request) && chance(97) ? sizeof(uint64_t) : 1;
	uint32_t length = length_of(request);
	struct range range;

	/* Only a READ or an atomic may be overtaken at the responder, unless there is a fence. */
	if (previous && has_remote_address(previous) && locate(remote_sge(previous), &range) &&
	    length <= range.length && (!is_atomic(request) || is_atomic(previous)) && chance(30)) {
		if (has_response(previous) && !(is_atomic(previous) && is_atomic(request)))
			request->wr.send_flags |= IBV_SEND_FENCE;
		set_remote(request, remote_sge(previous));
		return;
	}
	set_remote(request, pick_sge(partner(qp)->pd ?: qp->pd, remote_access(request), length,
				     alignment));
}

static bool may_wait(const struct qp *qp, const struct request *request)
{
	return qp->type == IBV_QPT_RC && qp->attr.rnr_retry == RNR_RETRY_FOREVER &&
	       takes_receive(request);
}

static uint32_t pick_send_length(const struct qp *qp, const struct request *request,
				 const struct request *receive)
{
	uint32_t header = qp->type == IBV_QPT_UD ? GRH_SIZE : 0;
	uint64_t length = pick_length();

	if (is_atomic(request))
		return sizeof(uint64_t);
	if (qp->type == IBV_QPT_RC && has_remote_address(request) && chance(10))
		length += TID_WRITE_THRESHOLD;
	if (request->wr.send_flags & IBV_SEND_INLINE)
		length = chance(10) ? qp->max_inline : below(qp->max_inline + 1);
	/* A WRITE that waits for a receive would place its first packets at no known time. */
	if (request->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM && may_wait(qp, request))
		length = MIN(length, MTU_BYTES(qp->attr.path_mtu));
	if (!has_remote_address(request) && receive && length + header > length_of(receive))
		length = MAX(length_of(receive), header) - header + chance(4);
	return header ? MIN(length, MAX_DATAGRAM) : length;
}

static void spoil_send(const struct qp *qp, struct request *request, bool first)
{
	struct ibv_send_wr *wr = &request->wr;

	switch (below(5)) {
	case 0:
		/* For some opcodes the kernel refuses the whole list. */
		if (first)
			wr->opcode = qp->type == IBV_QPT_RC ? ONE_OF(IBV_WR_TSO, 0xff) :
							      IBV_WR_RDMA_READ;
		break;
	case 1:
		wr->num_sge = qp->sends.max_sge + 1;
		break;
	case 2:
		wr->send_flags |= ONE_OF(IBV_SEND_IP_CSUM, UNKNOWN_FLAG);
		break;
	case 3:
		wr->send_flags |= IBV_SEND_INLINE;
		wr->num_sge = 1;
		request->sges[0].length = qp->max_inline + 1;
		break;
	default:
		if (is_atomic(request))
			wr->num_sge--;
		else if (wr->num_sge)
			make_huge(&request->sges[below(wr->num_sge)]);
	}
}

/* Inline data comes from unregistered memory, and its keys mean nothing. */
static void place_inline(struct request *request)
{
	uint8_t *next = request->inline_data;
	size_t at;
	int i;

	for (at = 0; at < length_of(request); at++)
		next[at] = random64();
	for (i = 0; i < request->wr.num_sge; i++) {
		request->sges[i].addr = (uintptr_t)next;
		next += request->sges[i].length;
	}
}

/* Returns the receive that the last request of the list will meet, if it is posted already. */
static const struct request *receive_for(const struct qp *qp, const struct request *list,
					 const struct request *last)
{
	struct qp *to = destination(qp, last);
	unsigned int taken = 0;

	for (; list < last; list++)
		taken += takes_receive(list);
	return to && taken < receive_queue(to)->count ? &receive_queue(to)->requests[taken] : NULL;
}

/* Returns false if the request had better be made anew. */
static bool make_send(const struct qp *qp, struct request *list, struct request *request)
{
	struct ibv_send_wr *wr = &request->wr;
	const struct request *receive;
	const struct mr *mr;

	*request = (struct request) { .wr.opcode = pick_opcode(qp), .wr.sg_list = request->sges };
	no_room = false;
	/* A QP in ERR may never have been given a max_rd_atomic. */
	if (has_response(request) && qp->attr.qp_state == IBV_QPS_ERR && !qp->attr.max_rd_atomic)
		return false;
	if (qp->type == IBV_QPT_UD)
		address_datagram(qp, wr);
	receive = receive_for(qp, list, request);
	if (takes_receive(request) && !receive && chance(85))
		return false;

	wr->imm_data = random64();
	if (wr->opcode == IBV_WR_SEND_WITH_INV) {
		mr = pick_mr(NULL, 0, 0);
		wr->invalidate_rkey = mr && chance(70) ? mr->ibv->rkey : stale_key;
	}
	wr->send_flags = random64() & (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);
	if (qp->type == IBV_QPT_RC && chance(10))
		wr->send_flags |= IBV_SEND_FENCE;
	if (!has_response(request) && chance(20))
		wr->send_flags |= IBV_SEND_INLINE;

	split(request, qp->sends.max_sge, pick_send_length(qp, request, receive));
	if (wr->send_flags & IBV_SEND_INLINE)
		place_inline(request);
	else
		place(request, qp->pd, has_response(request) ? IBV_ACCESS_LOCAL_WRITE : 0);
	if (has_remote_address(request))
		pick_remote(qp, request, request > list ? request - 1 : NULL);
	if (chance(BAD_REQUESTS))
		spoil_send(qp, request, request == list);
	return !no_room;
}

/* The walk learns that a request has ended only from its completion or a later one. */
static void signal_where_needed(const struct qp *qp, struct request *list, unsigned int count)
{
	unsigned int i;

	for (i = 0; i < count; i++)
		if (i == count - 1 || may_wait(qp, &list[i + 1]))
			list[i].wr.send_flags |= IBV_SEND_SIGNALED;
}

static void check_post(const char *call, int result, int expected, bool blames_right_one)
{
	check_result(call, result, expected);
	if (result && !blames_right_one)
		fail("%s blames the wrong request", call);
}

static bool post_sends(struct qp *qp)
{
	unsigned int wanted = 1 + below(MAX_LIST), count = 0, accepted = 0, tries, i;
	struct ibv_send_wr *bad = NULL;
	struct request list[MAX_LIST];
	int expected = 0, result;

	for (tries = 0; count < wanted && tries < 2 * MAX_LIST; tries++)
		count += make_send(qp, list, &list[count]);
	if (!count)
		return false;
	for (; accepted < count; accepted++) {
		expected = send_refusal(qp, &list[accepted], accepted);
		if (expected)
			break;
	}
	signal_where_needed(qp, list, accepted);

	note("post to the send queue of qp%td in %s", qp - qps, state_name(qp->attr.qp_state));
	for (i = 0; i < count; i++) {
		list[i].wr.wr_id = ++last_wr_id;
		list[i].wr.next = i + 1 < count ? &list[i + 1].wr : NULL;
		note_request(&list[i]);
		if (i < accepted)
			qp->sends.requests[qp->sends.count++] = list[i];
	}
	result = ibv_post_send(qp->ibv, &list[0].wr, &bad);
	/* The device must have its own copy of the requests, and of their inline data. */
	explicit_bzero(list, sizeof(list));
	check_post("post_send", result, expected, (void *)bad == list + accepted);
	return true;
}

static bool worth_posting(const struct qp *qp)
{
	return (qp->attr.qp_state == IBV_QPS_RTS || qp->attr.qp_state == IBV_QPS_SQD) &&
	       (qp->type == IBV_QPT_UD || destination(qp, NULL));
}

/* Several QPs send at once, if they belong to different pairs and only one reaches the SRQ. */
bool step_post_send(void)
{
	unsigned int senders = 1 + below(MAX_SENDERS), busy_pairs = 0;
	bool srq_busy = false;

	claim_outstanding();
	while (senders--) {
		struct qp *qp = ANY(qps);
		unsigned int pair = 1 << (qp - qps) / 2;

		if (!qp->ibv || (busy_pairs & pair) || (srq_busy && partner(qp)->on_srq) ||
		    (!worth_posting(qp) && chance(80)) || !post_sends(qp))
			continue;
		busy_pairs |= pair;
		srq_busy |= partner(qp)->on_srq;
	}
	return busy_pairs;
}

static bool make_receive(struct qp *qp, struct request *request)
{
	const struct queue *queue = receive_queue(qp);

	*request = (struct request) { .wr.opcode = IBV_WR_SEND };
	no_room = false;
	split(request, queue->max_sge, pick_length() + (qp->type == IBV_QPT_UD ? GRH_SIZE : 0));
	place(request, receive_pd(qp), IBV_ACCESS_LOCAL_WRITE);
	if (request->wr.num_sge && chance(BAD_BUFFERS))
		make_huge(&request->sges[below(request->wr.num_sge)]);
	else if (chance(BAD_REQUESTS))
		request->wr.num_sge = queue->max_sge + 1;
	return !no_room;
}

/* The provider posts receives without the kernel, so it cannot refuse them in RESET. */
bool step_post_receive(void)
{
	unsigned int wanted = 1 + below(MAX_LIST), count = 0, accepted = 0, i;
	struct ibv_recv_wr wrs[MAX_LIST], *bad = NULL;
	struct request list[MAX_LIST];
	struct qp *qp = ANY(qps);
	struct queue *queue = receive_queue(qp);
	int result;

	if (!qp->ibv || qp->attr.qp_state == IBV_QPS_RESET ||
	    ((qp->attr.qp_state == IBV_QPS_ERR || queue->count == queue->depth) && chance(85)))
		return false;
	claim_outstanding();
	/* Receives stay for long, and would leave no room for the long requests of TID RDMA. */
	claim_range((struct range) { MEMORY_SIZE / 2, MEMORY_SIZE / 2 });
	while (wanted--)
		count += make_receive(qp, &list[count]);
	if (!count)
		return false;

	note("post to the %s of qp%td in %s", qp->on_srq ? "SRQ" : "receive queue", qp - qps,
	     state_name(qp->attr.qp_state));
	for (i = 0; i < count; i++) {
		list[i].wr.wr_id = ++last_wr_id;
		wrs[i] = (struct ibv_recv_wr) {
			.wr_id = last_wr_id,
			.next = i + 1 < count ? &wrs[i + 1] : NULL,
			.sg_list = list[i].sges,
			.num_sge = list[i].wr.num_sge,
		};
		note_request(&list[i]);
		if (i == accepted && queue->count < queue->depth &&
		    wrs[i].num_sge <= (int)queue->max_sge)
			queue->requests[queue->count++] = list[accepted++];
	}
	result = qp->on_srq ? ibv_post_srq_recv(srq.ibv, wrs, &bad) :
			      ibv_post_recv(qp->ibv, wrs, &bad);
	/* The stock provider gives -ENOMEM for either reason. */
	check_post("post_recv", result ? ENOMEM : 0, accepted < count ? ENOMEM : 0,
		   bad == wrs + accepted);
	return true;
}
