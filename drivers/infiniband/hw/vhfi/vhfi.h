/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One adapter.
 *
 * Locks, outermost first, all taken with interrupts off:
 *
 *	service.lock
 *	a QP's r_lock, then its s_lock (see qp.h)
 *	a TID pool's lock, or the exposure lock
 *	service.ready_lock, tx_space.lock, port.rvp.lock, and the locks in dev/
 */
#ifndef VHFI_H
#define VHFI_H

#include <linux/bitfield.h>
#include <rdma/rdma_vt.h>
#include <rdma/rdmavt_qp.h>
#include <vhfi/psn.h>

#include "counters.h"
#include "dev/hw.h"
#include "mr.h"
#include "port.h"
#include "record.h"
#include "service.h"
#include "tid/tid.h"
#include "tx.h"

struct vhfi_dev {
	struct rvt_dev_info rdi;	/* rdmavt needs it first */
	struct vhfi_hw hw;
	struct vhfi_port port;
	struct vhfi_service service;
	struct vhfi_tx_space tx_space;
	struct vhfi_tid_resources tid;
	struct vhfi_mr_ops rvt_mr_ops;
	int (*rvt_resize_cq)(struct ib_cq *ibcq, int cqe, struct ib_udata *udata);
	int (*rvt_modify_srq)(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			      enum ib_srq_attr_mask mask, struct ib_udata *udata);
	int (*rvt_create_qp)(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			     struct ib_udata *udata);
	struct vhfi_counters __percpu *counters;
	struct vhfi_record *record;
	struct list_head reporter;	/* see drop.c */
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

int vhfi_verbs_register(struct vhfi_dev *dev);
void vhfi_verbs_unregister(struct vhfi_dev *dev);

void vhfi_debugfs_init(void);
void vhfi_debugfs_exit(void);
void vhfi_debugfs_add(struct vhfi_dev *dev);
void vhfi_debugfs_remove(struct vhfi_dev *dev);

#endif /* VHFI_H */
