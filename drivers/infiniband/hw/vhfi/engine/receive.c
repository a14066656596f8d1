// SPDX-License-Identifier: GPL-2.0
/* Checks each received packet and hands it to its QP's transport. */
#include "diag/diag.h"
#include "engine.h"
#include "port/port.h"
#include "qp/qp.h"
#include "rc/rc.h"
#include "trace_ibhdrs.h"
#include "uc/uc.h"
#include "ud/ud.h"

struct vhfi_opcode_info {
	bool known;
	u8 extended_len;
};

#define VHFI_OPCODE_INFO(name, opcode, extended) \
	[opcode] = { true, extended },
static const struct vhfi_opcode_info vhfi_opcode_infos[U8_MAX + 1] = {
	VHFI_OPCODES(VHFI_OPCODE_INFO)
};

/* No length check is needed yet, because an entry's buffer is longer than any headers. */
static void vhfi_locate_headers(const struct vhfi_recv_entry *entry, struct vhfi_packet *packet)
{
	const void *at = entry->packet;

	packet->lrh = at;
	at += sizeof(*packet->lrh);
	if (be16_get_bits(packet->lrh->flags, VHFI_LRH_NEXT) == VHFI_LRH_NEXT_GRH) {
		packet->grh = at;
		at += sizeof(*packet->grh);
	}
	packet->bth = at;
	packet->opcode = packet->bth->opcode;
	packet->extended = packet->bth + 1;
	packet->payload = packet->extended + vhfi_opcode_infos[packet->opcode].extended_len;
	packet->qpn = be32_get_bits(packet->bth->qp, VHFI_BTH_QPN);
	packet->psn = be32_to_cpu(packet->bth->psn) & VHFI_PSN_MASK;

	if ((packet->opcode & VHFI_OP_TRANSPORT) == VHFI_TRANSPORT_TID) {
		/* Every TID packet has verbs_qp in the same place. */
		const struct vhfi_tid_data *tid = packet->extended;

		packet->qpn = be32_get_bits(tid->verbs_qp, VHFI_BTH_QPN);
		if (vhfi_has_flow_psn(packet->opcode))
			packet->psn = be32_to_cpu(tid->verbs_psn) & VHFI_PSN_MASK;
	}
}

static bool vhfi_route_header_ok(const struct vhfi_packet *packet)
{
	const struct vhfi_grh *grh = packet->grh;

	if (be16_get_bits(packet->lrh->flags, VHFI_LRH_VERSION))
		return false;
	if (!grh)
		return be16_get_bits(packet->lrh->flags, VHFI_LRH_NEXT) == VHFI_LRH_NEXT_BTH;
	return grh->next == VHFI_GRH_NEXT_BTH &&
	       be32_get_bits(grh->version_class_flow, VHFI_GRH_VERSION) == VHFI_GRH_VERSION_IB;
}

/* Each of the vhfi_check_*() functions returns why to drop the packet, or zero. */
static enum vhfi_cause vhfi_check_format(struct vhfi_packet *packet, u32 length)
{
	u32 overhead = packet->payload - (const void *)packet->lrh + VHFI_ICRC_SIZE +
		       FIELD_GET(VHFI_BTH_PAD, packet->bth->flags);

	if (!vhfi_route_header_ok(packet) || (packet->bth->flags & VHFI_BTH_VERSION))
		return VHFI_CAUSE_header;
	if (!vhfi_opcode_infos[packet->opcode].known)
		return VHFI_CAUSE_opcode;
	if (length < overhead)
		return VHFI_CAUSE_header;
	packet->length = length - overhead;
	return VHFI_CAUSE_none;
}

static bool vhfi_grh_matches(struct vhfi_port *port, const struct vhfi_grh *grh,
			     const struct rdma_ah_attr *path)
{
	union ib_gid own = vhfi_port_gid(port);

	if (!(rdma_ah_get_ah_flags(path) & IB_AH_GRH))
		return !grh;
	return grh && !memcmp(grh->dgid, own.raw, sizeof(own)) &&
	       !memcmp(grh->sgid, rdma_ah_read_grh(path)->dgid.raw, sizeof(own));
}

static enum vhfi_cause vhfi_check_path(struct vhfi_port *port, const struct vhfi_packet *packet,
				       const struct rdma_ah_attr *path, u16 pkey_index)
{
	if (be16_to_cpu(packet->lrh->slid) != rdma_ah_get_dlid(path))
		return VHFI_CAUSE_slid;
	if (!vhfi_grh_matches(port, packet->grh, path))
		return VHFI_CAUSE_grh;
	if (!vhfi_pkeys_match(be16_to_cpu(packet->bth->pkey), port->pkeys[pkey_index])) {
		vhfi_trap_bad_pkey(port, packet);
		return VHFI_CAUSE_pkey;
	}
	return VHFI_CAUSE_none;
}

/* The MigReq bit also arms the alternate path, and triggers the migration to it. */
static enum vhfi_cause vhfi_check_peer(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	bool migrated = packet->bth->flags & VHFI_BTH_MIGRATED;
	struct vhfi_port *port = &vhfi_qp_dev(qp)->port;
	enum vhfi_cause cause;

	if (migrated && qp->s_mig_state == IB_MIG_ARMED) {
		cause = vhfi_check_path(port, packet, &qp->alt_ah_attr, qp->s_alt_pkey_index);
		if (cause)
			vhfi_qp_event(qp, IB_EVENT_PATH_MIG_ERR);
		else
			vhfi_qp_migrate(qp);
		return cause;
	}
	cause = vhfi_check_path(port, packet, &qp->remote_ah_attr, qp->s_pkey_index);
	if (!cause && !migrated && qp->s_mig_state == IB_MIG_REARM)
		qp->s_mig_state = IB_MIG_ARMED;
	return cause;
}

static enum vhfi_cause vhfi_check_qp(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	u8 transport = packet->opcode & VHFI_OP_TRANSPORT;

	if (transport == VHFI_TRANSPORT_OPFN || transport == VHFI_TRANSPORT_TID)
		transport = VHFI_TRANSPORT_RC;
	if (transport != qp->allowed_ops)
		return VHFI_CAUSE_opcode;
	if (!vhfi_qp_may(qp, RVT_PROCESS_RECV_OK))
		return VHFI_CAUSE_qp_state;
	return transport == VHFI_TRANSPORT_UD ? VHFI_CAUSE_none : vhfi_check_peer(qp, packet);
}

static void vhfi_receive_connected(struct rvt_qp *qp, struct vhfi_packet *packet)
{
	if (qp->state == IB_QPS_RTR && !(qp->r_flags & RVT_R_COMM_EST)) {
		qp->r_flags |= RVT_R_COMM_EST;
		vhfi_qp_event(qp, IB_EVENT_COMM_EST);
	}
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_receive(qp, packet);
	else
		vhfi_uc_receive(qp, packet);
}

static void vhfi_dispatch(struct rvt_qp *qp, struct vhfi_packet *packet)
{
	enum vhfi_cause cause;

	vhfi_poll_lock_qp(vhfi_qp_dev(qp), qp);
	cause = vhfi_check_qp(qp, packet);
	if (cause)
		vhfi_qp_drop(qp, packet, cause);
	else if (qp->allowed_ops == IB_OPCODE_UD)
		vhfi_ud_receive(qp, packet);
	else
		vhfi_receive_connected(qp, packet);
}

static struct rvt_qp *vhfi_lookup(struct vhfi_dev *dev, u32 qpn)
{
	/* With no QP at all, rdmavt's table may not be there to search. */
	if (!atomic_read(&dev->num_qps))
		return NULL;
	return rvt_lookup_qpn(&dev->rdi, &dev->port.rvp, qpn);
}

/* This function and the next return whether a QP exists for the packet. */
static bool vhfi_receive_multicast(struct vhfi_dev *dev, struct vhfi_packet *packet)
{
	struct vhfi_member *member = NULL;
	bool found = false;

	if (!packet->grh || (packet->opcode & VHFI_OP_TRANSPORT) != VHFI_TRANSPORT_UD)
		return false;
	while ((member = vhfi_next_member(dev, packet->grh->dgid, member)) &&
	       member->lid == be16_to_cpu(packet->lrh->dlid)) {
		vhfi_dispatch(member->qp, packet);
		found = true;
	}
	return found;
}

static bool vhfi_receive_unicast(struct vhfi_dev *dev, struct vhfi_packet *packet)
{
	struct rvt_qp *qp = vhfi_lookup(dev, packet->qpn);

	if (qp)
		vhfi_dispatch(qp, packet);
	return qp;
}

static void vhfi_receive_eager(struct vhfi_dev *dev, struct vhfi_packet *packet, u32 length)
{
	enum vhfi_cause cause = vhfi_check_format(packet, length);

	if (!cause && packet->qpn && READ_ONCE(dev->port.state) == IB_PORT_INIT)
		cause = VHFI_CAUSE_port_state;
	if (!cause && !(packet->qpn == VHFI_QPN_MULTICAST ? vhfi_receive_multicast(dev, packet) :
							    vhfi_receive_unicast(dev, packet)))
		cause = VHFI_CAUSE_no_qp;
	if (cause)
		vhfi_drop(dev, NULL, packet, cause);
}

/*
 * The device has checked the packet against a slot, whose tag is the QPN.  A report that
 * arrives after its QP or its segment has gone is ignored.
 */
static void vhfi_receive_tid_report(struct vhfi_dev *dev, const struct vhfi_recv_entry *entry)
{
	struct rvt_qp *qp = vhfi_lookup(dev, le32_to_cpu(entry->tag));

	if (!qp)
		return;
	vhfi_poll_lock_qp(vhfi_qp_dev(qp), qp);
	if (qp->ibqp.qp_type == IB_QPT_RC)
		vhfi_rc_tid_report(qp, entry);
}

/*
 * In a poll, which unlocks the last QP afterwards.  @first is the first entry of its batch.
 * Returns how many entries it has handled.
 */
u32 vhfi_receive(struct vhfi_dev *dev, const struct vhfi_recv_entry *entry, bool first)
{
	struct vhfi_packet packet = { .packets = 1, .first_in_batch = first };

	if (entry->type == VHFI_RECV_TID_MISSING) {
		vhfi_receive_tid_report(dev, entry);
		return 1;
	}
	vhfi_locate_headers(entry, &packet);
	if (entry->type == VHFI_RECV_DROP) {
		vhfi_drop_reported(dev, entry, &packet);
		return 1;
	}

	vhfi_count(dev, rx_headers);
	/* A trace has to show each packet. */
	if (trace_vhfi_input_ibhdr_enabled())
		vhfi_trace_input(dev, &packet);
	else if (entry->type == VHFI_RECV_EAGER)
		packet.joined = le32_to_cpu(entry->joined);

	if (entry->type == VHFI_RECV_EAGER) {
		vhfi_receive_eager(dev, &packet, le16_to_cpu(entry->length));
	} else {
		vhfi_count(dev, tid_headers);
		vhfi_receive_tid_report(dev, entry);
	}
	return packet.packets;
}
