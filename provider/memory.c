// SPDX-License-Identifier: GPL-2.0
/* Protection domains, and what belongs to one: MRs, windows and address handles. */
#include <string.h>

#include "vhfi.h"

static struct ibv_pd *vhfi_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;

	if (!pd)
		return NULL;
	return vhfi_created(pd, ibv_cmd_alloc_pd(context, pd, &cmd, sizeof(cmd), &resp,
						 sizeof(resp)));
}

static int vhfi_dealloc_pd(struct ibv_pd *pd)
{
	return vhfi_destroyed(pd, ibv_cmd_dealloc_pd(pd));
}

static struct ibv_mr *vhfi_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				  int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp;
	struct ibv_reg_mr cmd;

	if (!mr)
		return NULL;
	return vhfi_created(mr, ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd,
					       sizeof(cmd), &resp, sizeof(resp)));
}

static int vhfi_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr,
			 size_t length, int access)
{
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;

	return ibv_cmd_rereg_mr(mr, flags, addr, length, (uintptr_t)addr, access, pd, &cmd,
				sizeof(cmd), &resp, sizeof(resp));
}

static int vhfi_dereg_mr(struct verbs_mr *mr)
{
	return vhfi_destroyed(mr, ibv_cmd_dereg_mr(mr));
}

static struct ibv_mw *vhfi_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp;
	struct ibv_alloc_mw cmd;

	if (!mw)
		return NULL;
	return vhfi_created(mw, ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp,
						 sizeof(resp)));
}

static int vhfi_dealloc_mw(struct ibv_mw *mw)
{
	return vhfi_destroyed(mw, ibv_cmd_dealloc_mw(mw));
}

/* The kernel's handle only checks the address and counts towards the limit. */
static struct ibv_ah *vhfi_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct vhfi_ah *ah = calloc(1, sizeof(*ah));
	struct ib_uverbs_create_ah_resp resp;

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
	return vhfi_created(ah, ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp, sizeof(resp)));
}

static int vhfi_destroy_ah(struct ibv_ah *ah)
{
	return vhfi_destroyed(to_vhfi_ah(ah), ibv_cmd_destroy_ah(ah));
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
