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

/* keys.c; those that take a QP need the RCU lock too, and the others need no lock. */
enum vhfi_cause vhfi_check_rkey(struct rvt_qp *qp, struct rvt_sge *sge, u64 vaddr, u32 length,
				u32 rkey, int wanted);
bool vhfi_check_lkey(struct rvt_qp *qp, struct ib_pd *pd, struct rvt_sge *sge,
		     struct ib_sge posted, int wanted);
enum vhfi_cause vhfi_bind_key(struct rvt_qp *qp, const struct vhfi_wqe_bind *bind, bool commit);
bool vhfi_invalidate_key(struct rvt_qp *qp, u32 key, bool by_peer);
void vhfi_sge_put(struct rvt_sge *sge);
bool vhfi_register_key(struct ib_pd *pd, u32 key, u64 iova, int access);
int vhfi_withdraw_key(struct ib_pd *pd, u32 key);

/* window.c; the last three take the device, and need interrupts on and no lock. */
enum vhfi_cause vhfi_mw_translate(struct rvt_qp *qp, const struct vhfi_access *access,
				  struct rvt_mregion **mr, u64 *mr_addr);
enum vhfi_cause vhfi_mw_bind(struct rvt_qp *qp, const struct vhfi_wqe_bind *bind,
			     struct rvt_mregion *mr, bool commit);
bool vhfi_mw_invalidate(struct rvt_qp *qp, u32 key, bool by_peer);
int vhfi_mw_add(struct vhfi_dev *dev, struct vhfi_mw *mw);
void vhfi_mw_remove(struct vhfi_dev *dev, struct vhfi_mw *mw);
int vhfi_mw_forbid(struct vhfi_dev *dev, struct rvt_mregion *mr);

#endif /* VHFI_QP_H */
