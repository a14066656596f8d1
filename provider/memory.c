// SPDX-License-Identifier: GPL-2.0
/* Protection domains, and what belongs to one: MRs, windows and address handles. */
#include <string.h>
#include <unistd.h>

#include "vhfi.h"

static struct ibv_pd *vhfi_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;

	if (!pd)
		return NULL;
	return vhfi_created(&vhfi_call_on("alloc_pd", context), pd,
			    ibv_cmd_alloc_pd(context, pd, &cmd, sizeof(cmd), &resp, sizeof(resp)));
}

static int vhfi_dealloc_pd(struct ibv_pd *pd)
{
	return vhfi_destroyed(vhfi_call_on("dealloc_pd", pd->context), "pd", pd,
			      ibv_cmd_dealloc_pd(pd));
}

static struct ibv_mr *vhfi_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				  int access)
{
	struct vhfi_call call = vhfi_call_on("reg_mr", pd->context);
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp;
	struct ibv_reg_mr cmd;
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd, sizeof(cmd), &resp,
			     sizeof(resp));
	if (err && !vhfi_explain_access(access, &call.why) &&
	    ((uintptr_t)addr ^ iova) % sysconf(_SC_PAGESIZE))
		vhfi_because(&call.why, iova_offset, "iova", iova, (uintptr_t)addr);
	return vhfi_created(&call, mr, err);
}

static int vhfi_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr,
			 size_t length, int access)
{
	struct vhfi_call call = vhfi_call_on("rereg_mr", mr->ibv_mr.context);
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;
	int err;

	err = ibv_cmd_rereg_mr(mr, flags, addr, length, (uintptr_t)addr, access, pd, &cmd,
			       sizeof(cmd), &resp, sizeof(resp));
	if (err && (flags & IBV_REREG_MR_CHANGE_ACCESS))
		vhfi_explain_access(access, &call.why);
	return vhfi_finish(&call, err);
}

static int vhfi_dereg_mr(struct verbs_mr *mr)
{
	return vhfi_destroyed(vhfi_call_on("dereg_mr", mr->ibv_mr.context), "mr", mr,
			      ibv_cmd_dereg_mr(mr));
}

static struct ibv_mw *vhfi_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct vhfi_call call = vhfi_call_on("alloc_mw", pd->context);
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp;
	struct ibv_alloc_mw cmd;

	if (!mw)
		return NULL;
	vhfi_within(&call.why, "type", type, IBV_MW_TYPE_1, IBV_MW_TYPE_2);
	return vhfi_created(&call, mw,
			    ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp, sizeof(resp)));
}

static int vhfi_dealloc_mw(struct ibv_mw *mw)
{
	return vhfi_destroyed(vhfi_call_on("dealloc_mw", mw->context), "mw", mw,
			      ibv_cmd_dealloc_mw(mw));
}

/* The kernel's handle only checks the address and counts towards the limit. */
static struct ibv_ah *vhfi_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct vhfi_call call = vhfi_call_on("create_ah", pd->context);
	struct vhfi_ah *ah = calloc(1, sizeof(*ah));
	struct ib_uverbs_create_ah_resp resp;
	int err;

	if (!ah)
		return NULL;
	ah->address = (struct vhfi_wqe_ud) {
		.flow_label = attr->grh.flow_label,
		.dlid = attr->dlid,
		.sl = attr->sl,
		.is_global = attr->is_global,
		.hop_limit = attr->grh.hop_limit,
		.traffic_class = attr->grh.traffic_class,
	};
	memcpy(ah->address.dgid, attr->grh.dgid.raw, sizeof(ah->address.dgid));
	err = ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp, sizeof(resp));
	if (err)
		vhfi_explain_address(attr, &call.why);
	return vhfi_created(&call, ah, err);
}

static int vhfi_destroy_ah(struct ibv_ah *ah)
{
	return vhfi_destroyed(vhfi_call_on("destroy_ah", ah->context), "ah", to_vhfi_ah(ah),
			      ibv_cmd_destroy_ah(ah));
}

const struct verbs_context_ops vhfi_memory_ops = {
	.alloc_mw = vhfi_alloc_mw,
	.alloc_pd = vhfi_alloc_pd,
	.create_ah = vhfi_create_ah,
	.dealloc_mw = vhfi_dealloc_mw,
	.dealloc_pd = vhfi_dealloc_pd,
	.dereg_mr = vhfi_dereg_mr,
	.destroy_ah = vhfi_destroy_ah,
	.reg_mr = vhfi_reg_mr,
	.rereg_mr = vhfi_rereg_mr,
};
