// SPDX-License-Identifier: GPL-2.0
/* Checks each received packet and hands it to its QP's transport. */
#include "packet.h"
#include "qp.h"
#include "trace_ibhdrs.h"

struct vhfi_opcode_info {
	bool known;
	u8 extended_len;
};

#define VHFI_OPCODE_INFO(name, opcode, extended) \
	[opcode] = { true, extended },
static const struct vhfi_opcode_info vhfi_opcode_infos[U8_MAX + 1] = {
	VHFI_OPCODES(VHFI_OPCODE_INFO)
};

/* Counts a drop, and is false. */
#define vhfi_refuse(dev, reason) ({ vhfi_count(dev, reason); false; })

static bool vhfi_grh_ok(const struct vhfi_grh *grh)
{
	return grh->next == VHFI_GRH_NEXT_BTH &&
	       be32_get_bits(grh->version_class_flow, VHFI_GRH_VERSION) == VHFI_GRH_VERSION_IB;
}

/*
 * Headers may be read before the length is checked, because the entry's buffer
 * is longer than any of them.
 */
static bool vhfi_parse(struct vhfi_dev *dev, const struct vhfi_recv_entry *entry,
		       struct vhfi_packet *packet)
{
	const struct vhfi_opcode_info *info;
	const void *at = entry->packet;
	u32 overhead;
	u16 next;

	packet->lrh = at;
	at += sizeof(*packet->lrh);
	next = be16_get_bits(packet->lrh->flags, VHFI_LRH_NEXT);
	if (next == VHFI_LRH_NEXT_GRH) {
		packet->grh = at;
		at += sizeof(*packet->grh);
	}
	packet->bth = at;
	if (packet->grh ? !vhfi_grh_ok(packet->grh) : next != VHFI_LRH_NEXT_BTH)
		return vhfi_refuse(dev, drop_header);
	if (be16_get_bits(packet->lrh->flags, VHFI_LRH_VERSION) ||
	    (packet->bth->flags & VHFI_BTH_VERSION))
		return vhfi_refuse(dev, drop_header);

	packet->opcode = packet->bth->opcode;
	packet->psn = be32_to_cpu(packet->bth->psn) & VHFI_PSN_MASK;
	info = &vhfi_opcode_infos[packet->opcode];
	if (!info->known)
		return vhfi_refuse(dev, drop_opcode);
	packet->extended = packet->bth + 1;
	packet->payload = packet->extended + info->extended_len;

	overhead = packet->payload - (const void *)entry->packet + VHFI_ICRC_SIZE +
		   FIELD_GET(VHFI_BTH_PAD, packet->bth->flags);
	if (le16_to_cpu(entry->length) < overhead)
		return vhfi_refuse(dev, drop_header);
	packet->length = le16_to_cpu(entry->length) - overhead;
	return true;
}

static bool vhfi_grh_matches(struct vhfi_port *port, const struct vhfi_grh *grh,
			     const struct rdma_ah_attr *path)
{
	union ib_gid own = {
		.global.subnet_prefix = port->rvp.gid_prefix,
		.global.interface_id = port->guid,
	};

	if (!(rdma_ah_get_ah_flags(path) & IB_AH_GRH))
		return !grh;
	return grh && !memcmp(grh->dgid, own.raw, sizeof(own)) &&
	       !memcmp(grh->sgid, rdma_ah_read_grh(path)->dgid.raw, sizeof(own));
}

static bool vhfi_came_by_path(struct vhfi_dev *dev, const struct vhfi_packet *packet,
			      const struct rdma_ah_attr *path, u16 pkey_index)
{
	if (be16_to_cpu(packet->lrh->slid) != rdma_ah_get_dlid(path))
		return vhfi_refuse(dev, drop_slid);
	if (!vhfi_grh_matches(&dev->port, packet->grh, path))
		return vhfi_refuse(dev, drop_grh);
	if (!vhfi_pkeys_match(be16_to_cpu(packet->bth->pkey), dev->port.pkeys[pkey_index])) {
		dev->port.rvp.pkey_violations++;
		return vhfi_refuse(dev, drop_pkey);
	}
	return true;
}

/* The migrated bit also arms the alternate path, and switches to it. */
static bool vhfi_from_peer(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	bool migrated = packet->bth->flags & VHFI_BTH_MIGRATED;
	struct vhfi_dev *dev = vhfi_qp_dev(qp);

	if (migrated && qp->s_mig_state == IB_MIG_ARMED) {
		if (!vhfi_came_by_path(dev, packet, &qp->alt_ah_attr, qp->s_alt_pkey_index))
			return false;
		vhfi_qp_migrate(qp);
		return true;
	}
	if (!vhfi_came_by_path(dev, packet, &qp->remote_ah_attr, qp->s_pkey_index))
		return false;
	if (!migrated && qp->s_mig_state == IB_MIG_REARM)
		qp->s_mig_state = IB_MIG_ARMED;
	return true;
}

static bool vhfi_qp_accepts(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	u8 transport = packet->opcode & VHFI_OP_TRANSPORT;
	struct vhfi_dev *dev = vhfi_qp_dev(qp);

	if (transport == VHFI_TRANSPORT_OPFN || transport == VHFI_TRANSPORT_TID)
		transport = VHFI_TRANSPORT_RC;
	if (transport != qp->allowed_ops)
		return vhfi_refuse(dev, drop_opcode);
	if (!vhfi_qp_may(qp, RVT_PROCESS_RECV_OK))
		return vhfi_refuse(dev, drop_qp_state);
	if (transport == VHFI_TRANSPORT_UD)
		return true;
	if (!vhfi_from_peer(qp, packet))
		return false;

	if (qp->state == IB_QPS_RTR && !(qp->r_flags & RVT_R_COMM_EST))
		rvt_comm_est(qp);
	return true;
}

static void vhfi_dispatch(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	vhfi_qp_lock(qp);
	if (vhfi_qp_accepts(qp, packet)) {
		if (qp->ibqp.qp_type == IB_QPT_RC)
			vhfi_rc_receive(qp, packet);
		else if (qp->ibqp.qp_type == IB_QPT_UC)
			vhfi_uc_receive(qp, packet);
		else
			vhfi_ud_receive(qp, packet);
	}
	vhfi_qp_unlock(qp);
}

static struct rvt_qp *vhfi_lookup(struct vhfi_dev *dev, u32 qpn)
{
	struct rvt_qp *qp = NULL;

	/* With no QP at all, rdmavt's table may not be there to search. */
	if (atomic_read(&dev->num_qps))
		qp = rvt_lookup_qpn(&dev->rdi, &dev->port.rvp, qpn);
	if (!qp)
		vhfi_count(dev, drop_no_qp);
	return qp;
}

static u32 vhfi_destination_qpn(const struct vhfi_packet *packet)
{
	const struct vhfi_tid_data *tid = packet->extended;

	/* Every TID packet has verbs_qp in the same place. */
	if ((packet->opcode & VHFI_OP_TRANSPORT) == VHFI_TRANSPORT_TID)
		return be32_get_bits(tid->verbs_qp, VHFI_BTH_QPN);
	return be32_get_bits(packet->bth->qp, VHFI_BTH_QPN);
}

static void vhfi_receive_multicast(struct vhfi_dev *dev, const struct vhfi_packet *packet)
{
	struct rvt_mcast *group = NULL;
	struct rvt_mcast_qp *member;
	union ib_gid mgid;

	if (packet->grh && (packet->opcode & VHFI_OP_TRANSPORT) == VHFI_TRANSPORT_UD) {
		memcpy(mgid.raw, packet->grh->dgid, sizeof(mgid));
		group = rvt_mcast_find(&dev->port.rvp, &mgid, be16_to_cpu(packet->lrh->dlid));
	}
	if (!group) {
		vhfi_count(dev, drop_no_qp);
		return;
	}
	list_for_each_entry_rcu(member, &group->qp_list, list)
		vhfi_dispatch(member->qp, packet);
	/* A detach waits for the reference that the look-up took. */
	if (atomic_dec_return(&group->refcount) <= 1)
		wake_up(&group->wait);
}

static void vhfi_receive_eager(struct vhfi_dev *dev, const struct vhfi_recv_entry *entry,
			       bool first)
{
	struct vhfi_packet packet = { .first_in_batch = first };
	struct rvt_qp *qp;
	u32 qpn;

	if (!vhfi_parse(dev, entry, &packet))
		return;
	qpn = vhfi_destination_qpn(&packet);
	if (qpn && READ_ONCE(dev->port.state) == IB_PORT_INIT) {
		vhfi_count(dev, drop_port_state);
		return;
	}
	if (qpn == VHFI_QPN_MULTICAST) {
		vhfi_receive_multicast(dev, &packet);
		return;
	}
	qp = vhfi_lookup(dev, qpn);
	if (qp)
		vhfi_dispatch(qp, &packet);
}

/* The device has checked the packet against a slot, whose tag is its QPN. */
static void vhfi_receive_tid_report(struct vhfi_dev *dev, const struct vhfi_recv_entry *entry)
{
	struct rvt_qp *qp = vhfi_lookup(dev, le32_to_cpu(entry->tag));

	vhfi_count(dev, tid_headers);
	if (!qp)
		return;
	vhfi_qp_lock(qp);
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_tid_report(qp, entry);
	vhfi_qp_unlock(qp);
}

/* Under RCU, with interrupts off.  @first is the first entry of its batch. */
void vhfi_receive(struct vhfi_dev *dev, const struct vhfi_recv_entry *entry, bool first)
{
	vhfi_count(dev, rx_headers);
	if (trace_vhfi_input_ibhdr_enabled())
		vhfi_trace_input(dev, entry);

	if (entry->type == VHFI_RECV_EAGER)
		vhfi_receive_eager(dev, entry, first);
	else
		vhfi_receive_tid_report(dev, entry);
}
