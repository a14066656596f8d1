// SPDX-License-Identifier: GPL-2.0
/*
 * The slots that peers may write to, and their R_Keys.
 *
 * The device does not check keys, and any QP can invalidate one.  That QP cannot take
 * another QP's locks, so it looks the slots up here and revokes their flows.  Each owner
 * is then scheduled.  It fails its WRITEs if one of them has lost its key, and otherwise
 * grants them again.
 */
#include "internal.h"

/* The key may be invalidated before the slot is programmed, so the caller checks it again. */
void vhfi_write_slot_add(struct vhfi_tid_resources *resources, u16 slot,
			 struct vhfi_write_slot entry)
{
	spin_lock(&resources->write_slots_lock);
	resources->write_slots[slot] = entry;
	__set_bit(slot, resources->writable);
	spin_unlock(&resources->write_slots_lock);
}

void vhfi_write_slot_remove(struct vhfi_tid_resources *resources, u16 slot)
{
	spin_lock(&resources->write_slots_lock);
	__clear_bit(slot, resources->writable);
	spin_unlock(&resources->write_slots_lock);
}

/* On return no peer can write to a slot that was granted under any tag of @rkey. */
void vhfi_tid_revoke_key(struct vhfi_dev *dev, u32 rkey)
{
	struct vhfi_tid_resources *resources = &dev->tid;
	unsigned int slot;

	spin_lock(&resources->write_slots_lock);
	for_each_set_bit(slot, resources->writable, VHFI_SLOTS) {
		const struct vhfi_write_slot *entry = &resources->write_slots[slot];
		struct vhfi_inbound_writes *in = &vhfi_qp(entry->qp)->tid.inbound;

		if (!vhfi_keys_related(entry->rkey, rkey))
			continue;
		vhfi_hw_revoke_flow(&dev->hw, entry->flow);
		WRITE_ONCE(in->revoked_at, vhfi_hw_recv_posted(&dev->hw));
		/* Pairs with the barrier in vhfi_rc_grant(). */
		smp_store_release(&in->revoked, true);
		vhfi_qp_schedule(entry->qp);
		__clear_bit(slot, resources->writable);
	}
	spin_unlock(&resources->write_slots_lock);
}
