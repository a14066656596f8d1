/* SPDX-License-Identifier: GPL-2.0 */
/* Shared within tid/. */
#ifndef VHFI_TID_INTERNAL_H
#define VHFI_TID_INTERNAL_H

#include "qp.h"

u32 vhfi_opfn_own_segment(struct rvt_qp *qp);

struct vhfi_segment *vhfi_segment_create(struct rvt_qp *qp, struct vhfi_flow *flow, u32 psn,
					 struct vhfi_span span);
bool vhfi_segment_program(struct rvt_qp *qp, struct vhfi_flow *flow,
			  struct vhfi_segment *segment);
void vhfi_segment_retire(struct rvt_qp *qp, struct vhfi_flow *flow);

/* Counting from the oldest outstanding segment. */
static inline struct vhfi_segment *vhfi_segment_at(struct vhfi_flow *flow, unsigned int i)
{
	return &flow->segments[(flow->oldest + i) % ARRAY_SIZE(flow->segments)];
}

/* The first KDETH word, for a packet @offset bytes into its segment. */
static inline u32 vhfi_kdeth_word(u32 offset)
{
	return FIELD_PREP(VHFI_KDETH_VERSION, VHFI_KDETH_VERSION_1) | VHFI_KDETH_OFFSET_MODE |
	       FIELD_PREP(VHFI_KDETH_OFFSET, offset / VHFI_KDETH_OFFSET_UNIT);
}

#endif /* VHFI_TID_INTERNAL_H */
