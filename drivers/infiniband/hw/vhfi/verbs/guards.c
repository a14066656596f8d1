// SPDX-License-Identifier: GPL-2.0
/* Wrappers for the verbs that rdmavt gets wrong, or refuses without a reason. */
#include "engine/engine.h"
#include "verbs.h"
#include "wq/wq.h"

static int vhfi_build_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibqp->device);
	struct rvt_qp *qp = ibqp_to_rvtqp(ibqp);
	u64 offset = 0;
	int err;

	/*
	 * rdmavt frees a user receive queue twice if this copy fails, so test it first.  Another
	 * thread can still unmap the buffer in between.
	 */
	if (udata && udata->outlen >= sizeof(offset) &&
	    ib_copy_to_udata(udata, &offset, sizeof(offset)))
		return -EFAULT;
	/* The send WQE names inline data by an SGE, though vhfi's provider posts none for it. */
	if (attr->cap.max_inline_data && !attr->cap.max_send_sge)
		attr->cap.max_send_sge = 1;
	err = dev->rvt.create_qp(ibqp, attr, udata);
	if (err)
		return err;
	/* rdmavt has no inline data, and reports a capacity of zero here and in a query. */
	attr->cap.max_inline_data = vhfi_qp(qp)->max_inline;

	if (udata && udata->outlen >= sizeof(struct vhfi_create_qp_resp))
		err = vhfi_create_user_ring(qp, udata);
	if (err)
		dev->rvt.destroy_qp(ibqp, udata);
	return err;
}

static int vhfi_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			  struct ib_udata *udata)
{
	struct vhfi_call call = vhfi_call(ibqp->device, udata, "create_qp");
	int err = vhfi_build_qp(ibqp, attr, udata);
	struct vhfi_reason why = { };

	if (err) {
		vhfi_explain_create_qp(call.dev, attr, &why);
	} else {
		struct vhfi_qp *priv = vhfi_qp(ibqp_to_rvtqp(ibqp));

		priv->process = call.process;
		vhfi_own(call.dev, &priv->owned, &call.process->qps);
	}
	return vhfi_created(call, err, &why);
}

static int vhfi_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	/* The core undoes a creation that it could not finish with a udata that has no bundle. */
	vhfi_disown(ibqp->device, ibqp->res.valid ? udata : NULL, VHFI_OBJECT_QP,
		    &vhfi_qp(ibqp_to_rvtqp(ibqp))->owned);
	return vhfi_from_ibdev(ibqp->device)->rvt.destroy_qp(ibqp, udata);
}

static void vhfi_refuse_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr, int mask, int err)
{
	struct vhfi_call call = vhfi_qp_call(qp, "modify_qp");
	struct vhfi_reason why = { };

	call.next_state = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	vhfi_explain_modify(qp, attr, mask, &why);
	vhfi_refuse_verb(call, err, &why);
}

/* A modify or a query comes after the requests that the program has posted. */
static void vhfi_take_posted(struct rvt_qp *qp)
{
	u32 runs = DIV_ROUND_UP(qp->s_size, VHFI_RING_BUDGET);

	while (runs-- && vhfi_user_ring_waiting(qp))
		vhfi_qp_run(qp);
}

/* A reset drops the QP's locks, and a second modify could then hash the QP twice. */
static int vhfi_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	struct vhfi_qp *priv = vhfi_qp(ibqp_to_rvtqp(ibqp));
	int err;

	mutex_lock(&priv->mutex);
	vhfi_take_posted(priv->qp);
	err = priv->dev->rvt.modify_qp(ibqp, attr, mask, udata);
	if (err)
		vhfi_refuse_modify(priv->qp, attr, mask, err);
	mutex_unlock(&priv->mutex);
	return err;
}

static int vhfi_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init_attr)
{
	struct vhfi_qp *priv = vhfi_qp(ibqp_to_rvtqp(ibqp));
	int err;

	vhfi_take_posted(priv->qp);
	err = priv->dev->rvt.query_qp(ibqp, attr, mask, init_attr);
	attr->cap.max_inline_data = priv->max_inline;
	init_attr->cap = attr->cap;
	return err;
}

/*
 * rdmavt's mapping points to the context and the device, which a removal frees while the
 * program runs on.  It needs neither, because it has its own references to the ring's pages.
 */
static int vhfi_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	const struct vm_operations_struct *core_ops = vma->vm_ops;
	int err;

	if (vma->vm_pgoff == VHFI_BUSY_POLL_OFFSET >> PAGE_SHIFT)
		return vhfi_mmap_busy_poll(context, vma);
	if (vma->vm_pgoff >= VHFI_FIRST_RING_PAGE)
		return vhfi_mmap_user_ring(context, vma);
	err = vhfi_from_ibdev(context->device)->rvt.mmap(context, vma);
	if (err)
		return err;
	vma->vm_ops->close(vma);
	/* The core's operations do nothing to a mapping that has no private data. */
	vma->vm_ops = core_ops;
	vma->vm_private_data = NULL;
	return 0;
}

/* Only ibv_modify_srq() arms the limit, but rdmavt takes it from the creation too. */
static int vhfi_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *attr,
			   struct ib_udata *udata)
{
	struct vhfi_call call = vhfi_call(ibsrq->device, udata, "create_srq");
	struct vhfi_reason why = { };
	int err;

	attr->attr.srq_limit = 0;
	err = call.dev->rvt.create_srq(ibsrq, attr, udata);
	if (err)
		vhfi_explain_create_srq(call.dev, attr, &why);
	return vhfi_created(call, err, &why);
}

static int vhfi_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	vhfi_disown(ibsrq->device, udata, VHFI_OBJECT_SRQ, NULL);
	return vhfi_from_ibdev(ibsrq->device)->rvt.destroy_srq(ibsrq, udata);
}

/* Under both locks of @srq.  Copy whole entries, because num_sge comes from user space. */
static int vhfi_copy_receives(struct rvt_srq *spare, struct rvt_srq *srq, struct vhfi_reason *why)
{
	size_t entry_size = struct_size(spare->rq.kwq->curr_wq, sg_list, srq->rq.max_sge);
	u32 head = RDMA_READ_UAPI_ATOMIC(srq->rq.wq->head);
	u32 tail = RDMA_READ_UAPI_ATOMIC(srq->rq.wq->tail);
	u32 count, i;

	if (head >= srq->rq.size || tail >= srq->rq.size)
		return -EINVAL;
	count = rvt_get_rq_count(&srq->rq, head, tail);
	if (count >= spare->rq.size)
		return -vhfi_because(why, too_small, "attr.max_wr", spare->rq.size - 1, count);

	for (i = 0; i < count; i++)
		memcpy(rvt_get_rwqe_ptr(&spare->rq, i),
		       rvt_get_rwqe_ptr(&srq->rq, (tail + i) % srq->rq.size), entry_size);
	RDMA_WRITE_UAPI_ATOMIC(spare->rq.wq->head, count);
	RDMA_WRITE_UAPI_ATOMIC(spare->rq.wq->tail, 0);
	return count;
}

/* Under both locks of @srq. */
static int vhfi_swap_rings(struct rvt_srq *spare, struct rvt_srq *srq, struct ib_srq_attr *attr,
			   enum ib_srq_attr_mask mask, struct vhfi_reason *why)
{
	u32 limit = mask & IB_SRQ_LIMIT ? attr->srq_limit : srq->limit;
	int count;

	if (vhfi_at_most(why, "attr.srq_limit", limit, attr->max_wr))
		return -EINVAL;
	count = vhfi_copy_receives(spare, srq, why);
	if (count < 0)
		return count;

	swap(srq->ip, spare->ip);
	swap(srq->rq.wq, spare->rq.wq);
	swap(srq->rq.size, spare->rq.size);
	swap(srq->rq.kwq->curr_wq, spare->rq.kwq->curr_wq);
	/* A post through the kernel writes the entry at this index unchecked. */
	srq->rq.kwq->head = 0;
	srq->limit = limit;
	return 0;
}

/*
 * rdmavt's resize replaces the structure that holds the queue's locks.  It then releases a
 * different lock from the one that it took, and anyone spinning on the old lock spins for
 * ever.  Here the locks stay, and the SRQ swaps rings with a temporary SRQ.
 */
static int vhfi_resize_srq(struct rvt_srq *srq, struct ib_srq_attr *attr,
			   enum ib_srq_attr_mask mask, struct ib_udata *udata,
			   struct vhfi_reason *why)
{
	struct ib_srq_init_attr spare_attr = {
		.srq_type = IB_SRQT_BASIC,
		.attr = { .max_wr = attr->max_wr, .max_sge = srq->rq.max_sge },
	};
	struct vhfi_dev *dev = vhfi_from_ibdev(srq->ibsrq.device);
	struct rvt_srq spare = { .ibsrq.device = srq->ibsrq.device };
	struct rvt_krwq *locks = srq->rq.kwq;
	u64 answer;
	int err;

	/* The input is the user address that receives the new ring's mmap() offset. */
	if (udata->inlen < sizeof(answer))
		return -EINVAL;
	if (ib_copy_from_udata(&answer, udata, sizeof(answer)))
		return -EFAULT;
	udata->outbuf = u64_to_user_ptr(answer);
	udata->outlen = sizeof(answer);

	err = dev->rvt.create_srq(&spare.ibsrq, &spare_attr, udata);
	if (err) {
		vhfi_explain_create_srq(dev, &spare_attr, why);
		return err;
	}

	spin_lock_irq(&locks->p_lock);
	spin_lock(&locks->c_lock);
	err = vhfi_swap_rings(&spare, srq, attr, mask, why);
	spin_unlock(&locks->c_lock);
	spin_unlock_irq(&locks->p_lock);

	dev->rvt.destroy_srq(&spare.ibsrq, udata);
	return err;
}

static int vhfi_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			   enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct vhfi_call call = vhfi_call(ibsrq->device, udata, "modify_srq");
	struct rvt_srq *srq = ibsrq_to_rvtsrq(ibsrq);
	struct vhfi_reason why = { };
	int err;

	if (vhfi_only_flags(&why, "srq_attr_mask", mask, IB_SRQ_MAX_WR | IB_SRQ_LIMIT)) {
		err = -EINVAL;
	} else if (!(mask & IB_SRQ_MAX_WR)) {
		err = call.dev->rvt.modify_srq(ibsrq, attr, mask, udata);
		if (err)
			vhfi_at_most(&why, "attr.srq_limit", attr->srq_limit, srq->rq.size - 1);
	} else if (udata && srq->ip) {
		err = vhfi_resize_srq(srq, attr, mask, udata, &why);
	} else {
		/* The ring of a kernel SRQ is in one allocation with its locks. */
		vhfi_because(&why, unsupported, "srq_attr_mask", mask, 0);
		err = -EOPNOTSUPP;
	}
	return err ? vhfi_refuse_verb(call, err, &why) : 0;
}

static int vhfi_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct vhfi_call call = vhfi_call(ibah->device, udata, "create_ah");
	int err = call.dev->rvt.create_ah(ibah, init, udata);
	struct vhfi_reason why = { };

	if (!err)
		return 0;
	vhfi_explain_address(init->ah_attr, &why);
	return vhfi_refuse_verb(call, err, &why);
}

void vhfi_guard_verbs(struct ib_device *ibdev)
{
	ibdev->ops.create_qp = vhfi_create_qp;
	ibdev->ops.destroy_qp = vhfi_destroy_qp;
	ibdev->ops.modify_qp = vhfi_modify_qp;
	ibdev->ops.query_qp = vhfi_query_qp;
	ibdev->ops.mmap = vhfi_mmap;
	ibdev->ops.create_srq = vhfi_create_srq;
	ibdev->ops.destroy_srq = vhfi_destroy_srq;
	ibdev->ops.modify_srq = vhfi_modify_srq;
	ibdev->ops.create_ah = vhfi_create_ah;
	ibdev->ops.create_user_ah = vhfi_create_ah;
}
