// SPDX-License-Identifier: GPL-2.0
/* Checks of the R_Keys in a peer's requests. */
#include "qp.h"

/* Works out why rdmavt refused an access.  RCU keeps the MR alive after its key is freed. */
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
 * Checks a peer's access.  Returns zero, or why it is refused.  In both cases @sge may be
 * passed to vhfi_sge_put().  The key of a zero-length access is not checked.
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
