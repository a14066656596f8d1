// SPDX-License-Identifier: GPL-2.0
/* What the driver adds to rdmavt's memory regions, and the allocation of windows. */
#include "compat.h"
#include "dev/memory.h"
#include "engine/engine.h"
#include "qp/qp.h"
#include "tid/tid.h"
#include "verbs.h"

/* rdmavt counts one for the MR itself, and one for its key. */
#define VHFI_MR_OWN_REFERENCES	2

/* The caller owns @ibmr, so nobody can deregister it meanwhile. */
static struct rvt_mregion *vhfi_region_of(struct vhfi_dev *dev, struct ib_mr *ibmr)
{
	struct rvt_lkey_table *keys = &dev->rdi.lkey_table;

	return rcu_dereference_protected(keys->table[ibmr->lkey >> keys->shift], true);
}

/* rdmavt looks for the MR's users with rvt_qp_iter(); see vhfi_qp_iter(). */
static int vhfi_free_mr(struct vhfi_dev *dev, struct ib_mr *ibmr, struct ib_udata *udata)
{
	int idx = srcu_read_lock(&dev->qp_srcu);
	int err = dev->rvt.dereg_mr(ibmr, udata);

	srcu_read_unlock(&dev->qp_srcu, idx);
	return err;
}

static struct ib_mr *vhfi_build_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				   struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(pd->device);
	struct ib_mr *ibmr;
	int err;

	if (access & IB_ZERO_BASED)
		iova = 0;
	if (length > VHFI_MAX_MR_SIZE || iova + length - 1 < iova)
		return ERR_PTR(-EINVAL);
	ibmr = dev->rvt.reg_user_mr(pd, start, length, iova, access, NULL, udata);
	if (IS_ERR(ibmr))
		return ibmr;

	err = vhfi_page_list_create(&dev->hw.memory, ibmr, vhfi_region_of(dev, ibmr));
	if (err) {
		vhfi_free_mr(dev, ibmr, udata);
		return ERR_PTR(err);
	}
	vhfi_register_key(pd, ibmr->lkey, iova, access);
	return ibmr;
}

static struct ib_mr *vhfi_register(const char *name, struct ib_pd *pd, u64 start, u64 length,
				   u64 iova, int access, struct ib_udata *udata)
{
	struct ib_mr *ibmr = vhfi_build_mr(pd, start, length, iova, access, udata);
	struct vhfi_reason why = { };

	if (IS_ERR(ibmr))
		vhfi_explain_reg_mr(start, length, iova, PTR_ERR(ibmr), &why);
	vhfi_created(vhfi_call(pd->device, udata, name), PTR_ERR_OR_ZERO(ibmr), &why);
	return ibmr;
}

/* The core lets no program make a DMA handle, since the device has no operation for it. */
static struct ib_mr *vhfi_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	return vhfi_register("reg_mr", pd, start, length, iova, access, udata);
}

/* Before a key goes: completes the transfers whose data the program may have seen arrive. */
static void vhfi_finish_transfers(struct vhfi_dev *dev)
{
	/* An unsignalled request holds its MRs until a poll sees that it has been sent. */
	vhfi_poll_sends(dev);
	if (vhfi_pool_in_use(&dev->tid.flows))
		vhfi_poll_reports(dev);
}

/* After a key has gone: its TID WRITEs get a NAK, and no peer's request reaches memory by it. */
static void vhfi_stop_transfers(struct vhfi_dev *dev, u32 key)
{
	bool in_use;

	do {
		local_irq_disable();
		vhfi_tid_revoke_key(dev, key);
		in_use = vhfi_tx_key_in_use(dev, key);
		local_irq_enable();
		vhfi_poll_sends(dev);
	} while (in_use);
}

/*
 * rdmavt puts every QP that holds a deregistered MR in the error state, and tells nobody.  So
 * this first lets go of it wherever that can be done properly.
 */
static int vhfi_release_mr(struct vhfi_call call, struct ib_mr *ibmr)
{
	struct vhfi_reason why;
	int err;

	vhfi_finish_transfers(call.dev);
	err = vhfi_withdraw_key(ibmr->pd, ibmr->lkey);
	if (err) {
		vhfi_because(&why, in_use, "mr", ibmr->lkey, 0);
		return vhfi_refuse_verb(call, err, &why);
	}
	vhfi_stop_transfers(call.dev, ibmr->lkey);
	return 0;
}

static int vhfi_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibmr->device);
	struct vhfi_page_list *list = vhfi_page_list_of(&dev->hw.memory, ibmr);
	int err;

	/* rdmavt waits for the last reference to the MR, which is dropped after the last DMA. */
	err = vhfi_release_mr(vhfi_call(ibmr->device, udata, "dereg_mr"), ibmr) ?:
	      vhfi_free_mr(dev, ibmr, udata);
	if (err)
		return err;
	vhfi_disown(&dev->rdi.ibdev, udata, VHFI_OBJECT_MR, NULL);
	if (list)
		vhfi_page_list_destroy(&dev->hw.memory, list);
	return 0;
}

/* For an MR whose key has been withdrawn.  Returns whether a request or receive still holds it. */
static bool vhfi_mr_is_held(struct rvt_mregion *mr)
{
	struct percpu_ref *ref = &mr->refcount;
	bool held;

	/* A check that came before the withdrawal has taken its reference after this. */
	synchronize_rcu();
	/* rdmavt does not ask for this, and without it the switch would kill the counter. */
	ref->data->allow_reinit = true;
	percpu_ref_switch_to_atomic_sync(ref);
	held = atomic_long_read(&ref->data->count) > VHFI_MR_OWN_REFERENCES;
	percpu_ref_switch_to_percpu(ref);
	return held;
}

/*
 * Programs rely on an MR keeping its key, as it does on hardware, when its pages can stay as they
 * are pinned.  Otherwise, or if it is in use, this returns a new MR, and the core deregisters the
 * old one.  After a failure other than -EBUSY the MR can only be deregistered.
 */
struct ib_mr *vhfi_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				 int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibmr->device);
	struct vhfi_page_list *list = vhfi_page_list_of(&dev->hw.memory, ibmr);
	struct rvt_mregion *mr = vhfi_region_of(dev, ibmr);
	int old_access, err;
	struct ib_mr *fresh;

	if (!mr || mr->lkey != ibmr->lkey || !(mr->access_flags & VHFI_MR_REGISTERED))
		return ERR_PTR(-EINVAL);
	old_access = mr->access_flags & ~VHFI_MR_REGISTERED;
	if (!(flags & IB_MR_REREG_ACCESS))
		access = old_access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		start = mr->user_base;
		length = mr->length;
		iova = old_access & IB_ZERO_BASED ? start : mr->iova;
	}
	err = vhfi_release_mr(vhfi_call(ibmr->device, udata, "rereg_mr"), ibmr);
	if (err)
		return ERR_PTR(err);

	if (!(flags & IB_MR_REREG_TRANS) && !((access ^ old_access) & IB_ZERO_BASED) &&
	    (!ib_access_writable(access) || vhfi_page_list_is_writable(list)) &&
	    !vhfi_mr_is_held(mr)) {
		WRITE_ONCE(mr->pd, pd);
		vhfi_register_key(pd, ibmr->lkey, mr->iova, access);
		return NULL;
	}
	fresh = vhfi_register("rereg_mr", pd, start, length, iova, access, udata);
	if (!IS_ERR(fresh)) {
		fresh->iova = iova;
		fresh->length = length;
	}
	return fresh;
}

int vhfi_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct vhfi_mw *mw = container_of(ibmw, struct vhfi_mw, ibmw);
	struct vhfi_dev *dev = vhfi_from_ibdev(ibmw->device);
	int err;

	mw->placeholder = dev->rvt.alloc_mr(ibmw->pd, IB_MR_TYPE_MEM_REG, 0);
	if (IS_ERR(mw->placeholder))
		return PTR_ERR(mw->placeholder);
	mw->rkey = mw->placeholder->rkey;
	ibmw->rkey = mw->rkey;
	err = vhfi_mw_add(dev, mw);
	if (err)
		vhfi_free_mr(dev, mw->placeholder, NULL);
	return err;
}

int vhfi_dealloc_mw(struct ib_mw *ibmw)
{
	struct vhfi_mw *mw = container_of(ibmw, struct vhfi_mw, ibmw);
	struct vhfi_dev *dev = vhfi_from_ibdev(ibmw->device);

	vhfi_finish_transfers(dev);
	vhfi_mw_remove(dev, mw);
	vhfi_stop_transfers(dev, ibmw->rkey);
	return vhfi_free_mr(dev, mw->placeholder, NULL);
}

void vhfi_mr_wrap_verbs(struct ib_device *ibdev)
{
	ibdev->ops.reg_user_mr = vhfi_reg_user_mr;
	ibdev->ops.dereg_mr = vhfi_dereg_mr;
}
