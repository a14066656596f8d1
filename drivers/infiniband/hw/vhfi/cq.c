// SPDX-License-Identifier: GPL-2.0
/* What the driver adds to rdmavt's completion queues. */
#include "cq.h"
#include "vhfi.h"

/*
 * rdmavt refuses a size too small for the entries that the CQ holds.  Sends that
 * only wait for the device must count too, or they would overflow the smaller
 * CQ whenever the host is slow to run the device.
 */
static int vhfi_resize_cq(struct ib_cq *ibcq, int cqe, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibcq->device);

	if (cqe < ibcq->cqe)
		vhfi_service_catch_up(dev);
	return dev->rvt_resize_cq(ibcq, cqe, udata);
}

void vhfi_cq_wrap_verbs(struct ib_device *ibdev)
{
	vhfi_from_ibdev(ibdev)->rvt_resize_cq = ibdev->ops.resize_cq;
	ibdev->ops.resize_cq = vhfi_resize_cq;
}
