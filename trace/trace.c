// SPDX-License-Identifier: GPL-2.0
/* The trace events' definitions, and the decoding of extended headers. */
#include "vhfi.h"

#define CREATE_TRACE_POINTS
#include "trace_ibhdrs.h"
#include "trace_rc.h"
#include "trace_tid.h"

u32 vhfi_trace_cid_at(struct rvt_qp *qp, u32 psn)
{
	u32 i;

	for (i = qp->s_last; i != qp->s_tail; i = rvt_qp_swqe_incr(qp, i)) {
		const struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, i);

		if (!vhfi_wqe_is_local(wqe) && vhfi_psn_diff(psn, wqe->lpsn) <= 0)
			return vhfi_psn_diff(psn, wqe->psn) >= 0 ? vhfi_wqe_id(wqe).cid : 0;
	}
	return 0;
}

struct vhfi_text {
	char chars[192];
	size_t length;
};

static __printf(2, 3) void vhfi_append(struct vhfi_text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text->length += vscnprintf(text->chars + text->length,
				   sizeof(text->chars) - text->length, format, args);
	va_end(args);
}

static void vhfi_decode_reth(struct vhfi_text *text, const struct vhfi_reth *reth)
{
	vhfi_append(text, " vaddr 0x%llx rkey 0x%x length %u", vhfi_from_be64(reth->vaddr),
		    be32_to_cpu(reth->rkey), be32_to_cpu(reth->length));
}

static void vhfi_decode_aeth(struct vhfi_text *text, const __be32 *word)
{
	static const char * const kinds[8] = {
		[VHFI_AETH_ACK] = "ACK", [VHFI_AETH_RNR] = "RNR_NAK", [VHFI_AETH_NAK] = "NAK",
	};
	u32 aeth = be32_to_cpup(word);

	vhfi_append(text, " aeth 0x%x (%s) msn %u", aeth,
		    kinds[FIELD_GET(VHFI_AETH_KIND, aeth)] ?: "reserved", aeth & VHFI_AETH_MSN);
}

static void vhfi_decode_atomic(struct vhfi_text *text, const struct vhfi_atomic_eth *eth)
{
	vhfi_append(text, " vaddr 0x%llx rkey 0x%x swap_add 0x%llx compare 0x%llx",
		    vhfi_from_be64(eth->vaddr), be32_to_cpu(eth->rkey),
		    vhfi_from_be64(eth->swap_add), vhfi_from_be64(eth->compare));
}

static void vhfi_decode_atomic_ack(struct vhfi_text *text, const struct vhfi_atomic_ack_eth *eth)
{
	vhfi_decode_aeth(text, &eth->aeth);
	vhfi_append(text, " original 0x%llx", vhfi_from_be64(eth->original));
}

static void vhfi_decode_deth(struct vhfi_text *text, const struct vhfi_deth *deth)
{
	vhfi_append(text, " qkey 0x%x src_qpn 0x%x", be32_to_cpu(deth->qkey),
		    be32_get_bits(deth->src_qp, VHFI_BTH_QPN));
}

static void vhfi_decode_imm(struct vhfi_text *text, const __be32 *word)
{
	vhfi_append(text, " imm 0x%x", be32_to_cpup(word));
}

static void vhfi_decode_kdeth(struct vhfi_text *text, const struct vhfi_kdeth *kdeth)
{
	vhfi_append(text, " kdeth kver %u sh %u tidctrl %u slot %u offset %u jkey %u",
		    le32_get_bits(kdeth->tid, VHFI_KDETH_VERSION),
		    le32_get_bits(kdeth->tid, VHFI_KDETH_SUPPRESS),
		    le32_get_bits(kdeth->tid, VHFI_KDETH_CTRL),
		    le32_get_bits(kdeth->tid, VHFI_KDETH_SLOT),
		    le32_get_bits(kdeth->tid, VHFI_KDETH_OFFSET) * VHFI_KDETH_OFFSET_UNIT,
		    le16_to_cpu(kdeth->jkey));
}

/* The TID entry follows the headers.  Only a selective repeat has a count. */
static void vhfi_decode_repeat(struct vhfi_text *text, const void *entry)
{
	u32 repeat = FIELD_GET(VHFI_TID_ENTRY_REPEAT, le32_to_cpup(entry));

	if (repeat)
		vhfi_append(text, " repeat %u", repeat);
}

static void vhfi_decode_opfn(struct vhfi_text *text, const struct vhfi_be64 *header)
{
	u64 word = vhfi_from_be64(*header);

	vhfi_append(text, " word 0x%llx selective_repeat %d", word, !!(word & VHFI_OPFN_SELECTIVE));
}

static void vhfi_decode_tid_request(struct vhfi_text *text,
				    const struct vhfi_tid_read_req *request)
{
	vhfi_decode_kdeth(text, &request->kdeth);
	vhfi_decode_reth(text, &request->reth);
	vhfi_append(text, " flow_psn 0x%x flow_qp 0x%x verbs_qp 0x%x",
		    be32_to_cpu(request->flow_psn), be32_to_cpu(request->flow_qp),
		    be32_to_cpu(request->verbs_qp));
	vhfi_decode_repeat(text, request + 1);
}

static void vhfi_decode_write_request(struct vhfi_text *text,
				      const struct vhfi_tid_write_req *request)
{
	vhfi_decode_kdeth(text, &request->kdeth);
	vhfi_decode_reth(text, &request->reth);
	vhfi_append(text, " verbs_qp 0x%x", be32_to_cpu(request->verbs_qp));
}

static void vhfi_decode_write_response(struct vhfi_text *text,
				       const struct vhfi_tid_write_resp *response, bool grant)
{
	vhfi_decode_kdeth(text, &response->kdeth);
	vhfi_decode_aeth(text, &response->aeth);
	if (grant)
		vhfi_append(text, " flow_psn 0x%x flow_qp 0x%x", be32_to_cpu(response->flow_psn),
			    be32_to_cpu(response->flow_qp));
	vhfi_append(text, " verbs_qp 0x%x", be32_to_cpu(response->verbs_qp));
	if (grant)
		vhfi_decode_repeat(text, response + 1);
}

static void vhfi_decode_tid_data(struct vhfi_text *text, const struct vhfi_tid_data *data,
				 bool has_aeth)
{
	vhfi_decode_kdeth(text, &data->kdeth);
	if (has_aeth)
		vhfi_decode_aeth(text, &data->aeth);
	vhfi_append(text, " verbs_psn 0x%x verbs_qp 0x%x", be32_to_cpu(data->verbs_psn),
		    be32_to_cpu(data->verbs_qp));
}

static void vhfi_decode_tid(struct vhfi_text *text, u8 opcode, const void *extended)
{
	switch (opcode) {
	case VHFI_OP_TID_READ_REQ:
		vhfi_decode_tid_request(text, extended);
		break;
	case VHFI_OP_TID_READ_RESP:
	case VHFI_OP_TID_WRITE_DATA:
	case VHFI_OP_TID_WRITE_DATA_LAST:
		vhfi_decode_tid_data(text, extended, opcode == VHFI_OP_TID_READ_RESP);
		break;
	case VHFI_OP_TID_WRITE_REQ:
		vhfi_decode_write_request(text, extended);
		break;
	case VHFI_OP_TID_WRITE_RESP:
	case VHFI_OP_TID_ACK:
		vhfi_decode_write_response(text, extended, opcode == VHFI_OP_TID_WRITE_RESP);
		break;
	}
}

static void vhfi_decode_extended(struct vhfi_text *text, const struct vhfi_bth *bth)
{
	const void *extended = bth + 1;
	u8 opcode = bth->opcode;

	if ((opcode & VHFI_OP_TRANSPORT) == VHFI_TRANSPORT_UC)
		opcode &= ~VHFI_OP_TRANSPORT;

	switch (opcode) {
	case VHFI_OP_SEND_LAST_IMM:
	case VHFI_OP_SEND_ONLY_IMM:
	case VHFI_OP_WRITE_LAST_IMM:
		vhfi_decode_imm(text, extended);
		break;
	case VHFI_OP_SEND_LAST_INV:
	case VHFI_OP_SEND_ONLY_INV:
		vhfi_append(text, " invalidate_rkey 0x%x", be32_to_cpup(extended));
		break;
	case VHFI_OP_WRITE_FIRST:
	case VHFI_OP_WRITE_ONLY:
	case VHFI_OP_READ_REQUEST:
		vhfi_decode_reth(text, extended);
		break;
	case VHFI_OP_WRITE_ONLY_IMM:
		vhfi_decode_reth(text, extended);
		vhfi_decode_imm(text, extended + sizeof(struct vhfi_reth));
		break;
	case VHFI_OP_READ_RESPONSE_FIRST:
	case VHFI_OP_READ_RESPONSE_LAST ... VHFI_OP_ACKNOWLEDGE:
		vhfi_decode_aeth(text, extended);
		break;
	case VHFI_OP_ATOMIC_ACKNOWLEDGE:
		vhfi_decode_atomic_ack(text, extended);
		break;
	case VHFI_OP_COMPARE_SWAP:
	case VHFI_OP_FETCH_ADD:
		vhfi_decode_atomic(text, extended);
		break;
	case VHFI_OP_UD_SEND_ONLY:
		vhfi_decode_deth(text, extended);
		break;
	case VHFI_OP_UD_SEND_ONLY_IMM:
		vhfi_decode_deth(text, extended);
		vhfi_decode_imm(text, extended + sizeof(struct vhfi_deth));
		break;
	case VHFI_OP_OPFN_REQUEST:
	case VHFI_OP_OPFN_REPLY:
		vhfi_decode_opfn(text, extended);
		break;
	default:
		vhfi_decode_tid(text, opcode, extended);
	}
}

/* @header has VHFI_MAX_HEADER bytes, whatever the packet's length. */
static const struct vhfi_bth *vhfi_decode(struct vhfi_text *text, const void *header)
{
	const struct vhfi_lrh *lrh = header;
	const struct vhfi_bth *bth = header + sizeof(*lrh);

	if (be16_get_bits(lrh->flags, VHFI_LRH_NEXT) == VHFI_LRH_NEXT_GRH) {
		const struct vhfi_grh *grh = header + sizeof(*lrh);

		vhfi_append(text, " dgid %pI6c", grh->dgid);
		bth = (const void *)(grh + 1);
	}
	vhfi_decode_extended(text, bth);
	return bth;
}

void vhfi_trace_input(struct vhfi_dev *dev, const struct vhfi_packet *packet)
{
	struct vhfi_text text = { };
	const struct vhfi_bth *bth = vhfi_decode(&text, packet->lrh);

	trace_vhfi_input_ibhdr(dev, packet->qpn, packet->lrh, bth,
			       be32_to_cpu(bth->psn) & VHFI_BTH_ACK_REQ, 1, text.chars);
}

void vhfi_trace_output(struct rvt_qp *qp, const struct vhfi_tx *tx)
{
	const struct vhfi_desc_send *send = &tx->work.send;
	u32 packets = DIV_ROUND_UP(tx->map.length, le16_to_cpu(send->mtu)) ?: 1;
	struct vhfi_text text = { };
	const struct vhfi_bth *bth = vhfi_decode(&text, send->header);

	trace_vhfi_output_ibhdr(vhfi_qp_dev(qp), qp->ibqp.qp_num, (const void *)send->header, bth,
				tx->ack_requested, packets, text.chars);
}
