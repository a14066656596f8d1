// SPDX-License-Identifier: GPL-2.0
/* Whether a READ or a WRITE goes by TID RDMA. */
#include <linux/moduleparam.h>
#include <linux/sizes.h>

#include "internal.h"
#include "trace_tid.h"

static uint tid_threshold = SZ_8K;
module_param(tid_threshold, uint, 0644);
MODULE_PARM_DESC(tid_threshold, "Shortest READ to use TID RDMA, in bytes (default: 8 KiB)");

static uint tid_write_threshold = SZ_64K;
module_param(tid_write_threshold, uint, 0644);
MODULE_PARM_DESC(tid_write_threshold,
		 "Shortest WRITE to use TID RDMA, in bytes (default: 64 KiB)");

/* @wqe is a READ, or a WRITE with no immediate data. */
enum vhfi_path vhfi_tid_path(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	const struct vhfi_opfn *opfn = &vhfi_qp(qp)->tid.opfn;
	bool read = wqe->wr.opcode == IB_WR_RDMA_READ;

	if (!READ_ONCE(vhfi_tid_rdma))
		return VHFI_PATH_DISABLED;
	if (!wqe->length ||
	    wqe->length < (read ? READ_ONCE(tid_threshold) : READ_ONCE(tid_write_threshold)))
		return VHFI_PATH_SHORT;
	if (qp->pmtu != VHFI_MAX_MTU)
		return VHFI_PATH_MTU;
	/* TID packets have no GRH, on either path. */
	if ((rdma_ah_get_ah_flags(&qp->remote_ah_attr) |
	     rdma_ah_get_ah_flags(&qp->alt_ah_attr)) & IB_AH_GRH)
		return VHFI_PATH_GRH;

	switch (opfn->state) {
	case VHFI_OPFN_AGREED:
		return read || opfn->peer_max_write ? VHFI_PATH_TID : VHFI_PATH_REFUSED;
	case VHFI_OPFN_REFUSED:
		return VHFI_PATH_REFUSED;
	default:
		return VHFI_PATH_UNKNOWN;
	}
}

/* These two are called once, as a request starts.  It keeps @path through any restart. */
void vhfi_tid_read_start(struct rvt_qp *qp, struct rvt_swqe *wqe, enum vhfi_path path)
{
	if (path != VHFI_PATH_TID) {
		vhfi_count(vhfi_qp_dev(qp), tid_read_fallbacks);
		trace_vhfi_tid_read_fallback(qp, wqe, path);
		return;
	}
	wqe->wr.opcode = VHFI_WR_TID_READ;
	vhfi_count(vhfi_qp_dev(qp), tid_reads);
	trace_vhfi_tid_read_start(qp, wqe);
}

void vhfi_tid_write_start(struct rvt_qp *qp, struct rvt_swqe *wqe, enum vhfi_path path)
{
	if (path != VHFI_PATH_TID) {
		vhfi_count(vhfi_qp_dev(qp), tid_write_fallbacks);
		trace_vhfi_tid_write_fallback(qp, wqe, path);
		return;
	}
	wqe->wr.opcode = VHFI_WR_TID_WRITE;
	vhfi_qp(qp)->tid.outbound.writes++;
	vhfi_count(vhfi_qp_dev(qp), tid_writes);
	trace_vhfi_tid_write_start(qp, wqe);
}
