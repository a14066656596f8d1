/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_CQ_H
#define VHFI_CQ_H

struct ib_device;

void vhfi_cq_wrap_verbs(struct ib_device *ibdev);

#endif /* VHFI_CQ_H */
