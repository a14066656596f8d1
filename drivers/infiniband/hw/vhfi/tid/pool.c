// SPDX-License-Identifier: GPL-2.0
/*
 * A pool with a queue.  What is freed goes straight to the QP that has waited
 * longest, so a newcomer finds nothing to take ahead of it, and waking it needs
 * none of that QP's locks.
 */
#include "pool.h"
#include "service.h"

static_assert(VHFI_FLOWS <= VHFI_SLOTS);

void vhfi_pool_init(struct vhfi_pool *pool, unsigned int size)
{
	pool->size = size;
	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->waiters);
}

void vhfi_claim_init(struct vhfi_claim *claim, struct rvt_qp *qp)
{
	claim->qp = qp;
	claim->granted = -1;
	INIT_LIST_HEAD(&claim->link);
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

/* Returns an index, or a negative number with @claim in the queue. */
int vhfi_pool_take(struct vhfi_pool *pool, struct vhfi_claim *claim, unsigned int preferred)
{
	int index;

	spin_lock(&pool->lock);
	index = claim->granted;
	claim->granted = -1;
	if (index < 0 && list_empty(&claim->link)) {
		index = vhfi_pool_find(pool, preferred);
		if (index < 0)
			list_add_tail(&claim->link, &pool->waiters);
	}
	spin_unlock(&pool->lock);
	return index;
}

static void vhfi_pool_pass_on(struct vhfi_pool *pool, unsigned int index)
{
	struct vhfi_claim *claim = list_first_entry_or_null(&pool->waiters, struct vhfi_claim,
							    link);

	lockdep_assert_held(&pool->lock);
	if (!claim) {
		__clear_bit(index, pool->used);
		return;
	}
	list_del_init(&claim->link);
	claim->granted = index;
	vhfi_service_schedule(claim->qp);
}

void vhfi_pool_put(struct vhfi_pool *pool, unsigned int index)
{
	spin_lock(&pool->lock);
	vhfi_pool_pass_on(pool, index);
	spin_unlock(&pool->lock);
}

/* Leaves the queue, and gives back anything granted and not yet taken. */
void vhfi_pool_cancel(struct vhfi_pool *pool, struct vhfi_claim *claim)
{
	spin_lock(&pool->lock);
	list_del_init(&claim->link);
	if (claim->granted >= 0)
		vhfi_pool_pass_on(pool, claim->granted);
	claim->granted = -1;
	spin_unlock(&pool->lock);
}

void vhfi_pool_usage(struct vhfi_pool *pool, unsigned int *used, unsigned int *waiters)
{
	struct list_head *link;

	*waiters = 0;
	spin_lock_irq(&pool->lock);
	*used = bitmap_weight(pool->used, pool->size);
	list_for_each(link, &pool->waiters)
		(*waiters)++;
	spin_unlock_irq(&pool->lock);
}
