// SPDX-License-Identifier: GPL-2.0
/* Every packet that is dropped or refused is counted, traced and recorded here. */
#include "packet.h"
#include "qp.h"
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

/* The devices report their drops only while the trace event is enabled. */
static DEFINE_MUTEX(vhfi_reporters_lock);
static LIST_HEAD(vhfi_reporters);
static bool vhfi_reports_wanted;

/* @qp is NULL if the packet did not get as far as one. */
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

static void vhfi_want_reports(bool wanted)
{
	struct vhfi_dev *dev;

	mutex_lock(&vhfi_reporters_lock);
	vhfi_reports_wanted = wanted;
	list_for_each_entry(dev, &vhfi_reporters, reporter)
		vhfi_hw_report_drops(&dev->hw, wanted);
	mutex_unlock(&vhfi_reporters_lock);
}

int vhfi_drop_event_enable(void)
{
	vhfi_want_reports(true);
	return 0;
}

void vhfi_drop_event_disable(void)
{
	vhfi_want_reports(false);
}

void vhfi_drop_add_device(struct vhfi_dev *dev)
{
	mutex_lock(&vhfi_reporters_lock);
	list_add(&dev->reporter, &vhfi_reporters);
	vhfi_hw_report_drops(&dev->hw, vhfi_reports_wanted);
	mutex_unlock(&vhfi_reporters_lock);
}

void vhfi_drop_remove_device(struct vhfi_dev *dev)
{
	mutex_lock(&vhfi_reporters_lock);
	list_del(&dev->reporter);
	mutex_unlock(&vhfi_reporters_lock);
}
