// SPDX-License-Identifier: GPL-2.0
/*
 * The RC responder: checks the peer's requests and executes each once.
 *
 * A READ, an atomic or a TID READ segment takes an entry in s_ack_queue.  The entry stays
 * after its response has been sent, so that a duplicate request can be answered.
 */
#include "internal.h"
#include "trace_rc.h"

/* The most ACKs that may be coalesced in one poll. */
#define VHFI_MAX_DEFERRED_ACKS	16

/* The segments of a TID READ are one READ to the program, so only the last is counted. */
static bool vhfi_at_read_limit(struct rvt_qp *qp)
{
	return hweight32(vhfi_qp(qp)->rc.unanswered) >= qp->r_max_rd_atomic;
}

static u8 vhfi_fatal_syndrome(struct rvt_qp *qp, const struct vhfi_packet *packet,
			      enum vhfi_cause cause)
{
	if (vhfi_is_rkey_cause(cause) || cause == VHFI_CAUSE_invalidate)
		return VHFI_SYN_REMOTE_ACCESS;
	switch (cause) {
	case VHFI_CAUSE_lkey:
		return VHFI_SYN_REMOTE_OPERATION;
	case VHFI_CAUSE_too_many_reads:
		return packet->opcode == VHFI_OP_TID_READ_REQ && !vhfi_at_read_limit(qp) ?
		       VHFI_SYN_REMOTE_OPERATION : VHFI_SYN_INVALID_REQUEST;
	default:
		return VHFI_SYN_INVALID_REQUEST;
	}
}

static void vhfi_refuse(struct rvt_qp *qp, const struct vhfi_packet *packet,
			enum vhfi_cause cause)
{
	vhfi_qp_drop(qp, packet, cause);
	if (cause == VHFI_CAUSE_no_receive)
		vhfi_rc_queue_nak(qp, VHFI_SYN_RNR | qp->r_min_rnr_timer, qp->r_psn);
	else if (cause == VHFI_CAUSE_key_in_use)
		/* The NAK is sent after the responses that use the key, so the retry finds none. */
		vhfi_rc_queue_nak(qp, VHFI_SYN_SEQUENCE, qp->r_psn);
	else
		vhfi_rc_queue_fatal_nak(qp, vhfi_fatal_syndrome(qp, packet, cause), qp->r_psn,
					cause);
}

static void vhfi_accept(struct rvt_qp *qp, u32 psns, bool ends_message)
{
	qp->r_psn = vhfi_psn_add(qp->r_psn, psns);
	if (ends_message)
		qp->r_msn = (qp->r_msn + 1) & VHFI_AETH_MSN;
	qp->r_nak_state = 0;
	/* A NAK that is still pending is out of date now, and becomes an ACK. */
	vhfi_qp(qp)->rc.nak_syndrome = 0;
}

static bool vhfi_wants_ack(const struct vhfi_packet *packet)
{
	return (packet->bth->psn & cpu_to_be32(VHFI_BTH_ACK_REQ)) ||
	       (packet->bth->qp & cpu_to_be32(VHFI_BTH_FECN));
}

/* Except in these cases, the ACK waits for the last packet of the poll and is coalesced. */
static void vhfi_ack(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	vhfi_rc_queue_ack(qp);
	if (packet->first_in_batch || (packet->bth->qp & cpu_to_be32(VHFI_BTH_FECN)) ||
	    ++qp->r_adefered > VHFI_MAX_DEFERRED_ACKS)
		vhfi_rc_respond(qp);
	else if (list_empty(&qp->rspwait))
		list_add_tail(&qp->rspwait, &vhfi_qp_dev(qp)->deferred_acks);
}

/* Each of the vhfi_on_*() functions for a new request returns zero, or why it refuses. */
static enum vhfi_cause vhfi_on_message(struct rvt_qp *qp, struct vhfi_packet *packet)
{
	enum vhfi_cause cause = vhfi_deliver(qp, packet);

	if (cause)
		return cause;
	vhfi_accept(qp, packet->packets, vhfi_qp(qp)->wq.inbound.kind == VHFI_MESSAGE_NONE);
	if (vhfi_wants_ack(packet) && vhfi_qp_may(qp, RVT_PROCESS_RECV_OK))
		vhfi_ack(qp, packet);
	return VHFI_CAUSE_none;
}

/* Checks a request that will replace the oldest entry of s_ack_queue. */
static enum vhfi_cause vhfi_check_entry(struct rvt_qp *qp, int access)
{
	u8 index = qp->r_head_ack_queue;

	if (vhfi_qp(qp)->wq.inbound.kind != VHFI_MESSAGE_NONE)
		return VHFI_CAUSE_opcode_order;
	if (!(qp->qp_access_flags & access))
		return VHFI_CAUSE_qp_access;
	if (vhfi_at_read_limit(qp) ||
	    (vhfi_qp(qp)->rc.responses[index].used && !qp->s_ack_queue[index].sent))
		return VHFI_CAUSE_too_many_reads;
	return VHFI_CAUSE_none;
}

static void vhfi_queue_response(struct rvt_qp *qp, u8 index)
{
	vhfi_qp(qp)->rc.responses[index].queued = 0;
	vhfi_qp(qp)->rc.pending_responses |= BIT(index);
	/* With an earlier response pending, the QP is scheduled or waits for send space. */
	if (!(qp->s_flags & RVT_S_RESP_PENDING))
		vhfi_qp_schedule(qp);
	qp->s_flags |= RVT_S_RESP_PENDING;
}

/* Accepts a request that has a response, and returns the index of its entry. */
static u8 vhfi_take_entry(struct rvt_qp *qp, u8 opcode, u32 length, bool ends_message)
{
	u8 index = qp->r_head_ack_queue;
	struct rvt_ack_entry *entry = &qp->s_ack_queue[index];
	u32 psns = vhfi_packets(qp, length);

	entry->opcode = opcode;
	entry->psn = qp->r_psn;
	entry->lpsn = vhfi_psn_add(qp->r_psn, psns - 1);
	entry->sent = false;
	vhfi_qp(qp)->rc.responses[index] = (struct vhfi_response) {
		.used = true,
		.length = length,
	};
	qp->r_head_ack_queue = (index + 1) % VHFI_RESPONSES;
	if (ends_message)
		vhfi_qp(qp)->rc.unanswered |= BIT(index);

	vhfi_accept(qp, psns, ends_message);
	/* The response acknowledges everything before it. */
	qp->s_flags &= ~RVT_S_ACK_PENDING;
	vhfi_queue_response(qp, index);
	return index;
}

static enum vhfi_cause vhfi_check_read(struct rvt_qp *qp, const struct vhfi_packet *packet,
				       struct vhfi_read *read, bool *ends_message)
{
	const struct vhfi_reth *reth = packet->extended;

	*ends_message = true;
	if (packet->opcode == VHFI_OP_TID_READ_REQ) {
		reth = vhfi_tid_read_parse(qp, packet, &read->target, ends_message);
		if (!reth)
			return VHFI_CAUSE_tid_request;
	} else if (packet->length || be32_to_cpu(reth->length) > VHFI_MAX_MESSAGE) {
		return VHFI_CAUSE_length;
	}

	read->vaddr = vhfi_from_be64(reth->vaddr);
	read->rkey = be32_to_cpu(reth->rkey);
	read->length = be32_to_cpu(reth->length);
	return vhfi_check_rkey(qp, NULL, read->vaddr, read->length, read->rkey,
			       IB_ACCESS_REMOTE_READ);
}

static enum vhfi_cause vhfi_on_read(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	struct vhfi_read read = { };
	enum vhfi_cause cause;
	bool ends_message;
	u8 index;

	cause = vhfi_check_entry(qp, IB_ACCESS_REMOTE_READ) ?:
		vhfi_check_read(qp, packet, &read, &ends_message);
	if (cause)
		return cause;

	index = vhfi_take_entry(qp, packet->opcode, read.length, ends_message);
	vhfi_qp(qp)->rc.responses[index].read = read;
	if (packet->opcode == VHFI_OP_TID_READ_REQ)
		vhfi_tid_read_accepted(qp, packet->psn, &read.target, read.length);
	return VHFI_CAUSE_none;
}

static u64 vhfi_execute_atomic(const struct vhfi_packet *packet, atomic64_t *word)
{
	const struct vhfi_atomic_eth *eth = packet->extended;
	u64 operand = vhfi_from_be64(eth->swap_add);

	if (packet->opcode == VHFI_OP_FETCH_ADD)
		return atomic64_fetch_add(operand, word);
	return atomic64_cmpxchg(word, vhfi_from_be64(eth->compare), operand);
}

static enum vhfi_cause vhfi_on_atomic(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	const struct vhfi_atomic_eth *eth = packet->extended;
	u64 vaddr = vhfi_from_be64(eth->vaddr);
	struct rvt_sge target;
	enum vhfi_cause cause;

	if (packet->length)
		return VHFI_CAUSE_length;
	if (!IS_ALIGNED(vaddr, sizeof(u64)))
		return VHFI_CAUSE_alignment;
	cause = vhfi_check_entry(qp, IB_ACCESS_REMOTE_ATOMIC) ?:
		vhfi_check_rkey(qp, &target, vaddr, sizeof(u64), be32_to_cpu(eth->rkey),
				IB_ACCESS_REMOTE_ATOMIC);
	if (cause)
		return cause;

	/* A kernel MR's memory need not be aligned as its address is. */
	if (IS_ALIGNED((uintptr_t)target.vaddr, sizeof(u64))) {
		u8 index = vhfi_take_entry(qp, packet->opcode, 0, true);

		qp->s_ack_queue[index].atomic_data = vhfi_execute_atomic(packet, target.vaddr);
	} else {
		cause = VHFI_CAUSE_alignment;
	}
	vhfi_sge_put(&target);
	return cause;
}

static enum vhfi_cause vhfi_on_tid_write(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	enum vhfi_cause cause;
	u32 psns;

	if (vhfi_qp(qp)->wq.inbound.kind != VHFI_MESSAGE_NONE)
		return VHFI_CAUSE_opcode_order;
	if (!(qp->qp_access_flags & IB_ACCESS_REMOTE_WRITE))
		return VHFI_CAUSE_qp_access;
	cause = vhfi_tid_write_accept(qp, packet, &psns);
	if (cause)
		return cause;
	vhfi_accept(qp, psns, true);
	vhfi_qp_schedule(qp);
	return VHFI_CAUSE_none;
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
	bool ends_message;
	u32 skipped;

	if (index < 0 || vhfi_check_read(qp, packet, &read, &ends_message))
		return false;
	skipped = vhfi_psn_diff(packet->psn, qp->s_ack_queue[index].psn) << qp->log_pmtu;
	if (read.length != vhfi_qp(qp)->rc.responses[index].length - skipped)
		return false;

	if (read.target.repeat) {
		vhfi_rc_repeat_response(qp, index, &read);
	} else {
		vhfi_qp(qp)->rc.responses[index].read = read;
		vhfi_queue_response(qp, index);
	}
	return true;
}

/* Sends the saved result again, without touching memory. */
static bool vhfi_replay_atomic(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	int index = vhfi_find_entry(qp, packet);

	if (index >= 0)
		vhfi_queue_response(qp, index);
	return index >= 0;
}

/* Returns whether the duplicate is answered. */
static bool vhfi_replay(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	switch (packet->opcode) {
	case VHFI_OP_READ_REQUEST:
	case VHFI_OP_TID_READ_REQ:
		return vhfi_replay_read(qp, packet);
	case VHFI_OP_COMPARE_SWAP:
	case VHFI_OP_FETCH_ADD:
		return vhfi_replay_atomic(qp, packet);
	case VHFI_OP_TID_WRITE_REQ:
		return vhfi_rc_repeat_write(qp, packet);
	default:
		/* If this ACK skips a lost response, the requester takes it as an implicit NAK. */
		if (vhfi_wants_ack(packet))
			vhfi_ack(qp, packet);
		return vhfi_wants_ack(packet);
	}
}

static void vhfi_on_duplicate(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	vhfi_count(vhfi_qp_dev(qp), duplicate_requests);
	if (!vhfi_replay(qp, packet)) {
		vhfi_qp_drop(qp, packet, VHFI_CAUSE_duplicate);
		return;
	}
	if (vhfi_tid_read_is_selective(packet))
		return;
	vhfi_record_packet(vhfi_qp_dev(qp), qp, packet, VHFI_CAUSE_duplicate);
	/* The requester has restarted, so the next gap needs a new NAK. */
	qp->r_nak_state = 0;
}

static void vhfi_on_gap(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	vhfi_qp_drop(qp, packet, VHFI_CAUSE_sequence);
	if (!qp->r_nak_state)
		vhfi_rc_queue_nak(qp, VHFI_SYN_SEQUENCE, qp->r_psn);
}

static enum vhfi_cause vhfi_execute(struct rvt_qp *qp, struct vhfi_packet *packet)
{
	switch (packet->opcode) {
	case VHFI_OP_READ_REQUEST:
	case VHFI_OP_TID_READ_REQ:
		return vhfi_on_read(qp, packet);
	case VHFI_OP_COMPARE_SWAP:
	case VHFI_OP_FETCH_ADD:
		return vhfi_on_atomic(qp, packet);
	case VHFI_OP_TID_WRITE_REQ:
		return vhfi_on_tid_write(qp, packet);
	default:
		return vhfi_on_message(qp, packet);
	}
}

/*
 * Only a TID_WRITE_REQ may overtake the data of an open TID WRITE.  vhfi's requester sends
 * nothing else; any other request gets a sequence NAK after the data has arrived.
 */
static bool vhfi_must_follow_data(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	return vhfi_tid_writes_open(&vhfi_qp(qp)->tid) && packet->opcode != VHFI_OP_TID_WRITE_REQ;
}

void vhfi_rc_receive_request(struct rvt_qp *qp, struct vhfi_packet *packet)
{
	s32 ahead = vhfi_psn_diff(packet->psn, qp->r_psn);
	enum vhfi_cause cause;

	if (ahead)
		trace_vhfi_rcv_error(qp, packet->psn);
	if (ahead < 0) {
		vhfi_on_duplicate(qp, packet);
	} else if (vhfi_qp(qp)->rc.fatal_cause) {
		vhfi_qp_drop(qp, packet, VHFI_CAUSE_qp_state);
	} else if (ahead || vhfi_must_follow_data(qp, packet)) {
		vhfi_on_gap(qp, packet);
	} else {
		cause = vhfi_execute(qp, packet);
		if (cause)
			vhfi_refuse(qp, packet, cause);
	}
}
