/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_PACKET_H
#define VHFI_PACKET_H

#include <linux/kernel.h>
#include <vhfi/device.h>

/*
 * A received packet whose lengths agree with its opcode.  If vhfi_deliver() places the packets
 * that are joined to it, it stands for them all: bth becomes the last one's, and length the sum.
 */
struct vhfi_packet {
	const struct vhfi_lrh *lrh;
	const struct vhfi_grh *grh;	/* or NULL */
	const struct vhfi_bth *bth;
	const void *extended;
	const void *payload;
	u32 length;			/* of the payload, without padding */
	u32 qpn;			/* the destination QP, also for a TID packet */
	u32 psn;			/* the verbs PSN, never a flow PSN */
	u8 joined;			/* how many packets may be placed with this one */
	u8 packets;			/* how many it stands for */
	u8 opcode;
	bool first_in_batch;
};

static inline u64 vhfi_from_be64(struct vhfi_be64 value)
{
	return (u64)be32_to_cpu(value.high) << 32 | be32_to_cpu(value.low);
}

/* Immediate data, or a key to invalidate, is the last word of the headers. */
static inline __be32 vhfi_packet_last_word(const struct vhfi_packet *packet)
{
	return ((const __be32 *)packet->payload)[-1];
}

#endif /* VHFI_PACKET_H */
