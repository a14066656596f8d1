// SPDX-License-Identifier: GPL-2.0
/* What the packets of TID RDMA READ and WRITE have in common. */
#include "internal.h"

/* The first KDETH word, for a packet @offset bytes into its segment. */
static u32 vhfi_kdeth_word(u32 offset)
{
	return FIELD_PREP(VHFI_KDETH_VERSION, VHFI_KDETH_VERSION_1) | VHFI_KDETH_OFFSET_MODE |
	       FIELD_PREP(VHFI_KDETH_OFFSET, offset / VHFI_KDETH_OFFSET_UNIT);
}

struct vhfi_kdeth vhfi_make_kdeth(u32 offset)
{
	return (struct vhfi_kdeth) {
		.tid = cpu_to_le32(vhfi_kdeth_word(offset)),
		.jkey = cpu_to_le16(VHFI_KDETH_JKEY),
	};
}

/* Starts the header of a packet that is for the peer's driver, not for a slot. */
void vhfi_tid_to_peer(struct rvt_qp *qp, struct vhfi_tx *tx, u8 opcode, u32 psn)
{
	vhfi_tx_to_peer(qp, tx, opcode, psn)->qp =
		cpu_to_be32(VHFI_BTH_EXTENDED | VHFI_KDETH_QP_BASE);
}

void vhfi_tid_push_entry(struct vhfi_tx *tx, const struct vhfi_segment *segment, u32 repeat)
{
	*vhfi_tx_push_common(tx, __le32) =
		le32_encode_bits(segment->slot, VHFI_TID_ENTRY_SLOT) |
		le32_encode_bits(VHFI_TID_CTRL_SLOT, VHFI_TID_ENTRY_CTRL) |
		le32_encode_bits(repeat, VHFI_TID_ENTRY_REPEAT) |
		le32_encode_bits(DIV_ROUND_UP(segment->length, VHFI_TID_PAGE_SIZE),
				 VHFI_TID_ENTRY_PAGES);
}

/*
 * Reads the slot that a TID_READ_REQ or a TID_WRITE_RESP names.  Returns the
 * bytes from the target's offset to the end of its pages, or zero if it is not
 * valid or is longer than @limit.
 */
u32 vhfi_tid_parse_target(const struct vhfi_packet *packet, u32 limit,
			  struct vhfi_tid_target *target)
{
	const struct vhfi_tid_write_resp *header = packet->extended;
	u32 entry, size;

	static_assert(offsetof(struct vhfi_tid_write_resp, flow_psn) ==
		      offsetof(struct vhfi_tid_read_req, flow_psn));
	if (packet->grh || packet->length != sizeof(__le32))
		return 0;
	entry = le32_to_cpup(packet->payload);
	*target = (struct vhfi_tid_target) {
		.flow_psn = be32_to_cpu(header->flow_psn) & VHFI_PSN_MASK,
		.flow_qp = be32_get_bits(header->flow_qp, VHFI_BTH_QPN),
		.offset = le32_get_bits(header->kdeth.tid, VHFI_KDETH_OFFSET) *
			  VHFI_KDETH_OFFSET_UNIT,
		.slot = FIELD_GET(VHFI_TID_ENTRY_SLOT, entry),
		.repeat = FIELD_GET(VHFI_TID_ENTRY_REPEAT, entry),
		.ctrl = FIELD_GET(VHFI_TID_ENTRY_CTRL, entry),
	};

	size = FIELD_GET(VHFI_TID_ENTRY_PAGES, entry) * VHFI_TID_PAGE_SIZE;
	if (size > limit || target->offset >= size || !target->ctrl ||
	    target->repeat > VHFI_TID_DESC_PACKETS ||
	    (target->flow_qp & VHFI_KDETH_QP_PREFIX) != VHFI_KDETH_QP_BASE)
		return 0;
	return size - target->offset;
}

/* Builds the header for the data that is mapped in @tx.  Returns the extended header. */
struct vhfi_tid_data *vhfi_tid_build_data(struct rvt_qp *qp, struct vhfi_tx *tx,
					  const struct vhfi_tid_packets *data)
{
	const struct vhfi_tid_target *target = &data->target;
	u8 opcode = tx->map.length <= qp->pmtu ? data->last_opcode : data->opcode;
	struct vhfi_tid_data *header;

	vhfi_tx_to_peer(qp, tx, opcode, target->flow_psn)->qp = cpu_to_be32(target->flow_qp);
	header = vhfi_tx_push_common(tx, struct vhfi_tid_data);
	*header = (struct vhfi_tid_data) {
		.kdeth.tid = cpu_to_le32(vhfi_kdeth_word(target->offset) | VHFI_KDETH_SUPPRESS |
					 FIELD_PREP(VHFI_KDETH_CTRL, target->ctrl) |
					 FIELD_PREP(VHFI_KDETH_SLOT, target->slot)),
		.kdeth.jkey = cpu_to_le16(VHFI_KDETH_JKEY),
		.verbs_psn = cpu_to_be32(data->psn),
		.verbs_qp = cpu_to_be32(qp->remote_qpn),
	};
	tx->work.send.middle_opcode = data->opcode;
	tx->work.send.last_opcode = data->last_opcode;
	tx->work.flags |= VHFI_DESC_TID_DATA | (data->ends_segment ? VHFI_DESC_SEGMENT_END : 0);
	return header;
}
