/* SPDX-License-Identifier: GPL-2.0 */
/* A QP's state, events, scheduling and key checks.  Callers hold the QP's locks. */
#ifndef VHFI_QP_H
#define VHFI_QP_H

#include "qp/tx.h"
#include "vhfi.h"

/* state.c */
void vhfi_qp_event(struct rvt_qp *qp, enum ib_event_type type);
void vhfi_qp_deliver_events(struct work_struct *work);
void vhfi_qp_error(struct rvt_qp *qp, enum ib_wc_status recv_status, enum vhfi_cause cause);
void vhfi_qp_fatal(struct rvt_qp *qp, enum ib_wc_status recv_status, enum vhfi_cause cause);
void vhfi_qp_set_timeout(struct rvt_qp *qp, u8 timeout);
unsigned long vhfi_timeout_jiffies(u8 timeout);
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

/* keys.c; the last three need no lock. */
enum vhfi_cause vhfi_check_rkey(struct rvt_qp *qp, struct rvt_sge *sge, u64 vaddr, u32 length,
				u32 rkey, int wanted);
bool vhfi_check_lkey(struct rvt_qp *qp, struct ib_pd *pd, struct rvt_sge *sge,
		     struct ib_sge posted, int wanted);
void vhfi_sge_put(struct rvt_sge *sge);
bool vhfi_key_is_valid(const struct rvt_mregion *mr, u32 key);
bool vhfi_register_key(struct ib_pd *pd, u32 key, u64 iova, int access);
bool vhfi_invalidate_key(struct ib_pd *pd, u32 key);

#endif /* VHFI_QP_H */
