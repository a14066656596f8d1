// SPDX-License-Identifier: GPL-2.0
/*
 * OPFN: one exchange that decides whether a connection uses TID RDMA.
 *
 * The request and the reply each carry their sender's parameters.  Neither consumes a PSN
 * and both are idempotent, so either may be lost or repeated.
 */
#include <linux/moduleparam.h>
#include <linux/sizes.h>

#include "internal.h"
#include "trace_tid.h"

/* Segments of one READ that the peer may have outstanding. */
#define VHFI_TID_MAX_READ	6

static bool selective_repeat = true;
module_param(selective_repeat, bool, 0644);
MODULE_PARM_DESC(selective_repeat, "Offer to repeat only the TID data that is lost (default: on)");

static uint tid_segment_size = SZ_1M;

static int vhfi_set_segment_size(const char *text, const struct kernel_param *param)
{
	uint size;
	int err = kstrtouint(text, 0, &size);

	if (err)
		return err;
	if (!size || size > VHFI_TID_MAX_SEGMENT || size % VHFI_TID_PAGE_SIZE) {
		pr_err("vhfi: tid_segment_size must be a multiple of %u, at most %u\n",
		       VHFI_TID_PAGE_SIZE, VHFI_TID_MAX_SEGMENT);
		return -EINVAL;
	}
	WRITE_ONCE(tid_segment_size, size);
	return 0;
}

static const struct kernel_param_ops vhfi_segment_size_ops = {
	.set = vhfi_set_segment_size,
	.get = param_get_uint,
};
module_param_cb(tid_segment_size, &vhfi_segment_size_ops, &tid_segment_size, 0644);
MODULE_PARM_DESC(tid_segment_size, "Largest TID segment offered, in bytes (default: 1 MiB)");

static bool vhfi_offers_selective(struct rvt_qp *qp)
{
	return READ_ONCE(selective_repeat) &&
	       vhfi_hw_has_feature(&vhfi_qp_dev(qp)->hw, VHFI_FEATURE_SELECTIVE);
}

/* The module parameters can change at any time, but a connection keeps its first offer. */
static u64 vhfi_opfn_offer(struct rvt_qp *qp)
{
	struct vhfi_opfn *opfn = &vhfi_qp(qp)->tid.opfn;

	if (opfn->offer)
		return opfn->offer;
	opfn->offer = VHFI_OPFN_REFUSAL;
	if (READ_ONCE(vhfi_tid_rdma) && qp->pmtu == VHFI_MAX_MTU)
		opfn->offer |= FIELD_PREP(VHFI_OPFN_QP_PREFIX, RVT_KDETH_QP_PREFIX) |
			       FIELD_PREP(VHFI_OPFN_SEGMENT,
					  READ_ONCE(tid_segment_size) / VHFI_TID_PAGE_SIZE - 1) |
			       FIELD_PREP(VHFI_OPFN_TIMEOUT, qp->timeout) |
			       FIELD_PREP(VHFI_OPFN_JKEY, VHFI_KDETH_JKEY) |
			       FIELD_PREP(VHFI_OPFN_MAX_READ, VHFI_TID_MAX_READ) |
			       FIELD_PREP(VHFI_OPFN_MAX_WRITE, VHFI_MAX_GRANTS) |
			       FIELD_PREP(VHFI_OPFN_SELECTIVE, vhfi_offers_selective(qp));
	return opfn->offer;
}

/* The longest segment that the peer may ask for, or is granted. */
u32 vhfi_opfn_own_segment(struct rvt_qp *qp)
{
	return vhfi_opfn_segment(vhfi_opfn_offer(qp));
}

static void vhfi_opfn_build(struct rvt_qp *qp, struct vhfi_tx *tx, u8 opcode, u32 psn)
{
	vhfi_tx_to_peer(qp, tx, opcode, psn);
	*vhfi_tx_push_common(tx, struct vhfi_be64) = vhfi_to_be64(vhfi_opfn_offer(qp));
}

/* The PSNs in these two packets only help a reader of captures. */
void vhfi_opfn_build_request(struct rvt_qp *qp, struct vhfi_tx *tx)
{
	vhfi_opfn_build(qp, tx, VHFI_OP_OPFN_REQUEST, qp->s_psn);
	vhfi_qp(qp)->tid.opfn.state = VHFI_OPFN_ASKED;
	trace_vhfi_opfn_request(qp, vhfi_opfn_offer(qp));
}

void vhfi_opfn_send_reply(struct rvt_qp *qp)
{
	struct vhfi_opfn *opfn = &vhfi_qp(qp)->tid.opfn;
	struct vhfi_tx *tx = opfn->reply_due ? vhfi_tx_get(qp, false) : NULL;

	if (!tx)
		return;
	vhfi_opfn_build(qp, tx, VHFI_OP_OPFN_REPLY, qp->r_psn);
	trace_vhfi_opfn_respond(qp, vhfi_opfn_offer(qp));
	vhfi_tx_post(qp, tx);
	opfn->reply_due = false;
}

void vhfi_opfn_receive(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	u64 word = vhfi_from_be64(*(const struct vhfi_be64 *)packet->extended);
	struct vhfi_opfn *opfn = &vhfi_qp(qp)->tid.opfn;
	bool negotiated = opfn->state == VHFI_OPFN_AGREED || opfn->state == VHFI_OPFN_REFUSED;

	if (packet->opcode == VHFI_OP_OPFN_REPLY && (negotiated || opfn->state == VHFI_OPFN_IDLE)) {
		vhfi_qp_drop(qp, packet, VHFI_CAUSE_response);
		return;
	}
	if (packet->opcode == VHFI_OP_OPFN_REQUEST)
		opfn->reply_due = true;
	else
		trace_vhfi_opfn_reply(qp, word);
	/* Requests under way rely on the first answer. */
	if (negotiated)
		return;

	opfn->peer_segment = vhfi_opfn_segment(word);
	opfn->peer_max_read = FIELD_GET(VHFI_OPFN_MAX_READ, word);
	opfn->peer_max_write = FIELD_GET(VHFI_OPFN_MAX_WRITE, word);
	opfn->peer_timeout = FIELD_GET(VHFI_OPFN_TIMEOUT, word);
	opfn->selective = word & vhfi_opfn_offer(qp) & VHFI_OPFN_SELECTIVE;
	opfn->state = opfn->peer_segment ? VHFI_OPFN_AGREED : VHFI_OPFN_REFUSED;
}
