/* SPDX-License-Identifier: GPL-2.0 */
/* What ib_core and rdmavt call. */
#ifndef VHFI_VERBS_H
#define VHFI_VERBS_H

#include "vhfi.h"

/* An SGE's place in its MR is a 16-bit block number, and an MR may start within a page. */
#define VHFI_MAX_MR_SIZE	(((u64)U16_MAX + 1) * RVT_SEGSZ * PAGE_SIZE - PAGE_SIZE)

int vhfi_verbs_register(struct vhfi_dev *dev);
void vhfi_verbs_unregister(struct vhfi_dev *dev);

void vhfi_qp_set_hooks(struct rvt_driver_provided *driver);
int vhfi_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr);
int vhfi_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr);

void vhfi_mr_wrap_verbs(struct ib_device *ibdev);
void vhfi_cq_wrap_verbs(struct ib_device *ibdev);
void vhfi_guard_verbs(struct ib_device *ibdev);

#endif /* VHFI_VERBS_H */
