// SPDX-License-Identifier: GPL-2.0
/*
 * Memory windows: their table, and what each is bound to.
 *
 * A window of type 1 serves every QP of its PD, and a new bind replaces the old one.  One of
 * type 2 (2B in the specification) serves only the QP that bound it, until it is invalidated.
 */
#include "qp.h"
#include "trace_tx.h"

#define VHFI_MW_RIGHTS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)
/* Programs often pass their MR's flags.  These mean nothing for a window. */
#define VHFI_MW_IGNORED	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_MW_BIND | IB_ACCESS_OPTIONAL)

static u32 vhfi_mw_index(struct vhfi_dev *dev, u32 key)
{
	return key >> dev->rdi.lkey_table.shift;
}

/* Returns the window that has the key or another tag of it.  The caller holds the table's lock. */
static struct vhfi_mw *vhfi_mw_find(struct vhfi_dev *dev, u32 key)
{
	struct vhfi_mw *mw = xa_load(&dev->windows, vhfi_mw_index(dev, key));

	return mw && vhfi_keys_related(mw->rkey, key) ? mw : NULL;
}

static bool vhfi_mw_serves(const struct vhfi_mw *mw, struct rvt_qp *qp)
{
	return mw->ibmw.pd == qp->ibqp.pd &&
	       (mw->ibmw.type == IB_MW_TYPE_1 || mw->qpn == qp->ibqp.qp_num);
}

static enum vhfi_cause vhfi_mw_check(const struct vhfi_mw *mw, struct rvt_qp *qp,
				     const struct vhfi_access *access)
{
	if (!mw->mr || mw->rkey != access->key)
		return VHFI_CAUSE_mw_key;
	if (!vhfi_mw_serves(mw, qp))
		return VHFI_CAUSE_mw_owner;
	if (access->wanted & ~mw->access)
		return VHFI_CAUSE_mw_access;
	if (!vhfi_range_within(access->vaddr, access->length, mw->iova, mw->length))
		return VHFI_CAUSE_mw_range;
	return VHFI_CAUSE_none;
}

/*
 * Finds the MR behind a peer's access, and its address there.  Returns zero, or why it is refused,
 * which is VHFI_CAUSE_rkey if the key is not a window's.  The caller's RCU lock keeps @mr alive.
 */
enum vhfi_cause vhfi_mw_translate(struct rvt_qp *qp, const struct vhfi_access *access,
				  struct rvt_mregion **mr, u64 *mr_addr)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	enum vhfi_cause cause;
	struct vhfi_mw *mw;

	xa_lock(&dev->windows);
	mw = vhfi_mw_find(dev, access->key);
	cause = mw ? vhfi_mw_check(mw, qp, access) : VHFI_CAUSE_rkey;
	if (!cause) {
		*mr = mw->mr;
		*mr_addr = access->vaddr - mw->iova + mw->mr_addr;
	} else if (mw) {
		vhfi_qp(qp)->refused_access = (struct vhfi_refused_access) {
			*access, cause, mw->access, mw->iova, mw->length
		};
	}
	xa_unlock(&dev->windows);
	return cause;
}

static enum vhfi_cause vhfi_mw_check_bind(const struct vhfi_mw *mw, struct rvt_qp *qp,
					  const struct vhfi_wqe_bind *bind,
					  const struct rvt_mregion *mr)
{
	u32 flags = bind->access & ~(VHFI_MW_RIGHTS | VHFI_MW_IGNORED);

	if (!mw || mw->ibmw.pd != qp->ibqp.pd || !vhfi_keys_related(mw->rkey, bind->rkey))
		return VHFI_CAUSE_bind_window;
	if (mw->ibmw.type == IB_MW_TYPE_2 && mw->mr)
		return VHFI_CAUSE_bind_in_use;
	if (mw->ibmw.type == IB_MW_TYPE_1 ? flags : (flags & ~IB_ZERO_BASED) || !bind->length)
		return VHFI_CAUSE_bind_flags;
	if (mr && (mr->access_flags & IB_ZERO_BASED))
		return VHFI_CAUSE_bind_flags;
	/* vhfi_mw_forbid() may have come between the MR's check and this lock. */
	if (mr && !(mr->access_flags & IB_ACCESS_MW_BIND)) {
		vhfi_qp(qp)->refused_access = (struct vhfi_refused_access) {
			{ bind->addr, bind->length, bind->lkey }, VHFI_CAUSE_rkey
		};
		return VHFI_CAUSE_bind_mr;
	}
	return VHFI_CAUSE_none;
}

/*
 * Binds a window to @mr, which the caller has checked, or unbinds it if that is NULL.  Without
 * @commit it only ends the old binding.  Returns zero, or why it has changed nothing.
 */
enum vhfi_cause vhfi_mw_bind(struct rvt_qp *qp, const struct vhfi_wqe_bind *bind,
			     struct rvt_mregion *mr, bool commit)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	enum vhfi_cause cause;
	struct vhfi_mw *mw;

	xa_lock(&dev->windows);
	mw = vhfi_mw_find(dev, bind->mw_key);
	cause = vhfi_mw_check_bind(mw, qp, bind, mr);
	if (!cause)
		mw->mr = commit ? mr : NULL;
	if (!cause && commit) {
		mw->rkey = bind->rkey;
		mw->iova = bind->access & IB_ZERO_BASED ? 0 : bind->addr;
		mw->mr_addr = bind->addr;
		mw->length = bind->length;
		mw->access = bind->access & VHFI_MW_RIGHTS;
		mw->qpn = qp->ibqp.qp_num;
		trace_vhfi_mw_bind(qp, mw);
	}
	xa_unlock(&dev->windows);
	return cause;
}

/*
 * Returns false unless @key is that of a type 2 window which @qp may invalidate.  One that is
 * unbound already succeeds, so the caller can try again after a wait.
 */
bool vhfi_mw_invalidate(struct rvt_qp *qp, u32 key, bool by_peer)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	struct vhfi_mw *mw;
	bool allowed;

	xa_lock(&dev->windows);
	mw = vhfi_mw_find(dev, key);
	allowed = mw && mw->rkey == key && mw->ibmw.type == IB_MW_TYPE_2 &&
		  (by_peer ? vhfi_mw_serves(mw, qp) : mw->ibmw.pd == qp->ibqp.pd);
	if (allowed)
		mw->mr = NULL;
	xa_unlock(&dev->windows);
	return allowed;
}

int vhfi_mw_add(struct vhfi_dev *dev, struct vhfi_mw *mw)
{
	return xa_insert_irq(&dev->windows, vhfi_mw_index(dev, mw->rkey), mw, GFP_KERNEL);
}

void vhfi_mw_remove(struct vhfi_dev *dev, struct vhfi_mw *mw)
{
	xa_erase_irq(&dev->windows, vhfi_mw_index(dev, mw->ibmw.rkey));
}

/* Lets no window be bound to @mr from here on.  Returns -EBUSY if one is. */
int vhfi_mw_forbid(struct vhfi_dev *dev, struct rvt_mregion *mr)
{
	unsigned long index;
	struct vhfi_mw *mw;

	xa_lock_irq(&dev->windows);
	xa_for_each(&dev->windows, index, mw)
		if (mw->mr == mr)
			break;
	if (!mw)
		WRITE_ONCE(mr->access_flags, mr->access_flags & ~IB_ACCESS_MW_BIND);
	xa_unlock_irq(&dev->windows);
	return mw ? -EBUSY : 0;
}
