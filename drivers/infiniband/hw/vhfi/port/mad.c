// SPDX-License-Identifier: GPL-2.0
/* Selects and answers the MADs that are meant for the port's own agents. */
#include "mad.h"

static bool vhfi_is_smp(const struct ib_mad_hdr *header)
{
	return header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	       header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

/* Responses, traps and other classes belong to the programs and clients above. */
static bool vhfi_is_for_port(struct vhfi_dev *dev, const struct ib_mad_hdr *header)
{
	if (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET)
		return false;
	if (!vhfi_is_smp(header))
		return header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
	return header->attr_id != IB_SMP_ATTR_SM_INFO ||
	       !(dev->port.rvp.port_cap_flags & IB_PORT_SM);
}

static void vhfi_answer(struct vhfi_dev *dev, struct ib_mad *mad)
{
	struct ib_mad_hdr *header = &mad->mad_hdr;
	u16 status;

	if (header->base_version != IB_MGMT_BASE_VERSION ||
	    header->class_version != VHFI_MAD_CLASS_VERSION)
		status = IB_MGMT_MAD_STATUS_BAD_VERSION;
	else if (vhfi_is_smp(header))
		status = vhfi_sma_answer(dev, (struct ib_smp *)mad);
	else
		status = vhfi_pma_answer(dev, (struct ib_pma_mad *)mad);

	header->method = IB_MGMT_METHOD_GET_RESP;
	header->status = cpu_to_be16(status);
	if (header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		header->status |= IB_SMP_DIRECTION;
}

int vhfi_process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *wc,
		     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibdev);
	bool repress = vhfi_is_smp(&in->mad_hdr) &&
		       in->mad_hdr.method == IB_MGMT_METHOD_TRAP_REPRESS;
	unsigned long irq_flags;
	bool allowed;

	if (!repress && !vhfi_is_for_port(dev, &in->mad_hdr))
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	spin_lock_irqsave(&dev->port.rvp.lock, irq_flags);
	allowed = !vhfi_is_smp(&in->mad_hdr) || (flags & IB_MAD_IGNORE_MKEY) ||
		  vhfi_sma_mkey_ok(dev, (const struct ib_smp *)in, ib_lid_cpu16(wc->slid));
	if (allowed && !repress)
		vhfi_answer(dev, out);
	spin_unlock_irqrestore(&dev->port.rvp.lock, irq_flags);

	if (!allowed)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	/* The MAD layer takes a TrapRepress to the agent that sent the trap. */
	return IB_MAD_RESULT_SUCCESS | (repress ? 0 : IB_MAD_RESULT_REPLY);
}
