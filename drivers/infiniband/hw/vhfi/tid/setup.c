// SPDX-License-Identifier: GPL-2.0
/* Setting up and releasing the TID state of the device and of a QP. */
#include <linux/random.h>

#include "internal.h"

int vhfi_tid_resources_init(struct vhfi_tid_resources *resources)
{
	unsigned int i;

	vhfi_pool_init(&resources->flows, VHFI_FLOWS);
	vhfi_pool_init(&resources->slots, VHFI_SLOTS);
	spin_lock_init(&resources->write_slots_lock);
	for (i = 0; i < VHFI_FLOWS; i++)
		resources->generations[i] = get_random_u32() % VHFI_FLOW_GEN_IDLE;
	resources->maps = kvcalloc(VHFI_SLOTS, sizeof(*resources->maps), GFP_KERNEL);
	return resources->maps ? 0 : -ENOMEM;
}

void vhfi_tid_resources_free(struct vhfi_tid_resources *resources)
{
	kvfree(resources->maps);
}

void vhfi_tid_qp_init(struct vhfi_tid_qp *tid, struct rvt_qp *qp)
{
	memset(tid, 0, sizeof(*tid));
	vhfi_waiter_init(&tid->read.flow_waiter, qp);
	vhfi_waiter_init(&tid->read.slot_waiter, qp);
	vhfi_waiter_init(&tid->inbound.flow.flow_waiter, qp);
	vhfi_waiter_init(&tid->inbound.flow.slot_waiter, qp);
	tid->inbound.flow.for_writes = true;
}

/* Releases the flows, and ends the waits, that vhfi_qp_progress() no longer needed. */
void vhfi_tid_release_unused(struct rvt_qp *qp)
{
	vhfi_flow_release_unused(qp, &vhfi_qp(qp)->tid.read);
	vhfi_flow_release_unused(qp, &vhfi_qp(qp)->tid.inbound.flow);
}

void vhfi_tid_stop(struct rvt_qp *qp)
{
	vhfi_tid_read_stop(qp);
	vhfi_tid_write_stop(qp);
}
