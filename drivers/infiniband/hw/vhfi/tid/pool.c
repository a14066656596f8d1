// SPDX-License-Identifier: GPL-2.0
/*
 * A pool of indices, with a wait queue.  A freed index is handed straight to the QP that
 * has waited longest.  A newcomer therefore cannot take it first, and the hand-over needs
 * none of the waiter's locks.
 */
#include "internal.h"

static_assert(VHFI_FLOWS <= VHFI_SLOTS);

void vhfi_pool_init(struct vhfi_pool *pool, unsigned int size)
{
	pool->size = size;
	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->waiters);
}

void vhfi_waiter_init(struct vhfi_waiter *waiter, struct rvt_qp *qp)
{
	waiter->qp = qp;
	waiter->granted = -1;
	INIT_LIST_HEAD(&waiter->link);
}

static int vhfi_pool_find(struct vhfi_pool *pool, unsigned int preferred)
{
	unsigned int index = preferred;

	if (test_bit(index, pool->used))
		index = find_first_zero_bit(pool->used, pool->size);
	if (index == pool->size)
		return -1;
	__set_bit(index, pool->used);
	return index;
}

/* Returns an index, or a negative number after queueing @waiter. */
int vhfi_pool_take(struct vhfi_pool *pool, struct vhfi_waiter *waiter, unsigned int preferred)
{
	int index;

	spin_lock(&pool->lock);
	index = waiter->granted;
	waiter->granted = -1;
	if (index < 0 && list_empty(&waiter->link)) {
		index = vhfi_pool_find(pool, preferred);
		if (index < 0)
			list_add_tail(&waiter->link, &pool->waiters);
	}
	spin_unlock(&pool->lock);
	return index;
}

static void vhfi_pool_hand_over(struct vhfi_pool *pool, unsigned int index)
{
	struct vhfi_waiter *waiter = list_first_entry_or_null(&pool->waiters, struct vhfi_waiter,
							      link);

	lockdep_assert_held(&pool->lock);
	if (!waiter) {
		__clear_bit(index, pool->used);
		return;
	}
	list_del_init(&waiter->link);
	waiter->granted = index;
	vhfi_qp_schedule(waiter->qp);
}

void vhfi_pool_put(struct vhfi_pool *pool, unsigned int index)
{
	spin_lock(&pool->lock);
	vhfi_pool_hand_over(pool, index);
	spin_unlock(&pool->lock);
}

/* Leaves the queue, and gives back anything granted and not yet taken. */
void vhfi_pool_cancel(struct vhfi_pool *pool, struct vhfi_waiter *waiter)
{
	spin_lock(&pool->lock);
	list_del_init(&waiter->link);
	if (waiter->granted >= 0)
		vhfi_pool_hand_over(pool, waiter->granted);
	waiter->granted = -1;
	spin_unlock(&pool->lock);
}
