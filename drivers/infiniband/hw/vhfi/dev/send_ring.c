// SPDX-License-Identifier: GPL-2.0
/* The send ring. */
#include <linux/iopoll.h>

#include "hw.h"

#define VHFI_AWAIT_SENDS_US	(2 * USEC_PER_SEC)

/*
 * The caller owns only VHFI_SEND_ENTRIES descriptors, so the ring always has room.  The
 * device sees the descriptor after the next vhfi_hw_doorbell().
 */
void vhfi_hw_post(struct vhfi_hw *hw, struct vhfi_hw_desc *work,
		  const struct vhfi_mapping *map)
{
	struct vhfi_send_ring *ring = &hw->send;
	struct vhfi_desc *desc;
	u32 index;

	spin_lock(&ring->lock);
	index = ring->posted++ % VHFI_SEND_ENTRIES;
	ring->works[index] = work;
	desc = &ring->descs[index];
	desc->type = work->type;
	desc->flags = cpu_to_le16(work->flags);
	if (work->type == VHFI_DESC_SEND)
		desc->send = work->send;
	else
		desc->slot = work->slot;
	vhfi_fill_extents(desc, map);
	spin_unlock(&ring->lock);
}

void vhfi_hw_doorbell(struct vhfi_hw *hw)
{
	struct vhfi_send_ring *ring = &hw->send;

	spin_lock(&ring->lock);
	if (ring->announced != ring->posted) {
		WRITE_ONCE(ring->announced, ring->posted);
		writel(ring->posted, hw->regs + VHFI_REG_SEND_POSTED);
	}
	spin_unlock(&ring->lock);
}

/* Returns true if the device is stopped and has descriptors, for which no interrupt will come. */
bool vhfi_hw_needs_poll(struct vhfi_hw *hw)
{
	return READ_ONCE(hw->stopped) &&
	       READ_ONCE(hw->send.completed) != READ_ONCE(hw->send.announced);
}

static u32 vhfi_hw_completed(struct vhfi_hw *hw)
{
	if (READ_ONCE(hw->stopped))
		return READ_ONCE(hw->send.announced);
	return le32_to_cpu(READ_ONCE(hw->status->send_retired));
}

/* Sleeps, for a limited time, until the device has completed the descriptors that it has now. */
void vhfi_hw_await_sends(struct vhfi_hw *hw)
{
	u32 announced = READ_ONCE(hw->send.announced);
	u32 completed;

	read_poll_timeout(vhfi_hw_completed, completed, (s32)(completed - announced) >= 0,
			  USEC_PER_MSEC, VHFI_AWAIT_SENDS_US, false, hw);
}

/* Returns the oldest descriptor that the device has completed, or NULL. */
struct vhfi_hw_desc *vhfi_hw_next_completed(struct vhfi_hw *hw)
{
	struct vhfi_send_ring *ring = &hw->send;

	if (ring->completed == vhfi_hw_completed(hw))
		return NULL;
	/* Read the entry only after the count that covers it. */
	dma_rmb();
	return ring->works[ring->completed++ % VHFI_SEND_ENTRIES];
}
