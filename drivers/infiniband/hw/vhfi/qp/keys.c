// SPDX-License-Identifier: GPL-2.0
/*
 * L_Keys and R_Keys: their checks, registration and invalidation.
 *
 * rdmavt's checks let a range wrap, ignore the iova for an L_Key, take R_Key 0 for any kernel
 * address, and do not say why they refuse.  The driver therefore reads the key table itself.
 */
#include "qp.h"

/* Returns the MR that has the key's index.  RCU keeps it alive after the key is freed. */
static struct rvt_mregion *vhfi_find_mr(struct ib_pd *pd, u32 key)
{
	struct rvt_lkey_table *keys = &ib_to_rvt(pd->device)->lkey_table;

	return rcu_dereference(keys->table[key >> keys->shift]);
}

static enum vhfi_cause vhfi_check_mr(const struct rvt_mregion *mr, struct ib_pd *pd,
				     const struct vhfi_access *access)
{
	/* Pairs with the barrier in vhfi_register_key(). */
	int allowed = mr ? smp_load_acquire(&mr->access_flags) : 0;

	if (!(allowed & VHFI_MR_REGISTERED) || READ_ONCE(mr->lkey) != access->key)
		return VHFI_CAUSE_rkey;
	if (mr->pd != pd)
		return VHFI_CAUSE_rkey_pd;
	if (access->wanted & ~allowed)
		return VHFI_CAUSE_mr_access;
	if (!vhfi_range_within(access->vaddr, access->length, mr->iova, mr->length))
		return VHFI_CAUSE_range;
	return VHFI_CAUSE_none;
}

static struct rvt_sge vhfi_make_sge(struct rvt_mregion *mr, u64 addr, u32 length)
{
	u64 at = addr - mr->iova + mr->offset;
	u64 page = at >> PAGE_SHIFT;
	struct rvt_sge sge = {
		.mr = mr,
		.sge_length = length,
		.length = PAGE_SIZE - offset_in_page(at),
		.m = page / RVT_SEGSZ,
		.n = page % RVT_SEGSZ,
	};

	sge.vaddr = mr->map[sge.m]->segs[sge.n].vaddr + offset_in_page(at);
	return sge;
}

/* @mr is what vhfi_find_mr() gave.  Returns @cause. */
static enum vhfi_cause vhfi_note_refusal(struct rvt_qp *qp, const struct rvt_mregion *mr,
					 const struct vhfi_access *access, enum vhfi_cause cause)
{
	struct vhfi_refused_access *refused = &vhfi_qp(qp)->refused_access;

	*refused = (struct vhfi_refused_access) { .access = *access, .cause = cause };
	if (cause != VHFI_CAUSE_rkey) {
		refused->mr_iova = mr->iova;
		refused->mr_length = mr->length;
		refused->mr_access = mr->access_flags & ~VHFI_MR_REGISTERED;
	}
	return cause;
}

/* On success @sge, unless it is NULL, holds a reference to its MR. */
static enum vhfi_cause vhfi_check_key(struct rvt_qp *qp, struct ib_pd *pd, struct rvt_sge *sge,
				      const struct vhfi_access *access, bool by_peer)
{
	struct rvt_mregion *mr = vhfi_find_mr(pd, access->key);
	enum vhfi_cause cause = vhfi_check_mr(mr, pd, access);
	u64 addr = access->vaddr;

	if (cause == VHFI_CAUSE_rkey && by_peer) {
		cause = vhfi_mw_translate(qp, access, &mr, &addr);
		if (cause && cause != VHFI_CAUSE_rkey)
			return cause;
	}
	if (!cause && sge && !percpu_ref_tryget_live_rcu(&mr->refcount))
		cause = VHFI_CAUSE_rkey;
	if (cause)
		return vhfi_note_refusal(qp, mr, access, cause);
	if (sge)
		*sge = vhfi_make_sge(mr, addr, access->length);
	return VHFI_CAUSE_none;
}

/*
 * Checks a peer's access.  Returns zero, or why it is refused.  In both cases @sge, if there
 * is one, may be passed to vhfi_sge_put().  The key of a zero-length access is not checked.
 */
enum vhfi_cause vhfi_check_rkey(struct rvt_qp *qp, struct rvt_sge *sge, u64 vaddr, u32 length,
				u32 rkey, int wanted)
{
	struct vhfi_access access = { vaddr, length, rkey, wanted };

	if (sge)
		sge->mr = NULL;
	return length ? vhfi_check_key(qp, qp->ibqp.pd, sge, &access, true) : VHFI_CAUSE_none;
}

/* Checks an SGE, which is not empty, of a work request in @pd.  On success @sge holds its MR. */
bool vhfi_check_lkey(struct rvt_qp *qp, struct ib_pd *pd, struct rvt_sge *sge,
		     struct ib_sge posted, int wanted)
{
	struct vhfi_access access = { posted.addr, posted.length, posted.lkey, wanted };

	/* For the kernel, key 0 stands for all of its memory. */
	if (!posted.lkey && rvt_lkey_ok(&vhfi_qp_dev(qp)->rdi.lkey_table, ibpd_to_rvtpd(pd), sge,
					NULL, &posted, wanted) > 0)
		return true;
	return !vhfi_check_key(qp, pd, sge, &access, false);
}

/* Checks the MR of a BIND_MW, and goes on as vhfi_mw_bind().  A bind of no bytes needs no MR. */
enum vhfi_cause vhfi_bind_key(struct rvt_qp *qp, const struct vhfi_wqe_bind *bind, bool commit)
{
	struct vhfi_access access = { bind->addr, bind->length, bind->lkey, IB_ACCESS_MW_BIND };
	struct rvt_mregion *mr = bind->length ? vhfi_find_mr(qp->ibqp.pd, bind->lkey) : NULL;
	enum vhfi_cause cause;

	if (bind->access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		access.wanted |= IB_ACCESS_LOCAL_WRITE;
	cause = bind->length ? vhfi_check_mr(mr, qp->ibqp.pd, &access) : VHFI_CAUSE_none;
	if (!cause)
		return vhfi_mw_bind(qp, bind, mr, commit);
	vhfi_note_refusal(qp, mr, &access, cause);
	return VHFI_CAUSE_bind_mr;
}

/*
 * Makes later checks of @key fail.  Returns false unless it is the key of a window, or for the
 * kernel that of an MR, which @qp may invalidate.
 */
bool vhfi_invalidate_key(struct rvt_qp *qp, u32 key, bool by_peer)
{
	struct rvt_mregion *mr;

	if (vhfi_pd_is_user(qp->ibqp.pd))
		return vhfi_mw_invalidate(qp, key, by_peer);
	mr = vhfi_find_mr(qp->ibqp.pd, key);
	if (!mr || mr->pd != qp->ibqp.pd || READ_ONCE(mr->lkey) != key)
		return false;
	WRITE_ONCE(mr->access_flags, 0);
	return true;
}

void vhfi_sge_put(struct rvt_sge *sge)
{
	if (sge->mr)
		rvt_put_mr(sge->mr);
	sge->mr = NULL;
}

/* Makes @key the valid key of the MR that has its index.  Returns false if @pd has no such MR. */
bool vhfi_register_key(struct ib_pd *pd, u32 key, u64 iova, int access)
{
	struct rvt_mregion *mr;
	bool found;

	rcu_read_lock();
	mr = vhfi_find_mr(pd, key);
	found = mr && mr->pd == pd && vhfi_keys_related(mr->lkey, key);
	if (found) {
		WRITE_ONCE(mr->lkey, key);
		mr->iova = iova;
		/* A check that sees these flags sees the rest of the MR too. */
		smp_store_release(&mr->access_flags, access | VHFI_MR_REGISTERED);
	}
	rcu_read_unlock();
	return found;
}

/*
 * Makes later checks of an MR's key fail, whatever its tag.  Returns -EBUSY, and changes nothing,
 * if a window is bound to the MR.
 */
int vhfi_withdraw_key(struct ib_pd *pd, u32 key)
{
	struct rvt_mregion *mr;
	int err = 0;

	/* Key 0 is not in the table. */
	if (!key)
		return 0;
	rcu_read_lock();
	mr = vhfi_find_mr(pd, key);
	/* A deregistration that has failed may have given the index to another MR. */
	if (mr && !vhfi_keys_related(mr->lkey, key))
		mr = NULL;
	if (mr && (mr->access_flags & IB_ACCESS_MW_BIND))
		err = vhfi_mw_forbid(vhfi_from_ibdev(pd->device), mr);
	if (mr && !err)
		WRITE_ONCE(mr->access_flags, 0);
	rcu_read_unlock();
	return err;
}
