/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One adapter.
 *
 * Spinlocks, outermost first, all taken with interrupts off:
 *
 *	poll_lock
 *	a QP's r_lock, s_hlock and s_lock (see qp/types.h)
 *	a TID pool's lock, tid.write_slots_lock, or a receive queue's c_lock
 *	a CQ's own lock, then rdmavt's
 *	busy_rings.lock
 *	ready.lock, tx_space.lock, port.rvp.lock, the lock of windows, and the locks in dev/
 *
 * An invalidation tries poll_lock out of order, and never waits for it.  Event handlers are
 * called with no lock held: from the "events" workqueue, or by rdmavt at the end of a verb.
 */
#ifndef VHFI_H
#define VHFI_H

#include <linux/srcu.h>

#include "dev/types.h"
#include "diag/types.h"
#include "packet.h"
#include "port/types.h"
#include "qp/types.h"
#include "tid/types.h"

struct vhfi_dev {
	struct rvt_dev_info rdi;	/* rdmavt needs it first */
	struct vhfi_hw hw;
	struct vhfi_port port;
	int irq;
	spinlock_t poll_lock;		/* held for a whole poll; protects the next six */
	int poll_cpu;			/* negative between polls */
	struct rvt_qp *locked_qp;	/* see vhfi_poll_lock_qp() */
	bool receiving;			/* ACKs may be owed that are not posted yet */
	struct list_head deferred_acks;	/* QPs, linked by rspwait */
	DECLARE_HASHTABLE(members, 8);	/* of multicast groups, by MGID */
	int num_groups;
	struct workqueue_struct *events;
	struct delayed_work watchdog;
	bool fatal;			/* the device has halted or gone */
	struct vhfi_ready_list ready;
	struct vhfi_busy_rings busy_rings;
	struct vhfi_tx_space tx_space;
	struct xarray windows;		/* by their keys' index; its lock protects their fields */
	struct vhfi_tid_resources tid;
	/* rdmavt's own verbs, which the wrappers in verbs/ call */
	typeof_member(struct ib_device, ops) rvt;
	struct vhfi_counters __percpu *counters;
	struct vhfi_record *record;
	struct vhfi_processes processes;
	struct srcu_struct qp_srcu;	/* see vhfi_qp_iter() */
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

/*
 * rvt_qp_iter() leaves RCU for each callback and then follows that QP's link, when either QP may
 * have been destroyed.  So whatever reaches it holds qp_srcu, which a destruction waits for.
 */
static inline void vhfi_qp_iter(struct vhfi_dev *dev, u64 data,
				void (*callback)(struct rvt_qp *qp, u64 data))
{
	int idx = srcu_read_lock(&dev->qp_srcu);

	rvt_qp_iter(&dev->rdi, data, callback);
	srcu_read_unlock(&dev->qp_srcu, idx);
}

#endif /* VHFI_H */
