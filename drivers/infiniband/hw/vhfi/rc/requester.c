// SPDX-License-Identifier: GPL-2.0
/*
 * The RC requester.
 *
 * A request is admitted once: it passes its fence, the credit check and the READ limit,
 * and s_tail moves past it.  It is then sent from s_psn.  A restart moves s_psn back, and
 * the request is sent again without those checks.
 */
#include "internal.h"

/* SEND and WRITE packets that one QP may have unacknowledged. */
#define VHFI_RC_WINDOW	128

static u32 vhfi_reads_outstanding(struct rvt_qp *qp)
{
	return qp->s_num_rd_atomic + vhfi_tid_segments(&vhfi_qp(qp)->tid);
}

static void vhfi_rc_post(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psns)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;

	vhfi_post_request(qp, tx, psns);
	if (vhfi_psn_diff(qp->s_psn, rc->high_psn) > 0)
		rc->high_psn = qp->s_psn;
	if (qp->s_flags & RVT_S_SEND_ONE)
		qp->s_flags ^= RVT_S_SEND_ONE | RVT_S_WAIT_ACK;
}

/* Posts a descriptor whose last packet has AckReq set. */
static void vhfi_rc_post_ack_req(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psns)
{
	tx->work.flags |= VHFI_DESC_LAST_ACK_REQ;
	tx->ack_requested = true;
	tx->ack_psn = vhfi_psn_add(qp->s_psn, psns - 1);
	vhfi_rc_post(qp, tx, psns);
}

/* Holds the request at s_cur until the peer has said whether it offers TID RDMA. */
static void vhfi_rc_negotiate(struct rvt_qp *qp)
{
	struct vhfi_tx *tx;

	vhfi_qp(qp)->flags |= VHFI_PS_WAIT_OPFN;
	if (vhfi_opfn_asked(&vhfi_qp(qp)->tid))
		return;
	tx = vhfi_tx_get(qp, false);
	if (!tx)
		return;
	vhfi_opfn_build_request(qp, tx);
	vhfi_post_request(qp, tx, 0);
}

static bool vhfi_admit_read_or_atomic(struct rvt_qp *qp)
{
	if (vhfi_reads_outstanding(qp) >= vhfi_read_limit(qp)) {
		qp->s_flags |= RVT_S_WAIT_RDMAR;
		return false;
	}
	qp->s_num_rd_atomic++;
	return true;
}

/* Returns VHFI_PATH_UNKNOWN while the request is held for the negotiation. */
static enum vhfi_path vhfi_choose_path(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	enum vhfi_path path = vhfi_tid_path(qp, wqe);

	if (path == VHFI_PATH_UNKNOWN)
		vhfi_rc_negotiate(qp);
	else	/* It may have stopped qualifying while it was held: expect no reply. */
		vhfi_opfn_ask_again(&vhfi_qp(qp)->tid);
	return path;
}

/* Returns whether fewer than @limit TID WRITEs are outstanding. */
static bool vhfi_await_tid_writes(struct rvt_qp *qp, unsigned int limit)
{
	if (vhfi_qp(qp)->tid.outbound.writes < limit)
		return true;
	vhfi_qp(qp)->flags |= VHFI_PS_WAIT_WRITES;
	return false;
}

static bool vhfi_admit_write(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	enum vhfi_path path = vhfi_choose_path(qp, wqe);

	if (path == VHFI_PATH_UNKNOWN ||
	    !vhfi_await_tid_writes(qp, path == VHFI_PATH_TID ? VHFI_MAX_TID_WRITES : 1))
		return false;
	/* A TID_ACK past a lost READ response would restart this WRITE too. */
	if (path == VHFI_PATH_TID && vhfi_reads_outstanding(qp)) {
		qp->s_flags |= RVT_S_WAIT_RDMAR;
		return false;
	}
	vhfi_tid_write_start(qp, wqe, path);
	return true;
}

static bool vhfi_admit_read(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	enum vhfi_path path = vhfi_choose_path(qp, wqe);

	if (path == VHFI_PATH_UNKNOWN)
		return false;
	if (path != VHFI_PATH_TID) {
		if (!vhfi_admit_read_or_atomic(qp))
			return false;
	} else if (qp->s_num_rd_atomic) {
		/*
		 * TID data acknowledges all earlier PSNs, so earlier responses must arrive
		 * first.
		 */
		qp->s_flags |= RVT_S_WAIT_RDMAR;
		return false;
	}
	vhfi_tid_read_start(qp, wqe, path);
	return true;
}

static bool vhfi_admit(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	/* Only another TID WRITE may reach the peer ahead of a TID WRITE's data. */
	if (wqe->wr.opcode != IB_WR_RDMA_WRITE && !vhfi_await_tid_writes(qp, 1))
		return false;

	switch (wqe->wr.opcode) {
	case IB_WR_RDMA_READ:
		if (!vhfi_admit_read(qp, wqe))
			return false;
		break;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		if (!vhfi_admit_read_or_atomic(qp))
			return false;
		break;
	case IB_WR_RDMA_WRITE:
		if (!vhfi_admit_write(qp, wqe))
			return false;
		break;
	default:
		/* With nothing outstanding no ACK will bring credit, so send one message anyway. */
		return qp->s_acked == qp->s_cur || rvt_rc_credit_avail(qp, wqe);
	}
	/* This message consumes an SSN but no receive WQE, so it needs no credit. */
	qp->s_lsn++;
	return true;
}

static bool vhfi_start_request(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	if ((wqe->wr.send_flags & IB_SEND_FENCE) && vhfi_reads_outstanding(qp)) {
		qp->s_flags |= RVT_S_WAIT_FENCE;
		return false;
	}
	if (!vhfi_admit(qp, wqe))
		return false;
	qp->s_tail = rvt_qp_swqe_incr(qp, qp->s_tail);
	vhfi_rc_flush_ack(qp);
	return true;
}

/* Sets AckReq on every VHFI_ACK_INTERVAL'th packet of the message. */
static void vhfi_request_acks(struct rvt_qp *qp, struct vhfi_tx *tx, u32 index, u32 packets)
{
	u32 first = max_t(u32, round_up(index, VHFI_ACK_INTERVAL), VHFI_ACK_INTERVAL) - index;

	if (first >= packets)
		return;
	tx->work.flags |= VHFI_DESC_ACK_PERIODIC;
	tx->work.send.first_ack = first;
	tx->ack_requested = true;
	tx->ack_psn = vhfi_psn_add(qp->s_psn,
				   first + round_down(packets - 1 - first, VHFI_ACK_INTERVAL));
}

static bool vhfi_send_message(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	bool probe = qp->s_flags & RVT_S_SEND_ONE;
	u32 packets = probe ? 1 :
		      min(vhfi_psn_diff(wqe->lpsn, qp->s_psn) + 1, VHFI_EAGER_DESC_PACKETS);
	struct vhfi_tx *tx;

	if (vhfi_psn_diff(qp->s_psn + packets - 1, qp->s_last_psn) > VHFI_RC_WINDOW) {
		vhfi_qp(qp)->flags |= VHFI_PS_WAIT_WINDOW;
		return false;
	}
	tx = vhfi_build_message(qp, wqe, packets);
	if (!tx)
		return false;

	packets = vhfi_packets(qp, tx->map.length);
	vhfi_request_acks(qp, tx, vhfi_psn_diff(qp->s_psn, wqe->psn), packets);
	if (probe || vhfi_psn_add(qp->s_psn, packets - 1) == wqe->lpsn)
		vhfi_rc_post_ack_req(qp, tx, packets);
	else
		vhfi_rc_post(qp, tx, packets);
	return true;
}

static bool vhfi_send_read(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	u32 offset = vhfi_wqe_offset(qp, wqe, qp->s_psn);
	u32 length = wqe->length - offset;
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return false;
	vhfi_tx_to_peer(qp, tx, VHFI_OP_READ_REQUEST, qp->s_psn);
	*vhfi_tx_push_common(tx, struct vhfi_reth) = vhfi_make_reth(wqe, offset, length);
	vhfi_rc_post_ack_req(qp, tx, vhfi_packets(qp, length));
	return true;
}

static bool vhfi_send_tid_read(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	u32 psns;
	struct vhfi_tx *tx = vhfi_tid_read_request(qp, wqe, &psns);

	if (IS_ERR(tx))
		vhfi_fail_request(qp, qp->s_cur, IB_WC_LOC_PROT_ERR, VHFI_CAUSE_mapping);
	if (IS_ERR_OR_NULL(tx))
		return false;
	vhfi_rc_post_ack_req(qp, tx, psns);
	return true;
}

static bool vhfi_send_tid_write(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return false;
	vhfi_tid_write_build_request(qp, tx, wqe, qp->s_psn);
	vhfi_rc_post_ack_req(qp, tx, vhfi_psn_diff(wqe->lpsn, qp->s_psn) + 1);
	return true;
}

/* No grant has come in the RNR delay.  Nothing is lost, so this is no restart. */
static bool vhfi_repeat_write_request(struct rvt_qp *qp)
{
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return false;
	vhfi_tid_write_build_request(qp, tx, rvt_get_swqe_ptr(qp, qp->s_acked),
				     vhfi_psn_add(qp->s_last_psn, 1));
	tx->work.flags |= VHFI_DESC_LAST_ACK_REQ;
	vhfi_tx_post(qp, tx);
	vhfi_rc_end_grant_wait(qp);
	return true;
}

static bool vhfi_send_granted_data(struct rvt_qp *qp)
{
	int sent = vhfi_qp(qp)->wq.failure ? 0 : vhfi_tid_write_send_data(qp);

	if (sent < 0)
		vhfi_fail_request(qp, vhfi_qp(qp)->tid.outbound.grants[0].index,
				  IB_WC_LOC_PROT_ERR, VHFI_CAUSE_mapping);
	return sent > 0;
}

static bool vhfi_send_atomic(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	bool swap = wqe->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP;
	const struct ib_atomic_wr *wr = &wqe->atomic_wr;
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return false;
	vhfi_tx_to_peer(qp, tx, swap ? VHFI_OP_COMPARE_SWAP : VHFI_OP_FETCH_ADD, qp->s_psn);
	*vhfi_tx_push_common(tx, struct vhfi_atomic_eth) = (struct vhfi_atomic_eth) {
		.vaddr = vhfi_to_be64(wr->remote_addr),
		.rkey = cpu_to_be32(wr->rkey),
		.swap_add = vhfi_to_be64(swap ? wr->swap : wr->compare_add),
		.compare = vhfi_to_be64(swap ? wr->compare_add : 0),
	};
	vhfi_rc_post_ack_req(qp, tx, 1);
	return true;
}

/* Posts one descriptor of the request at s_cur.  Returns whether it could. */
static bool vhfi_send_current(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;
	struct rvt_swqe *wqe;

	priv->flags &= ~(VHFI_PS_WAIT_OPFN | VHFI_PS_WAIT_SYNC | VHFI_PS_WAIT_WINDOW |
			 VHFI_PS_WAIT_WRITES);
	if (qp->s_flags & RVT_S_WAIT_RNR)
		return false;
	if (priv->flags & VHFI_PS_WAIT_PEER_SPACE)
		return vhfi_repeat_write_request(qp);
	if (qp->s_flags & RVT_S_WAIT_ACK)
		return false;
	/* After a restart, wait for the device, so that the PSNs in it form one rising range. */
	if (priv->in_device && vhfi_psn_diff(qp->s_psn, qp->s_sending_hpsn) <= 0) {
		qp->s_flags |= RVT_S_WAIT_PSN;
		return false;
	}

	/*
	 * After a LOCAL_INV, complete fully received TID WRITEs first.  Revoking the
	 * key stops the flow, which later WRITEs share.
	 */
	wqe = vhfi_next_request(qp, vhfi_rc_check_write_keys);
	if (!wqe || (qp->s_cur == qp->s_tail && !vhfi_start_request(qp, wqe)))
		return false;

	switch (wqe->wr.opcode) {
	case IB_WR_RDMA_READ:
		return vhfi_send_read(qp, wqe);
	case VHFI_WR_TID_READ:
		return vhfi_send_tid_read(qp, wqe);
	case VHFI_WR_TID_WRITE:
		return vhfi_send_tid_write(qp, wqe);
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return vhfi_send_atomic(qp, wqe);
	default:
		return vhfi_send_message(qp, wqe);
	}
}

/* Posts one descriptor.  Requests go first, so that the peer can grant while data flows. */
bool vhfi_rc_send(struct rvt_qp *qp)
{
	return vhfi_send_current(qp) || vhfi_send_granted_data(qp);
}
