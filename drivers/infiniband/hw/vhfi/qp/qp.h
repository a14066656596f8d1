/* SPDX-License-Identifier: GPL-2.0 */
/* A QP's state, events, scheduling and key checks.  Callers hold the QP's locks. */
#ifndef VHFI_QP_H
#define VHFI_QP_H

#include "qp/tx.h"
#include "vhfi.h"

/* state.c */
void vhfi_qp_event(struct rvt_qp *qp, enum ib_event_type type);
void vhfi_qp_error(struct rvt_qp *qp, enum ib_wc_status recv_status, enum vhfi_cause cause);
void vhfi_qp_migrate(struct rvt_qp *qp);
void vhfi_qp_sleep(struct rvt_qp *qp, u32 reason);
void vhfi_qp_wake(struct rvt_qp *qp, u32 reason);

/* schedule.c */
void vhfi_qp_schedule(struct rvt_qp *qp);
void vhfi_qp_unschedule(struct rvt_qp *qp);
void vhfi_ready_list_init(struct vhfi_ready_list *ready);
void vhfi_ready_list_begin(struct vhfi_ready_list *ready);
struct rvt_qp *vhfi_ready_list_next(struct vhfi_ready_list *ready);
void vhfi_doorbell(struct vhfi_dev *dev);

/* keys.c */
enum vhfi_cause vhfi_check_rkey(struct rvt_qp *qp, struct rvt_sge *sge, u64 vaddr, u32 length,
				u32 rkey, int access);
void vhfi_sge_put(struct rvt_sge *sge);

#endif /* VHFI_QP_H */
