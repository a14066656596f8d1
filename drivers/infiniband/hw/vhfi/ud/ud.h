/* SPDX-License-Identifier: GPL-2.0 */
/* The UD transport.  Callers hold the QP's locks. */
#ifndef VHFI_UD_H
#define VHFI_UD_H

#include "vhfi.h"

bool vhfi_ud_send(struct rvt_qp *qp);
void vhfi_ud_receive(struct rvt_qp *qp, const struct vhfi_packet *packet);

#endif /* VHFI_UD_H */
