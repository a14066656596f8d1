// SPDX-License-Identifier: GPL-2.0
/*
 * Telling the driver of a refused verb, for its record.
 *
 * The vhfi_explain_*() run once a verb has failed.  They look for what the kernel's core refuses
 * before the driver is called.  If the driver has refused the verb itself, it ignores the report.
 */
#include <stdio.h>
#include <vhfi/wire.h>

#include "vhfi.h"

#define VHFI_MULTICAST_GID	0xff
#define VHFI_ACCESS_FLAGS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
				 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC | \
				 IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB | \
				 IBV_ACCESS_OPTIONAL_RANGE)
#define VHFI_ABSENT_ACCESS	(IBV_ACCESS_ON_DEMAND | IBV_ACCESS_FLUSH_GLOBAL | \
				 IBV_ACCESS_FLUSH_PERSISTENT)

void vhfi_report_refusal(const struct vhfi_call *call, int err)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE, VHFI_METHOD_REFUSED, 2);
	struct vhfi_refusal refusal = {
		.value = call->why.value,
		.limit = call->why.limit,
		.error = err,
		.problem = call->why.problem,
		.next_state = call->next_state <= IBV_QPS_ERR ? call->next_state : 0,
	};
	int saved = errno;

	snprintf(refusal.call, sizeof(refusal.call), "%s", call->name);
	snprintf(refusal.field, sizeof(refusal.field), "%s", call->why.field ?: "none");
	fill_attr_in_ptr(cmd, VHFI_ATTR_REFUSAL, &refusal);
	if (call->qp)
		fill_attr_in_obj(cmd, VHFI_ATTR_REFUSED_QP, call->qp->handle);
	/* The verb's own error is the one that the program needs. */
	execute_ioctl(call->context, cmd);
	errno = saved;
}

int vhfi_explain_port(const char *field, uint8_t port, struct vhfi_reason *why)
{
	if (port == VHFI_PORT_NUM)
		return 0;
	return vhfi_because(why, bad_value, field, port, VHFI_PORT_NUM);
}

int vhfi_explain_address(const struct ibv_ah_attr *attr, struct vhfi_reason *why)
{
	return vhfi_explain_port("ah_attr.port_num", attr->port_num, why) ?:
	       vhfi_at_most(why, "ah_attr.grh.sgid_index", attr->is_global ? attr->grh.sgid_index : 0,
			    0);
}

int vhfi_explain_access(unsigned int access, struct vhfi_reason *why)
{
	if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return vhfi_because(why, no_local_write, "access", access, 0);
	if (access & VHFI_ABSENT_ACCESS)
		return vhfi_because(why, unsupported, "access", access & VHFI_ABSENT_ACCESS, 0);
	return vhfi_only_flags(why, "access", access, VHFI_ACCESS_FLAGS);
}

int vhfi_explain_modify(const struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
			struct vhfi_reason *why)
{
	if (vhfi_only_flags(why, "attr_mask", (unsigned int)mask, 2 * IBV_QP_DEST_QPN - 1) ||
	    ((mask & IBV_QP_PORT) && vhfi_explain_port("port_num", attr->port_num, why)) ||
	    ((mask & IBV_QP_AV) && vhfi_explain_address(&attr->ah_attr, why)) ||
	    ((mask & IBV_QP_STATE) && vhfi_at_most(why, "qp_state", attr->qp_state, IBV_QPS_ERR)) ||
	    ((mask & IBV_QP_CUR_STATE) &&
	     vhfi_at_most(why, "cur_qp_state", attr->cur_qp_state, IBV_QPS_ERR)))
		return EINVAL;
	if ((mask & IBV_QP_ALT_PATH) &&
	    (vhfi_explain_port("alt_port_num", attr->alt_port_num, why) ||
	     vhfi_explain_port("alt_ah_attr.port_num", attr->alt_ah_attr.port_num, why) ||
	     vhfi_explain_address(&attr->alt_ah_attr, why)))
		return EINVAL;
	if ((mask & IBV_QP_QKEY) && (attr->qkey & VHFI_QKEY_CONTROLLED))
		return vhfi_because(why, controlled_qkey, "qkey", attr->qkey, 0);
	/* The core compares the path's port with the one that INIT should have given the QP. */
	if (qp->state == IBV_QPS_RESET && (mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RTR)
		return vhfi_because(why, transition, "qp_state", attr->qp_state, 0);
	return 0;
}

int vhfi_explain_create_qp(const struct ibv_qp_init_attr_ex *attr, struct vhfi_reason *why)
{
	if (attr->qp_type < IBV_QPT_RC)
		return vhfi_because(why, bad_value, "qp_type", attr->qp_type, 0);
	if (attr->qp_type > IBV_QPT_UD)
		return vhfi_because(why, unsupported, "qp_type", attr->qp_type, 0);
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD))
		return vhfi_because(why, bad_value, "comp_mask", attr->comp_mask, 0);
	return 0;
}

int vhfi_explain_group(const struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid,
		       struct vhfi_reason *why)
{
	if (qp->qp_type != IBV_QPT_UD)
		return vhfi_because(why, bad_value, "qp.qp_type", qp->qp_type, 0);
	if (gid->raw[0] != VHFI_MULTICAST_GID)
		return vhfi_because(why, bad_value, "gid", gid->raw[0], 0);
	return vhfi_within(why, "lid", lid, VHFI_LID_MULTICAST_BASE, VHFI_LID_PERMISSIVE - 1);
}
