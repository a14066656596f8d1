// SPDX-License-Identifier: GPL-2.0
/*
 * Taking requests from the ring that a QP shares with vhfi's provider.
 *
 * The program can write anything there at any time.  So the driver reads only the head and the
 * entries, and copies an entry before it checks it.  One that is wrong fails in its turn.
 *
 * While a QP has requests outstanding, their responses make the driver look at the ring, and the
 * provider rings no doorbell.  A response may never come, so a timer looks at those rings too.
 */
#include "wq.h"

/* The timer's period grows by a jiffy for this many rings, which bounds its share of the CPU. */
#define VHFI_RINGS_PER_JIFFY	256

union vhfi_any_wr {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_ud_wr ud;
	struct vhfi_bind_wr bind;
};

/* Returns how many entries wait and have room.  Without the QP's locks that is only a hint. */
u32 vhfi_user_ring_waiting(struct rvt_qp *qp)
{
	const struct vhfi_user_ring *ring = vhfi_qp(qp)->ring;
	u32 taken = READ_ONCE(qp->s_head);
	/* Pairs with the barrier in the provider, which fills in the entries first. */
	u32 head = ring ? RDMA_READ_UAPI_ATOMIC(ring->sq->head) : taken;
	u32 size = qp->s_size;

	if (head == taken || head >= size || !vhfi_qp_may(qp, RVT_POST_SEND_OK))
		return 0;
	return min((head + size - taken) % size, (READ_ONCE(qp->s_last) + size - taken - 1) % size);
}

/* The packet's headers cut each of these values to its field. */
static void vhfi_take_address(struct rvt_qp *qp, struct ib_ud_wr *wr, struct vhfi_wqe_ud *ud)
{
	struct rdma_ah_attr *attr = rvt_get_swqe_ptr(qp, qp->s_head)->ud_wr.attr;

	wr->remote_qpn = ud->remote_qpn;
	wr->remote_qkey = ud->remote_qkey;
	*attr = (struct rdma_ah_attr) { .type = RDMA_AH_ATTR_TYPE_IB };
	rdma_ah_set_dlid(attr, ud->dlid);
	rdma_ah_set_sl(attr, ud->sl);
	if (ud->is_global) {
		rdma_ah_set_grh(attr, NULL, ud->flow_label, 0, ud->hop_limit, ud->traffic_class);
		rdma_ah_set_dgid_raw(attr, ud->dgid);
	}
}

static void vhfi_take_operands(union vhfi_any_wr *any, const struct vhfi_wqe *entry)
{
	switch (entry->opcode) {
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		any->atomic.remote_addr = entry->rdma.remote_addr;
		any->atomic.compare_add = entry->rdma.compare_add;
		any->atomic.swap = entry->rdma.swap;
		any->atomic.rkey = entry->rdma.rkey;
		break;
	case IB_WR_BIND_MW:
		any->bind.bind = entry->bind;
		break;
	default:
		any->rdma.remote_addr = entry->rdma.remote_addr;
		any->rdma.rkey = entry->rdma.rkey;
	}
}

/* Copies the SGEs or the inline data.  Returns what vhfi_check_request() does. */
static s64 vhfi_take_data(struct vhfi_user_ring *ring, struct ib_send_wr *wr, const void *shared,
			  u32 count)
{
	struct rvt_qp *qp = ring->qp;
	struct vhfi_reason why;
	s64 length;

	/* The kernel's own opcodes carry pointers. */
	if (wr->opcode >= IB_WR_REG_MR)
		return -EINVAL;
	if (wr->send_flags & IB_SEND_INLINE) {
		length = vhfi_check_request(qp, wr, count, &why);
		if (length > 0)
			memcpy(vhfi_inline_space(qp), shared, length);
		return length;
	}
	if (count > qp->s_max_sge)
		return -EINVAL;
	wr->sg_list = memcpy(ring->sges, shared, count * sizeof(*ring->sges));
	wr->num_sge = count;
	barrier();
	return vhfi_check_request(qp, wr, 0, &why);
}

static void vhfi_take_entry(struct vhfi_user_ring *ring)
{
	struct rvt_qp *qp = ring->qp;
	const struct vhfi_wqe *shared = vhfi_wqe_at(ring->sq, ring->wqe_size, qp->s_head);
	struct vhfi_wqe entry = *shared;
	union vhfi_any_wr any;
	s64 length;

	/* The compiler must not read the shared entry in place of its copy. */
	barrier_data(&entry);
	memset(&any, 0, sizeof(any));
	any.wr.wr_id = entry.wr_id;
	any.wr.opcode = entry.opcode;
	any.wr.send_flags = entry.send_flags;
	any.wr.ex.imm_data = entry.imm_data;
	if (qp->allowed_ops == IB_OPCODE_UD)
		vhfi_take_address(qp, &any.ud, &entry.ud);
	else
		vhfi_take_operands(&any, &entry);

	length = vhfi_take_data(ring, &any.wr, shared->sg_list, entry.count);
	if (length < 0) {
		any.wr.opcode = IB_WR_SEND;
		any.wr.send_flags = VHFI_SEND_BAD_ENTRY;
		length = 0;
	}
	vhfi_add_request(qp, &any.wr, length);
}

/* Moves a budget of new entries to the send queue.  Returns whether there were any. */
bool vhfi_user_ring_fetch(struct rvt_qp *qp)
{
	u32 count = min_t(u32, vhfi_user_ring_waiting(qp), VHFI_RING_BUDGET);

	if (!count)
		return false;
	/* If these must wait behind others, the device can start on what it has been given. */
	if (qp->s_cur != qp->s_head)
		vhfi_doorbell(vhfi_qp_dev(qp));
	while (count--)
		vhfi_take_entry(vhfi_qp(qp)->ring);
	return true;
}

/* The caller holds the list's lock. */
static void vhfi_arm_timer(struct vhfi_busy_rings *busy)
{
	if (busy->count && !timer_pending(&busy->timer))
		mod_timer(&busy->timer, jiffies + 1 + busy->count / VHFI_RINGS_PER_JIFFY);
}

static void vhfi_set_busy(struct vhfi_user_ring *ring, bool is_busy)
{
	struct vhfi_busy_rings *busy = &vhfi_qp_dev(ring->qp)->busy_rings;

	if (is_busy != list_empty(&ring->busy))
		return;
	spin_lock(&busy->lock);
	if (is_busy)
		list_add_tail(&ring->busy, &busy->rings);
	else
		list_del_init(&ring->busy);
	busy->count += is_busy ? 1 : -1;
	vhfi_arm_timer(busy);
	spin_unlock(&busy->lock);
	/*
	 * The provider writes the head and then reads this flag, and the driver does the reverse.
	 * With a barrier on each side, at least one of them sees the other's write.
	 */
	smp_store_mb(ring->sq->busy.val, is_busy);
}

/* Call this whenever the QP may have become busy or idle.  It misses no post that raced with it. */
void vhfi_user_ring_watch(struct rvt_qp *qp)
{
	struct vhfi_user_ring *ring = vhfi_qp(qp)->ring;

	if (!ring)
		return;
	vhfi_set_busy(ring, qp->state == IB_QPS_RTS && qp->s_last != qp->s_head);
	if (vhfi_user_ring_waiting(qp))
		vhfi_qp_schedule(qp);
}

/* On return the timer no longer schedules the QP, which has left RTS. */
void vhfi_user_ring_stop(struct rvt_qp *qp)
{
	if (vhfi_qp(qp)->ring)
		vhfi_set_busy(vhfi_qp(qp)->ring, false);
}

/* Tells the provider what the QP takes now, so that it can refuse the rest in the post. */
void vhfi_user_ring_show_state(struct rvt_qp *qp)
{
	struct vhfi_user_ring *ring = vhfi_qp(qp)->ring;

	if (!ring)
		return;
	if (qp->state == IB_QPS_RESET) {
		RDMA_WRITE_UAPI_ATOMIC(ring->sq->head, 0);
		RDMA_WRITE_UAPI_ATOMIC(ring->sq->tail, 0);
	}
	RDMA_WRITE_UAPI_ATOMIC(ring->sq->state, qp->state);
	RDMA_WRITE_UAPI_ATOMIC(ring->sq->opcodes, vhfi_opcodes(qp, true));
}

/* Schedules each busy QP whose ring has new entries.  Returns whether there was any. */
bool vhfi_busy_rings_schedule(struct vhfi_busy_rings *busy)
{
	struct vhfi_user_ring *ring;
	unsigned long flags;
	bool found = false;

	spin_lock_irqsave(&busy->lock, flags);
	list_for_each_entry(ring, &busy->rings, busy) {
		if (vhfi_user_ring_waiting(ring->qp)) {
			vhfi_qp_schedule(ring->qp);
			found = true;
		}
	}
	vhfi_arm_timer(busy);
	spin_unlock_irqrestore(&busy->lock, flags);
	return found;
}

static void vhfi_busy_rings_timeout(struct timer_list *timer)
{
	vhfi_busy_rings_schedule(container_of(timer, struct vhfi_busy_rings, timer));
}

void vhfi_busy_rings_init(struct vhfi_busy_rings *busy)
{
	spin_lock_init(&busy->lock);
	INIT_LIST_HEAD(&busy->rings);
	timer_setup(&busy->timer, vhfi_busy_rings_timeout, 0);
}
