/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Packet sequence numbers.
 *
 * A PSN has 31 bits on the wire.  A flow PSN, which TID data packets carry in
 * its place, divides those bits into a generation and a sequence.
 */
#ifndef VHFI_PSN_H
#define VHFI_PSN_H

#include <linux/types.h>

#define VHFI_PSN_MASK		0x7fffffffU
/* Verbs and the connection manager give only this much of a first PSN. */
#define VHFI_INITIAL_PSN_MASK	0x00ffffffU

#define VHFI_FLOW_SEQ_BITS	11
#define VHFI_FLOW_SEQ_MASK	((1U << VHFI_FLOW_SEQ_BITS) - 1)
/*
 * Without selective repeat the last sequence is never sent, so "one past the
 * last packet" stays within its generation.  With it, a flow has at most this
 * many packets outstanding.
 */
#define VHFI_FLOW_SEQ_LIMIT	VHFI_FLOW_SEQ_MASK
/* The generation of a flow that accepts nothing. */
#define VHFI_FLOW_GEN_IDLE	(VHFI_PSN_MASK >> VHFI_FLOW_SEQ_BITS)

static inline __u32 vhfi_psn_add(__u32 psn, __s32 packets)
{
	return (psn + (__u32)packets) & VHFI_PSN_MASK;
}

/* How far @a is ahead of @b; negative if it is behind.  Ignores bit 31. */
static inline __s32 vhfi_psn_diff(__u32 a, __u32 b)
{
	return (__s32)((a - b) << 1) >> 1;
}

static inline __u32 vhfi_flow_psn(__u32 generation, __u32 seq)
{
	return generation << VHFI_FLOW_SEQ_BITS | seq;
}

static inline __u32 vhfi_flow_generation(__u32 flow_psn)
{
	return (flow_psn & VHFI_PSN_MASK) >> VHFI_FLOW_SEQ_BITS;
}

static inline __u32 vhfi_flow_seq(__u32 flow_psn)
{
	return flow_psn & VHFI_FLOW_SEQ_MASK;
}

#endif /* VHFI_PSN_H */
