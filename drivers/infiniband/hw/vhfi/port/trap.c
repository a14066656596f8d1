// SPDX-License-Identifier: GPL-2.0
/*
 * Traps to the subnet manager.
 *
 * The port keeps the latest notice of each kind until the manager represses it.  One work item
 * sends them in turn, with the subnet timeout between any two.
 */
#include "mad.h"

/* Needs the port's lock. */
void vhfi_trap_schedule(struct vhfi_port *port)
{
	if (port->traps.agent)
		queue_delayed_work(system_long_wq, &port->traps.work, 0);
}

/* Needs the port's lock.  The caller fills in the details before it drops that. */
static struct ib_mad_notice_attr *vhfi_trap_raise(struct vhfi_port *port, enum vhfi_trap_kind kind,
						  u8 type, __be16 number)
{
	struct vhfi_trap *trap = &port->traps.latest[kind];

	/* A manager's first sweep learns the rest, but it may keep an old node description. */
	trap->pending = port->rvp.sm_lid || kind == VHFI_TRAP_NODE_DESC;
	trap->tid = ++port->traps.last_tid;
	trap->notice = (struct ib_mad_notice_attr) {
		.generic_type = type,
		.prod_type_lsb = IB_NOTICE_PROD_CA,
		.trap_num = number,
	};
	if (port->rvp.sm_lid)
		vhfi_trap_schedule(port);
	return &trap->notice;
}

static void vhfi_trap_local_change(struct vhfi_port *port, enum vhfi_trap_kind kind, u8 changes)
{
	struct ib_mad_notice_attr *notice;
	unsigned long flags;

	spin_lock_irqsave(&port->rvp.lock, flags);
	notice = vhfi_trap_raise(port, kind, IB_NOTICE_TYPE_INFO, IB_NOTICE_TRAP_CAP_MASK_CHG);
	notice->details.ntc_144.local_changes = !!changes;
	notice->details.ntc_144.change_flags = changes;
	spin_unlock_irqrestore(&port->rvp.lock, flags);
}

void vhfi_trap_cap_mask(struct vhfi_port *port)
{
	vhfi_trap_local_change(port, VHFI_TRAP_CAP_MASK, 0);
}

void vhfi_trap_node_desc(struct vhfi_port *port)
{
	vhfi_trap_local_change(port, VHFI_TRAP_NODE_DESC, IB_NOTICE_TRAP_NODE_DESC_CHG);
}

/* PortInfo's counts of violations stop at their largest value. */
static struct ib_mad_notice_attr *vhfi_trap_violation(struct vhfi_port *port, u16 *count,
						      enum vhfi_trap_kind kind, __be16 number)
{
	if (*count < U16_MAX)
		++*count;
	return vhfi_trap_raise(port, kind, IB_NOTICE_TYPE_SECURITY, number);
}

/* Needs the port's lock. */
void vhfi_trap_bad_mkey(struct vhfi_port *port, const struct ib_smp *smp, u16 slid)
{
	struct ib_mad_notice_attr *notice;

	notice = vhfi_trap_violation(port, &port->rvp.mkey_violations, VHFI_TRAP_MKEY,
				     IB_NOTICE_TRAP_BAD_MKEY);
	notice->details.ntc_256.lid = cpu_to_be16(slid);
	notice->details.ntc_256.method = smp->method;
	notice->details.ntc_256.attr_id = smp->attr_id;
	notice->details.ntc_256.attr_mod = smp->attr_mod;
	notice->details.ntc_256.mkey = smp->mkey;
}

static void vhfi_trap_bad_packet(struct vhfi_port *port, const struct vhfi_packet *packet, u32 key,
				 u16 *count, enum vhfi_trap_kind kind, __be16 number)
{
	u32 sl_qp1 = (u32)be16_get_bits(packet->lrh->flags, VHFI_LRH_SL) << 28;
	const struct vhfi_deth *deth = packet->extended;
	struct ib_mad_notice_attr *notice;

	if ((packet->opcode & VHFI_OP_TRANSPORT) == VHFI_TRANSPORT_UD)
		sl_qp1 |= be32_get_bits(deth->src_qp, VHFI_BTH_QPN);

	spin_lock(&port->rvp.lock);
	notice = vhfi_trap_violation(port, count, kind, number);
	notice->details.ntc_257_258.lid1 = packet->lrh->slid;
	notice->details.ntc_257_258.lid2 = packet->lrh->dlid;
	notice->details.ntc_257_258.key = cpu_to_be32(key);
	notice->details.ntc_257_258.sl_qp1 = cpu_to_be32(sl_qp1);
	notice->details.ntc_257_258.qp2 = cpu_to_be32(packet->qpn);
	if (packet->grh) {
		memcpy(&notice->details.ntc_257_258.gid1, packet->grh->sgid, sizeof(union ib_gid));
		memcpy(&notice->details.ntc_257_258.gid2, packet->grh->dgid, sizeof(union ib_gid));
	}
	spin_unlock(&port->rvp.lock);
}

/* This function and the next need interrupts off. */
void vhfi_trap_bad_pkey(struct vhfi_port *port, const struct vhfi_packet *packet)
{
	vhfi_trap_bad_packet(port, packet, be16_to_cpu(packet->bth->pkey),
			     &port->rvp.pkey_violations, VHFI_TRAP_PKEY, IB_NOTICE_TRAP_BAD_PKEY);
}

void vhfi_trap_bad_qkey(struct vhfi_port *port, const struct vhfi_packet *packet)
{
	const struct vhfi_deth *deth = packet->extended;

	vhfi_trap_bad_packet(port, packet, be32_to_cpu(deth->qkey),
			     &port->rvp.qkey_violations, VHFI_TRAP_QKEY, IB_NOTICE_TRAP_BAD_QKEY);
}

/* Returns whether the manager repressed the trap. */
bool vhfi_trap_send(struct vhfi_port *port, struct ib_mad_agent *agent, u16 sm_lid,
		    const struct vhfi_trap *trap)
{
	struct ib_smp smp = {
		.mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED,
		.method = IB_MGMT_METHOD_TRAP,
		.attr_id = IB_SMP_ATTR_NOTICE,
	};
	struct ib_mad_notice_attr *notice = (void *)smp.data;

	*notice = trap->notice;
	notice->issuer_lid = cpu_to_be16(READ_ONCE(port->lid));
	if (notice->trap_num == IB_NOTICE_TRAP_CAP_MASK_CHG) {
		notice->details.ntc_144.lid = notice->issuer_lid;
		notice->details.ntc_144.new_cap_mask = cpu_to_be32(port->rvp.port_cap_flags);
	}
	return vhfi_agent_request(agent, sm_lid, trap->tid, &smp);
}

/* Needs the port's lock.  The kinds take turns, so that a flood of one hides no other. */
static struct vhfi_trap *vhfi_next_trap(struct vhfi_traps *traps)
{
	int i;

	for (i = 0; i < VHFI_TRAP_KINDS; i++) {
		traps->turn = (traps->turn + 1) % VHFI_TRAP_KINDS;
		if (traps->latest[traps->turn].pending)
			return &traps->latest[traps->turn];
	}
	return NULL;
}

void vhfi_send_next_trap(struct vhfi_port *port, struct ib_mad_agent *agent)
{
	struct vhfi_trap *trap, sent;
	bool repressed;
	u16 sm_lid;

	spin_lock_irq(&port->rvp.lock);
	sm_lid = port->rvp.sm_lid;
	trap = sm_lid ? vhfi_next_trap(&port->traps) : NULL;
	if (trap)
		sent = *trap;
	spin_unlock_irq(&port->rvp.lock);
	if (!trap)
		return;

	repressed = vhfi_trap_send(port, agent, sm_lid, &sent);

	spin_lock_irq(&port->rvp.lock);
	if (repressed && trap->tid == sent.tid)
		trap->pending = false;
	/* This also puts off a run that was asked for in the meantime. */
	if (port->traps.agent)
		mod_delayed_work(system_long_wq, &port->traps.work,
				 vhfi_mad_jiffies(port->rvp.subnet_timeout));
	spin_unlock_irq(&port->rvp.lock);
}
