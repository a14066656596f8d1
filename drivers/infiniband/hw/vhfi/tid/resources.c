// SPDX-License-Identifier: GPL-2.0
/*
 * Flows and slots: taking them for a segment, sleeping for them, giving them back.
 *
 * A QP keeps its flow while it has segments outstanding or is only short of a
 * slot or a descriptor.  Each time a flow is freed its generation advances, so
 * that a stray packet of one owner means nothing to the next.
 */
#include <linux/random.h>
#include <linux/seq_file.h>

#include "internal.h"
#include "trace_tid.h"

int vhfi_tid_resources_init(struct vhfi_tid_resources *resources)
{
	unsigned int i;

	vhfi_pool_init(&resources->flows, VHFI_FLOWS);
	vhfi_pool_init(&resources->slots, VHFI_SLOTS);
	spin_lock_init(&resources->exposure_lock);
	for (i = 0; i < VHFI_FLOWS; i++)
		resources->generations[i] = get_random_u32() % VHFI_FLOW_GEN_IDLE;
	resources->maps = kvcalloc(VHFI_SLOTS, sizeof(*resources->maps), GFP_KERNEL);
	return resources->maps ? 0 : -ENOMEM;
}

void vhfi_tid_resources_free(struct vhfi_tid_resources *resources)
{
	kvfree(resources->maps);
}

void vhfi_tid_qp_init(struct vhfi_tid_qp *tid, struct rvt_qp *qp)
{
	memset(tid, 0, sizeof(*tid));
	vhfi_claim_init(&tid->read.flow_claim, qp);
	vhfi_claim_init(&tid->read.slot_claim, qp);
	vhfi_claim_init(&tid->inbound.flow.flow_claim, qp);
	vhfi_claim_init(&tid->inbound.flow.slot_claim, qp);
	tid->inbound.flow.for_writes = true;
}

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

/* Returns an index, or a negative number with the QP asleep for one. */
static int vhfi_slot_take(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	int slot = vhfi_pool_take(&vhfi_qp_dev(qp)->tid.slots, &flow->slot_claim, 0);

	if (slot >= 0)
		vhfi_end_wait(qp, flow, vhfi_slot_wait_flag(flow));
	else if (vhfi_begin_wait(qp, flow, vhfi_slot_wait_flag(flow)))
		vhfi_count(vhfi_qp_dev(qp), tid_slot_waits);
	return slot;
}

static bool vhfi_flow_take(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	struct vhfi_tid_resources *resources = &vhfi_qp_dev(qp)->tid;
	int index = vhfi_pool_take(&resources->flows, &flow->flow_claim, flow->index);

	if (index < 0) {
		if (vhfi_begin_wait(qp, flow, vhfi_flow_wait_flag(flow)))
			vhfi_count(vhfi_qp_dev(qp), tid_flow_waits);
		return false;
	}
	vhfi_end_wait(qp, flow, vhfi_flow_wait_flag(flow));
	flow->held = true;
	flow->index = index;
	flow->next_psn = vhfi_flow_psn(resources->generations[index], 0);
	vhfi_trace_flow(flow, flow_alloc, qp, qp->s_psn, flow->index, flow->next_psn);
	return true;
}

static void vhfi_flow_free(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	struct vhfi_tid_resources *resources = &vhfi_qp_dev(qp)->tid;
	u32 *generation = &resources->generations[flow->index];

	vhfi_trace_flow(flow, flow_free, qp, qp->s_last_psn, flow->index, flow->next_psn);
	*generation = (*generation + 1) % VHFI_FLOW_GEN_IDLE;
	flow->held = false;
	vhfi_pool_put(&resources->flows, flow->index);
}

/*
 * A segment that would outrun the sequence is a sync point.  The flow drains and
 * is freed, which also stops a busy QP from keeping it while others wait.
 */
static bool vhfi_flow_make_room(struct rvt_qp *qp, struct vhfi_flow *flow, u32 packets)
{
	if (flow->held && vhfi_flow_seq(flow->next_psn) + packets > VHFI_FLOW_SEQ_LIMIT) {
		if (flow->count) {
			if (!flow->for_writes)
				vhfi_qp(qp)->flags |= VHFI_PS_WAIT_SYNC;
			return false;
		}
		vhfi_trace_flow(flow, sync, qp, qp->s_psn, flow->index, flow->next_psn);
		vhfi_flow_free(qp, flow);
	}
	return flow->held || vhfi_flow_take(qp, flow);
}

/*
 * Makes a segment of @span, or of as much of it as one slot can name.  Returns
 * NULL if the QP has to wait.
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
	if (!vhfi_flow_seq(segment->flow_psn))
		tx->work.flags = VHFI_DESC_FLOW_START;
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
void vhfi_segment_retire(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);
	u16 slot = vhfi_segment_at(flow, 0)->slot;

	if (flow->for_writes)
		vhfi_conceal_slot(&dev->tid, slot);
	vhfi_unmap(&dev->hw.memory, &dev->tid.maps[slot]);
	vhfi_pool_put(&dev->tid.slots, slot);
	flow->oldest = (flow->oldest + 1) % ARRAY_SIZE(flow->segments);
	flow->count--;
}

static void vhfi_stop_waiting(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	struct vhfi_qp *priv = qp->priv;

	if (priv->flags & vhfi_flow_wait_flag(flow))
		vhfi_pool_cancel(&priv->dev->tid.flows, &flow->flow_claim);
	if (priv->flags & vhfi_slot_wait_flag(flow))
		vhfi_pool_cancel(&priv->dev->tid.slots, &flow->slot_claim);
	vhfi_end_wait(qp, flow, vhfi_flow_wait_flag(flow) | vhfi_slot_wait_flag(flow));
}

static void vhfi_flow_settle(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	if (flow->blocked) {
		flow->blocked = false;
		return;
	}
	vhfi_stop_waiting(qp, flow);
	if (flow->held && !flow->count)
		vhfi_flow_free(qp, flow);
}

/* After an engine run: gives up whatever that run had no use for. */
void vhfi_tid_settle(struct rvt_qp *qp)
{
	vhfi_flow_settle(qp, &vhfi_qp(qp)->tid.read);
	vhfi_flow_settle(qp, &vhfi_qp(qp)->tid.inbound.flow);
}

/* On return the flow holds nothing, and the device writes to none of its memory. */
void vhfi_flow_stop(struct rvt_qp *qp, struct vhfi_flow *flow)
{
	vhfi_stop_waiting(qp, flow);
	if (flow->count)
		vhfi_hw_revoke_flow(&vhfi_qp_dev(qp)->hw, flow->index);
	while (flow->count)
		vhfi_segment_retire(qp, flow);
	if (flow->held)
		vhfi_flow_free(qp, flow);
}

void vhfi_tid_stop(struct rvt_qp *qp)
{
	vhfi_tid_read_stop(qp);
	vhfi_tid_write_stop(qp);
}

void vhfi_tid_show_qp(struct seq_file *seq, struct rvt_qp *qp)
{
	static const char * const opfn_states[] = {
		[VHFI_OPFN_IDLE] = "idle",
		[VHFI_OPFN_ASKED] = "asked",
		[VHFI_OPFN_ASK_AGAIN] = "asked",
		[VHFI_OPFN_AGREED] = "agreed",
		[VHFI_OPFN_REFUSED] = "refused",
	};
	struct vhfi_tid_qp *tid = &vhfi_qp(qp)->tid;

	seq_printf(seq, " opfn %s segments %u", opfn_states[tid->opfn.state], tid->read.count);
	if (tid->read.held)
		seq_printf(seq, " flow %u flow_psn 0x%x", tid->read.index,
			   vhfi_hw_flow_psn(&vhfi_qp_dev(qp)->hw, tid->read.index));
	seq_printf(seq, " writes_out %u writes_in %u grants %u", tid->outbound.writes,
		   tid->inbound.count, tid->inbound.flow.count);
	if (tid->inbound.flow.held)
		seq_printf(seq, " grant_flow %u grant_flow_psn 0x%x", tid->inbound.flow.index,
			   vhfi_hw_flow_psn(&vhfi_qp_dev(qp)->hw, tid->inbound.flow.index));
}

void vhfi_tid_show_resources(struct seq_file *seq, struct vhfi_tid_resources *resources)
{
	unsigned int used, waiters;

	vhfi_pool_usage(&resources->flows, &used, &waiters);
	seq_printf(seq, "flows_used %u\nflow_waiters %u\n", used, waiters);
	vhfi_pool_usage(&resources->slots, &used, &waiters);
	seq_printf(seq, "slots_used %u\nslot_waiters %u\n", used, waiters);
}
