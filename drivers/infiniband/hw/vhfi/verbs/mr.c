// SPDX-License-Identifier: GPL-2.0
/* What the driver adds to rdmavt's memory regions and keys. */
#include "dev/memory.h"
#include "engine/engine.h"
#include "verbs.h"

static struct ib_mr *vhfi_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      int access, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(pd->device);
	struct rvt_lkey_table *keys = &dev->rdi.lkey_table;
	struct rvt_mregion *mr;
	struct ib_mr *ibmr;
	int err;

	ibmr = dev->rvt.reg_user_mr(pd, start, length, iova, access, udata);
	if (IS_ERR(ibmr))
		return ibmr;

	/* Nobody can deregister an MR that has not been returned yet. */
	mr = rcu_dereference_protected(keys->table[ibmr->lkey >> keys->shift], true);
	err = vhfi_page_list_create(&dev->hw.memory, ibmr, mr);
	if (err) {
		dev->rvt.dereg_mr(ibmr, udata);
		return ERR_PTR(err);
	}
	return ibmr;
}

static int vhfi_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibmr->device);
	struct vhfi_page_list *list = vhfi_page_list_of(&dev->hw.memory, ibmr);
	int err;

	/*
	 * Complete any TID WRITEs whose data has all arrived.  They still hold their MR,
	 * and rdmavt would put their QPs in the error state.
	 */
	if (vhfi_pool_in_use(&dev->tid.flows))
		vhfi_poll_reports(dev);
	/* rdmavt waits for the last reference to the MR, which is dropped after the last DMA. */
	err = dev->rvt.dereg_mr(ibmr, udata);
	if (!err && list)
		vhfi_page_list_destroy(&dev->hw.memory, list);
	return err;
}

void vhfi_mr_wrap_verbs(struct ib_device *ibdev)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibdev);

	dev->rvt.reg_user_mr = ibdev->ops.reg_user_mr;
	dev->rvt.dereg_mr = ibdev->ops.dereg_mr;
	ibdev->ops.reg_user_mr = vhfi_reg_user_mr;
	ibdev->ops.dereg_mr = vhfi_dereg_mr;
}
