// SPDX-License-Identifier: GPL-2.0
/* Placing the packets of a SEND or WRITE, for RC and UC alike. */
#include "dev/hw.h"
#include "diag/diag.h"
#include "tid/tid.h"
#include "trace_tx.h"
#include "wq.h"

#define VHFI_FIRST	BIT(0)
#define VHFI_LAST	BIT(1)
#define VHFI_WRITE	BIT(2)
#define VHFI_IMMEDIATE	BIT(3)
#define VHFI_INVALIDATE	BIT(4)

static const u8 vhfi_opcode_flags[] = {
	[VHFI_OP_SEND_FIRST] = VHFI_FIRST,
	[VHFI_OP_SEND_MIDDLE] = 0,
	[VHFI_OP_SEND_LAST] = VHFI_LAST,
	[VHFI_OP_SEND_LAST_IMM] = VHFI_LAST | VHFI_IMMEDIATE,
	[VHFI_OP_SEND_LAST_INV] = VHFI_LAST | VHFI_INVALIDATE,
	[VHFI_OP_SEND_ONLY] = VHFI_FIRST | VHFI_LAST,
	[VHFI_OP_SEND_ONLY_IMM] = VHFI_FIRST | VHFI_LAST | VHFI_IMMEDIATE,
	[VHFI_OP_SEND_ONLY_INV] = VHFI_FIRST | VHFI_LAST | VHFI_INVALIDATE,
	[VHFI_OP_WRITE_FIRST] = VHFI_WRITE | VHFI_FIRST,
	[VHFI_OP_WRITE_MIDDLE] = VHFI_WRITE,
	[VHFI_OP_WRITE_LAST] = VHFI_WRITE | VHFI_LAST,
	[VHFI_OP_WRITE_LAST_IMM] = VHFI_WRITE | VHFI_LAST | VHFI_IMMEDIATE,
	[VHFI_OP_WRITE_ONLY] = VHFI_WRITE | VHFI_FIRST | VHFI_LAST,
	[VHFI_OP_WRITE_ONLY_IMM] = VHFI_WRITE | VHFI_FIRST | VHFI_LAST | VHFI_IMMEDIATE,
};

static u8 vhfi_opcode_flags_of(u8 opcode)
{
	return vhfi_opcode_flags[opcode & ~VHFI_OP_TRANSPORT];
}

bool vhfi_starts_message(u8 opcode)
{
	return vhfi_opcode_flags_of(opcode) & VHFI_FIRST;
}

/* @end_last stores the final bytes last, for a program that polls the end of a buffer. */
void vhfi_copy_payload(struct rvt_qp *qp, struct rvt_sge_state *to,
		       const struct vhfi_packet *packet, bool end_last)
{
	vhfi_count_add(vhfi_qp_dev(qp), rx_copied_bytes, packet->length);
	rvt_copy_sge(qp, to, (void *)packet->payload, packet->length, false, end_last);
}

/*
 * Places @packet, which has passed its checks, and those that are joined to it, if they would pass
 * too.  Otherwise returns false, and each is then handled by itself.
 */
static bool vhfi_place_joined(struct rvt_qp *qp, const struct rvt_sge *to,
			      struct vhfi_packet *packet, u8 flags)
{
	struct vhfi_inbound *in = &vhfi_qp(qp)->wq.inbound;
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	u32 left = in->capacity - in->received;
	struct vhfi_span span = { .sges = to };
	const struct vhfi_recv_entry *last;
	const struct vhfi_bth *bth;

	if (!packet->joined)
		return false;
	last = vhfi_hw_recv_peek(&dev->hw) + packet->joined;
	bth = (const void *)last->packet + sizeof(struct vhfi_lrh);
	span.length = (packet->joined << qp->log_pmtu) + le16_to_cpu(last->length) -
		      VHFI_BASE_HEADERS - FIELD_GET(VHFI_BTH_PAD, bth->flags) - VHFI_ICRC_SIZE;

	if (span.length > min(left, to->sge_length))
		return false;
	if ((flags & VHFI_WRITE) &&
	    (span.length == left) != !!(vhfi_opcode_flags_of(bth->opcode) & VHFI_LAST))
		return false;
	if (!vhfi_hw_copy_joined(&dev->hw, packet->payload, span, qp->pmtu))
		return false;

	vhfi_count_add(dev, rx_headers, packet->joined);
	vhfi_count_add(dev, rx_joined, packet->joined);
	vhfi_count_add(dev, rx_copied_bytes, span.length);
	packet->packets += packet->joined;
	packet->length = span.length;
	packet->bth = bth;
	return true;
}

static void vhfi_complete_message(struct rvt_qp *qp, const struct vhfi_packet *packet, u8 flags)
{
	struct ib_wc wc = {
		.opcode = flags & VHFI_WRITE ? IB_WC_RECV_RDMA_WITH_IMM : IB_WC_RECV,
		.byte_len = vhfi_qp(qp)->wq.inbound.received,
		.src_qp = qp->remote_qpn,
		.slid = be16_to_cpu(packet->lrh->slid),
		.sl = be16_get_bits(packet->lrh->flags, VHFI_LRH_SL),
	};

	if (flags & VHFI_IMMEDIATE) {
		wc.ex.imm_data = vhfi_packet_last_word(packet);
		wc.wc_flags = IB_WC_WITH_IMM;
	} else if (flags & VHFI_INVALIDATE) {
		wc.ex.invalidate_rkey = be32_to_cpu(vhfi_packet_last_word(packet));
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
	}
	vhfi_complete_recv(qp, &wc, packet->bth->flags & VHFI_BTH_SOLICITED, VHFI_CAUSE_none);
}

static enum vhfi_cause vhfi_remote_invalidate(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	u32 rkey = be32_to_cpu(vhfi_packet_last_word(packet));
	struct vhfi_dev *dev = vhfi_qp_dev(qp);

	if (!vhfi_invalidate_key(qp, rkey, true))
		return VHFI_CAUSE_invalidate;
	vhfi_tid_revoke_key(dev, rkey);
	if (vhfi_tx_key_in_use(dev, rkey))
		return VHFI_CAUSE_key_in_use;
	trace_vhfi_remote_inv(qp, rkey);
	return VHFI_CAUSE_none;
}

static enum vhfi_cause vhfi_deliver_send(struct rvt_qp *qp, struct vhfi_packet *packet, u8 flags)
{
	struct vhfi_inbound *in = &vhfi_qp(qp)->wq.inbound;
	enum vhfi_cause cause;

	if (flags & VHFI_FIRST) {
		cause = vhfi_take_receive(qp, false);
		if (cause)
			return cause;
		in->cursor = qp->r_sge;
		in->capacity = qp->r_len;
		in->received = 0;
	}
	if (packet->length > in->capacity - in->received)
		return VHFI_CAUSE_receive_too_small;
	cause = flags & VHFI_INVALIDATE ? vhfi_remote_invalidate(qp, packet) : VHFI_CAUSE_none;
	if (cause)
		return cause;

	if (!vhfi_place_joined(qp, &in->cursor.sge, packet, flags))
		vhfi_copy_payload(qp, &in->cursor, packet, false);
	else if (!(vhfi_opcode_flags_of(packet->bth->opcode) & VHFI_LAST))
		rvt_skip_sge(&in->cursor, packet->length, false);
	return VHFI_CAUSE_none;
}

static enum vhfi_cause vhfi_deliver_write(struct rvt_qp *qp, struct vhfi_packet *packet, u8 flags)
{
	struct vhfi_inbound *in = &vhfi_qp(qp)->wq.inbound;
	struct rvt_sge_state target = { .num_sge = 1 };
	enum vhfi_cause cause;
	u32 left;

	if (!(qp->qp_access_flags & IB_ACCESS_REMOTE_WRITE))
		return VHFI_CAUSE_qp_access;
	if (flags & VHFI_FIRST) {
		const struct vhfi_reth *reth = packet->extended;

		in->vaddr = vhfi_from_be64(reth->vaddr);
		in->rkey = be32_to_cpu(reth->rkey);
		in->capacity = be32_to_cpu(reth->length);
		in->received = 0;
	}
	left = in->capacity - in->received;
	if (flags & VHFI_LAST ? packet->length != left : packet->length >= left)
		return VHFI_CAUSE_length;

	cause = vhfi_check_rkey(qp, &target.sge, in->vaddr + in->received, left, in->rkey,
				IB_ACCESS_REMOTE_WRITE);
	if (!cause && (flags & VHFI_IMMEDIATE))
		cause = vhfi_take_receive(qp, true);
	if (!cause && !vhfi_place_joined(qp, &target.sge, packet, flags))
		vhfi_copy_payload(qp, &target, packet, flags & VHFI_LAST);
	vhfi_sge_put(&target.sge);
	return cause;
}

/*
 * Places a packet that has the expected PSN.  Returns zero, or why it is refused.  The
 * message is complete when inbound.kind is VHFI_MESSAGE_NONE again.  The QP may be in the
 * error state on return.
 */
enum vhfi_cause vhfi_deliver(struct rvt_qp *qp, struct vhfi_packet *packet)
{
	struct vhfi_inbound *in = &vhfi_qp(qp)->wq.inbound;
	u8 flags = vhfi_opcode_flags_of(packet->opcode);
	enum vhfi_message_kind kind = flags & VHFI_WRITE ? VHFI_MESSAGE_WRITE :
							    VHFI_MESSAGE_SEND;
	enum vhfi_cause cause;

	if (in->kind != (flags & VHFI_FIRST ? VHFI_MESSAGE_NONE : kind))
		return VHFI_CAUSE_opcode_order;
	if (flags & VHFI_LAST ? packet->length > qp->pmtu : packet->length != qp->pmtu)
		return VHFI_CAUSE_mtu;
	if (!packet->length && !(flags & VHFI_FIRST))
		return VHFI_CAUSE_length;

	cause = kind == VHFI_MESSAGE_WRITE ? vhfi_deliver_write(qp, packet, flags) :
					     vhfi_deliver_send(qp, packet, flags);
	if (cause)
		return cause;

	flags = vhfi_opcode_flags_of(packet->bth->opcode);
	in->received += packet->length;
	in->kind = flags & VHFI_LAST ? VHFI_MESSAGE_NONE : kind;
	if ((flags & VHFI_LAST) && (kind == VHFI_MESSAGE_SEND || (flags & VHFI_IMMEDIATE)))
		vhfi_complete_message(qp, packet, flags);
	return VHFI_CAUSE_none;
}
