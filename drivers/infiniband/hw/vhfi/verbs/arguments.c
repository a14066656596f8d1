// SPDX-License-Identifier: GPL-2.0
/*
 * What is wrong with a verb's arguments.  Each function returns as those of refusal.h do.
 *
 * A vhfi_check_*() is a check that rdmavt lacks.  A vhfi_explain_*() runs only once the verb
 * has failed, because rdmavt does not say which of its own checks that was.
 */
#include <linux/sched/signal.h>

#include "verbs.h"

#define VHFI_MAX_RETRIES	7
#define VHFI_MAX_RNR_TIMER	31

/* Evaluates to @check if the modify's mask has the attribute. */
#define vhfi_given(mask, attribute, check)	((mask) & IB_QP_##attribute ? (check) : 0)

/* rdmavt would let these be cut to the size of their fields. */
int vhfi_check_address(const struct rdma_ah_attr *attr, struct vhfi_reason *why)
{
	u32 flow = rdma_ah_get_ah_flags(attr) & IB_AH_GRH ? rdma_ah_read_grh(attr)->flow_label : 0;

	return vhfi_at_most(why, "ah_attr.sl", rdma_ah_get_sl(attr), FIELD_MAX(VHFI_LRH_SL)) ?:
	       vhfi_at_most(why, "ah_attr.grh.flow_label", flow, FIELD_MAX(VHFI_GRH_FLOW));
}

int vhfi_explain_address(const struct rdma_ah_attr *attr, struct vhfi_reason *why)
{
	u8 rate = rdma_ah_get_static_rate(attr);

	if (rate != IB_RATE_PORT_CURRENT && ib_rate_to_mbps(rate) < 0)
		return vhfi_because(why, bad_value, "ah_attr.static_rate", rate, 0);
	return vhfi_check_address(attr, why);
}

static int vhfi_explain_path(const struct rdma_ah_attr *attr, struct vhfi_reason *why)
{
	return vhfi_at_most(why, "ah_attr.dlid", rdma_ah_get_dlid(attr),
			    VHFI_LID_MULTICAST_BASE - 1) ?: vhfi_explain_address(attr, why);
}

int vhfi_check_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr, int mask,
		      struct vhfi_reason *why)
{
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : qp->state;

	if (READ_ONCE(vhfi_qp_dev(qp)->fatal) && !vhfi_qp_outlives_halt(qp) &&
	    next != IB_QPS_ERR && next != IB_QPS_RESET)
		return vhfi_because(why, halted, "qp_state", 0, 0);
	/* Requests that are under way rely on the attributes that they started with. */
	if (qp->state == IB_QPS_SQD && next == IB_QPS_SQD && qp->s_draining)
		return vhfi_because(why, draining, "qp_state", 0, 0);
	/* rdmavt trusts cur_qp_state, and a false one would skip the QP's set-up. */
	if ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != qp->state)
		return vhfi_because(why, cur_state, "cur_qp_state", attr->cur_qp_state, 0);
	/* Without an alternate path, rdmavt would migrate the QP to port 0. */
	if ((mask & IB_QP_PATH_MIG_STATE) && attr->path_mig_state == IB_MIG_REARM &&
	    !(mask & IB_QP_ALT_PATH) && !rdma_ah_get_port_num(&qp->alt_ah_attr))
		return vhfi_because(why, migration, "path_mig_state", attr->path_mig_state, 0);
	return vhfi_given(mask, MAX_QP_RD_ATOMIC,
			  vhfi_at_most(why, "max_rd_atomic", attr->max_rd_atomic,
				       VHFI_MAX_RD_ATOMIC)) ?:
	       vhfi_given(mask, TIMEOUT,
			  vhfi_at_most(why, "timeout", attr->timeout, VHFI_MAX_TIMEOUT)) ?:
	       vhfi_given(mask, ALT_PATH,
			  vhfi_at_most(why, "alt_timeout", attr->alt_timeout, VHFI_MAX_TIMEOUT));
}

/* The attributes that each step from RESET up to RTS needs.  No other transition needs any. */
static int vhfi_required_mask(struct rvt_qp *qp, enum ib_qp_state from, enum ib_qp_state to)
{
	enum ib_qp_type type = qp->ibqp.qp_type;
	bool rc = type == IB_QPT_RC, connected = rc || type == IB_QPT_UC;

	if (from == IB_QPS_RESET && to == IB_QPS_INIT)
		return IB_QP_PKEY_INDEX | (connected || type == IB_QPT_UD ? IB_QP_PORT : 0) |
		       (connected ? IB_QP_ACCESS_FLAGS : IB_QP_QKEY);
	if (from == IB_QPS_INIT && to == IB_QPS_RTR && connected)
		return IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
		       (rc ? IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER : 0);
	if (from == IB_QPS_RTR && to == IB_QPS_RTS)
		return IB_QP_SQ_PSN | (rc ? IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
					    IB_QP_MAX_QP_RD_ATOMIC : 0);
	return 0;
}

static int vhfi_explain_mask(struct rvt_qp *qp, const struct ib_qp_attr *attr, int mask,
			     struct vhfi_reason *why)
{
	enum ib_qp_state from = READ_ONCE(qp->state), to = mask & IB_QP_STATE ? attr->qp_state : from;
	u32 required = vhfi_required_mask(qp, from, to), excess = 0;
	enum ib_qp_type type = qp->ibqp.qp_type;
	unsigned long given = (u32)mask, bit;

	if (!ib_modify_qp_is_ok(from, to, type, required))
		return vhfi_because(why, transition, "qp_state", to, 0);
	if (required & ~mask)
		return vhfi_because(why, mask_lacks, "attr_mask", required & ~mask, 0);
	for_each_set_bit(bit, &given, BITS_PER_TYPE(mask))
		if (!ib_modify_qp_is_ok(from, to, type, required | BIT(bit)))
			excess |= BIT(bit);
	if (!excess)
		return 0;
	/* Without IB_QP_STATE, the attributes are most likely those of the next state. */
	return mask & IB_QP_STATE || from >= IB_QPS_RTS ?
	       vhfi_because(why, mask_excess, "attr_mask", excess, 0) :
	       vhfi_because(why, mask_lacks, "attr_mask", IB_QP_STATE, 0);
}

int vhfi_explain_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr, int mask,
			struct vhfi_reason *why)
{
	return vhfi_explain_mask(qp, attr, mask, why) ?: vhfi_check_modify(qp, attr, mask, why) ?:
	       vhfi_given(mask, AV, vhfi_explain_path(&attr->ah_attr, why)) ?:
	       vhfi_given(mask, ALT_PATH,
			  vhfi_explain_path(&attr->alt_ah_attr, why) ?:
			  vhfi_at_most(why, "alt_pkey_index", attr->alt_pkey_index,
				       VHFI_NUM_PKEYS - 1)) ?:
	       vhfi_given(mask, PKEY_INDEX,
			  vhfi_at_most(why, "pkey_index", attr->pkey_index, VHFI_NUM_PKEYS - 1)) ?:
	       vhfi_given(mask, MIN_RNR_TIMER,
			  vhfi_at_most(why, "min_rnr_timer", attr->min_rnr_timer,
				       VHFI_MAX_RNR_TIMER)) ?:
	       vhfi_given(mask, DEST_QPN,
			  vhfi_at_most(why, "dest_qp_num", attr->dest_qp_num, RVT_QPN_MASK)) ?:
	       vhfi_given(mask, RETRY_CNT,
			  vhfi_at_most(why, "retry_cnt", attr->retry_cnt, VHFI_MAX_RETRIES)) ?:
	       vhfi_given(mask, RNR_RETRY,
			  vhfi_at_most(why, "rnr_retry", attr->rnr_retry, VHFI_MAX_RETRIES)) ?:
	       vhfi_given(mask, PATH_MTU,
			  vhfi_within(why, "path_mtu", attr->path_mtu, IB_MTU_256, IB_MTU_4096)) ?:
	       vhfi_given(mask, MAX_DEST_RD_ATOMIC,
			  vhfi_at_most(why, "max_dest_rd_atomic", attr->max_dest_rd_atomic,
				       VHFI_MAX_RD_ATOMIC)) ?:
	       vhfi_given(mask, PATH_MIG_STATE,
			  vhfi_because(why, migration, "path_mig_state", attr->path_mig_state, 0));
}

int vhfi_explain_create_qp(struct vhfi_dev *dev, const struct ib_qp_init_attr *attr,
			   struct vhfi_reason *why)
{
	const struct ib_device_attr *max = &dev->rdi.dparms.props;
	const struct ib_qp_cap *cap = &attr->cap;

	if (attr->create_flags & ~IB_QP_CREATE_NETDEV_USE)
		return vhfi_because(why, unsupported, "create_flags", attr->create_flags, 0);
	if (attr->qp_type > IB_QPT_UD)
		return vhfi_because(why, unsupported, "qp_type", attr->qp_type, 0);
	if (!attr->srq && !(cap->max_send_wr | cap->max_send_sge | cap->max_recv_wr |
			    cap->max_recv_sge))
		return vhfi_because(why, too_small, "cap.max_send_wr", 0, 1);
	return vhfi_at_most(why, "cap.max_send_wr", cap->max_send_wr, max->max_qp_wr) ?:
	       vhfi_at_most(why, "cap.max_send_sge", cap->max_send_sge, max->max_send_sge) ?:
	       vhfi_at_most(why, "cap.max_inline_data", cap->max_inline_data, VHFI_MAX_INLINE) ?:
	       attr->srq ? 0 :
	       vhfi_at_most(why, "cap.max_recv_wr", cap->max_recv_wr, max->max_qp_wr) ?:
	       vhfi_at_most(why, "cap.max_recv_sge", cap->max_recv_sge, max->max_recv_sge);
}

int vhfi_explain_create_srq(struct vhfi_dev *dev, const struct ib_srq_init_attr *init,
			    struct vhfi_reason *why)
{
	const struct ib_device_attr *max = &dev->rdi.dparms.props;

	if (init->srq_type != IB_SRQT_BASIC)
		return vhfi_because(why, unsupported, "srq_type", init->srq_type, 0);
	return vhfi_within(why, "attr.max_wr", init->attr.max_wr, 1, max->max_srq_wr) ?:
	       vhfi_within(why, "attr.max_sge", init->attr.max_sge, 1, max->max_srq_sge);
}

int vhfi_explain_reg_mr(u64 start, u64 length, u64 iova, int err, struct vhfi_reason *why)
{
	u64 lockable = rlimit(RLIMIT_MEMLOCK);
	u64 locked = atomic64_read(&current->mm->pinned_vm) * PAGE_SIZE;

	if (vhfi_within(why, "length", length, 1, VHFI_MAX_MR_SIZE))
		return VHFI_INVALID;
	if (err == -EFAULT || start + length < start)
		return vhfi_because(why, bad_address, "addr", start, length);
	if (iova + length - 1 < iova)
		return vhfi_at_most(why, "iova", iova, -length);
	if ((err == -EPERM || err == -ENOMEM) && !capable(CAP_IPC_LOCK) &&
	    locked + PAGE_ALIGN(offset_in_page(start) + length) > lockable)
		return vhfi_because(why, memlock, "length", length, lockable);
	return 0;
}
