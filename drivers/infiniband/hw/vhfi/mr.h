/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_MR_H
#define VHFI_MR_H

#include <rdma/rdmavt_qp.h>

#include "cause.h"

/* rdmavt's own verbs, which ours call. */
struct vhfi_mr_ops {
	struct ib_mr *(*reg_user_mr)(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				     int access, struct ib_udata *udata);
	int (*dereg_mr)(struct ib_mr *ibmr, struct ib_udata *udata);
};

/* The latest access by a peer that a key did not allow, and the MR if there is one. */
struct vhfi_refused_access {
	u64 vaddr, mr_iova, mr_length;
	u32 length, rkey;
	int wanted, mr_access;
};

void vhfi_mr_wrap_verbs(struct ib_device *ibdev);
enum vhfi_cause vhfi_check_rkey(struct rvt_qp *qp, struct rvt_sge *sge, u64 vaddr, u32 length,
				u32 rkey, int access);
void vhfi_sge_put(struct rvt_sge *sge);

#endif /* VHFI_MR_H */
