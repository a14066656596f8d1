// SPDX-License-Identifier: GPL-2.0
/*
 * The service pass: reap, receive and send.
 *
 * One pass runs in the interrupt itself, and only what exceeds its budget goes
 * to the IRQ thread.  A worker would have to compete for the CPU with an
 * application that spins on its CQ.
 */
#include <linux/interrupt.h>

#include "packet.h"
#include "qp.h"

#define VHFI_RECV_BUDGET	64
#define VHFI_READY_BUDGET	128

/* Has the QP's engine run soon.  The QP must not be in RESET. */
void vhfi_service_schedule(struct rvt_qp *qp)
{
	struct vhfi_service *service = &vhfi_qp_dev(qp)->service;
	struct vhfi_qp *priv = qp->priv;
	bool kick = false;

	spin_lock(&service->ready_lock);
	if (list_empty(&priv->ready)) {
		list_add_tail(&priv->ready, &service->ready);
		kick = !service->in_pass;
	}
	spin_unlock(&service->ready_lock);

	if (kick)
		irq_wake_thread(service->irq, priv->dev);
}

/* Sends what has been posted outside a pass. */
void vhfi_service_doorbell(struct vhfi_dev *dev)
{
	vhfi_hw_doorbell(&dev->hw);
	if (vhfi_hw_needs_reaping(&dev->hw))
		irq_wake_thread(dev->service.irq, dev);
}

void vhfi_service_unschedule(struct rvt_qp *qp)
{
	struct vhfi_service *service = &vhfi_qp_dev(qp)->service;

	spin_lock(&service->ready_lock);
	list_del_init(&vhfi_qp(qp)->ready);
	spin_unlock(&service->ready_lock);
}

/* Ends the pass's watch over the list if it is empty. */
static struct rvt_qp *vhfi_next_ready(struct vhfi_service *service)
{
	struct vhfi_qp *priv;

	spin_lock(&service->ready_lock);
	priv = list_first_entry_or_null(&service->ready, struct vhfi_qp, ready);
	if (priv)
		list_del_init(&priv->ready);
	else
		service->in_pass = false;
	spin_unlock(&service->ready_lock);
	return priv ? priv->qp : NULL;
}

/* Returns whether the budget ran out. */
static bool vhfi_run_ready(struct vhfi_dev *dev)
{
	unsigned int budget;

	for (budget = VHFI_READY_BUDGET; budget; budget--) {
		struct rvt_qp *qp = vhfi_next_ready(&dev->service);

		if (!qp)
			return false;
		vhfi_qp_lock(qp);
		vhfi_engine_run(qp, false);
		vhfi_qp_unlock(qp);
	}
	return true;
}

static void vhfi_reap(struct vhfi_dev *dev)
{
	struct vhfi_hw_work *work;

	while ((work = vhfi_hw_reap(&dev->hw))) {
		struct vhfi_tx *tx = container_of(work, struct vhfi_tx, work);
		struct rvt_qp *qp = tx->requester;

		vhfi_tx_release_memory(dev, tx);
		if (qp) {
			vhfi_qp_lock(qp);
			vhfi_engine_retire(qp, tx);
			vhfi_qp_unlock(qp);
		}
		vhfi_tx_put(dev, tx);
	}
}

static void vhfi_wake_senders(struct vhfi_dev *dev)
{
	struct rvt_qp *qp;

	while ((qp = vhfi_tx_next_waiter(dev))) {
		vhfi_qp_lock(qp);
		vhfi_tx_stop_waiting(qp);
		vhfi_engine_run(qp, true);
		vhfi_qp_unlock(qp);
	}
}

/* Returns whether another pass must follow.  If not, the interrupt is armed. */
static bool vhfi_service_pass(struct vhfi_dev *dev)
{
	struct vhfi_service *service = &dev->service;
	unsigned long flags;
	u32 pending, i;
	bool more;

	spin_lock_irqsave(&service->lock, flags);
	rcu_read_lock();
	spin_lock(&service->ready_lock);
	service->in_pass = true;
	spin_unlock(&service->ready_lock);

	vhfi_port_check_link(dev);
	/* Counted before reaping, so that a request retires before its answer. */
	pending = vhfi_hw_recv_pending(&dev->hw);
	vhfi_reap(dev);
	vhfi_wake_senders(dev);
	for (i = 0; i < min_t(u32, pending, VHFI_RECV_BUDGET); i++)
		vhfi_receive(dev, vhfi_hw_recv_next(&dev->hw), i == 0);
	more = vhfi_run_ready(dev) || pending > VHFI_RECV_BUDGET;

	vhfi_hw_doorbell(&dev->hw);
	more |= vhfi_hw_needs_reaping(&dev->hw);
	vhfi_hw_acknowledge(&dev->hw, !more);
	rcu_read_unlock();
	spin_unlock_irqrestore(&service->lock, flags);
	return more;
}

static irqreturn_t vhfi_interrupt(int irq, void *dev)
{
	return vhfi_service_pass(dev) ? IRQ_WAKE_THREAD : IRQ_HANDLED;
}

static void vhfi_service_pass_all(struct vhfi_dev *dev)
{
	while (vhfi_service_pass(dev))
		cond_resched();
}

static irqreturn_t vhfi_interrupt_thread(int irq, void *dev)
{
	vhfi_service_pass_all(dev);
	return IRQ_HANDLED;
}

static int vhfi_start_device(struct vhfi_dev *dev)
{
	int err;

	pci_set_master(dev->hw.pdev);
	spin_lock_irq(&dev->service.lock);
	err = vhfi_hw_start(&dev->hw);
	spin_unlock_irq(&dev->service.lock);
	return err;
}

/* Stops the device under live QPs, whose packets are lost from here on. */
void vhfi_service_suspend(struct vhfi_dev *dev)
{
	vhfi_hw_stop(&dev->hw);
	vhfi_service_pass_all(dev);
}

void vhfi_service_resume(struct vhfi_dev *dev)
{
	do {
		vhfi_service_pass_all(dev);
	} while (vhfi_start_device(dev) == -EBUSY);
	vhfi_service_pass_all(dev);
}

/* Deals with all that the rings hold now, and leaves what keeps coming to the IRQ thread. */
static void vhfi_service_drain(struct vhfi_dev *dev)
{
	unsigned int passes;

	for (passes = VHFI_RECV_ENTRIES / VHFI_RECV_BUDGET; passes; passes--)
		if (!vhfi_service_pass(dev))
			return;
	irq_wake_thread(dev->service.irq, dev);
}

/* Completes what needs only the device to finish with it.  Sleeps. */
void vhfi_service_catch_up(struct vhfi_dev *dev)
{
	vhfi_hw_await_sends(&dev->hw);
	vhfi_service_drain(dev);
}

/* Acts on the end of every TID segment that a program can have seen.  Sleeps. */
void vhfi_service_take_reports(struct vhfi_dev *dev)
{
	vhfi_hw_sync(&dev->hw);
	vhfi_service_drain(dev);
}

int vhfi_service_start(struct vhfi_dev *dev)
{
	struct vhfi_service *service = &dev->service;
	int err;

	spin_lock_init(&service->lock);
	spin_lock_init(&service->ready_lock);
	INIT_LIST_HEAD(&service->ready);
	service->irq = pci_irq_vector(dev->hw.pdev, 0);

	err = vhfi_start_device(dev);
	if (!err)
		err = request_threaded_irq(service->irq, vhfi_interrupt,
					   vhfi_interrupt_thread, 0, KBUILD_MODNAME, dev);
	if (err) {
		vhfi_hw_stop(&dev->hw);
		return err;
	}
	vhfi_hw_acknowledge(&dev->hw, true);
	return 0;
}

/*
 * No QP or MR is left by now, so a descriptor still in the ring names no memory
 * and holds no reference.
 */
void vhfi_service_stop(struct vhfi_dev *dev)
{
	free_irq(dev->service.irq, dev);
	vhfi_hw_stop(&dev->hw);
}
