// SPDX-License-Identifier: GPL-2.0
/*
 * The RC completer: ACKs, NAKs, READ and atomic responses, and TID reports.
 *
 * Any response acknowledges the SENDs and WRITEs before it.  A response that skips a READ
 * or atomic whose data is missing is an implicit NAK.  After a restart, each response
 * still in flight would look like another implicit NAK, so they are ignored until there is
 * progress.
 */
#include "internal.h"
#include "trace_rc.h"

/* Returns the highest PSN up to @psn that skips no missing READ or atomic data. */
static u32 vhfi_ack_limit(struct rvt_qp *qp, u32 psn)
{
	u32 i;

	for (i = qp->s_acked; i != qp->s_tail; i = rvt_qp_swqe_incr(qp, i)) {
		struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, i);

		if (vhfi_psn_diff(wqe->psn, psn) > 0)
			break;
		if (vhfi_wqe_is_rd_atomic(wqe))
			return vhfi_psn_add(wqe->psn, -1);
	}
	return psn;
}

/*
 * @packet acknowledges everything up to @psn.  Returns false if READ or atomic data before
 * @psn is still missing.
 */
static bool vhfi_acknowledge(struct rvt_qp *qp, const struct vhfi_packet *packet, u32 psn)
{
	if (psn == qp->s_last_psn)
		return true;
	vhfi_rc_advance(qp, vhfi_ack_limit(qp, psn));

	if (psn != qp->s_last_psn && !(vhfi_qp(qp)->flags & VHFI_PS_RECOVERING)) {
		if (vhfi_rc_poll_flow(qp))
			vhfi_rc_advance(qp, vhfi_ack_limit(qp, psn));
		if (vhfi_psn_diff(psn, qp->s_last_psn) > 0) {
			vhfi_count(vhfi_qp_dev(qp), implicit_naks);
			vhfi_rc_restart(qp, VHFI_RESTART_IMPLICIT_NAK);
		}
	}
	if (psn == qp->s_last_psn)
		return true;
	vhfi_qp_drop(qp, packet, VHFI_CAUSE_response);
	return false;
}

static void vhfi_trace_aeth(struct rvt_qp *qp, u32 aeth, u32 psn)
{
	u32 index = qp->s_acked;

	/* If all are acknowledged, trace the newest.  A post never reuses the WQE before s_last. */
	if (index == qp->s_tail)
		index = (index ?: qp->s_size) - 1;
	trace_vhfi_rc_ack_do(qp, aeth, psn, rvt_get_swqe_ptr(qp, index));
}

static void vhfi_take_credit(struct rvt_qp *qp, u32 aeth, u32 psn)
{
	vhfi_trace_aeth(qp, aeth, psn);
	if (FIELD_GET(VHFI_AETH_KIND, aeth) == VHFI_AETH_ACK)
		rvt_get_credit(qp, aeth);
}

static void vhfi_on_sequence_nak(struct rvt_qp *qp)
{
	vhfi_count(vhfi_qp_dev(qp), seq_naks_received);
	if (qp->s_flags & RVT_S_WAIT_RNR)
		return;
	/* The peer is alive, so this does not count towards giving up on it. */
	if (vhfi_rc_restart(qp, VHFI_RESTART_NAK))
		qp->s_retry = qp->s_retry_cnt;
}

static void vhfi_on_nak(struct rvt_qp *qp, const struct vhfi_packet *packet, u32 aeth)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);

	switch (FIELD_GET(VHFI_AETH_SYNDROME, aeth)) {
	case VHFI_SYN_RNR ... VHFI_SYN_RNR_LAST:
		vhfi_count(dev, rnr_naks_received);
		if (rvt_get_swqe_ptr(qp, qp->s_acked)->wr.opcode == VHFI_WR_TID_WRITE)
			vhfi_rc_wait_for_grant(qp, aeth);
		else if (!(qp->s_flags & RVT_S_WAIT_RNR))
			vhfi_rc_wait_rnr(qp, aeth);
		break;
	case VHFI_SYN_SEQUENCE:
		vhfi_on_sequence_nak(qp);
		break;
	case VHFI_SYN_INVALID_REQUEST:
		vhfi_count(dev, invalid_naks_received);
		vhfi_fail_request(qp, qp->s_acked, IB_WC_REM_INV_REQ_ERR, VHFI_CAUSE_peer_refused);
		break;
	case VHFI_SYN_REMOTE_ACCESS:
		vhfi_count(dev, access_naks_received);
		vhfi_fail_request(qp, qp->s_acked, IB_WC_REM_ACCESS_ERR, VHFI_CAUSE_peer_refused);
		break;
	case VHFI_SYN_REMOTE_OPERATION:
		vhfi_count(dev, operation_naks_received);
		vhfi_fail_request(qp, qp->s_acked, IB_WC_REM_OP_ERR, VHFI_CAUSE_peer_refused);
		break;
	default:
		vhfi_qp_drop(qp, packet, VHFI_CAUSE_response);
	}
}

static u32 vhfi_packet_aeth(const struct vhfi_packet *packet)
{
	const struct vhfi_tid_write_resp *tid = packet->extended;

	if ((packet->opcode & VHFI_OP_TRANSPORT) == VHFI_TRANSPORT_TID)
		return be32_to_cpu(tid->aeth);
	return be32_to_cpup(packet->extended);
}

static bool vhfi_is_acknowledge(const struct vhfi_packet *packet)
{
	return packet->opcode == VHFI_OP_ACKNOWLEDGE || packet->opcode == VHFI_OP_TID_ACK;
}

static void vhfi_on_acknowledge(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	u32 aeth = vhfi_packet_aeth(packet);

	if (FIELD_GET(VHFI_AETH_KIND, aeth) == VHFI_AETH_ACK) {
		if (vhfi_acknowledge(qp, packet, packet->psn))
			vhfi_take_credit(qp, aeth, packet->psn);
	} else if (vhfi_acknowledge(qp, packet, vhfi_psn_add(packet->psn, -1))) {
		vhfi_trace_aeth(qp, aeth, packet->psn);
		vhfi_on_nak(qp, packet, aeth);
	}
}

static enum ib_wc_status vhfi_on_read_response(struct rvt_qp *qp, struct rvt_swqe *wqe,
					       const struct vhfi_packet *packet)
{
	struct rvt_sge_state *cursor = &vhfi_qp(qp)->rc.read_cursor;
	u32 offset = vhfi_wqe_offset(qp, wqe, packet->psn);
	/* FIRST is treated as MIDDLE, because a restarted READ begins with FIRST again. */
	bool ends = packet->opcode == VHFI_OP_READ_RESPONSE_LAST ||
		    packet->opcode == VHFI_OP_READ_RESPONSE_ONLY;

	if (wqe->wr.opcode != IB_WR_RDMA_READ)
		return IB_WC_LOC_QP_OP_ERR;
	if (ends != (packet->psn == wqe->lpsn) ||
	    packet->length != min_t(u32, wqe->length - offset, qp->pmtu))
		return IB_WC_LOC_LEN_ERR;

	if (!offset && packet->length)
		rvt_restart_sge(cursor, wqe, 0);
	vhfi_copy_payload(qp, cursor, packet, false);
	return IB_WC_SUCCESS;
}

static enum ib_wc_status vhfi_on_atomic_response(struct rvt_qp *qp, struct rvt_swqe *wqe,
						 const struct vhfi_packet *packet)
{
	const struct vhfi_atomic_ack_eth *eth = packet->extended;
	u64 original = vhfi_from_be64(eth->original);
	struct rvt_sge_state result;

	if (wqe->wr.opcode != IB_WR_ATOMIC_CMP_AND_SWP &&
	    wqe->wr.opcode != IB_WR_ATOMIC_FETCH_AND_ADD)
		return IB_WC_BAD_RESP_ERR;
	rvt_restart_sge(&result, wqe, 0);
	rvt_copy_sge(qp, &result, &original, sizeof(original), false, false);
	return IB_WC_SUCCESS;
}

/* Unless the packet is forged, a response has the wrong length only if the MTUs differ. */
static enum vhfi_cause vhfi_bad_response_cause(enum ib_wc_status status)
{
	return status == IB_WC_LOC_LEN_ERR ? VHFI_CAUSE_mtu : VHFI_CAUSE_bad_response;
}

static void vhfi_on_data(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	enum ib_wc_status status;
	struct rvt_swqe *wqe;

	if (!vhfi_acknowledge(qp, packet, vhfi_psn_add(packet->psn, -1)))
		return;
	wqe = rvt_get_swqe_ptr(qp, qp->s_acked);
	status = packet->opcode == VHFI_OP_ATOMIC_ACKNOWLEDGE ?
		 vhfi_on_atomic_response(qp, wqe, packet) : vhfi_on_read_response(qp, wqe, packet);
	if (status != IB_WC_SUCCESS) {
		vhfi_record_packet(vhfi_qp_dev(qp), qp, packet, vhfi_bad_response_cause(status));
		vhfi_fail_request(qp, qp->s_acked, status, vhfi_bad_response_cause(status));
		return;
	}

	vhfi_rc_advance(qp, packet->psn);
	if (packet->opcode != VHFI_OP_READ_RESPONSE_MIDDLE)
		vhfi_take_credit(qp, vhfi_packet_aeth(packet), packet->psn);
}

/*
 * A grant does not reset the retry count, or a packet that is always lost would be sent
 * for ever.
 */
static void vhfi_on_grant(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	bool after_gap = FIELD_GET(VHFI_AETH_SYNDROME, vhfi_packet_aeth(packet)) ==
			 VHFI_SYN_SEQUENCE;
	enum vhfi_cause cause = vhfi_tid_write_take_grant(qp, packet, &after_gap);

	if (cause == VHFI_CAUSE_response) {
		vhfi_qp_drop(qp, packet, cause);
		return;
	}
	if (cause) {
		vhfi_record_packet(vhfi_qp_dev(qp), qp, packet, cause);
		vhfi_fail_request(qp, qp->s_acked, IB_WC_BAD_RESP_ERR, cause);
		return;
	}

	if (after_gap) {
		vhfi_count(vhfi_qp_dev(qp), retries);
		vhfi_rc_note_retry(qp, VHFI_RESTART_GAP);
	}
	vhfi_rc_end_grant_wait(qp);
	vhfi_qp_schedule(qp);
}

static bool vhfi_expects_responses(struct rvt_qp *qp)
{
	return vhfi_qp_may(qp, RVT_PROCESS_SEND_OK) && !vhfi_qp(qp)->wq.failure;
}

static bool vhfi_response_in_window(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	s32 ahead = vhfi_psn_diff(packet->psn, qp->s_last_psn);

	/* An ACK that repeats the last one may still bring credit. */
	if (!ahead)
		return vhfi_is_acknowledge(packet) &&
		       FIELD_GET(VHFI_AETH_KIND, vhfi_packet_aeth(packet)) == VHFI_AETH_ACK;
	return ahead > 0 && ahead < vhfi_psn_diff(vhfi_qp(qp)->rc.high_psn, qp->s_last_psn);
}

static void vhfi_receive_response(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	trace_vhfi_ack(qp, packet->psn);
	if (!vhfi_expects_responses(qp) || !vhfi_response_in_window(qp, packet))
		vhfi_qp_drop(qp, packet, VHFI_CAUSE_response);
	else if (vhfi_is_acknowledge(packet))
		vhfi_on_acknowledge(qp, packet);
	else if (packet->opcode == VHFI_OP_TID_WRITE_RESP)
		vhfi_on_grant(qp, packet);
	else
		vhfi_on_data(qp, packet);
	/* The next packet may be the peer's reply, whose receive must complete second. */
	vhfi_complete_acked(qp);
}

/* An OPFN request from the peer ends the negotiation, just as a reply does. */
static void vhfi_receive_opfn(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	bool asked = vhfi_opfn_asked(&vhfi_qp(qp)->tid);

	vhfi_opfn_receive(qp, packet);
	if (asked && vhfi_expects_responses(qp))
		vhfi_rc_note_progress(qp);
	vhfi_qp_schedule(qp);
}

void vhfi_rc_receive(struct rvt_qp *qp, struct vhfi_packet *packet)
{
	switch (packet->opcode) {
	case VHFI_OP_READ_RESPONSE_FIRST ... VHFI_OP_ATOMIC_ACKNOWLEDGE:
	case VHFI_OP_TID_WRITE_RESP:
	case VHFI_OP_TID_ACK:
		vhfi_receive_response(qp, packet);
		break;
	case VHFI_OP_OPFN_REQUEST:
	case VHFI_OP_OPFN_REPLY:
		vhfi_receive_opfn(qp, packet);
		break;
	case VHFI_OP_TID_READ_RESP:
	case VHFI_OP_TID_WRITE_DATA:
	case VHFI_OP_TID_WRITE_DATA_LAST:
		/* TID data is valid only when the device places it in a slot. */
		vhfi_qp_drop(qp, packet, VHFI_CAUSE_header);
		break;
	default:
		vhfi_rc_receive_request(qp, packet);
	}
}

/* The device has placed the end of a segment, or has seen that packets are missing. */
void vhfi_rc_tid_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report)
{
	const struct vhfi_tid_data *header = vhfi_tid_report_header(report);
	u32 psn;

	if (vhfi_rc_write_report(qp, report) || !vhfi_expects_responses(qp) ||
	    !vhfi_tid_read_report(qp, report, &psn))
		return;

	if (report->type == VHFI_RECV_TID_PLACED) {
		trace_vhfi_ack(qp, psn);
		vhfi_rc_advance(qp, psn);
		vhfi_take_credit(qp, be32_to_cpu(header->aeth), psn);
		return;
	}

	vhfi_rc_advance(qp, psn);
	if (report->type == VHFI_RECV_TID_GAP && !(vhfi_qp(qp)->flags & VHFI_PS_RECOVERING)) {
		/* A packet that was only late may have closed part of the gap. */
		vhfi_rc_poll_flow(qp);
		if (qp->s_acked != qp->s_tail)
			vhfi_rc_restart(qp, VHFI_RESTART_GAP);
	}
}
