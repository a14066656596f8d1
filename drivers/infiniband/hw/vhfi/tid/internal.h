/* SPDX-License-Identifier: GPL-2.0 */
/* Shared within tid/. */
#ifndef VHFI_TID_INTERNAL_H
#define VHFI_TID_INTERNAL_H

#include "dev/hw.h"
#include "diag/diag.h"
#include "qp/qp.h"
#include "tid/tid.h"

/* The packets of one descriptor of data. */
struct vhfi_tid_packets {
	struct vhfi_tid_target target;
	u32 psn;
	u8 opcode, last_opcode;
	bool ends_segment;
};

/* Fires vhfi_tid_read_@stage or vhfi_tid_write_@stage, according to the flow's use. */
#define vhfi_trace_flow(flow, stage, ...) \
	((flow)->for_writes ? trace_vhfi_tid_write_##stage(__VA_ARGS__) : \
			      trace_vhfi_tid_read_##stage(__VA_ARGS__))

/* pool.c */
void vhfi_pool_init(struct vhfi_pool *pool, unsigned int size);
void vhfi_waiter_init(struct vhfi_waiter *waiter, struct rvt_qp *qp);
int vhfi_pool_take(struct vhfi_pool *pool, struct vhfi_waiter *waiter, unsigned int preferred);
void vhfi_pool_put(struct vhfi_pool *pool, unsigned int index);
void vhfi_pool_cancel(struct vhfi_pool *pool, struct vhfi_waiter *waiter);

/* opfn.c */
u32 vhfi_opfn_own_segment(struct rvt_qp *qp);

/* write_slots.c */
void vhfi_write_slot_add(struct vhfi_tid_resources *resources, u16 slot,
			 struct vhfi_write_slot entry);
void vhfi_write_slot_remove(struct vhfi_tid_resources *resources, u16 slot);

/* header.c */
struct vhfi_kdeth vhfi_make_kdeth(u32 offset);
void vhfi_tid_to_peer(struct rvt_qp *qp, struct vhfi_tx *tx, u8 opcode, u32 psn);
void vhfi_tid_push_entry(struct vhfi_tx *tx, const struct vhfi_segment *segment, u32 repeat);
u32 vhfi_tid_parse_target(const struct vhfi_packet *packet, u32 limit,
			  struct vhfi_tid_target *target);
struct vhfi_tid_data *vhfi_tid_build_data(struct rvt_qp *qp, struct vhfi_tx *tx,
					  const struct vhfi_tid_packets *data);

/* Asks the peer for @packets of @segment again, from its packet @skipped on. */
typedef void vhfi_ask_fn(struct rvt_qp *qp, const struct vhfi_segment *segment, u32 skipped,
			 u32 packets);

/* placement.c */
bool vhfi_flow_report(struct rvt_qp *qp, struct vhfi_flow *flow,
		      const struct vhfi_recv_entry *report, u32 *psn);
void vhfi_flow_ask_again(struct rvt_qp *qp, struct vhfi_flow *flow,
			 const struct vhfi_recv_entry *report, vhfi_ask_fn *ask);
void vhfi_flow_poll(struct rvt_qp *qp, struct vhfi_flow *flow, u32 *psn);

/* flow.c */
struct vhfi_segment *vhfi_segment_create(struct rvt_qp *qp, struct vhfi_flow *flow, u32 psn,
					 struct vhfi_span span);
bool vhfi_segment_program(struct rvt_qp *qp, struct vhfi_flow *flow,
			  struct vhfi_segment *segment);
void vhfi_segment_free(struct rvt_qp *qp, struct vhfi_flow *flow);
void vhfi_flow_release_unused(struct rvt_qp *qp, struct vhfi_flow *flow);
void vhfi_flow_stop(struct rvt_qp *qp, struct vhfi_flow *flow);

/* Returns segment @i, where 0 is the oldest outstanding one. */
static inline struct vhfi_segment *vhfi_segment_at(struct vhfi_flow *flow, unsigned int i)
{
	return &flow->segments[(flow->oldest + i) % ARRAY_SIZE(flow->segments)];
}

/* The destination QP of the flow's data packets. */
static inline u32 vhfi_flow_qp(const struct vhfi_flow *flow)
{
	return VHFI_KDETH_QP_BASE | FIELD_PREP(VHFI_KDETH_QP_FLOW, flow->index);
}

/* How many bytes of @segment are in @packets of its packets, from packet @skipped on. */
static inline u32 vhfi_segment_bytes(struct rvt_qp *qp, const struct vhfi_segment *segment,
				     u32 skipped, u32 packets)
{
	return min(packets << qp->log_pmtu, segment->length - (skipped << qp->log_pmtu));
}

/* Returns the index of the unacknowledged request that holds @psn, or -1 unless it is @opcode. */
static inline int vhfi_find_request(struct rvt_qp *qp, u32 psn, enum ib_wr_opcode opcode)
{
	u32 i;

	for (i = qp->s_acked; i != qp->s_tail; i = rvt_qp_swqe_incr(qp, i)) {
		const struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, i);

		if (vhfi_psn_diff(psn, wqe->lpsn) <= 0)
			return wqe->wr.opcode == opcode ? i : -1;
	}
	return -1;
}

/* A selective repeat is a retry to the user, though it uses up none of the QP's retry count. */
static inline void vhfi_note_selective_retry(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 psn)
{
	vhfi_count(vhfi_qp_dev(qp), retries);
	vhfi_record_retry(qp, wqe, psn, VHFI_RESTART_SELECTIVE);
}

static inline void vhfi_target_skip(struct rvt_qp *qp, struct vhfi_tid_target *target, u32 bytes)
{
	target->flow_psn = vhfi_psn_add(target->flow_psn, rvt_div_mtu(qp, bytes));
	target->offset += bytes;
}

#endif /* VHFI_TID_INTERNAL_H */
