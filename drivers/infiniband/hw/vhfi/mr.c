// SPDX-License-Identifier: GPL-2.0
/* What the driver adds to rdmavt's memory regions and keys. */
#include "qp.h"

static struct ib_mr *vhfi_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      int access, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(pd->device);
	struct rvt_lkey_table *keys = &dev->rdi.lkey_table;
	struct rvt_mregion *mr;
	struct ib_mr *ibmr;
	int err;

	ibmr = dev->rvt_mr_ops.reg_user_mr(pd, start, length, iova, access, udata);
	if (IS_ERR(ibmr))
		return ibmr;

	/* Nobody can deregister an MR that has not been returned yet. */
	mr = rcu_dereference_protected(keys->table[ibmr->lkey >> keys->shift], true);
	err = vhfi_page_list_create(&dev->hw.memory, ibmr, mr);
	if (err) {
		dev->rvt_mr_ops.dereg_mr(ibmr, udata);
		return ERR_PTR(err);
	}
	return ibmr;
}

static int vhfi_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibmr->device);
	struct vhfi_page_list *list = vhfi_page_list_of(&dev->hw.memory, ibmr);
	int err;

	/* A TID WRITE that has ended unnoticed would hold the MR, and cost its QP's life. */
	if (vhfi_pool_in_use(&dev->tid.flows))
		vhfi_service_take_reports(dev);
	/* rdmavt waits for the last reference, and so for the last DMA. */
	err = dev->rvt_mr_ops.dereg_mr(ibmr, udata);
	if (!err && list)
		vhfi_page_list_destroy(&dev->hw.memory, list);
	return err;
}

void vhfi_mr_wrap_verbs(struct ib_device *ibdev)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibdev);

	dev->rvt_mr_ops.reg_user_mr = ibdev->ops.reg_user_mr;
	dev->rvt_mr_ops.dereg_mr = ibdev->ops.dereg_mr;
	ibdev->ops.reg_user_mr = vhfi_reg_user_mr;
	ibdev->ops.dereg_mr = vhfi_dereg_mr;
}

/* rdmavt says only that it refused.  An MR stays for a grace period after its key. */
static enum vhfi_cause vhfi_diagnose(struct rvt_qp *qp, struct vhfi_refused_access *refused)
{
	struct rvt_lkey_table *keys = &vhfi_qp_dev(qp)->rdi.lkey_table;
	enum vhfi_cause cause = VHFI_CAUSE_rkey;
	struct rvt_mregion *mr;

	rcu_read_lock();
	mr = rcu_dereference(keys->table[refused->rkey >> keys->shift]);
	if (mr && mr->lkey == refused->rkey && !atomic_read(&mr->lkey_invalid)) {
		refused->mr_iova = mr->iova;
		refused->mr_length = mr->length;
		refused->mr_access = mr->access_flags;
		if (mr->pd != qp->ibqp.pd)
			cause = VHFI_CAUSE_rkey_pd;
		else if (!(mr->access_flags & refused->wanted))
			cause = VHFI_CAUSE_mr_access;
		else
			cause = VHFI_CAUSE_range;
	}
	rcu_read_unlock();
	return cause;
}

/*
 * Checks a peer's access, and returns zero or why it is refused.  Either way
 * @sge is fit for vhfi_sge_put().  No bytes need no key.
 */
enum vhfi_cause vhfi_check_rkey(struct rvt_qp *qp, struct rvt_sge *sge, u64 vaddr, u32 length,
				u32 rkey, int access)
{
	struct vhfi_refused_access *refused = &vhfi_qp(qp)->refused_access;

	sge->mr = NULL;
	if (!length)
		return VHFI_CAUSE_none;
	/* rdmavt takes key 0 for any kernel address, and lets a range wrap. */
	if (rkey && vaddr + length > vaddr && rvt_rkey_ok(qp, sge, length, vaddr, rkey, access))
		return VHFI_CAUSE_none;

	*refused = (struct vhfi_refused_access) {
		.vaddr = vaddr,
		.length = length,
		.rkey = rkey,
		.wanted = access,
	};
	return vhfi_diagnose(qp, refused);
}

void vhfi_sge_put(struct rvt_sge *sge)
{
	if (sge->mr)
		rvt_put_mr(sge->mr);
	sge->mr = NULL;
}
