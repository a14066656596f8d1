/* SPDX-License-Identifier: GPL-2.0 */
/* The poll loop, and what it calls for each packet and each QP. */
#ifndef VHFI_ENGINE_H
#define VHFI_ENGINE_H

#include "vhfi.h"

/*
 * Makes @qp, or none if that is NULL, the QP whose locks the poll holds.  Packets and descriptors
 * mostly come in runs of one QP, and locks are dear to an emulated CPU.
 */
static inline void vhfi_poll_lock_qp(struct vhfi_dev *dev, struct rvt_qp *qp)
{
	if (dev->locked_qp == qp)
		return;
	/* sparse cannot follow locks that stay held from one call to the next. */
	if (dev->locked_qp) {
		__acquire(&dev->locked_qp->r_lock);
		__acquire(&dev->locked_qp->s_lock);
		vhfi_qp_unlock(dev->locked_qp);
	}
	dev->locked_qp = qp;
	if (qp) {
		vhfi_qp_lock(qp);
		__release(&qp->s_lock);
		__release(&qp->r_lock);
	}
}

/* poll.c */
int vhfi_engine_start(struct vhfi_dev *dev);
void vhfi_engine_stop(struct vhfi_dev *dev);
void vhfi_engine_suspend(struct vhfi_dev *dev);
void vhfi_engine_resume(struct vhfi_dev *dev);
void vhfi_poll_sends(struct vhfi_dev *dev);
void vhfi_poll_reports(struct vhfi_dev *dev);

/* watchdog.c */
void vhfi_watchdog_init(struct vhfi_dev *dev);
void vhfi_watchdog_start(struct vhfi_dev *dev);
void vhfi_watchdog_stop(struct vhfi_dev *dev);
void vhfi_flush_user_qps(struct vhfi_dev *dev);

/* multicast.c */
struct vhfi_member {
	struct hlist_node node;
	struct rvt_qp *qp;
	union ib_gid mgid;
	u16 lid;
};

int vhfi_attach_mcast(struct ib_qp *ibqp, union ib_gid *mgid, u16 lid);
int vhfi_detach_mcast(struct ib_qp *ibqp, union ib_gid *mgid, u16 lid);
struct vhfi_member *vhfi_next_member(struct vhfi_dev *dev, const u8 *mgid,
				     struct vhfi_member *member);

/* receive.c */
u32 vhfi_receive(struct vhfi_dev *dev, const struct vhfi_recv_entry *entry, bool first);

/* progress.c; callers of the first two hold the RCU lock and the QP's locks. */
void vhfi_qp_progress(struct rvt_qp *qp, bool has_turn);
void vhfi_qp_tx_complete(struct rvt_qp *qp, const struct vhfi_tx *tx);
void vhfi_qp_run(struct rvt_qp *qp);
void vhfi_progress_timeout(struct timer_list *timer);

#endif /* VHFI_ENGINE_H */
