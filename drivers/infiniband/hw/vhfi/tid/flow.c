// SPDX-License-Identifier: GPL-2.0
/*
 * Allocating, waiting for and freeing the flows and slots of segments.
 *
 * A QP keeps its flow while it has segments outstanding, or waits only for a slot or a
 * descriptor.  A flow's generation advances each time that it is freed, so that the device
 * drops a late packet for the previous owner.
 */
#include "internal.h"
#include "trace_tid.h"

/* A QP's two flows wait independently, so each has flags of its own. */
static u32 vhfi_sleep_flag(const struct vhfi_flow *flow)
{
	return flow->for_writes ? VHFI_S_WAIT_GRANT_SPACE : VHFI_S_WAIT_TID_SPACE;
}

static u32 vhfi_flow_wait_flag(const struct vhfi_flow *flow)
{
	return flow->for_writes ? VHFI_PS_WAIT_GRANT_FLOW : VHFI_PS_WAIT_FLOW;
}

static u32 vhfi_slot_wait_flag(const struct vhfi_flow *flow)
{
	return flow->for_writes ? VHFI_PS_WAIT_GRANT_SLOT : VHFI_PS_WAIT_SLOT;
}

static void vhfi_end_wait(struct rvt_qp *qp, const struct vhfi_flow *flow, u32 wait_flag)
{
	if (!(vhfi_qp(qp)->flags & wait_flag))
		return;
	vhfi_qp_wake(qp, vhfi_sleep_flag(flow));
	vhfi_qp(qp)->flags &= ~wait_flag;
}

/* Returns whether the wait is a new one. */
static bool vhfi_begin_wait(struct rvt_qp *qp, const struct vhfi_flow *flow, u32 wait_flag)
{
	if (vhfi_qp(qp)->flags & wait_flag)
		return false;
	vhfi_qp(qp)->flags |= wait_flag;
	vhfi_qp_sleep(qp, vhfi_sleep_flag(flow));
	return true;
}

/* Returns a slot, or a negative number after putting the QP on the wait list. */
static int vhfi_slot_take(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	int slot = vhfi_pool_take(&vhfi_qp_dev(qp)->tid.slots, &flow->slot_waiter, 0);

	if (slot >= 0)
		vhfi_end_wait(qp, flow, vhfi_slot_wait_flag(flow));
	else if (vhfi_begin_wait(qp, flow, vhfi_slot_wait_flag(flow)))
		vhfi_count(vhfi_qp_dev(qp), tid_slot_waits);
	return slot;
}

static bool vhfi_flow_take(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	struct vhfi_tid_resources *resources = &vhfi_qp_dev(qp)->tid;
	int index = vhfi_pool_take(&resources->flows, &flow->flow_waiter, flow->index);

	if (index < 0) {
		if (vhfi_begin_wait(qp, flow, vhfi_flow_wait_flag(flow)))
			vhfi_count(vhfi_qp_dev(qp), tid_flow_waits);
		return false;
	}
	vhfi_end_wait(qp, flow, vhfi_flow_wait_flag(flow));
	flow->held = true;
	flow->index = index;
	flow->first_psn = vhfi_flow_psn(resources->generations[index], 0);
	flow->next_psn = flow->first_psn;
	vhfi_trace_flow(flow, flow_alloc, qp, qp->s_psn, flow->index, flow->next_psn);
	return true;
}

static void vhfi_flow_free(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	struct vhfi_tid_resources *resources = &vhfi_qp_dev(qp)->tid;
	u32 generation = vhfi_flow_generation(flow->next_psn);

	vhfi_trace_flow(flow, flow_free, qp, qp->s_last_psn, flow->index, flow->next_psn);
	resources->generations[flow->index] = (generation + 1) % VHFI_FLOW_GEN_IDLE;
	flow->held = false;
	vhfi_pool_put(&resources->flows, flow->index);
}

/*
 * A segment that would overflow the flow's sequence number is a sync point, as in hfi1.
 * The flow drains and is freed, which also stops a busy QP from keeping it while others
 * wait.  If none does, a flow that has selective repeat runs on into the next generation.
 */
static bool vhfi_flow_must_sync(struct rvt_qp *qp, const struct vhfi_flow *flow, u32 packets)
{
	return flow->held && vhfi_flow_seq(flow->next_psn) + packets > VHFI_FLOW_SEQ_LIMIT &&
	       (!vhfi_qp(qp)->tid.opfn.selective ||
		vhfi_pool_has_waiters(&vhfi_qp_dev(qp)->tid.flows) ||
		vhfi_flow_generation(flow->next_psn) + 1 == VHFI_FLOW_GEN_IDLE);
}

static bool vhfi_flow_make_room(struct rvt_qp *qp, struct vhfi_flow *flow, u32 packets)
{
	bool sync = vhfi_flow_must_sync(qp, flow, packets);

	/* The device's reorder buffer tells packets apart by their sequence numbers. */
	if (flow->count && (sync || flow->next_psn + packets - vhfi_segment_at(flow, 0)->flow_psn >
				    VHFI_FLOW_SEQ_LIMIT)) {
		if (!flow->for_writes)
			vhfi_qp(qp)->flags |= sync ? VHFI_PS_WAIT_SYNC : VHFI_PS_WAIT_WINDOW;
		return false;
	}
	if (sync) {
		vhfi_trace_flow(flow, sync, qp, qp->s_psn, flow->index, flow->next_psn);
		vhfi_flow_free(qp, flow);
	}
	return flow->held || vhfi_flow_take(qp, flow);
}

/*
 * Makes a segment of @span, or of as much of it as one slot can map.  Returns NULL if the
 * QP has to wait.
 */
struct vhfi_segment *vhfi_segment_create(struct rvt_qp *qp, struct vhfi_flow *flow, u32 psn,
					 struct vhfi_span span)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	struct vhfi_segment *segment;
	int slot = -1;
	int err;

	if (vhfi_flow_make_room(qp, flow, vhfi_packets(qp, span.length)))
		slot = vhfi_slot_take(qp, flow);
	if (slot < 0) {
		flow->blocked = true;
		return NULL;
	}
	err = vhfi_map(&dev->hw.memory, &dev->tid.maps[slot], span, qp->pmtu, DMA_FROM_DEVICE);
	if (err) {
		vhfi_pool_put(&dev->tid.slots, slot);
		return ERR_PTR(err);
	}

	segment = vhfi_segment_at(flow, flow->count++);
	*segment = (struct vhfi_segment) {
		.psn = psn,
		.flow_psn = flow->next_psn,
		.length = dev->tid.maps[slot].length,
		.slot = slot,
	};
	flow->next_psn += vhfi_packets(qp, segment->length);
	return segment;
}

/* The slot goes through the send ring, so it is ready before the request leaves. */
bool vhfi_segment_program(struct rvt_qp *qp, struct vhfi_flow *flow,
			  struct vhfi_segment *segment)
{
	struct vhfi_tx *tx = vhfi_tx_get(qp, false);

	if (!tx)
		return false;
	if (segment->flow_psn == flow->first_psn)
		tx->work.flags |= VHFI_DESC_FLOW_START;
	if (vhfi_qp(qp)->tid.opfn.selective)
		tx->work.flags |= VHFI_DESC_SELECTIVE;
	if (flow->lossy_until && time_is_after_jiffies64(flow->lossy_until))
		tx->work.flags |= VHFI_DESC_PROBE;
	tx->work.slot = (struct vhfi_desc_slot) {
		.flow_psn = cpu_to_le32(segment->flow_psn),
		.tag = cpu_to_le32(qp->ibqp.qp_num),
		.slot = cpu_to_le16(segment->slot),
		.peer_lid = cpu_to_le16(rdma_ah_get_dlid(&qp->remote_ah_attr)),
		.mtu = cpu_to_le16(qp->pmtu),
		.flow = flow->index,
	};
	vhfi_tx_post_slot(qp, tx, &vhfi_qp_dev(qp)->tid.maps[segment->slot]);
	segment->programmed = true;
	return true;
}

/* Frees the oldest segment, whose slot the device has finished with. */
void vhfi_segment_free(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	u16 slot = vhfi_segment_at(flow, 0)->slot;

	if (flow->for_writes)
		vhfi_write_slot_remove(&dev->tid, slot);
	vhfi_unmap(&dev->hw.memory, &dev->tid.maps[slot]);
	vhfi_pool_put(&dev->tid.slots, slot);
	flow->oldest = (flow->oldest + 1) % ARRAY_SIZE(flow->segments);
	flow->count--;
}

static void vhfi_stop_waiting(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	struct vhfi_qp *priv = qp->priv;

	if (priv->flags & vhfi_flow_wait_flag(flow))
		vhfi_pool_cancel(&priv->dev->tid.flows, &flow->flow_waiter);
	if (priv->flags & vhfi_slot_wait_flag(flow))
		vhfi_pool_cancel(&priv->dev->tid.slots, &flow->slot_waiter);
	vhfi_end_wait(qp, flow, vhfi_flow_wait_flag(flow) | vhfi_slot_wait_flag(flow));
}

void vhfi_flow_release_unused(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	if (flow->blocked) {
		flow->blocked = false;
		return;
	}
	vhfi_stop_waiting(qp, flow);
	if (flow->held && !flow->count)
		vhfi_flow_free(qp, flow);
}

/* On return the flow holds nothing, and the device writes to none of its memory. */
void vhfi_flow_stop(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	vhfi_stop_waiting(qp, flow);
	if (flow->count)
		vhfi_hw_revoke_flow(&vhfi_qp_dev(qp)->hw, flow->index);
	while (flow->count)
		vhfi_segment_free(qp, flow);
	if (flow->held)
		vhfi_flow_free(qp, flow);
}
