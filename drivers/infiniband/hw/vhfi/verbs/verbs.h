/* SPDX-License-Identifier: GPL-2.0 */
/* What ib_core and rdmavt call. */
#ifndef VHFI_VERBS_H
#define VHFI_VERBS_H

#include <rdma/uverbs_ioctl.h>

#include "diag/diag.h"

/* An SGE's place in its MR is a 16-bit block number, and an MR may start within a page. */
#define VHFI_MAX_MR_SIZE	(((u64)U16_MAX + 1) * RVT_SEGSZ * PAGE_SIZE - PAGE_SIZE)

/* The mmap() offsets of user rings start above rdmavt's, which have 32 bits. */
#define VHFI_FIRST_RING_PAGE	(BIT_ULL(32) >> PAGE_SHIFT)

struct vhfi_context {
	struct ib_ucontext ibucontext;	/* all that rdmavt's own context has */
	struct vhfi_process *process;
};

static inline struct vhfi_context *vhfi_context(struct ib_ucontext *context)
{
	return container_of(context, struct vhfi_context, ibucontext);
}

/* process.c */
void vhfi_processes_init(struct vhfi_processes *all);
void vhfi_processes_free(struct vhfi_processes *all);
int vhfi_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata);
void vhfi_dealloc_ucontext(struct ib_ucontext *context);
struct vhfi_call vhfi_call(struct ib_device *ibdev, struct ib_udata *udata, const char *name);
int vhfi_created(struct vhfi_call call, int err, const struct vhfi_reason *why);
void vhfi_own(struct vhfi_dev *dev, struct list_head *link, struct list_head *list);
void vhfi_disown(struct ib_device *ibdev, struct ib_udata *udata, enum vhfi_object_kind kind,
		 struct list_head *link);

/* process_show.c */
void vhfi_processes_debugfs_add(struct vhfi_dev *dev);

/* arguments.c */
int vhfi_check_address(const struct rdma_ah_attr *attr, struct vhfi_reason *why);
int vhfi_check_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr, int mask,
		      struct vhfi_reason *why);
int vhfi_explain_address(const struct rdma_ah_attr *attr, struct vhfi_reason *why);
int vhfi_explain_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr, int mask,
			struct vhfi_reason *why);
int vhfi_explain_create_qp(struct vhfi_dev *dev, const struct ib_qp_init_attr *attr,
			   struct vhfi_reason *why);
int vhfi_explain_create_srq(struct vhfi_dev *dev, const struct ib_srq_init_attr *init,
			    struct vhfi_reason *why);
int vhfi_explain_reg_mr(u64 start, u64 length, u64 iova, int err, struct vhfi_reason *why);

int vhfi_verbs_register(struct vhfi_dev *dev);
void vhfi_verbs_unregister(struct vhfi_dev *dev);

void vhfi_qp_set_hooks(struct rvt_driver_provided *driver);
int vhfi_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr);
int vhfi_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr);

extern const struct uapi_definition vhfi_uapi_defs[];

int vhfi_create_user_ring(struct rvt_qp *qp, struct ib_udata *udata);
void vhfi_destroy_user_ring(struct rvt_qp *qp);
int vhfi_mmap_busy_poll(struct ib_ucontext *context, struct vm_area_struct *vma);
void vhfi_revoke_busy_poll(struct vhfi_dev *dev);
int vhfi_mmap_user_ring(struct ib_ucontext *context, struct vm_area_struct *vma);
void vhfi_free_user_ring(struct rdma_user_mmap_entry *entry);

int vhfi_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata);
int vhfi_dealloc_mw(struct ib_mw *ibmw);
struct ib_mr *vhfi_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				 int access, struct ib_pd *pd, struct ib_udata *udata);

void vhfi_pd_wrap_verbs(struct ib_device *ibdev);
void vhfi_mr_wrap_verbs(struct ib_device *ibdev);
void vhfi_cq_wrap_verbs(struct ib_device *ibdev);
void vhfi_guard_verbs(struct ib_device *ibdev);

#endif /* VHFI_VERBS_H */
