// SPDX-License-Identifier: GPL-2.0
/* The performance management agent: the device's counters in InfiniBand's terms. */
#include "dev/hw.h"
#include "diag/diag.h"
#include "mad.h"

/* The kernel's header has no names for these bits of CounterSelect and CounterSelect2. */
#define VHFI_PMA_SEL_RCV_CONSTRAINT	cpu_to_be16(0x0100)
#define VHFI_PMA_SEL2_XMIT_WAIT		0x01
#define VHFI_PMA_ALL_PORTS		0xff

#define vhfi_device_count(dev, name) vhfi_hw_counter(&(dev)->hw, VHFI_DEVICE_COUNTER_##name)

static const __be16 vhfi_select_bits[VHFI_PMA_COUNTERS] = {
	[VHFI_PMA_LINK_DOWNED] = IB_PMA_SEL_LINK_DOWNED,
	[VHFI_PMA_RCV_ERRORS] = IB_PMA_SEL_PORT_RCV_ERRORS,
	[VHFI_PMA_XMIT_DISCARDS] = IB_PMA_SEL_PORT_XMIT_DISCARDS,
	[VHFI_PMA_RCV_CONSTRAINT] = VHFI_PMA_SEL_RCV_CONSTRAINT,
	[VHFI_PMA_XMIT_DATA] = IB_PMA_SEL_PORT_XMIT_DATA,
	[VHFI_PMA_RCV_DATA] = IB_PMA_SEL_PORT_RCV_DATA,
	[VHFI_PMA_XMIT_PACKETS] = IB_PMA_SEL_PORT_XMIT_PACKETS,
	[VHFI_PMA_RCV_PACKETS] = IB_PMA_SEL_PORT_RCV_PACKETS,
};

static const __be16 vhfi_extended_select_bits[VHFI_PMA_COUNTERS] = {
	[VHFI_PMA_XMIT_DATA] = IB_PMA_SELX_PORT_XMIT_DATA,
	[VHFI_PMA_RCV_DATA] = IB_PMA_SELX_PORT_RCV_DATA,
	[VHFI_PMA_XMIT_PACKETS] = IB_PMA_SELX_PORT_XMIT_PACKETS,
	[VHFI_PMA_RCV_PACKETS] = IB_PMA_SELX_PORT_RCV_PACKETS,
};

static void vhfi_pma_totals(struct vhfi_dev *dev, u64 *values)
{
	values[VHFI_PMA_LINK_DOWNED] = vhfi_hw_link_changes(&dev->hw) / 2;
	values[VHFI_PMA_RCV_ERRORS] = vhfi_device_count(dev, drop_icrc) +
				      vhfi_device_count(dev, drop_malformed);
	values[VHFI_PMA_XMIT_DISCARDS] = vhfi_device_count(dev, drop_link_down) +
					 vhfi_device_count(dev, drop_stalled);
	values[VHFI_PMA_RCV_CONSTRAINT] = vhfi_counter_sum(dev, VHFI_COUNTER_drop_pkey);
	/* Data is counted in words. */
	values[VHFI_PMA_XMIT_DATA] = vhfi_device_count(dev, tx_bytes) / sizeof(u32);
	values[VHFI_PMA_RCV_DATA] = vhfi_device_count(dev, rx_bytes) / sizeof(u32);
	values[VHFI_PMA_XMIT_PACKETS] = vhfi_device_count(dev, tx_packets);
	values[VHFI_PMA_RCV_PACKETS] = vhfi_device_count(dev, rx_packets);
	values[VHFI_PMA_XMIT_WAIT] = vhfi_device_count(dev, tx_wait_us);
}

/*
 * Clears the counters that a Set selects, stores each counter's increase since it was
 * cleared in @values, and zeroes the reply after the selection fields.  Both attributes
 * start with those fields.
 */
static bool vhfi_pma_read(struct vhfi_dev *dev, struct ib_pma_mad *mad, const __be16 *bits,
			  u64 *cleared, u64 *values)
{
	const size_t selection = offsetofend(struct ib_pma_portcounters, counter_select);
	const struct ib_pma_portcounters *request = (const void *)mad->data;
	int i;

	/* perfquery selects port 0 unless it is given one, and means the port that it asks. */
	if (request->port_select > VHFI_PORT_NUM && request->port_select != VHFI_PMA_ALL_PORTS)
		return false;
	vhfi_pma_totals(dev, values);
	for (i = 0; i < VHFI_PMA_COUNTERS; i++) {
		if (mad->mad_hdr.method == IB_MGMT_METHOD_SET &&
		    (request->counter_select & bits[i]))
			cleared[i] = values[i];
		values[i] -= cleared[i];
	}
	memset(mad->data + selection, 0, sizeof(mad->data) - selection);
	return true;
}

/* These counters stop at their largest value. */
static u16 vhfi_port_counters(struct vhfi_dev *dev, struct ib_pma_mad *mad)
{
	struct ib_pma_portcounters *reply = (void *)mad->data;
	/* The kernel's header calls CounterSelect2 reserved. */
	u8 select2 = reply->reserved1;
	u64 values[VHFI_PMA_COUNTERS];

	if (!vhfi_pma_read(dev, mad, vhfi_select_bits, dev->port.pma.cleared, values))
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	if (mad->mad_hdr.method == IB_MGMT_METHOD_SET && (select2 & VHFI_PMA_SEL2_XMIT_WAIT)) {
		dev->port.pma.cleared[VHFI_PMA_XMIT_WAIT] += values[VHFI_PMA_XMIT_WAIT];
		values[VHFI_PMA_XMIT_WAIT] = 0;
	}
	reply->reserved1 = select2;
	reply->link_downed_counter = min_t(u64, values[VHFI_PMA_LINK_DOWNED], U8_MAX);
	reply->port_rcv_errors = cpu_to_be16(min_t(u64, values[VHFI_PMA_RCV_ERRORS], U16_MAX));
	reply->port_xmit_discards =
		cpu_to_be16(min_t(u64, values[VHFI_PMA_XMIT_DISCARDS], U16_MAX));
	reply->port_rcv_constraint_errors = min_t(u64, values[VHFI_PMA_RCV_CONSTRAINT], U8_MAX);
	reply->port_xmit_data = cpu_to_be32(min_t(u64, values[VHFI_PMA_XMIT_DATA], U32_MAX));
	reply->port_rcv_data = cpu_to_be32(min_t(u64, values[VHFI_PMA_RCV_DATA], U32_MAX));
	reply->port_xmit_packets = cpu_to_be32(min_t(u64, values[VHFI_PMA_XMIT_PACKETS], U32_MAX));
	reply->port_rcv_packets = cpu_to_be32(min_t(u64, values[VHFI_PMA_RCV_PACKETS], U32_MAX));
	reply->port_xmit_wait = cpu_to_be32(min_t(u64, values[VHFI_PMA_XMIT_WAIT], U32_MAX));
	return 0;
}

static u16 vhfi_port_counters_extended(struct vhfi_dev *dev, struct ib_pma_mad *mad)
{
	struct ib_pma_portcounters_ext *reply = (void *)mad->data;
	u64 values[VHFI_PMA_COUNTERS];

	if (!vhfi_pma_read(dev, mad, vhfi_extended_select_bits, dev->port.pma.cleared_extended,
			   values))
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	reply->port_xmit_data = cpu_to_be64(values[VHFI_PMA_XMIT_DATA]);
	reply->port_rcv_data = cpu_to_be64(values[VHFI_PMA_RCV_DATA]);
	reply->port_xmit_packets = cpu_to_be64(values[VHFI_PMA_XMIT_PACKETS]);
	reply->port_rcv_packets = cpu_to_be64(values[VHFI_PMA_RCV_PACKETS]);
	return 0;
}

static u16 vhfi_class_port_info(struct ib_pma_mad *mad)
{
	struct ib_class_port_info *info = (void *)mad->data;

	if (mad->mad_hdr.method != IB_MGMT_METHOD_GET)
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	memset(mad->data, 0, sizeof(mad->data));
	info->base_version = mad->mad_hdr.base_version;
	info->class_version = mad->mad_hdr.class_version;
	/* 64-bit counters, with unicast and multicast not told apart */
	info->capability_mask = IB_PMA_CLASS_CAP_ALLPORTSELECT | IB_PMA_CLASS_CAP_EXT_WIDTH_NOIETF |
				IB_PMA_CLASS_CAP_XMIT_WAIT;
	ib_set_cpi_resp_time(info, VHFI_MAD_RESPONSE_TIME);
	return 0;
}

u16 vhfi_pma_answer(struct vhfi_dev *dev, struct ib_pma_mad *mad)
{
	switch (mad->mad_hdr.attr_id) {
	case IB_PMA_CLASS_PORT_INFO:
		return vhfi_class_port_info(mad);
	case IB_PMA_PORT_COUNTERS:
		return vhfi_port_counters(dev, mad);
	case IB_PMA_PORT_COUNTERS_EXT:
		return vhfi_port_counters_extended(dev, mad);
	default:
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	}
}
