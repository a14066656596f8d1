// SPDX-License-Identifier: GPL-2.0
/* What the driver adds to rdmavt's completion queues. */
#include "engine/engine.h"
#include "verbs.h"

/*
 * rdmavt refuses a size that is too small for the entries in the CQ.  First complete the
 * sends that only wait for the device, so that they are counted too.  Otherwise they would
 * overflow the smaller CQ whenever the host is slow to run the device.
 */
static int vhfi_resize_cq(struct ib_cq *ibcq, int cqe, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibcq->device);

	if (cqe < ibcq->cqe)
		vhfi_poll_sends(dev);
	return dev->rvt.resize_cq(ibcq, cqe, udata);
}

void vhfi_cq_wrap_verbs(struct ib_device *ibdev)
{
	vhfi_from_ibdev(ibdev)->rvt.resize_cq = ibdev->ops.resize_cq;
	ibdev->ops.resize_cq = vhfi_resize_cq;
}
