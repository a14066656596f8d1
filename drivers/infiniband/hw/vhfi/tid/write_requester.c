// SPDX-License-Identifier: GPL-2.0
/* TID RDMA WRITE, at the end that has the data.  It sends what it is granted. */
#include "internal.h"
#include "trace_tid.h"

/* Builds the TID_WRITE_REQ for @wqe from @psn on.  Only a retry starts in the middle. */
void vhfi_tid_write_build_request(struct rvt_qp *qp, struct vhfi_tx *tx,
				  const struct rvt_swqe *wqe, u32 psn)
{
	u32 offset = vhfi_wqe_offset(qp, wqe, psn);

	vhfi_tid_to_peer(qp, tx, VHFI_OP_TID_WRITE_REQ, psn);
	*vhfi_tx_push_common(tx, struct vhfi_tid_write_req) = (struct vhfi_tid_write_req) {
		.kdeth = vhfi_make_kdeth(0),
		.reth = vhfi_make_reth(wqe, offset, wqe->length - offset),
		.verbs_qp = cpu_to_be32(qp->remote_qpn),
	};
	trace_vhfi_tid_write_request(qp, wqe);
}

static void vhfi_forget_grant(struct vhfi_outbound_writes *out, unsigned int i)
{
	out->count--;
	memmove(&out->grants[i], &out->grants[i + 1], (out->count - i) * sizeof(out->grants[0]));
}

static u32 vhfi_grant_last_psn(struct rvt_qp *qp, const struct vhfi_grant *grant)
{
	return vhfi_psn_add(grant->psn, vhfi_packets(qp, grant->length) - 1);
}

/* The flow takes data only in order, however the grants arrive. */
static void vhfi_insert_grant(struct rvt_qp *qp, struct vhfi_outbound_writes *out,
			      const struct vhfi_grant *grant)
{
	u32 last_psn = vhfi_grant_last_psn(qp, grant);
	unsigned int i;

	for (i = out->count; i--; )
		if (vhfi_grant_last_psn(qp, &out->grants[i]) == last_psn)
			vhfi_forget_grant(out, i);
	/* The responder never has more grants open, so it must have received the oldest. */
	if (out->count == ARRAY_SIZE(out->grants))
		vhfi_forget_grant(out, 0);

	for (i = out->count++; i && vhfi_psn_diff(out->grants[i - 1].psn, grant->psn) > 0; i--)
		out->grants[i] = out->grants[i - 1];
	out->grants[i] = *grant;
}

/* What is acknowledged is not sent again, since its request may have completed. */
static struct vhfi_grant *vhfi_next_grant(struct rvt_qp *qp, struct vhfi_outbound_writes *out)
{
	while (out->count) {
		struct vhfi_grant *grant = &out->grants[0];

		if (vhfi_psn_diff(vhfi_grant_last_psn(qp, grant), qp->s_last_psn) > 0)
			return grant;
		vhfi_forget_grant(out, 0);
	}
	return NULL;
}

static void vhfi_build_data(struct rvt_qp *qp, struct vhfi_tx *tx, const struct vhfi_grant *grant,
			    bool ends_message)
{
	struct vhfi_tid_packets data = {
		.target = grant->target,
		.psn = grant->psn,
		.opcode = VHFI_OP_TID_WRITE_DATA,
		.last_opcode = ends_message ? VHFI_OP_TID_WRITE_DATA_LAST : VHFI_OP_TID_WRITE_DATA,
		.ends_segment = tx->map.length == grant->length,
	};

	vhfi_tid_build_data(qp, tx, &data);
	if (data.ends_segment)
		tx->work.flags |= VHFI_DESC_LAST_ACK_REQ;
	trace_vhfi_tid_write_send(qp, data.psn, data.target.flow_psn, data.target.slot,
				  tx->map.length);
}

/* Posts the start of @grant in @tx, and takes that off the grant.  Returns zero or an errno. */
static int vhfi_post_granted(struct rvt_qp *qp, struct vhfi_tx *tx, struct vhfi_grant *grant)
{
	struct vhfi_outbound_writes *out = &vhfi_qp(qp)->tid.outbound;
	const struct rvt_swqe *wqe = rvt_get_swqe_ptr(qp, grant->index);
	u32 packets = grant->target.repeat ?: VHFI_TID_DESC_PACKETS;
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	struct vhfi_span span = {
		.sges = wqe->sg_list,
		.offset = vhfi_wqe_offset(qp, wqe, grant->psn),
		.length = min(grant->length, packets << qp->log_pmtu),
	};
	int err;

	err = vhfi_map(&dev->hw.memory, &tx->map, span, qp->pmtu, DMA_TO_DEVICE);
	if (err) {
		vhfi_tx_put(dev, tx);
		return err;
	}
	vhfi_build_data(qp, tx, grant, span.offset + tx->map.length == wqe->length);
	if (grant->target.repeat)
		vhfi_count_add(dev, tid_repeated_packets, vhfi_packets(qp, tx->map.length));

	tx->requester = qp;
	tx->request_index = grant->index;
	tx->repeat = grant->target.repeat;
	(*vhfi_write_descs(out, grant->index))++;
	out->in_device++;

	grant->psn = vhfi_psn_add(grant->psn, rvt_div_mtu(qp, tx->map.length));
	grant->length -= tx->map.length;
	vhfi_target_skip(qp, &grant->target, tx->map.length);
	vhfi_tx_post(qp, tx);
	return 0;
}

static bool vhfi_is_still_to_send(struct rvt_qp *qp, u32 psn)
{
	const struct vhfi_outbound_writes *out = &vhfi_qp(qp)->tid.outbound;
	const struct vhfi_grant *grant;

	for (grant = out->grants; grant < out->grants + out->count; grant++)
		if (vhfi_psn_diff(psn, grant->psn) >= 0 &&
		    vhfi_psn_diff(psn, vhfi_grant_last_psn(qp, grant)) <= 0)
			return true;
	return false;
}

/* All later data waits for these packets, so they do not wait for send space. */
static void vhfi_repeat_data(struct rvt_qp *qp, struct vhfi_grant *grant)
{
	struct vhfi_tx *tx;

	/* A probe's packet would overtake the others of its grant, and make a gap of its own. */
	if (vhfi_is_still_to_send(qp, vhfi_psn_add(grant->psn, grant->target.repeat - 1)))
		return;
	tx = vhfi_tx_get(qp, false);
	vhfi_note_selective_retry(qp, rvt_get_swqe_ptr(qp, grant->index), grant->psn);
	/* The responder asks again for whatever is not sent now. */
	if (tx)
		vhfi_post_granted(qp, tx, grant);
}

/*
 * Takes the grant in a TID_WRITE_RESP whose PSN is outstanding, or returns why not.  @after_gap
 * is cleared for a selective repeat, since the other grants still stand.
 */
enum vhfi_cause vhfi_tid_write_take_grant(struct rvt_qp *qp, const struct vhfi_packet *packet,
					  bool *after_gap)
{
	struct vhfi_outbound_writes *out = &vhfi_qp(qp)->tid.outbound;
	int index = vhfi_find_request(qp, packet->psn, VHFI_WR_TID_WRITE);
	struct vhfi_grant grant = { .psn = packet->psn, .index = index };
	u32 room = vhfi_tid_parse_target(packet, VHFI_TID_MAX_SEGMENT, &grant.target);
	const struct rvt_swqe *wqe;

	if (index < 0)
		return VHFI_CAUSE_response;
	if (!room || room % qp->pmtu)
		return VHFI_CAUSE_bad_response;
	wqe = rvt_get_swqe_ptr(qp, index);
	grant.length = min(room, wqe->length - vhfi_wqe_offset(qp, wqe, grant.psn));
	trace_vhfi_tid_write_granted(qp, grant.psn, grant.target.flow_psn, grant.target.slot,
				     grant.length);

	if (grant.target.repeat) {
		*after_gap = false;
		vhfi_repeat_data(qp, &grant);
		return VHFI_CAUSE_none;
	}
	/* After a gap the responder grants all the later segments again. */
	if (*after_gap)
		out->count = 0;
	vhfi_insert_grant(qp, out, &grant);
	return VHFI_CAUSE_none;
}

/* Posts one descriptor of the first grant.  Returns 1, 0 if it must wait, or an errno. */
int vhfi_tid_write_send_data(struct rvt_qp *qp)
{
	struct vhfi_outbound_writes *out = &vhfi_qp(qp)->tid.outbound;
	struct vhfi_grant *grant = vhfi_next_grant(qp, out);
	struct vhfi_tx *tx = grant ? vhfi_tx_get(qp, true) : NULL;
	int err;

	if (!tx)
		return 0;
	err = vhfi_post_granted(qp, tx, grant);
	if (err)
		return err;
	if (!grant->length)
		vhfi_forget_grant(out, 0);
	return 1;
}

void vhfi_tid_write_send_complete(struct rvt_qp *qp, const struct vhfi_tx *tx)
{
	struct vhfi_outbound_writes *out = &vhfi_qp(qp)->tid.outbound;

	(*vhfi_write_descs(out, tx->request_index))--;
	WRITE_ONCE(out->in_device, out->in_device - 1);
}
