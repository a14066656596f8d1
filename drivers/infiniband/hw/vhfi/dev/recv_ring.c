// SPDX-License-Identifier: GPL-2.0
/* The receive ring. */
#include "hw.h"

u32 vhfi_hw_recv_pending(struct vhfi_hw *hw)
{
	u32 posted = le32_to_cpu(READ_ONCE(hw->status->recv_posted));

	/* Read the entries only after the count that covers them. */
	dma_rmb();
	return posted - hw->recv.consumed;
}

/* The entry stays the caller's until the next vhfi_hw_acknowledge(). */
const struct vhfi_recv_entry *vhfi_hw_recv_next(struct vhfi_hw *hw)
{
	return &hw->recv.entries[hw->recv.consumed++ % VHFI_RECV_ENTRIES];
}
