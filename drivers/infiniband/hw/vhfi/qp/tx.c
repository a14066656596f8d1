// SPDX-License-Identifier: GPL-2.0
/*
 * Space in the send ring, and the QPs that wait for it.
 *
 * Queued payload delays every ACK behind it, so the bytes in the ring are limited as well
 * as the descriptors.  Waiting QPs take turns, one descriptor each.  A packet with no
 * payload needs only a free descriptor, and does not wait for a turn.
 */
#include <linux/sizes.h>

#include "dev/hw.h"
#include "diag/diag.h"
#include "qp.h"
#include "trace_ibhdrs.h"

#define VHFI_TX_CHARGE_LIMIT	SZ_1M
/* TID payload drains faster, as the receiver's CPU never touches it. */
#define VHFI_TX_TID_DISCOUNT	4
/* The number of descriptors is limit enough for payloads of this size, so they are not charged. */
#define VHFI_TX_SMALL		256

int vhfi_tx_space_init(struct vhfi_tx_space *space)
{
	unsigned int i;

	spin_lock_init(&space->lock);
	INIT_LIST_HEAD(&space->waiters);
	space->txs = kvcalloc(VHFI_SEND_ENTRIES, sizeof(*space->txs), GFP_KERNEL);
	if (!space->txs)
		return -ENOMEM;
	space->free = space->txs;
	for (i = 1; i < VHFI_SEND_ENTRIES; i++)
		space->txs[i - 1].next = &space->txs[i];
	return 0;
}

void vhfi_tx_space_free(struct vhfi_tx_space *space)
{
	kvfree(space->txs);
}

static bool vhfi_tx_has_room(struct vhfi_tx_space *space)
{
	return space->free && space->charged < VHFI_TX_CHARGE_LIMIT;
}

static bool vhfi_tx_admit(struct vhfi_tx_space *space, struct vhfi_qp *priv, bool has_payload)
{
	if (!has_payload)
		return space->free;
	if (!vhfi_tx_has_room(space) || !(priv->has_turn || list_empty(&space->waiters)))
		return false;
	priv->has_turn = false;
	return true;
}

/* Returns an empty descriptor, or NULL after putting the QP on the wait list. */
struct vhfi_tx *vhfi_tx_get(struct rvt_qp *qp, bool has_payload)
{
	struct vhfi_qp *priv = qp->priv;
	struct vhfi_tx_space *space = &priv->dev->tx_space;
	struct vhfi_tx *tx = NULL;

	spin_lock(&space->lock);
	if (vhfi_tx_admit(space, priv, has_payload)) {
		tx = space->free;
		space->free = tx->next;
	} else if (list_empty(&priv->tx_wait)) {
		list_add_tail(&priv->tx_wait, &space->waiters);
		vhfi_count(priv->dev, send_waits);
		vhfi_qp_sleep(qp, RVT_S_WAIT_DMA_DESC);
	}
	spin_unlock(&space->lock);

	if (tx) {
		tx->next = NULL;
		tx->requester = NULL;
		tx->ack_requested = false;
		tx->charge = 0;
		tx->work.flags = 0;
	}
	return tx;
}

static void vhfi_tx_charge(struct vhfi_tx_space *space, struct vhfi_tx *tx)
{
	tx->charge = tx->map.length;
	if (tx->work.flags & VHFI_DESC_TID_DATA)
		tx->charge /= VHFI_TX_TID_DISCOUNT;

	spin_lock(&space->lock);
	space->charged += tx->charge;
	space->charged_since_irq += tx->charge;
	/* When the ring is filling up, ask for an interrupt while half of it is still unsent. */
	if (space->charged_since_irq >= VHFI_TX_CHARGE_LIMIT / 2 &&
	    space->charged >= VHFI_TX_CHARGE_LIMIT / 2) {
		space->charged_since_irq = 0;
		tx->work.flags |= VHFI_DESC_IRQ;
	}
	spin_unlock(&space->lock);
}

void vhfi_tx_post(struct rvt_qp *qp, struct vhfi_tx *tx)
{
	struct vhfi_dev *dev = vhfi_qp_dev(qp);

	if (tx->map.length > VHFI_TX_SMALL)
		vhfi_tx_charge(&dev->tx_space, tx);
	if (trace_vhfi_output_ibhdr_enabled())
		vhfi_trace_output(qp, tx);
	tx->work.type = VHFI_DESC_SEND;
	vhfi_hw_post(&dev->hw, &tx->work, &tx->map);
}

/* @map belongs to the slot, and outlives the descriptor. */
void vhfi_tx_post_slot(struct rvt_qp *qp, struct vhfi_tx *tx, const struct vhfi_mapping *map)
{
	tx->work.type = VHFI_DESC_SLOT;
	vhfi_hw_post(&vhfi_qp_dev(qp)->hw, &tx->work, map);
}

void vhfi_tx_release_memory(struct vhfi_dev *dev, struct vhfi_tx *tx)
{
	vhfi_unmap(&dev->hw.memory, &tx->map);
	if (tx->mr)
		rvt_put_mr(tx->mr);
	tx->mr = NULL;
}

/* Frees @tx and those linked to it, after vhfi_tx_release_memory() for any that mapped some. */
void vhfi_tx_put(struct vhfi_dev *dev, struct vhfi_tx *tx)
{
	struct vhfi_tx_space *space = &dev->tx_space;
	struct vhfi_tx *next;

	spin_lock(&space->lock);
	for (; tx; tx = next) {
		next = tx->next;
		space->charged -= tx->charge;
		hlist_del_init(&tx->watched);
		tx->next = space->free;
		space->free = tx;
	}
	spin_unlock(&space->lock);
}

/*
 * Call this before checking the key of a response.  An invalidation then either finds the
 * descriptor with vhfi_tx_key_in_use(), or makes the check fail.
 */
void vhfi_tx_watch_key(struct vhfi_dev *dev, struct vhfi_tx *tx, u32 rkey)
{
	spin_lock(&dev->tx_space.lock);
	tx->rkey = rkey;
	hlist_add_head(&tx->watched, &dev->tx_space.watched);
	spin_unlock(&dev->tx_space.lock);
}

/* Whether the device may still read memory for a response under any tag of @rkey. */
bool vhfi_tx_key_in_use(struct vhfi_dev *dev, u32 rkey)
{
	struct vhfi_tx *tx;
	bool found = false;

	spin_lock(&dev->tx_space.lock);
	hlist_for_each_entry(tx, &dev->tx_space.watched, watched)
		found |= vhfi_keys_related(tx->rkey, rkey);
	spin_unlock(&dev->tx_space.lock);
	return found;
}

/* Returns the QP that has waited longest, if there is room for it now. */
struct rvt_qp *vhfi_tx_next_waiter(struct vhfi_dev *dev)
{
	struct vhfi_tx_space *space = &dev->tx_space;
	struct vhfi_qp *priv = NULL;

	spin_lock(&space->lock);
	if (vhfi_tx_has_room(space))
		priv = list_first_entry_or_null(&space->waiters, struct vhfi_qp, tx_wait);
	spin_unlock(&space->lock);
	return priv ? priv->qp : NULL;
}

void vhfi_tx_stop_waiting(struct rvt_qp *qp)
{
	struct vhfi_tx_space *space = &vhfi_qp_dev(qp)->tx_space;

	spin_lock(&space->lock);
	list_del_init(&vhfi_qp(qp)->tx_wait);
	spin_unlock(&space->lock);
	vhfi_qp_wake(qp, RVT_S_WAIT_DMA_DESC);
}
