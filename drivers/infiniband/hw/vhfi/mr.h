/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_MR_H
#define VHFI_MR_H

#include <rdma/rdmavt_qp.h>

/* rdmavt's own verbs, which ours call. */
struct vhfi_mr_ops {
	struct ib_mr *(*reg_user_mr)(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				     int access, struct ib_udata *udata);
	int (*dereg_mr)(struct ib_mr *ibmr, struct ib_udata *udata);
};

int vhfi_mr_wrap_verbs(struct ib_device *ibdev);
bool vhfi_rkey_ok(struct rvt_qp *qp, struct rvt_sge *sge, u64 vaddr, u32 length,
		  u32 rkey, int access);
bool vhfi_rkey_still_ok(const struct rvt_sge *sge, u32 rkey);
void vhfi_sge_put(struct rvt_sge *sge);

#endif /* VHFI_MR_H */
