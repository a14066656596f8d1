// SPDX-License-Identifier: GPL-2.0
/* Unreliable connected: a message that loses a packet is dropped whole. */
#include "diag/diag.h"
#include "uc.h"
#include "wq/wq.h"

bool vhfi_uc_send(struct rvt_qp *qp)
{
	struct rvt_swqe *wqe = vhfi_next_request(qp, NULL);
	struct vhfi_tx *tx;

	if (!wqe)
		return false;
	tx = vhfi_build_message(qp, wqe, VHFI_EAGER_DESC_PACKETS);
	if (!tx)
		return false;
	if (qp->s_cur == qp->s_tail)
		qp->s_tail = rvt_qp_swqe_incr(qp, qp->s_tail);
	vhfi_post_request(qp, tx, vhfi_packets(qp, tx->map.length));
	return true;
}

void vhfi_uc_receive(struct rvt_qp *qp, struct vhfi_packet *packet)
{
	struct vhfi_inbound *in = &vhfi_qp(qp)->wq.inbound;
	enum vhfi_cause cause;

	/* A FIRST or ONLY packet starts a new message, whatever its PSN. */
	if (packet->psn != qp->r_psn || vhfi_starts_message(packet->opcode))
		in->kind = VHFI_MESSAGE_NONE;
	cause = vhfi_deliver(qp, packet);
	qp->r_psn = vhfi_psn_add(packet->psn, packet->packets);
	if (!cause)
		return;
	vhfi_qp_drop(qp, packet, cause);
	in->kind = VHFI_MESSAGE_NONE;
	if (cause == VHFI_CAUSE_receive_too_small)
		vhfi_qp_error(qp, IB_WC_LOC_LEN_ERR, cause);
	else if (cause == VHFI_CAUSE_lkey)
		vhfi_qp_error(qp, IB_WC_LOC_PROT_ERR, cause);
}
