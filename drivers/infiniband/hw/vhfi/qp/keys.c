// SPDX-License-Identifier: GPL-2.0
/*
 * L_Keys and R_Keys: their checks, registration and invalidation.
 *
 * rdmavt's checks let a range wrap, ignore the iova for an L_Key, take R_Key 0 for any kernel
 * address, and do not say why they refuse.  The driver therefore reads the key table itself.
 */
#include "qp.h"

/* A fast registration chooses this part of its key. */
#define VHFI_KEY_TAG	0xff

/* Returns the MR that has the key's index.  RCU keeps it alive after the key is freed. */
static struct rvt_mregion *vhfi_find_mr(struct ib_pd *pd, u32 key)
{
	struct rvt_lkey_table *keys = &ib_to_rvt(pd->device)->lkey_table;

	return rcu_dereference(keys->table[key >> keys->shift]);
}

bool vhfi_key_is_valid(const struct rvt_mregion *mr, u32 key)
{
	return !atomic_read(&mr->lkey_invalid) && READ_ONCE(mr->lkey) == key;
}

static enum vhfi_cause vhfi_check_mr(const struct rvt_mregion *mr, struct ib_pd *pd,
				     const struct vhfi_access *access)
{
	/* Pairs with the barrier in vhfi_register_key(). */
	int allowed = mr ? smp_load_acquire(&mr->access_flags) : 0;

	if (!(allowed & VHFI_MR_REGISTERED) || !vhfi_key_is_valid(mr, access->key))
		return VHFI_CAUSE_rkey;
	if (mr->pd != pd)
		return VHFI_CAUSE_rkey_pd;
	if (access->wanted & ~allowed)
		return VHFI_CAUSE_mr_access;
	if (access->vaddr < mr->iova || access->length > mr->length ||
	    access->vaddr - mr->iova > mr->length - access->length)
		return VHFI_CAUSE_range;
	return VHFI_CAUSE_none;
}

static struct rvt_sge vhfi_make_sge(struct rvt_mregion *mr, const struct vhfi_access *access)
{
	u64 at = access->vaddr - mr->iova + mr->offset;
	u64 page = at >> PAGE_SHIFT;
	struct rvt_sge sge = {
		.mr = mr,
		.sge_length = access->length,
		.length = PAGE_SIZE - offset_in_page(at),
		.m = page / RVT_SEGSZ,
		.n = page % RVT_SEGSZ,
	};

	sge.vaddr = mr->map[sge.m]->segs[sge.n].vaddr + offset_in_page(at);
	return sge;
}

static void vhfi_note_refusal(struct rvt_qp *qp, const struct rvt_mregion *mr,
			      const struct vhfi_access *access, enum vhfi_cause cause)
{
	struct vhfi_refused_access *refused = &vhfi_qp(qp)->refused_access;

	*refused = (struct vhfi_refused_access) { .access = *access, .cause = cause };
	if (cause == VHFI_CAUSE_rkey)
		return;
	refused->mr_iova = mr->iova;
	refused->mr_length = mr->length;
	refused->mr_access = mr->access_flags & ~VHFI_MR_REGISTERED;
}

/* On success @sge holds a reference to its MR. */
static enum vhfi_cause vhfi_check_key(struct rvt_qp *qp, struct ib_pd *pd, struct rvt_sge *sge,
				      const struct vhfi_access *access)
{
	struct rvt_mregion *mr;
	enum vhfi_cause cause;

	rcu_read_lock();
	mr = vhfi_find_mr(pd, access->key);
	cause = vhfi_check_mr(mr, pd, access);
	if (!cause && !percpu_ref_tryget_live_rcu(&mr->refcount))
		cause = VHFI_CAUSE_rkey;
	if (cause)
		vhfi_note_refusal(qp, mr, access, cause);
	else
		*sge = vhfi_make_sge(mr, access);
	rcu_read_unlock();
	return cause;
}

/*
 * Checks a peer's access.  Returns zero, or why it is refused.  In both cases @sge may be
 * passed to vhfi_sge_put().  The key of a zero-length access is not checked.
 */
enum vhfi_cause vhfi_check_rkey(struct rvt_qp *qp, struct rvt_sge *sge, u64 vaddr, u32 length,
				u32 rkey, int wanted)
{
	struct vhfi_access access = { vaddr, length, rkey, wanted };

	sge->mr = NULL;
	return length ? vhfi_check_key(qp, qp->ibqp.pd, sge, &access) : VHFI_CAUSE_none;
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
	return !vhfi_check_key(qp, pd, sge, &access);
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
	found = mr && mr->pd == pd && !((mr->lkey ^ key) & ~VHFI_KEY_TAG);
	if (found) {
		WRITE_ONCE(mr->lkey, key);
		mr->iova = iova;
		atomic_set(&mr->lkey_invalid, 0);
		/* A check that sees these flags sees the rest of the MR too. */
		smp_store_release(&mr->access_flags, access | VHFI_MR_REGISTERED);
	}
	rcu_read_unlock();
	return found;
}

/* Makes later checks of @key fail.  Returns false if @pd has no MR with that key. */
bool vhfi_invalidate_key(struct ib_pd *pd, u32 key)
{
	struct rvt_mregion *mr;
	bool found;

	rcu_read_lock();
	mr = vhfi_find_mr(pd, key);
	found = mr && mr->pd == pd && READ_ONCE(mr->lkey) == key;
	if (found)
		atomic_set(&mr->lkey_invalid, 1);
	rcu_read_unlock();
	return found;
}
