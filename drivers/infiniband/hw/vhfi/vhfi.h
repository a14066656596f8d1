/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One adapter.
 *
 * Locks, outermost first, all taken with interrupts off:
 *
 *	poll_lock
 *	a QP's r_lock, then its s_lock (see qp/types.h)
 *	a TID pool's lock, or tid.write_slots_lock
 *	ready.lock, tx_space.lock, port.rvp.lock, and the locks in dev/
 */
#ifndef VHFI_H
#define VHFI_H

#include "dev/types.h"
#include "diag/types.h"
#include "packet.h"
#include "port/types.h"
#include "qp/types.h"
#include "tid/types.h"

/* rdmavt's own verbs, which the wrappers in verbs/ call. */
struct vhfi_rvt_verbs {
	struct ib_mr *(*reg_user_mr)(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				     int access, struct ib_udata *udata);
	int (*dereg_mr)(struct ib_mr *ibmr, struct ib_udata *udata);
	int (*resize_cq)(struct ib_cq *ibcq, int cqe, struct ib_udata *udata);
	int (*modify_srq)(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			  enum ib_srq_attr_mask mask, struct ib_udata *udata);
	int (*create_qp)(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata);
};

struct vhfi_dev {
	struct rvt_dev_info rdi;	/* rdmavt needs it first */
	struct vhfi_hw hw;
	struct vhfi_port port;
	int irq;
	spinlock_t poll_lock;		/* held for a whole poll */
	struct vhfi_ready_list ready;
	struct vhfi_tx_space tx_space;
	struct vhfi_tid_resources tid;
	struct vhfi_rvt_verbs rvt;
	struct vhfi_counters __percpu *counters;
	struct vhfi_record *record;
	atomic_t num_qps;
	atomic_t last_cid;
	atomic_t last_connection;
	int unit;
	struct dentry *debugfs;
};

static inline struct vhfi_dev *vhfi_from_ibdev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct vhfi_dev, rdi.ibdev);
}

static inline struct vhfi_dev *vhfi_from_rdi(struct rvt_dev_info *rdi)
{
	return container_of(rdi, struct vhfi_dev, rdi);
}

static inline struct vhfi_dev *vhfi_qp_dev(struct rvt_qp *qp)
{
	return vhfi_from_ibdev(qp->ibqp.device);
}

#endif /* VHFI_H */
