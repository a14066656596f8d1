/* SPDX-License-Identifier: GPL-2.0 */
/* Work queues, as all transports use them.  Callers hold the QP's locks. */
#ifndef VHFI_WQ_H
#define VHFI_WQ_H

#include <vhfi/refusal.h>

#include "qp/qp.h"

/* post.c; callers of the first two hold no lock. */
int vhfi_post_sends(struct rvt_qp *qp, const struct ib_send_wr *wr,
		    const struct ib_send_wr **bad_wr);
int vhfi_post_receives(struct rvt_qp *qp, const struct ib_recv_wr *wr,
		       const struct ib_recv_wr **bad_wr);
u32 vhfi_opcodes(struct rvt_qp *qp, bool now);
u32 vhfi_max_length(struct rvt_qp *qp);
s64 vhfi_check_request(struct rvt_qp *qp, const struct ib_send_wr *wr, u64 length,
		       struct vhfi_reason *why);
void *vhfi_inline_space(struct rvt_qp *qp);
int vhfi_report_overrun(struct rvt_qp *qp, enum vhfi_cause cause);
void vhfi_add_request(struct rvt_qp *qp, const struct ib_send_wr *wr, u32 length);

/* user_ring.c; the last three need no QP's locks.  A QP need not have a ring. */
#define VHFI_RING_BUDGET	64

bool vhfi_user_ring_fetch(struct rvt_qp *qp);
void vhfi_user_ring_watch(struct rvt_qp *qp);
void vhfi_user_ring_stop(struct rvt_qp *qp);
void vhfi_user_ring_show_state(struct rvt_qp *qp);
u32 vhfi_user_ring_waiting(struct rvt_qp *qp);
void vhfi_busy_rings_init(struct vhfi_busy_rings *busy);
bool vhfi_busy_rings_schedule(struct vhfi_busy_rings *busy);

/* send_queue.c */
struct rvt_swqe *vhfi_next_request(struct rvt_qp *qp, void (*before_revoke)(struct rvt_qp *qp));
void vhfi_post_request(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psns);

/* recv_queue.c */
enum vhfi_cause vhfi_take_receive(struct rvt_qp *qp, bool wr_id_only);
u32 vhfi_count_receives(struct rvt_qp *qp);
void vhfi_flush_receives(struct rvt_qp *qp);
void vhfi_discard_receives(struct rvt_qp *qp);

/* message.c */
struct vhfi_tx *vhfi_build_message(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 max_packets);
struct vhfi_tx *vhfi_map_request(struct rvt_qp *qp, struct vhfi_span span, u32 mtu);

/* deliver.c */
enum vhfi_cause vhfi_deliver(struct rvt_qp *qp, struct vhfi_packet *packet);
bool vhfi_starts_message(u8 opcode);
void vhfi_copy_payload(struct rvt_qp *qp, struct rvt_sge_state *to,
		       const struct vhfi_packet *packet, bool end_last);

/* completion.c; the first two need only s_hlock. */
struct vhfi_completion_id vhfi_new_id(struct rvt_qp *qp, bool timed);
u32 vhfi_cq_polled(struct ib_cq *ibcq);
void vhfi_complete_acked(struct rvt_qp *qp);
void vhfi_complete_sends(struct rvt_qp *qp);
void vhfi_fail_request(struct rvt_qp *qp, u32 index, enum ib_wc_status status,
		       enum vhfi_cause cause);
void vhfi_blame_deregistration(struct rvt_qp *qp);
void vhfi_complete_recv(struct rvt_qp *qp, struct ib_wc *wc, bool solicited,
			enum vhfi_cause cause);

#endif /* VHFI_WQ_H */
