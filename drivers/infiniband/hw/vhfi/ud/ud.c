// SPDX-License-Identifier: GPL-2.0
/* Unreliable datagrams, QP0 and QP1 included. */
#include "diag/diag.h"
#include "port/port.h"
#include "ud.h"
#include "wq/wq.h"

static struct vhfi_address vhfi_ud_address(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	struct vhfi_address to = {
		.ah = rvt_get_swqe_ah_attr(wqe),
		.qpn = rvt_get_swqe_remote_qpn(wqe) & VHFI_BTH_QPN,
	};
	u16 pkey_index = qp->ibqp.qp_type == IB_QPT_GSI ? rvt_get_swqe_pkey_index(wqe) :
							  qp->s_pkey_index;

	to.pkey = rvt_get_pkey(&vhfi_qp_dev(qp)->rdi, 0, pkey_index);
	if (qp->ibqp.qp_type == IB_QPT_SMI) {
		to.pkey = IB_DEFAULT_PKEY_FULL;
		to.vl = VHFI_VL_MANAGEMENT;
	}
	return to;
}

bool vhfi_ud_send(struct rvt_qp *qp)
{
	struct rvt_swqe *wqe = vhfi_next_request(qp, NULL);
	struct vhfi_address to;
	struct vhfi_tx *tx;
	bool immediate;
	u32 qkey;

	if (!wqe)
		return false;
	tx = vhfi_map_request(qp, (struct vhfi_span) { wqe->sg_list, 0, wqe->length },
			      VHFI_MAX_MTU);
	if (!tx)
		return false;

	to = vhfi_ud_address(qp, wqe);
	immediate = wqe->wr.opcode == IB_WR_SEND_WITH_IMM;
	vhfi_tx_address(vhfi_qp_dev(qp), tx, &to,
			immediate ? VHFI_OP_UD_SEND_ONLY_IMM : VHFI_OP_UD_SEND_ONLY, qp->s_psn);
	qkey = rvt_get_swqe_remote_qkey(wqe);
	*vhfi_tx_push_common(tx, struct vhfi_deth) = (struct vhfi_deth) {
		.qkey = cpu_to_be32(qkey & VHFI_QKEY_CONTROLLED ? qp->qkey : qkey),
		.src_qp = cpu_to_be32(qp->ibqp.qp_num),
	};
	if (immediate)
		*vhfi_tx_push_common(tx, __be32) = wqe->wr.ex.imm_data;
	if (wqe->wr.send_flags & IB_SEND_SOLICITED)
		tx->work.flags |= VHFI_DESC_LAST_SOLICITED;
	vhfi_post_request(qp, tx, 1);
	return true;
}

/* Returns the index of the P_Key that admits the packet, or a negative number. */
static int vhfi_ud_pkey_index(struct rvt_qp *qp, u16 pkey)
{
	const u16 *pkeys = vhfi_qp_dev(qp)->port.pkeys;
	int i;

	if (qp->ibqp.qp_type == IB_QPT_SMI)
		return 0;
	if (qp->ibqp.qp_type == IB_QPT_UD)
		return vhfi_pkeys_match(pkey, pkeys[qp->s_pkey_index]) ? qp->s_pkey_index : -1;
	/* QP1 belongs to all of the port's partitions. */
	for (i = 0; i < VHFI_NUM_PKEYS; i++)
		if (vhfi_pkeys_match(pkey, pkeys[i]))
			return i;
	return -1;
}

/* A port also answers to its GUID under the link-local prefix, whatever prefix it was given. */
static bool vhfi_ud_gid_ok(const struct vhfi_port *port, const struct vhfi_packet *packet)
{
	union ib_gid to;

	if (!packet->grh || packet->qpn == VHFI_QPN_MULTICAST)
		return true;
	memcpy(to.raw, packet->grh->dgid, sizeof(to));
	return to.global.interface_id == port->guid &&
	       (to.global.subnet_prefix == port->rvp.gid_prefix ||
		to.global.subnet_prefix == VHFI_LINK_LOCAL_PREFIX);
}

static enum vhfi_cause vhfi_ud_check(struct rvt_qp *qp, const struct vhfi_packet *packet,
				     struct ib_wc *wc)
{
	bool on_vl15 = be16_get_bits(packet->lrh->flags, VHFI_LRH_VL) == VHFI_VL_MANAGEMENT;
	int pkey_index = vhfi_ud_pkey_index(qp, be16_to_cpu(packet->bth->pkey));
	struct vhfi_port *port = &vhfi_qp_dev(qp)->port;
	const struct vhfi_deth *deth = packet->extended;
	bool smi = qp->ibqp.qp_type == IB_QPT_SMI;

	if (on_vl15 != smi)
		return VHFI_CAUSE_header;
	if (!vhfi_ud_gid_ok(port, packet))
		return VHFI_CAUSE_grh;
	if (pkey_index < 0) {
		vhfi_trap_bad_pkey(port, packet);
		return VHFI_CAUSE_pkey;
	}
	if (!smi && be32_to_cpu(deth->qkey) != qp->qkey) {
		vhfi_trap_bad_qkey(port, packet);
		return VHFI_CAUSE_qkey;
	}
	if (qp->ibqp.qp_type == IB_QPT_UD ? packet->length > VHFI_MAX_MTU :
					    packet->length != IB_MGMT_MAD_SIZE)
		return VHFI_CAUSE_length;
	wc->pkey_index = pkey_index;
	return VHFI_CAUSE_none;
}

/* A receive starts with room for a GRH, whether or not one came. */
static void vhfi_ud_place(struct rvt_qp *qp, const struct vhfi_packet *packet, struct ib_wc *wc)
{
	struct rvt_sge_state cursor = qp->r_sge;

	if (packet->grh) {
		rvt_copy_sge(qp, &cursor, (void *)packet->grh, sizeof(*packet->grh), false, false);
		wc->wc_flags |= IB_WC_GRH;
	} else {
		rvt_skip_sge(&cursor, sizeof(*packet->grh), false);
	}
	vhfi_copy_payload(qp, &cursor, packet, false);

	if (packet->opcode == VHFI_OP_UD_SEND_ONLY_IMM) {
		wc->ex.imm_data = vhfi_packet_last_word(packet);
		wc->wc_flags |= IB_WC_WITH_IMM;
	}
}

void vhfi_ud_receive(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	const struct vhfi_deth *deth = packet->extended;
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(*packet->grh) + packet->length,
		.src_qp = be32_get_bits(deth->src_qp, VHFI_BTH_QPN),
		.slid = be16_to_cpu(packet->lrh->slid),
		.sl = be16_get_bits(packet->lrh->flags, VHFI_LRH_SL),
	};
	enum vhfi_cause cause = vhfi_ud_check(qp, packet, &wc) ?: vhfi_take_receive(qp, false);

	if (cause) {
		vhfi_qp_drop(qp, packet, cause);
		if (cause == VHFI_CAUSE_lkey)
			vhfi_qp_error(qp, IB_WC_LOC_PROT_ERR, cause);
		return;
	}

	/* The QP stays usable, so that one sender cannot cut off all the others. */
	if (wc.byte_len > qp->r_len) {
		cause = VHFI_CAUSE_receive_too_small;
		vhfi_qp_drop(qp, packet, cause);
		wc.status = IB_WC_LOC_LEN_ERR;
	} else {
		vhfi_ud_place(qp, packet, &wc);
	}
	vhfi_complete_recv(qp, &wc, packet->bth->flags & VHFI_BTH_SOLICITED, cause);
}
