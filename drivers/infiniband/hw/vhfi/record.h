/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_RECORD_H
#define VHFI_RECORD_H

#include <rdma/rdmavt_qp.h>

#include "cause.h"
#include "rc/rc.h"

struct seq_file;
struct vhfi_dev;
struct vhfi_packet;
struct vhfi_record;

struct vhfi_record *vhfi_record_alloc(void);
void vhfi_record_free(struct vhfi_record *record);
int vhfi_record_show(struct seq_file *seq, struct vhfi_record *record);

/* These need the QP's locks, or with no QP, interrupts off. */
void vhfi_record_packet(struct vhfi_dev *dev, struct rvt_qp *qp,
			const struct vhfi_packet *packet, enum vhfi_cause cause);
void vhfi_record_retry(struct rvt_qp *qp, enum vhfi_restart_cause trigger);
void vhfi_record_recovered(struct rvt_qp *qp, const struct rvt_swqe *wqe);
void vhfi_record_error(struct rvt_qp *qp, const struct rvt_swqe *wqe, enum ib_wc_status status,
		       enum vhfi_cause cause);

#endif /* VHFI_RECORD_H */
