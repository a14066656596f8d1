// SPDX-License-Identifier: GPL-2.0
/* The receive ring. */
#include "hw.h"

u32 vhfi_hw_recv_posted(struct vhfi_hw *hw)
{
	return le32_to_cpu(READ_ONCE(hw->status->recv_posted));
}

/* Whether the entries that were there when the count was @posted have been taken, or lost. */
bool vhfi_hw_recv_reached(struct vhfi_hw *hw, u32 posted)
{
	u32 consumed = READ_ONCE(hw->recv.consumed);

	return posted - consumed - 1 >= vhfi_hw_recv_posted(hw) - consumed;
}

u32 vhfi_hw_recv_pending(struct vhfi_hw *hw)
{
	u32 posted = vhfi_hw_recv_posted(hw);

	/* Read the entries only after the count that covers them. */
	dma_rmb();
	return posted - hw->recv.consumed;
}

/* The entry stays the caller's until the next vhfi_hw_acknowledge(). */
const struct vhfi_recv_entry *vhfi_hw_recv_next(struct vhfi_hw *hw)
{
	return &hw->recv.entries[hw->recv.consumed++ % VHFI_RECV_ENTRIES];
}
