// SPDX-License-Identifier: GPL-2.0
/*
 * The RC responder: checks the peer's requests and executes each once.
 *
 * A READ, an atomic or a TID READ segment takes an entry in a ring, which keeps
 * it after its response has gone, so that a duplicate can be answered again.
 */
#include "packet.h"
#include "qp.h"
#include "trace_rc.h"

/* Acknowledge at once after this many requests for it in one batch. */
#define VHFI_MAX_DEFERRED_ACKS	16

/* A READ or a TID READ segment, as its packet describes it. */
struct vhfi_read {
	u64 vaddr;
	u32 rkey;
	u32 length;
	bool ends_message;
	struct vhfi_tid_target target;
};

static void vhfi_refuse(struct rvt_qp *qp, u8 syndrome, enum ib_wc_status status)
{
	vhfi_rc_queue_fatal_nak(qp, syndrome, qp->r_psn, status);
}

static void vhfi_refuse_invalid(struct rvt_qp *qp)
{
	vhfi_refuse(qp, VHFI_SYN_INVALID_REQUEST, IB_WC_LOC_QP_OP_ERR);
}

static void vhfi_refuse_access(struct rvt_qp *qp)
{
	vhfi_refuse(qp, VHFI_SYN_REMOTE_ACCESS, IB_WC_LOC_ACCESS_ERR);
}

static void vhfi_accept(struct rvt_qp *qp, u32 psns, bool ends_message)
{
	qp->r_psn = vhfi_psn_add(qp->r_psn, psns);
	if (ends_message)
		qp->r_msn = (qp->r_msn + 1) & VHFI_AETH_MSN;
	qp->r_nak_state = 0;
	/* A NAK that has not gone yet is out of date; what it acknowledged is not. */
	vhfi_qp(qp)->rc.nak_syndrome = 0;
}

static bool vhfi_wants_ack(const struct vhfi_packet *packet)
{
	return (packet->bth->psn & cpu_to_be32(VHFI_BTH_ACK_REQ)) ||
	       (packet->bth->qp & cpu_to_be32(VHFI_BTH_FECN));
}

/* Other ACKs wait for the end of the batch, where one serves for them all. */
static void vhfi_ack(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	vhfi_rc_queue_ack(qp);
	if (packet->first_in_batch || (packet->bth->qp & cpu_to_be32(VHFI_BTH_FECN)) ||
	    ++qp->r_adefered > VHFI_MAX_DEFERRED_ACKS)
		vhfi_rc_respond(qp);
	else
		vhfi_service_schedule(qp);
}

static void vhfi_on_message(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	enum vhfi_delivery verdict = vhfi_deliver(qp, packet);

	switch (verdict) {
	case VHFI_DELIVERED_PART:
	case VHFI_DELIVERED_MESSAGE:
		vhfi_accept(qp, 1, verdict == VHFI_DELIVERED_MESSAGE);
		if (vhfi_wants_ack(packet) && vhfi_qp_may(qp, RVT_PROCESS_RECV_OK))
			vhfi_ack(qp, packet);
		break;
	case VHFI_DELIVERY_NO_RECEIVE:
		vhfi_rc_queue_nak(qp, VHFI_SYN_RNR | qp->r_min_rnr_timer, qp->r_psn);
		break;
	case VHFI_DELIVERY_BAD_ORDER:
	case VHFI_DELIVERY_BAD_LENGTH:
	case VHFI_DELIVERY_NOT_ALLOWED:
		vhfi_refuse_invalid(qp);
		break;
	case VHFI_DELIVERY_TOO_LONG:
		vhfi_refuse(qp, VHFI_SYN_INVALID_REQUEST, IB_WC_LOC_LEN_ERR);
		break;
	case VHFI_DELIVERY_BAD_RKEY:
		vhfi_refuse_access(qp);
		break;
	case VHFI_DELIVERY_BAD_LKEY:
		vhfi_refuse(qp, VHFI_SYN_REMOTE_OPERATION, IB_WC_LOC_PROT_ERR);
		break;
	}
}

/* Whether the ring's oldest entry can make way.  Refuses the request if not. */
static bool vhfi_entry_available(struct rvt_qp *qp, u8 opcode)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;
	u8 index = qp->r_head_ack_queue;

	if (!rc->responses[index].used || qp->s_ack_queue[index].sent)
		return true;
	vhfi_refuse(qp, opcode == VHFI_OP_TID_READ_REQ ? VHFI_SYN_REMOTE_OPERATION :
							 VHFI_SYN_INVALID_REQUEST,
		    IB_WC_LOC_QP_OP_ERR);
	return false;
}

static void vhfi_queue_response(struct rvt_qp *qp, u8 index)
{
	vhfi_qp(qp)->rc.responses[index].queued = 0;
	vhfi_qp(qp)->rc.pending_responses |= BIT(index);
	qp->s_flags |= RVT_S_RESP_PENDING;
	vhfi_service_schedule(qp);
}

/* Accepts a request that has a response, and returns the index of its entry. */
static u8 vhfi_take_entry(struct rvt_qp *qp, u8 opcode, u32 length, bool ends_message)
{
	u8 index = qp->r_head_ack_queue;
	struct rvt_ack_entry *entry = &qp->s_ack_queue[index];
	u32 psns = vhfi_packets(qp, length);

	/* It still has an MR only if a stray duplicate asked for it again. */
	vhfi_sge_put(&entry->rdma_sge);
	entry->opcode = opcode;
	entry->psn = qp->r_psn;
	entry->lpsn = vhfi_psn_add(qp->r_psn, psns - 1);
	entry->sent = false;
	vhfi_qp(qp)->rc.responses[index] = (struct vhfi_response) {
		.used = true,
		.length = length,
	};
	qp->r_head_ack_queue = (index + 1) % VHFI_RESPONSES;

	vhfi_accept(qp, psns, ends_message);
	/* The response acknowledges everything before it. */
	qp->s_flags &= ~RVT_S_ACK_PENDING;
	vhfi_queue_response(qp, index);
	return index;
}

static bool vhfi_parse_read(struct rvt_qp *qp, const struct vhfi_packet *packet,
			    struct vhfi_read *read)
{
	const struct vhfi_reth *reth = packet->extended;

	if (packet->opcode == VHFI_OP_TID_READ_REQ) {
		reth = vhfi_tid_read_parse(qp, packet, &read->target, &read->ends_message);
		if (!reth)
			return false;
	} else if (packet->length) {
		return false;
	}
	read->vaddr = vhfi_from_be64(reth->vaddr);
	read->rkey = be32_to_cpu(reth->rkey);
	read->length = be32_to_cpu(reth->length);
	return read->length <= VHFI_MAX_MESSAGE && (qp->qp_access_flags & IB_ACCESS_REMOTE_READ);
}

static void vhfi_set_source(struct rvt_qp *qp, u8 index, const struct vhfi_read *read,
			    const struct rvt_sge *source)
{
	struct vhfi_response *response = &vhfi_qp(qp)->rc.responses[index];
	struct rvt_ack_entry *entry = &qp->s_ack_queue[index];

	vhfi_sge_put(&entry->rdma_sge);
	entry->rdma_sge = *source;
	response->skipped = response->length - read->length;
	response->rkey = read->rkey;
	response->target = read->target;
}

static void vhfi_on_read(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	struct vhfi_read read = { .ends_message = true };
	struct rvt_sge source;
	u8 index;

	if (vhfi_qp(qp)->inbound.kind != VHFI_MESSAGE_NONE || !vhfi_parse_read(qp, packet, &read)) {
		vhfi_refuse_invalid(qp);
		return;
	}
	if (!vhfi_entry_available(qp, packet->opcode))
		return;
	if (!vhfi_rkey_ok(qp, &source, read.vaddr, read.length, read.rkey,
			  IB_ACCESS_REMOTE_READ)) {
		vhfi_refuse_access(qp);
		return;
	}

	index = vhfi_take_entry(qp, packet->opcode, read.length, read.ends_message);
	vhfi_set_source(qp, index, &read, &source);
	if (packet->opcode == VHFI_OP_TID_READ_REQ)
		vhfi_tid_read_accepted(qp, packet->psn, &read.target, read.length);
}

static u64 vhfi_execute_atomic(const struct vhfi_packet *packet, atomic64_t *word)
{
	const struct vhfi_atomic_eth *eth = packet->extended;
	u64 operand = vhfi_from_be64(eth->swap_add);

	if (packet->opcode == VHFI_OP_FETCH_ADD)
		return atomic64_fetch_add(operand, word);
	return atomic64_cmpxchg(word, vhfi_from_be64(eth->compare), operand);
}

static void vhfi_on_atomic(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	const struct vhfi_atomic_eth *eth = packet->extended;
	u64 vaddr = vhfi_from_be64(eth->vaddr);
	struct rvt_sge target;
	u8 index;

	if (vhfi_qp(qp)->inbound.kind != VHFI_MESSAGE_NONE || packet->length ||
	    !(qp->qp_access_flags & IB_ACCESS_REMOTE_ATOMIC) || !IS_ALIGNED(vaddr, sizeof(u64))) {
		vhfi_refuse_invalid(qp);
		return;
	}
	if (!vhfi_entry_available(qp, packet->opcode))
		return;
	/* A kernel MR's address need not be aligned as its memory is. */
	if (!vhfi_rkey_ok(qp, &target, vaddr, sizeof(u64), be32_to_cpu(eth->rkey),
			  IB_ACCESS_REMOTE_ATOMIC) ||
	    !IS_ALIGNED((uintptr_t)target.vaddr, sizeof(u64))) {
		vhfi_sge_put(&target);
		vhfi_refuse_access(qp);
		return;
	}

	index = vhfi_take_entry(qp, packet->opcode, 0, true);
	qp->s_ack_queue[index].atomic_data = vhfi_execute_atomic(packet, target.vaddr);
	vhfi_sge_put(&target);
}

/* Returns the index of the entry for the same kind of request at this PSN, or -1. */
static int vhfi_find_entry(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	int age;

	for (age = 1; age <= VHFI_RESPONSES; age++) {
		u8 index = (qp->r_head_ack_queue + VHFI_RESPONSES - age) % VHFI_RESPONSES;
		struct rvt_ack_entry *entry = &qp->s_ack_queue[index];

		if (!vhfi_qp(qp)->rc.responses[index].used)
			break;
		if (vhfi_psn_diff(packet->psn, entry->psn) >= 0)
			return vhfi_psn_diff(packet->psn, entry->lpsn) <= 0 &&
			       entry->opcode == packet->opcode ? index : -1;
	}
	return -1;
}

/* A duplicate READ must run to the end of its entry, and reads memory afresh. */
static bool vhfi_replay_read(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	int index = vhfi_find_entry(qp, packet);
	struct vhfi_read read = { };
	struct rvt_sge source;
	u32 skipped;

	if (index < 0 || !vhfi_parse_read(qp, packet, &read))
		return false;
	skipped = vhfi_psn_diff(packet->psn, qp->s_ack_queue[index].psn) << qp->log_pmtu;
	if (read.length != vhfi_qp(qp)->rc.responses[index].length - skipped ||
	    !vhfi_rkey_ok(qp, &source, read.vaddr, read.length, read.rkey, IB_ACCESS_REMOTE_READ))
		return false;

	vhfi_set_source(qp, index, &read, &source);
	vhfi_queue_response(qp, index);
	return true;
}

/* The saved result goes again; memory is not touched. */
static bool vhfi_replay_atomic(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	int index = vhfi_find_entry(qp, packet);

	if (index >= 0)
		vhfi_queue_response(qp, index);
	return index >= 0;
}

/* Returns whether the duplicate earns an answer. */
static bool vhfi_replay(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	switch (packet->opcode) {
	case VHFI_OP_READ_REQUEST:
	case VHFI_OP_TID_READ_REQ:
		return vhfi_replay_read(qp, packet);
	case VHFI_OP_COMPARE_SWAP:
	case VHFI_OP_FETCH_ADD:
		return vhfi_replay_atomic(qp, packet);
	default:
		/* If this ACK passes a lost response, the requester asks for it again. */
		if (vhfi_wants_ack(packet))
			vhfi_ack(qp, packet);
		return vhfi_wants_ack(packet);
	}
}

static void vhfi_on_duplicate(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	vhfi_count(vhfi_qp_dev(qp), duplicate_requests);
	/* The requester has gone back, so a gap that it leaves again is a new one. */
	if (vhfi_replay(qp, packet))
		qp->r_nak_state = 0;
	else
		vhfi_count(vhfi_qp_dev(qp), drop_duplicate);
}

static void vhfi_on_gap(struct rvt_qp *qp)
{
	vhfi_count(vhfi_qp_dev(qp), drop_sequence);
	if (!qp->r_nak_state)
		vhfi_rc_queue_nak(qp, VHFI_SYN_SEQUENCE, qp->r_psn);
}

void vhfi_rc_receive_request(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	s32 ahead = vhfi_psn_diff(packet->psn, qp->r_psn);

	if (vhfi_qp(qp)->rc.fatal_status) {
		vhfi_count(vhfi_qp_dev(qp), drop_qp_state);
		return;
	}
	if (ahead) {
		trace_vhfi_rcv_error(qp, packet->psn);
		if (ahead > 0)
			vhfi_on_gap(qp);
		else
			vhfi_on_duplicate(qp, packet);
		return;
	}

	switch (packet->opcode) {
	case VHFI_OP_READ_REQUEST:
	case VHFI_OP_TID_READ_REQ:
		vhfi_on_read(qp, packet);
		break;
	case VHFI_OP_COMPARE_SWAP:
	case VHFI_OP_FETCH_ADD:
		vhfi_on_atomic(qp, packet);
		break;
	default:
		vhfi_on_message(qp, packet);
	}
}
