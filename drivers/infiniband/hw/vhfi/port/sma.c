// SPDX-License-Identifier: GPL-2.0
/*
 * The subnet management agent.
 *
 * The port has one width, speed, MTU and data VL, so it reports those whatever
 * is set.  They equal what any neighbour offers, which leaves a subnet manager
 * no reason to take an active link down.
 */
#include "dev/hw.h"
#include "mad.h"

#define VHFI_SMA_BAD_ATTRIBUTE	IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB
#define VHFI_SMA_BAD_VALUE	IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE

/* The parts of PortInfo's packed bytes */
#define VHFI_PI_HIGH		0xf0
#define VHFI_PI_LOW		0x0f
#define VHFI_PI_MKEY_PROTECT	0xc0
#define VHFI_PI_LMC		0x07
#define VHFI_PI_REREGISTER	0x80
#define VHFI_PI_SUBNET_TIMEOUT	0x1f
/* The extended speeds follow the end of struct ib_port_info. */
#define VHFI_PI_EXT_SPEEDS	62
#define VHFI_PI_EXT_ENABLED	63

#define VHFI_WIDTHS_1X_4X	(IB_WIDTH_1X | IB_WIDTH_4X)
#define VHFI_SPEEDS_TO_QDR	(IB_SPEED_SDR | IB_SPEED_DDR | IB_SPEED_QDR)
#define VHFI_EXT_SPEED_EDR	2
#define VHFI_ONE_VL		1

/* From this level on, a wrong M_Key cannot even read. */
#define VHFI_MKEY_PROTECT_READS	2

static u8 vhfi_nibbles(u8 high, u8 low)
{
	return FIELD_PREP(VHFI_PI_HIGH, high) | FIELD_PREP(VHFI_PI_LOW, low);
}

static bool vhfi_knows_mkey(const struct rvt_ibport *rvp, const struct ib_smp *smp)
{
	return !rvp->mkey || smp->mkey == rvp->mkey;
}

/* A violation starts the lease.  If the key's owner stays silent, protection ends. */
bool vhfi_sma_mkey_ok(struct vhfi_dev *dev, const struct ib_smp *smp, u16 slid)
{
	struct rvt_ibport *rvp = &dev->port.rvp;

	if (rvp->mkey_lease_timeout && time_after(jiffies, rvp->mkey_lease_timeout)) {
		rvp->mkey_lease_timeout = 0;
		rvp->mkeyprot = 0;
	}
	if (vhfi_knows_mkey(rvp, smp)) {
		rvp->mkey_lease_timeout = 0;
		return true;
	}
	if (smp->method == IB_MGMT_METHOD_GET && rvp->mkeyprot < VHFI_MKEY_PROTECT_READS)
		return true;

	vhfi_trap_bad_mkey(&dev->port, smp, slid);
	if (!rvp->mkey_lease_timeout && rvp->mkey_lease_period)
		rvp->mkey_lease_timeout = jiffies + rvp->mkey_lease_period * HZ;
	return false;
}

static u16 vhfi_get_node_description(struct vhfi_dev *dev, struct ib_smp *smp)
{
	memcpy(smp->data, dev->rdi.ibdev.node_desc, sizeof(smp->data));
	return 0;
}

static u16 vhfi_get_node_info(struct vhfi_dev *dev, struct ib_smp *smp)
{
	const struct ib_device_attr *props = &dev->rdi.dparms.props;

	*(struct ib_node_info *)smp->data = (struct ib_node_info) {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = smp->class_version,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = 1,
		.sys_guid = props->sys_image_guid,
		.node_guid = dev->rdi.ibdev.node_guid,
		.port_guid = dev->port.guid,
		.partition_cap = cpu_to_be16(VHFI_NUM_PKEYS),
		.device_id = cpu_to_be16(props->vendor_part_id),
		.revision = cpu_to_be32(props->hw_ver),
		.local_port_num = VHFI_PORT_NUM,
		.vendor_id = { props->vendor_id >> 16, props->vendor_id >> 8, props->vendor_id },
	};
	return 0;
}

static u16 vhfi_get_guid_info(struct vhfi_dev *dev, struct ib_smp *smp)
{
	if (smp->attr_mod)
		return VHFI_SMA_BAD_VALUE;
	memcpy(smp->data, &dev->port.guid, sizeof(dev->port.guid));
	return 0;
}

/* The modifier names a port, and zero means the one that the MAD came in by. */
static bool vhfi_names_our_port(const struct ib_smp *smp)
{
	return (u8)be32_to_cpu(smp->attr_mod) <= VHFI_PORT_NUM;
}

static u16 vhfi_get_port_info(struct vhfi_dev *dev, struct ib_smp *smp)
{
	enum ib_mtu mtu = ib_mtu_int_to_enum(VHFI_MAX_MTU);
	struct ib_port_info *info = (void *)smp->data;
	const struct vhfi_port *port = &dev->port;
	const struct rvt_ibport *rvp = &port->rvp;

	if (!vhfi_names_our_port(smp))
		return VHFI_SMA_BAD_VALUE;
	*info = (struct ib_port_info) {
		.mkey = rvp->mkeyprot && smp->method == IB_MGMT_METHOD_GET &&
			!vhfi_knows_mkey(rvp, smp) ? 0 : rvp->mkey,
		.gid_prefix = rvp->gid_prefix,
		.lid = cpu_to_be16(port->lid),
		.sm_lid = cpu_to_be16(rvp->sm_lid),
		.cap_mask = cpu_to_be32(rvp->port_cap_flags),
		.mkey_lease_period = cpu_to_be16(rvp->mkey_lease_period),
		.local_port_num = VHFI_PORT_NUM,
		.link_width_enabled = VHFI_WIDTHS_1X_4X,
		.link_width_supported = VHFI_WIDTHS_1X_4X,
		.link_width_active = IB_WIDTH_4X,
		.linkspeed_portstate = vhfi_nibbles(VHFI_SPEEDS_TO_QDR, port->state),
		.portphysstate_linkdown = vhfi_nibbles(vhfi_port_phys_state(port->state),
						       IB_PORT_PHYS_STATE_POLLING),
		.mkeyprot_resv_lmc = FIELD_PREP(VHFI_PI_MKEY_PROTECT, rvp->mkeyprot),
		.linkspeedactive_enabled = vhfi_nibbles(IB_SPEED_QDR, VHFI_SPEEDS_TO_QDR),
		.neighbormtu_mastersmsl = vhfi_nibbles(mtu, rvp->sm_sl),
		.vlcap_inittype = vhfi_nibbles(VHFI_ONE_VL, 0),
		.vl_high_limit = rvp->vl_high_limit,
		.inittypereply_mtucap = vhfi_nibbles(0, mtu),
		.operationalvl_pei_peo_fpi_fpo = vhfi_nibbles(VHFI_ONE_VL, 0),
		.mkey_violations = cpu_to_be16(rvp->mkey_violations),
		.pkey_violations = cpu_to_be16(rvp->pkey_violations),
		.qkey_violations = cpu_to_be16(rvp->qkey_violations),
		.guid_cap = VHFI_GID_ENTRIES,
		.clientrereg_resv_subnetto = rvp->subnet_timeout,
		.resv_resptimevalue = VHFI_MAD_RESPONSE_TIME,
		.localphyerrors_overrunerrors = port->error_thresholds,
	};
	smp->data[VHFI_PI_EXT_SPEEDS] = vhfi_nibbles(VHFI_EXT_SPEED_EDR, VHFI_EXT_SPEED_EDR);
	smp->data[VHFI_PI_EXT_ENABLED] = VHFI_EXT_SPEED_EDR;
	return 0;
}

static bool vhfi_state_change_ok(enum ib_port_state from, enum ib_port_state to)
{
	switch (to) {
	case IB_PORT_NOP:
	case IB_PORT_DOWN:
		return true;
	case IB_PORT_ARMED:
		return from == IB_PORT_INIT || from == IB_PORT_ARMED;
	case IB_PORT_ACTIVE:
		return from == IB_PORT_ARMED || from == IB_PORT_ACTIVE;
	default:
		return false;
	}
}

static bool vhfi_port_info_ok(const struct vhfi_port *port, const struct ib_port_info *info)
{
	u8 phys_state = FIELD_GET(VHFI_PI_HIGH, info->portphysstate_linkdown);
	u16 lid = be16_to_cpu(info->lid);

	return (lid || !port->lid) && lid < VHFI_LID_MULTICAST_BASE &&
	       be16_to_cpu(info->sm_lid) < VHFI_LID_MULTICAST_BASE &&
	       !(info->mkeyprot_resv_lmc & VHFI_PI_LMC) &&
	       (!phys_state || phys_state == IB_PORT_PHYS_STATE_POLLING) &&
	       vhfi_state_change_ok(port->state, info->linkspeed_portstate & VHFI_PI_LOW);
}

/* The core's caches and its route to the subnet manager follow only these events. */
static void vhfi_set_addresses(struct vhfi_dev *dev, const struct ib_port_info *info)
{
	u8 sm_sl = FIELD_GET(VHFI_PI_LOW, info->neighbormtu_mastersmsl);
	struct rvt_ibport *rvp = &dev->port.rvp;

	if (rvp->gid_prefix != info->gid_prefix) {
		rvp->gid_prefix = info->gid_prefix;
		vhfi_port_event(dev, IB_EVENT_GID_CHANGE);
	}
	if (dev->port.lid != be16_to_cpu(info->lid)) {
		dev->port.lid = be16_to_cpu(info->lid);
		vhfi_hw_set_lid(&dev->hw, dev->port.lid);
		vhfi_port_event(dev, IB_EVENT_LID_CHANGE);
	}
	if (rvp->sm_lid != be16_to_cpu(info->sm_lid) || rvp->sm_sl != sm_sl) {
		rvp->sm_lid = be16_to_cpu(info->sm_lid);
		rvp->sm_sl = sm_sl;
		vhfi_port_event(dev, IB_EVENT_SM_CHANGE);
		vhfi_trap_schedule(&dev->port);
	}
}

/* DOWN asks for the link to be trained again, which leaves it in INIT. */
static void vhfi_set_state(struct vhfi_dev *dev, enum ib_port_state state)
{
	if (state == IB_PORT_NOP || dev->port.state == IB_PORT_DOWN)
		return;
	vhfi_port_set_state(dev, state == IB_PORT_DOWN ? IB_PORT_INIT : state);
}

static u16 vhfi_set_port_info(struct vhfi_dev *dev, const struct ib_smp *smp)
{
	const struct ib_port_info *info = (const void *)smp->data;
	struct rvt_ibport *rvp = &dev->port.rvp;

	if (!vhfi_names_our_port(smp) || !vhfi_port_info_ok(&dev->port, info))
		return VHFI_SMA_BAD_VALUE;

	rvp->mkey = info->mkey;
	rvp->mkeyprot = FIELD_GET(VHFI_PI_MKEY_PROTECT, info->mkeyprot_resv_lmc);
	rvp->mkey_lease_period = be16_to_cpu(info->mkey_lease_period);
	rvp->vl_high_limit = info->vl_high_limit;
	rvp->subnet_timeout = info->clientrereg_resv_subnetto & VHFI_PI_SUBNET_TIMEOUT;
	dev->port.error_thresholds = info->localphyerrors_overrunerrors;
	if (!info->mkey_violations)
		rvp->mkey_violations = 0;
	if (!info->pkey_violations)
		rvp->pkey_violations = 0;
	if (!info->qkey_violations)
		rvp->qkey_violations = 0;

	vhfi_set_addresses(dev, info);
	vhfi_set_state(dev, info->linkspeed_portstate & VHFI_PI_LOW);
	if (info->clientrereg_resv_subnetto & VHFI_PI_REREGISTER)
		vhfi_port_event(dev, IB_EVENT_CLIENT_REREGISTER);
	return 0;
}

/* The whole table is within block 0. */
static u16 vhfi_get_pkeys(struct vhfi_dev *dev, struct ib_smp *smp)
{
	__be16 *block = (void *)smp->data;
	int i;

	if ((u16)be32_to_cpu(smp->attr_mod))
		return VHFI_SMA_BAD_VALUE;
	for (i = 0; i < VHFI_NUM_PKEYS; i++)
		block[i] = cpu_to_be16(dev->port.pkeys[i]);
	return 0;
}

static u16 vhfi_set_pkeys(struct vhfi_dev *dev, const struct ib_smp *smp)
{
	const __be16 *block = (const void *)smp->data;
	bool changed = false;
	int i;

	if ((u16)be32_to_cpu(smp->attr_mod))
		return VHFI_SMA_BAD_VALUE;
	for (i = 0; i < VHFI_NUM_PKEYS; i++) {
		changed |= dev->port.pkeys[i] != be16_to_cpu(block[i]);
		WRITE_ONCE(dev->port.pkeys[i], be16_to_cpu(block[i]));
	}
	if (changed)
		vhfi_port_event(dev, IB_EVENT_PKEY_CHANGE);
	return 0;
}

static u16 vhfi_sma_set(struct vhfi_dev *dev, const struct ib_smp *smp)
{
	switch (smp->attr_id) {
	case IB_SMP_ATTR_PORT_INFO:
		return vhfi_set_port_info(dev, smp);
	case IB_SMP_ATTR_PKEY_TABLE:
		return vhfi_set_pkeys(dev, smp);
	default:
		return VHFI_SMA_BAD_ATTRIBUTE;
	}
}

static u16 vhfi_sma_get(struct vhfi_dev *dev, struct ib_smp *smp)
{
	memset(smp->data, 0, sizeof(smp->data));
	switch (smp->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		return vhfi_get_node_description(dev, smp);
	case IB_SMP_ATTR_NODE_INFO:
		return vhfi_get_node_info(dev, smp);
	case IB_SMP_ATTR_GUID_INFO:
		return vhfi_get_guid_info(dev, smp);
	case IB_SMP_ATTR_PORT_INFO:
		return vhfi_get_port_info(dev, smp);
	case IB_SMP_ATTR_PKEY_TABLE:
		return vhfi_get_pkeys(dev, smp);
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
		/* Every SL goes by VL 0. */
		return 0;
	default:
		return VHFI_SMA_BAD_ATTRIBUTE;
	}
}

/* A Set is answered with the values that result, even if it was refused. */
u16 vhfi_sma_answer(struct vhfi_dev *dev, struct ib_smp *smp)
{
	u16 set_status = smp->method == IB_MGMT_METHOD_SET ? vhfi_sma_set(dev, smp) : 0;
	u16 get_status = vhfi_sma_get(dev, smp);

	return set_status ?: get_status;
}
