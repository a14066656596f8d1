// SPDX-License-Identifier: GPL-2.0
/*
 * What the verbs promise.  The model runs whole requests, one at a time, and knows nothing of
 * packets.  The steps avoid whatever would make the order between two QPs matter.
 */
#include <errno.h>
#include <string.h>

#include "walk.h"

/* In place of a status: the request cannot end yet. */
#define WAITS	(-1)

#define KNOWN_FLAGS	(IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)

struct pd pds[NUM_PDS];
struct ibv_cq *cqs[NUM_CQS];
struct mr mrs[NUM_MRS];
struct qp qps[NUM_QPS];
struct srq srq;
_Alignas(uint64_t) uint8_t expected_memory[MEMORY_SIZE];

/* The data of the request that is running */
static uint8_t message[MAX_SGES * MEMORY_SIZE];

bool is_atomic(const struct request *request)
{
	return request->wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       request->wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static bool is_write(const struct request *request)
{
	return request->wr.opcode == IBV_WR_RDMA_WRITE ||
	       request->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool has_immediate(const struct request *request)
{
	return request->wr.opcode == IBV_WR_SEND_WITH_IMM ||
	       request->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

bool has_response(const struct request *request)
{
	return request->wr.opcode == IBV_WR_RDMA_READ || is_atomic(request);
}

bool has_remote_address(const struct request *request)
{
	return is_write(request) || has_response(request);
}

bool takes_receive(const struct request *request)
{
	return !has_remote_address(request) || has_immediate(request);
}

unsigned int remote_access(const struct request *request)
{
	if (is_atomic(request))
		return IBV_ACCESS_REMOTE_ATOMIC;
	return is_write(request) ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
}

uint64_t length_of(const struct request *request)
{
	uint64_t length = 0;
	int i;

	for (i = 0; i < request->wr.num_sge; i++)
		length += request->sges[i].length;
	return length;
}

struct ibv_sge remote_sge(const struct request *request)
{
	const struct ibv_send_wr *wr = &request->wr;

	if (is_atomic(request))
		return (struct ibv_sge) { wr->wr.atomic.remote_addr, 8, wr->wr.atomic.rkey };
	return (struct ibv_sge) { wr->wr.rdma.remote_addr, length_of(request), wr->wr.rdma.rkey };
}

/* Returns the MR that has the key and the whole range, or NULL and an empty range. */
struct mr *locate(struct ibv_sge sge, struct range *range)
{
	struct mr *mr;

	*range = (struct range) { };
	for_each(mr, mrs) {
		if (!mr->ibv || mr->ibv->lkey != sge.lkey || sge.addr < mr->iova ||
		    sge.length > mr->length || sge.addr - mr->iova > mr->length - sge.length)
			continue;
		*range = (struct range) { mr->offset + (sge.addr - mr->iova), sge.length };
		return mr;
	}
	return NULL;
}

static struct range range_of(struct ibv_sge sge)
{
	struct range range;

	locate(sge, &range);
	return range;
}

static bool allowed(struct ibv_sge sge, const struct pd *pd, unsigned int access)
{
	struct range range;
	struct mr *mr = locate(sge, &range);

	return !sge.length || (mr && mr->pd == pd && (mr->access & access) == access);
}

static bool all_allowed(const struct request *request, const struct pd *pd, unsigned int access)
{
	int i;

	for (i = 0; i < request->wr.num_sge; i++)
		if (!allowed(request->sges[i], pd, access))
			return false;
	return true;
}

static void gather(const struct request *request)
{
	uint8_t *to = message;
	int i;

	if (request->wr.send_flags & IBV_SEND_INLINE) {
		memcpy(to, request->inline_data, length_of(request));
		return;
	}
	for (i = 0; i < request->wr.num_sge; i++)
		to = mempcpy(to, expected_memory + range_of(request->sges[i]).start,
			     request->sges[i].length);
}

/* The first @undefined bytes of the message may be anything. */
static void scatter(const struct request *request, size_t length, size_t undefined)
{
	size_t done = 0;
	int i;

	for (i = 0; i < request->wr.num_sge; i++) {
		struct range range = range_of(request->sges[i]);

		range.length = MIN(range.length, length - done);
		memcpy(expected_memory + range.start, message + done, range.length);
		if (done < undefined)
			leave_undefined((struct range) { range.start,
							 MIN(range.length, undefined - done) });
		done += range.length;
	}
}

/* Returns the QP that takes the request's packets, if any does. */
struct qp *destination(const struct qp *qp, const struct request *request)
{
	struct qp *other, *found = qp->peer;

	if (qp->type == IBV_QPT_UD)
		for_each(other, qps)
			if (other->ibv && other->type == IBV_QPT_UD &&
			    other->ibv->qp_num == request->wr.wr.ud.remote_qpn)
				found = other;
	if (!found || found->attr.qp_state < IBV_QPS_RTR || found->attr.qp_state == IBV_QPS_ERR)
		return NULL;
	return found;
}

struct queue *receive_queue(struct qp *qp)
{
	return qp->on_srq ? &srq.receives : &qp->receives;
}

struct pd *receive_pd(const struct qp *qp)
{
	return qp->on_srq ? srq.pd : qp->pd;
}

static bool opcode_fits(const struct qp *qp, const struct request *request)
{
	switch (request->wr.opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
		return true;
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return qp->type != IBV_QPT_UD;
	case IBV_WR_SEND_WITH_INV:
		return qp->type == IBV_QPT_RC;
	default:
		return qp->type == IBV_QPT_RC && has_response(request);
	}
}

/* Returns the errno of a post, with @ahead requests of the same list before this one. */
int send_refusal(const struct qp *qp, const struct request *request, unsigned int ahead)
{
	const struct ibv_send_wr *wr = &request->wr;
	uint64_t length = length_of(request);

	if (qp->attr.qp_state < IBV_QPS_RTS || !opcode_fits(qp, request) ||
	    wr->num_sge > (int)qp->sends.max_sge || (wr->send_flags & ~KNOWN_FLAGS) ||
	    length > (qp->type == IBV_QPT_UD ? MAX_DATAGRAM : MAX_MESSAGE))
		return EINVAL;
	if ((wr->send_flags & IBV_SEND_INLINE) &&
	    (has_response(request) || length > qp->max_inline))
		return EINVAL;
	if (has_response(request) && !qp->attr.max_rd_atomic)
		return EINVAL;
	if (is_atomic(request) && length < sizeof(uint64_t))
		return EINVAL;
	return qp->sends.count + ahead < qp->sends.depth ? 0 : ENOMEM;
}

/* Returns whether the transition exists.  Alternate paths are left out. */
bool transition_masks(const struct qp *qp, enum ibv_qp_state to, int *required, int *optional)
{
	int rights = qp->type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	int connected = qp->type == IBV_QPT_UD ? 0 : ~0;
	int reliable = qp->type == IBV_QPT_RC ? ~0 : 0;
	enum ibv_qp_state from = qp->attr.qp_state;

	*required = 0;
	*optional = 0;
	switch (to) {
	case IBV_QPS_RESET:
		return true;
	case IBV_QPS_INIT:
		*(from == IBV_QPS_RESET ? required : optional) =
			IBV_QP_PKEY_INDEX | IBV_QP_PORT | rights;
		return from <= IBV_QPS_INIT;
	case IBV_QPS_RTR:
		*required = (connected &
			     (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)) |
			    (reliable & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
		*optional = IBV_QP_PKEY_INDEX | rights;
		return from == IBV_QPS_INIT;
	case IBV_QPS_RTS:
		if (from == IBV_QPS_RTR)
			*required = IBV_QP_SQ_PSN |
				    (reliable & (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
						 IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
		*optional = rights | (reliable & IBV_QP_MIN_RNR_TIMER);
		return from >= IBV_QPS_RTR && from != IBV_QPS_ERR;
	case IBV_QPS_SQD:
		if (from == IBV_QPS_SQD)
			*optional = IBV_QP_PKEY_INDEX | rights | (reliable & IBV_QP_MIN_RNR_TIMER);
		return from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	case IBV_QPS_ERR:
		return from != IBV_QPS_RESET;
	default:
		return false;
	}
}

/* Queued requests vanish without completions, but an SRQ keeps its own. */
void model_reset(struct qp *qp)
{
	if (qp->peer)
		qp->peer->peer = NULL;
	qp->peer = NULL;
	qp->sends.count = 0;
	qp->receives.count = 0;
	qp->attr = (struct ibv_qp_attr) { .qp_state = IBV_QPS_RESET };
}

static void drop_oldest(struct queue *queue)
{
	memmove(queue->requests, queue->requests + 1, --queue->count * sizeof(struct request));
}

static void complete_oldest(struct queue *queue, struct completions *owed, struct ibv_wc wc)
{
	wc.wr_id = queue->requests[0].wr.wr_id;
	owed->wcs[owed->count++] = wc;
	drop_oldest(queue);
}

static void flush(struct queue *queue, struct completions *owed)
{
	while (queue->count)
		complete_oldest(queue, owed, (struct ibv_wc) { .status = IBV_WC_WR_FLUSH_ERR });
}

/* A failed receive may have been written in part, but only where its keys allow. */
static void fail_receive(struct qp *qp, enum ibv_wc_status status)
{
	const struct request *receive = receive_queue(qp)->requests;
	int i;

	for (i = 0; i < receive->wr.num_sge; i++)
		if (allowed(receive->sges[i], receive_pd(qp), IBV_ACCESS_LOCAL_WRITE))
			leave_undefined(range_of(receive->sges[i]));
	complete_oldest(receive_queue(qp), &qp->received, (struct ibv_wc) { .status = status });
}

/*
 * The responder's functions return the status that an RC requester would get.  This one is for
 * a datagram too, which has @header bytes before its data.
 */
static int deliver_send(struct qp *to, const struct request *request, size_t header)
{
	const struct request *receive = receive_queue(to)->requests;
	size_t length = header + length_of(request);

	if (!all_allowed(receive, receive_pd(to), IBV_ACCESS_LOCAL_WRITE)) {
		fail_receive(to, IBV_WC_LOC_PROT_ERR);
		to->attr.qp_state = IBV_QPS_ERR;
		return IBV_WC_REM_OP_ERR;
	}
	if (length > length_of(receive)) {
		fail_receive(to, IBV_WC_LOC_LEN_ERR);
		/* One sender must not cut a UD QP off from all the others. */
		if (to->type != IBV_QPT_UD)
			to->attr.qp_state = IBV_QPS_ERR;
		return IBV_WC_REM_INV_REQ_ERR;
	}
	/* No key that a program can register may be invalidated. */
	if (request->wr.opcode == IBV_WR_SEND_WITH_INV) {
		fail_receive(to, IBV_WC_LOC_ACCESS_ERR);
		to->attr.qp_state = IBV_QPS_ERR;
		return IBV_WC_REM_ACCESS_ERR;
	}
	memmove(message + header, message, length - header);
	scatter(receive, length, header);
	return IBV_WC_SUCCESS;
}

static int check_remote_access(const struct qp *to, const struct request *request)
{
	unsigned int access = remote_access(request);
	struct ibv_sge remote = remote_sge(request);

	if (!(to->attr.qp_access_flags & access) ||
	    (has_response(request) && !to->attr.max_dest_rd_atomic) ||
	    (is_atomic(request) && remote.addr % sizeof(uint64_t)))
		return IBV_WC_REM_INV_REQ_ERR;
	return allowed(remote, to->pd, access) ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR;
}

static void access_remote(const struct request *request)
{
	struct range range = range_of(remote_sge(request));
	uint8_t *remote = expected_memory + range.start;
	const struct ibv_send_wr *wr = &request->wr;
	uint64_t word;

	if (is_write(request)) {
		memcpy(remote, message, range.length);
		return;
	}
	memcpy(message, remote, range.length);
	scatter(request, range.length, 0);
	if (!is_atomic(request))
		return;

	memcpy(&word, remote, sizeof(word));
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		word += wr->wr.atomic.compare_add;
	else if (word == wr->wr.atomic.compare_add)
		word = wr->wr.atomic.swap;
	memcpy(remote, &word, sizeof(word));
}

static void complete_receive(struct qp *to, const struct qp *from, const struct request *request,
			     size_t header)
{
	struct ibv_wc wc = {
		.opcode = is_write(request) ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
		.byte_len = header + length_of(request),
		.src_qp = from->ibv->qp_num,
		.imm_data = request->wr.imm_data,
		.wc_flags = has_immediate(request) ? IBV_WC_WITH_IMM : 0,
	};

	if (header && request->wr.wr.ud.ah == from->pd->ahs[true])
		wc.wc_flags |= IBV_WC_GRH;
	complete_oldest(receive_queue(to), &to->received, wc);
}

static int respond(struct qp *to, const struct qp *from, const struct request *request)
{
	size_t header = to->type == IBV_QPT_UD ? GRH_SIZE : 0;
	int status = has_remote_address(request) ? check_remote_access(to, request) : 0;

	if (status) {
		if (to->type == IBV_QPT_RC)
			to->attr.qp_state = IBV_QPS_ERR;
		return status;
	}
	if (takes_receive(request) && !receive_queue(to)->count) {
		/* Only the last packet of a WRITE needs the receive. */
		if (is_write(request) && length_of(request) > MTU_BYTES(from->attr.path_mtu))
			leave_undefined(range_of(remote_sge(request)));
		return IBV_WC_RNR_RETRY_EXC_ERR;
	}

	if (has_remote_address(request))
		access_remote(request);
	else
		status = deliver_send(to, request, header);
	if (!status && takes_receive(request))
		complete_receive(to, from, request, header);
	return status;
}

static bool qkey_fits(const struct qp *qp, const struct request *request, const struct qp *to)
{
	uint32_t qkey = request->wr.wr.ud.remote_qkey;

	return qp->type != IBV_QPT_UD ||
	       to->attr.qkey == (qkey & CONTROLLED_QKEY ? qp->attr.qkey : qkey);
}

/* Returns the request's status, or WAITS. */
static int execute(struct qp *qp, const struct request *request)
{
	struct qp *to = destination(qp, request);
	int status = IBV_WC_RETRY_EXC_ERR;

	if (!(request->wr.send_flags & IBV_SEND_INLINE) &&
	    !all_allowed(request, qp->pd, has_response(request) ? IBV_ACCESS_LOCAL_WRITE : 0))
		return IBV_WC_LOC_PROT_ERR;
	gather(request);
	if (to && qkey_fits(qp, request, to))
		status = respond(to, qp, request);

	if (qp->type != IBV_QPT_RC)
		return IBV_WC_SUCCESS;
	if ((status == IBV_WC_RETRY_EXC_ERR && !qp->attr.timeout) ||
	    (status == IBV_WC_RNR_RETRY_EXC_ERR && qp->attr.rnr_retry == RNR_RETRY_FOREVER))
		return WAITS;
	return status;
}

static enum ibv_wc_opcode completion_opcode(const struct request *request)
{
	switch (request->wr.opcode) {
	case IBV_WR_RDMA_READ:
		return IBV_WC_RDMA_READ;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return IBV_WC_COMP_SWAP;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return IBV_WC_FETCH_ADD;
	default:
		return is_write(request) ? IBV_WC_RDMA_WRITE : IBV_WC_SEND;
	}
}

/* Returns whether the oldest request has ended. */
static bool run_oldest(struct qp *qp)
{
	struct request *request = qp->sends.requests;
	struct ibv_wc wc = {
		.opcode = completion_opcode(request),
		.byte_len = length_of(request),
	};
	int status;

	if (qp->attr.qp_state != IBV_QPS_RTS &&
	    !(qp->attr.qp_state == IBV_QPS_SQD && request->started))
		return false;
	status = execute(qp, request);
	if (status == WAITS) {
		if (!request->started)
			tally("request waits");
		request->started = true;
		return false;
	}

	wc.status = status;
	if (status)
		qp->attr.qp_state = qp->type == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE;
	else if (request->wr.send_flags & IBV_SEND_INLINE)
		tally("%s inline", type_name(qp));
	if (status || qp->signal_all || (request->wr.send_flags & IBV_SEND_SIGNALED))
		complete_oldest(&qp->sends, &qp->sent, wc);
	else
		drop_oldest(&qp->sends);
	return true;
}

/* Runs every request that can run, and flushes what failed QPs hold. */
void model_run(void)
{
	struct qp *qp;

	for_each(qp, qps)
		while (qp->sends.count && run_oldest(qp))
			;
	for_each(qp, qps) {
		if (qp->attr.qp_state == IBV_QPS_ERR || qp->attr.qp_state == IBV_QPS_SQE)
			flush(&qp->sends, &qp->sent);
		if (qp->attr.qp_state == IBV_QPS_ERR)
			flush(&qp->receives, &qp->received);
	}
}
