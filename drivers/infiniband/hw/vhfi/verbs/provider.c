// SPDX-License-Identifier: GPL-2.0
/* What only vhfi's own provider uses: a QP's user ring, and three methods. */
#include <linux/vmalloc.h>

#include "diag/diag.h"
#include "engine/engine.h"
#include "trace_tx.h"
#include "verbs.h"
#include "wq/wq.h"

#define UVERBS_MODULE_NAME vhfi
#include <rdma/uverbs_named_ioctl.h>

static struct vhfi_user_ring *vhfi_ring_of(struct rdma_user_mmap_entry *entry)
{
	return container_of(entry, struct vhfi_user_ring, mmap_entry);
}

/* A mapping has its own references to the pages, so it may outlive the ring. */
void vhfi_free_user_ring(struct rdma_user_mmap_entry *entry)
{
	vfree(vhfi_ring_of(entry)->sq);
	kfree(vhfi_ring_of(entry));
}

/* For a QP that is new.  After a failure the caller destroys it. */
int vhfi_create_user_ring(struct rvt_qp *qp, struct ib_udata *udata)
{
	struct ib_ucontext *context =
		container_of(udata, struct uverbs_attr_bundle, driver_udata)->context;
	u32 data_size = max_t(u32, qp->s_max_sge * sizeof(struct rvt_wqe_sge),
			      ALIGN(vhfi_qp(qp)->max_inline, sizeof(u64)));
	struct vhfi_create_qp_resp resp = {
		.rq_offset = qp->ip ? qp->ip->offset : 0,
		.wqe_size = sizeof(struct vhfi_wqe) + data_size,
		.max_length = vhfi_max_length(qp),
		.opcodes = vhfi_opcodes(qp, false),
	};
	struct vhfi_user_ring *ring;
	size_t size;
	int err;

	ring = kzalloc(struct_size(ring, sges, qp->s_max_sge), GFP_KERNEL);
	if (!ring)
		return -ENOMEM;
	ring->qp = qp;
	ring->wqe_size = resp.wqe_size;
	INIT_LIST_HEAD(&ring->busy);
	size = struct_size(ring->sq, wqes, qp->s_size * ring->wqe_size);
	ring->sq = vmalloc_user(size);
	err = ring->sq ? rdma_user_mmap_entry_insert_range(context, &ring->mmap_entry, size,
							   VHFI_FIRST_RING_PAGE, U32_MAX) : -ENOMEM;
	if (err) {
		vhfi_free_user_ring(&ring->mmap_entry);
		return err;
	}

	vhfi_qp(qp)->ring = ring;
	resp.sq_offset = rdma_user_mmap_get_offset(&ring->mmap_entry);
	return ib_copy_to_udata(udata, &resp, sizeof(resp));
}

void vhfi_destroy_user_ring(struct rvt_qp *qp)
{
	if (vhfi_qp(qp)->ring)
		rdma_user_mmap_entry_remove(&vhfi_qp(qp)->ring->mmap_entry);
}

int vhfi_mmap_user_ring(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, vma);
	int err;

	if (!entry)
		return -EINVAL;
	err = remap_vmalloc_range(vma, vhfi_ring_of(entry)->sq, 0);
	rdma_user_mmap_entry_put(entry);
	return err;
}

static int UVERBS_HANDLER(VHFI_METHOD_QP_DOORBELL)(struct uverbs_attr_bundle *attrs)
{
	struct rvt_qp *qp = ibqp_to_rvtqp(uverbs_attr_get_obj(attrs, VHFI_ATTR_QP_HANDLE));

	vhfi_count(vhfi_qp_dev(qp), doorbells);
	trace_vhfi_ring_doorbell(qp);
	vhfi_qp_run(qp);
	return 0;
}

static int UVERBS_HANDLER(VHFI_METHOD_QP_OVERRUN)(struct uverbs_attr_bundle *attrs)
{
	struct rvt_qp *qp = ibqp_to_rvtqp(uverbs_attr_get_obj(attrs, VHFI_ATTR_QP_HANDLE));
	u32 signaled;
	int err;

	err = uverbs_copy_from(&signaled, attrs, VHFI_ATTR_QP_SIGNALED);
	if (err)
		return err;
	spin_lock_irq(&qp->s_hlock);
	err = vhfi_report_overrun(qp, signaled ? VHFI_CAUSE_sq_unpolled : VHFI_CAUSE_sq_unsignaled);
	spin_unlock_irq(&qp->s_hlock);
	return err;
}

static int UVERBS_HANDLER(VHFI_METHOD_REFUSED)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, VHFI_ATTR_REFUSED_QP);
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);
	struct vhfi_refusal refusal;

	if (IS_ERR(context))
		return PTR_ERR(context);
	return uverbs_copy_from(&refusal, attrs, VHFI_ATTR_REFUSAL) ?:
	       vhfi_refused_in_provider(vhfi_from_ibdev(context->device),
					vhfi_context(context)->process,
					IS_ERR(ibqp) ? NULL : ibqp_to_rvtqp(ibqp), &refusal);
}

DECLARE_UVERBS_NAMED_METHOD(VHFI_METHOD_QP_DOORBELL,
			    UVERBS_ATTR_IDR(VHFI_ATTR_QP_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(VHFI_METHOD_QP_OVERRUN,
			    UVERBS_ATTR_IDR(VHFI_ATTR_QP_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_IN(VHFI_ATTR_QP_SIGNALED, UVERBS_ATTR_TYPE(u32),
					       UA_MANDATORY));

ADD_UVERBS_METHODS(vhfi_qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(VHFI_METHOD_QP_DOORBELL),
		   &UVERBS_METHOD(VHFI_METHOD_QP_OVERRUN));

DECLARE_UVERBS_NAMED_METHOD(VHFI_METHOD_REFUSED,
			    UVERBS_ATTR_PTR_IN(VHFI_ATTR_REFUSAL,
					       UVERBS_ATTR_TYPE(struct vhfi_refusal), UA_MANDATORY),
			    UVERBS_ATTR_IDR(VHFI_ATTR_REFUSED_QP, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_OPTIONAL));

ADD_UVERBS_METHODS(vhfi_device_methods, UVERBS_OBJECT_DEVICE, &UVERBS_METHOD(VHFI_METHOD_REFUSED));

const struct uapi_definition vhfi_uapi_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &vhfi_device_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &vhfi_qp_methods),
	{ }
};
