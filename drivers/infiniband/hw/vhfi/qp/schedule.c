// SPDX-License-Identifier: GPL-2.0
/* The ready list: QPs that have work for the next poll. */
#include <linux/interrupt.h>

#include "dev/hw.h"
#include "qp.h"

void vhfi_ready_list_init(struct vhfi_ready_list *ready)
{
	spin_lock_init(&ready->lock);
	INIT_LIST_HEAD(&ready->qps);
}

/* A poll will soon call vhfi_qp_progress() for the QP, which must not be in RESET. */
void vhfi_qp_schedule(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;
	struct vhfi_ready_list *ready = &priv->dev->ready;
	bool wake = false;

	spin_lock(&ready->lock);
	if (list_empty(&priv->ready)) {
		list_add_tail(&priv->ready, &ready->qps);
		wake = !ready->polling;
	}
	spin_unlock(&ready->lock);

	if (wake)
		irq_wake_thread(priv->dev->irq, priv->dev);
}

void vhfi_qp_unschedule(struct rvt_qp *qp)
{
	struct vhfi_ready_list *ready = &vhfi_qp_dev(qp)->ready;

	spin_lock(&ready->lock);
	list_del_init(&vhfi_qp(qp)->ready);
	spin_unlock(&ready->lock);
}

/* The caller promises to empty the list, so scheduling a QP need not wake the IRQ thread. */
void vhfi_ready_list_begin(struct vhfi_ready_list *ready)
{
	spin_lock(&ready->lock);
	ready->polling = true;
	spin_unlock(&ready->lock);
}

/* When the list is empty, clear polling, so that the next QP to be added wakes the IRQ thread. */
struct rvt_qp *vhfi_ready_list_next(struct vhfi_ready_list *ready)
{
	struct vhfi_qp *priv;

	spin_lock(&ready->lock);
	priv = list_first_entry_or_null(&ready->qps, struct vhfi_qp, ready);
	if (priv)
		list_del_init(&priv->ready);
	else
		ready->polling = false;
	spin_unlock(&ready->lock);
	return priv ? priv->qp : NULL;
}

/* Rings the doorbell for descriptors that were posted outside a poll. */
void vhfi_doorbell(struct vhfi_dev *dev)
{
	vhfi_hw_doorbell(&dev->hw);
	if (vhfi_hw_needs_poll(&dev->hw))
		irq_wake_thread(dev->irq, dev);
}
