/* SPDX-License-Identifier: GPL-2.0 */
/* The UC transport.  Callers hold the QP's locks. */
#ifndef VHFI_UC_H
#define VHFI_UC_H

#include "vhfi.h"

bool vhfi_uc_send(struct rvt_qp *qp);
void vhfi_uc_receive(struct rvt_qp *qp, struct vhfi_packet *packet);

#endif /* VHFI_UC_H */
