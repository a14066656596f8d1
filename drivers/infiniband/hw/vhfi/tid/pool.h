/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_TID_POOL_H
#define VHFI_TID_POOL_H

#include <linux/bitmap.h>
#include <linux/list.h>
#include <linux/spinlock.h>
#include <vhfi/device.h>

struct rvt_qp;

/* The device's flows or its slots, and the QPs that wait for one. */
struct vhfi_pool {
	unsigned int size;
	spinlock_t lock;	/* the rest, and the waiters' claims */
	DECLARE_BITMAP(used, VHFI_SLOTS);
	struct list_head waiters;
};

struct vhfi_claim {
	struct rvt_qp *qp;
	struct list_head link;
	/* What was handed over while the QP slept, or a negative number. */
	int granted;
};

void vhfi_pool_init(struct vhfi_pool *pool, unsigned int size);
void vhfi_claim_init(struct vhfi_claim *claim, struct rvt_qp *qp);
int vhfi_pool_take(struct vhfi_pool *pool, struct vhfi_claim *claim, unsigned int preferred);
void vhfi_pool_put(struct vhfi_pool *pool, unsigned int index);
void vhfi_pool_cancel(struct vhfi_pool *pool, struct vhfi_claim *claim);
void vhfi_pool_usage(struct vhfi_pool *pool, unsigned int *used, unsigned int *waiters);

/* Without the lock, so only what was taken before the call is sure to count. */
static inline bool vhfi_pool_in_use(const struct vhfi_pool *pool)
{
	return !bitmap_empty(pool->used, pool->size);
}

#endif /* VHFI_TID_POOL_H */
