// SPDX-License-Identifier: GPL-2.0
/*
 * The slots that peers may write to, and under which keys.
 *
 * The device knows no keys, and any QP can invalidate one.  That QP cannot take the
 * locks of another, so it finds the slots here and revokes their flows.  Each owner
 * then finds its key dead, and fails the WRITE.
 */
#include "internal.h"

bool vhfi_key_is_live(const struct rvt_mregion *mr, u32 rkey)
{
	return !atomic_read(&mr->lkey_invalid) && READ_ONCE(mr->lkey) == rkey;
}

/* The key may die before the slot is programmed, so check it again after that. */
void vhfi_expose_slot(struct vhfi_tid_resources *resources, u16 slot,
		      struct vhfi_exposure exposure)
{
	spin_lock(&resources->exposure_lock);
	resources->exposures[slot] = exposure;
	__set_bit(slot, resources->exposed);
	spin_unlock(&resources->exposure_lock);
}

void vhfi_conceal_slot(struct vhfi_tid_resources *resources, u16 slot)
{
	spin_lock(&resources->exposure_lock);
	__clear_bit(slot, resources->exposed);
	spin_unlock(&resources->exposure_lock);
}

/* On return no peer can write under a key that has been invalidated. */
void vhfi_tid_revoke_dead_keys(struct rvt_qp *invalidator)
{
	struct vhfi_dev *dev = vhfi_qp_dev(invalidator);
	struct vhfi_tid_resources *resources = &dev->tid;
	unsigned int slot;

	spin_lock(&resources->exposure_lock);
	for_each_set_bit(slot, resources->exposed, VHFI_SLOTS) {
		const struct vhfi_exposure *exposure = &resources->exposures[slot];

		if (vhfi_key_is_live(exposure->mr, exposure->rkey))
			continue;
		vhfi_hw_revoke_flow(&dev->hw, exposure->flow);
		vhfi_service_schedule(exposure->qp);
		__clear_bit(slot, resources->exposed);
	}
	spin_unlock(&resources->exposure_lock);
}
