// SPDX-License-Identifier: GPL-2.0
/* The driver's and the device's counters, for "rdma statistic" and sysfs. */
#include "dev/hw.h"
#include "diag.h"

#define VHFI_STAT_DESC(counter) { .name = #counter },

static const struct rdma_stat_desc vhfi_stat_descs[] = {
	VHFI_COUNTERS(VHFI_STAT_DESC)
	VHFI_DEVICE_COUNTERS(VHFI_STAT_DESC)
};

u64 vhfi_counter_sum(struct vhfi_dev *dev, enum vhfi_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu_ptr(dev->counters, cpu)->value[counter];
	return sum;
}

struct rdma_hw_stats *vhfi_alloc_hw_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(vhfi_stat_descs, ARRAY_SIZE(vhfi_stat_descs),
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

int vhfi_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats,
		      u32 port, int index)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibdev);
	int i;

	for (i = 0; i < VHFI_NUM_COUNTERS; i++)
		stats->value[i] = vhfi_counter_sum(dev, i);
	for (i = 0; i < VHFI_NUM_DEVICE_COUNTERS; i++)
		stats->value[VHFI_NUM_COUNTERS + i] = vhfi_hw_counter(&dev->hw, i);
	return ARRAY_SIZE(vhfi_stat_descs);
}
