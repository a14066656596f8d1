/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_SRQ_H
#define VHFI_SRQ_H

struct ib_device;

void vhfi_srq_wrap_verbs(struct ib_device *ibdev);

#endif /* VHFI_SRQ_H */
