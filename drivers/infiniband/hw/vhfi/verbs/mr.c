// SPDX-License-Identifier: GPL-2.0
/* What the driver adds to rdmavt's memory regions and keys. */
#include "compat.h"
#include "dev/memory.h"
#include "engine/engine.h"
#include "qp/qp.h"
#include "tid/tid.h"
#include "verbs.h"

static struct ib_mr *vhfi_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(pd->device);
	struct rvt_lkey_table *keys = &dev->rdi.lkey_table;
	struct rvt_mregion *mr;
	struct ib_mr *ibmr;
	int err;

	if (access & IB_ZERO_BASED)
		iova = 0;
	if (length > VHFI_MAX_MR_SIZE || iova + length - 1 < iova)
		return ERR_PTR(-EINVAL);
	ibmr = dev->rvt.reg_user_mr(pd, start, length, iova, access, dmah, udata);
	if (IS_ERR(ibmr))
		return ibmr;

	/* Nobody can deregister an MR that has not been returned yet. */
	mr = rcu_dereference_protected(keys->table[ibmr->lkey >> keys->shift], true);
	err = vhfi_page_list_create(&dev->hw.memory, ibmr, mr);
	if (err) {
		dev->rvt.dereg_mr(ibmr, udata);
		return ERR_PTR(err);
	}
	vhfi_register_key(pd, ibmr->lkey, iova, access);
	return ibmr;
}

/*
 * rdmavt puts every QP that holds the MR in the error state, and tells nobody.  First let go
 * of it wherever that can be done properly.
 */
static void vhfi_release_mr(struct vhfi_dev *dev, struct ib_mr *ibmr)
{
	/* An unsignalled request holds its MRs until a poll sees that it has been sent. */
	vhfi_poll_sends(dev);
	if (!vhfi_pool_in_use(&dev->tid.flows))
		return;

	/* TID WRITEs whose data has all arrived succeed, and the others get a NAK. */
	vhfi_poll_reports(dev);
	vhfi_invalidate_key(ibmr->pd, ibmr->lkey);
	local_irq_disable();
	vhfi_tid_revoke_invalid_keys(dev);
	local_irq_enable();
	vhfi_poll_reports(dev);
}

static int vhfi_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibmr->device);
	struct vhfi_page_list *list = vhfi_page_list_of(&dev->hw.memory, ibmr);
	int err;

	vhfi_release_mr(dev, ibmr);
	/* rdmavt waits for the last reference to the MR, which is dropped after the last DMA. */
	err = dev->rvt.dereg_mr(ibmr, udata);
	if (!err && list)
		vhfi_page_list_destroy(&dev->hw.memory, list);
	return err;
}

void vhfi_mr_wrap_verbs(struct ib_device *ibdev)
{
	ibdev->ops.reg_user_mr = vhfi_reg_user_mr;
	ibdev->ops.dereg_mr = vhfi_dereg_mr;
}
