// SPDX-License-Identifier: GPL-2.0
/* TID RDMA READ, at the end that has the data.  It uses no flow or slot of its own. */
#include "internal.h"
#include "trace_tid.h"

/* Returns the request's RETH, or NULL if the request is not valid. */
const struct vhfi_reth *vhfi_tid_read_parse(struct rvt_qp *qp, const struct vhfi_packet *packet,
					    struct vhfi_tid_target *target, bool *ends_message)
{
	const struct vhfi_tid_read_req *request = packet->extended;
	u32 room = vhfi_tid_parse_target(packet, vhfi_opfn_own_segment(qp), target);
	u32 length = be32_to_cpu(request->reth.length);

	*ends_message = be32_to_cpu(request->flow_qp) & VHFI_TID_LAST_SEGMENT;
	return length && length <= room ? &request->reth : NULL;
}

/* Whether a valid request of any kind is for a selective repeat. */
bool vhfi_tid_read_is_selective(const struct vhfi_packet *packet)
{
	return packet->opcode == VHFI_OP_TID_READ_REQ &&
	       (le32_to_cpup(packet->payload) & VHFI_TID_ENTRY_REPEAT);
}

void vhfi_tid_read_accepted(struct rvt_qp *qp, u32 psn, const struct vhfi_tid_target *target,
			    u32 length)
{
	vhfi_count(vhfi_qp_dev(qp), tid_segments_served);
	trace_vhfi_tid_read_accept(qp, psn, target->flow_psn, target->slot, length);
}

/* Builds the header for the data in @tx, which starts @offset bytes into the request. */
void vhfi_tid_read_build_response(struct rvt_qp *qp, struct vhfi_tx *tx,
				  const struct vhfi_tid_target *target, u32 offset,
				  u32 psn, bool ends)
{
	struct vhfi_tid_packets data = {
		.target = *target,
		.psn = psn,
		.opcode = VHFI_OP_TID_READ_RESP,
		.last_opcode = VHFI_OP_TID_READ_RESP,
		.ends_segment = ends,
	};

	vhfi_target_skip(qp, &data.target, offset);
	vhfi_tid_build_data(qp, tx, &data)->aeth = rvt_compute_aeth(qp);
	trace_vhfi_tid_read_respond(qp, psn, data.target.flow_psn, target->slot, tx->map.length);
}
