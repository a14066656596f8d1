// SPDX-License-Identifier: GPL-2.0
/* Every packet that is dropped or refused is counted, traced and recorded here. */
#include "diag.h"
#include "trace_ibhdrs.h"

#define VHFI_CAUSE_COUNTER(name, counter) \
	[VHFI_CAUSE_##name] = VHFI_COUNTER_##counter,
static const u8 vhfi_cause_counters[VHFI_NUM_CAUSES] = {
	VHFI_DROP_CAUSES(VHFI_CAUSE_COUNTER)
};

#define VHFI_DEVICE_CAUSE(name) \
	[VHFI_DEVICE_COUNTER_drop_##name] = VHFI_CAUSE_##name,
static const u8 vhfi_device_causes[VHFI_NUM_DEVICE_COUNTERS] = {
	VHFI_DEVICE_DROP_CAUSES(VHFI_DEVICE_CAUSE)
	[VHFI_DEVICE_COUNTER_dma_errors] = VHFI_CAUSE_mapping,
};

/* @qp is NULL if the packet was dropped before a QP was found. */
void vhfi_drop(struct vhfi_dev *dev, struct rvt_qp *qp, const struct vhfi_packet *packet,
	       enum vhfi_cause cause)
{
	this_cpu_inc(dev->counters->value[vhfi_cause_counters[cause]]);
	trace_vhfi_packet_drop(dev, packet, cause, 0);
	vhfi_record_packet(dev, qp, packet, cause);
}

/* The device has counted and recorded this one itself. */
void vhfi_drop_reported(struct vhfi_dev *dev, const struct vhfi_recv_entry *report,
			const struct vhfi_packet *packet)
{
	u32 counter = le32_to_cpu(report->tag);

	if (counter < ARRAY_SIZE(vhfi_device_causes))
		trace_vhfi_packet_drop(dev, packet, vhfi_device_causes[counter],
				       le32_to_cpu(report->unreported));
}
