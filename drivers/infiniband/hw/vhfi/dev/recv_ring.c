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
const struct vhfi_recv_entry *vhfi_hw_recv_peek(struct vhfi_hw *hw)
{
	return &hw->recv.entries[hw->recv.consumed % VHFI_RECV_ENTRIES];
}

void vhfi_hw_recv_consume(struct vhfi_hw *hw, u32 entries)
{
	WRITE_ONCE(hw->recv.consumed, hw->recv.consumed + entries);
}

/*
 * Has the device copy @payload, which is in the oldest entry, and the payloads of the entries
 * that are joined to it.  Returns false if it has copied only a part, or nothing.
 */
bool vhfi_hw_copy_joined(struct vhfi_hw *hw, const void *payload, struct vhfi_span to, u32 mtu)
{
	const void *entry = vhfi_hw_recv_peek(hw);
	struct vhfi_recv_ring *ring = &hw->recv;
	struct vhfi_desc *desc = ring->copy;

	if (READ_ONCE(hw->stopped) ||
	    vhfi_map(&hw->memory, &ring->copy_map, to, mtu, DMA_FROM_DEVICE))
		return false;
	desc->type = VHFI_DESC_COPY;
	desc->copy = (struct vhfi_desc_copy) {
		.entry = cpu_to_le64(ring->dma + (entry - (void *)ring->entries)),
		.first_offset = cpu_to_le16(payload - entry),
		.offset = cpu_to_le16(offsetof(struct vhfi_recv_entry, packet) +
				      VHFI_BASE_HEADERS),
		.mtu = cpu_to_le16(mtu),
	};
	if (ring->copy_map.length == to.length) {
		vhfi_fill_extents(desc, &ring->copy_map);
		writeq(ring->copy_dma, hw->regs + VHFI_REG_COPY);
	}
	vhfi_unmap(&hw->memory, &ring->copy_map);
	return READ_ONCE(desc->copy.done);
}
