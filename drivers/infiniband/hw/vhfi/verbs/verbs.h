/* SPDX-License-Identifier: GPL-2.0 */
/* What ib_core and rdmavt call. */
#ifndef VHFI_VERBS_H
#define VHFI_VERBS_H

#include "vhfi.h"

int vhfi_verbs_register(struct vhfi_dev *dev);
void vhfi_verbs_unregister(struct vhfi_dev *dev);

void vhfi_qp_set_hooks(struct rvt_driver_provided *driver);
void vhfi_qp_wrap_verbs(struct ib_device *ibdev);
void vhfi_mr_wrap_verbs(struct ib_device *ibdev);
void vhfi_cq_wrap_verbs(struct ib_device *ibdev);
void vhfi_srq_wrap_verbs(struct ib_device *ibdev);

#endif /* VHFI_VERBS_H */
