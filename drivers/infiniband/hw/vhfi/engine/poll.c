// SPDX-License-Identifier: GPL-2.0
/*
 * The poll loop: complete descriptors, receive packets, and make progress on QPs.
 *
 * As in NAPI, each poll has a budget.  The first runs in the hard interrupt, and only the
 * excess goes to the IRQ thread, which has to compete for the CPU with an application that
 * spins on its CQ.
 */
#include <linux/interrupt.h>

#include "compat.h"
#include "dev/hw.h"
#include "engine.h"
#include "port/port.h"
#include "rc/rc.h"
#include "wq/wq.h"

#define VHFI_RECV_BUDGET	64
/* Half of the READs that a QP may have outstanding, so that both ends have some to work on. */
#define VHFI_RECV_BATCH		(VHFI_MAX_RD_ATOMIC / 2)
#define VHFI_READY_BUDGET	128

/* Returns whether the budget ran out. */
static bool vhfi_progress_ready(struct vhfi_dev *dev)
{
	unsigned int budget;

	for (budget = VHFI_READY_BUDGET; budget; budget--) {
		struct rvt_qp *qp = vhfi_ready_list_next(&dev->ready);

		if (!qp)
			return false;
		vhfi_qp_lock(qp);
		vhfi_qp_progress(qp, false);
		vhfi_qp_unlock(qp);
	}
	return true;
}

static void vhfi_complete_descriptors(struct vhfi_dev *dev)
{
	struct vhfi_tx *done = NULL;
	struct vhfi_hw_desc *work;

	while ((work = vhfi_hw_next_completed(&dev->hw))) {
		struct vhfi_tx *tx = container_of(work, struct vhfi_tx, work);

		vhfi_tx_release_memory(dev, tx);
		if (tx->requester) {
			vhfi_poll_lock_qp(dev, tx->requester);
			vhfi_qp_tx_complete(tx->requester, tx);
		}
		tx->next = done;
		done = tx;
	}
	vhfi_poll_lock_qp(dev, NULL);
	if (done)
		vhfi_tx_put(dev, done);
}

static void vhfi_wake_senders(struct vhfi_dev *dev)
{
	struct rvt_qp *qp;

	while ((qp = vhfi_tx_next_waiter(dev))) {
		vhfi_qp_lock(qp);
		vhfi_tx_stop_waiting(qp);
		vhfi_qp_progress(qp, true);
		vhfi_qp_unlock(qp);
	}
}

/* What is left of a poll's receive entries. */
struct vhfi_recv_work {
	u32 pending;
	u32 budget;
};

/*
 * Ends early if QPs have become ready, so that what they send overlaps the rest of the poll.  While
 * "receiving" is set no request starts, so no reply can leave before its message's ACK.
 */
static void vhfi_receive_batch(struct vhfi_dev *dev, struct vhfi_recv_work *work)
{
	struct rvt_qp *qp, *next;
	u32 i;

	WRITE_ONCE(dev->receiving, true);
	/* A program that sees any of this batch's data sees the flag too. */
	smp_wmb();
	for (i = 0; work->pending && work->budget; i++, work->budget--) {
		u32 entries;

		if (i >= VHFI_RECV_BATCH && !list_empty(&dev->ready.qps))
			break;
		entries = vhfi_receive(dev, vhfi_hw_recv_peek(&dev->hw),
				       work->budget == VHFI_RECV_BUDGET);
		vhfi_hw_recv_consume(&dev->hw, entries);
		work->pending -= entries;
	}
	vhfi_poll_lock_qp(dev, NULL);

	list_for_each_entry_safe(qp, next, &dev->deferred_acks, rspwait) {
		list_del_init(&qp->rspwait);
		vhfi_qp_lock(qp);
		if (vhfi_qp_may(qp, RVT_PROCESS_RECV_OK))
			vhfi_rc_respond(qp);
		vhfi_qp_unlock(qp);
	}
	/* Pairs with the barrier in vhfi_begin_request(). */
	smp_store_release(&dev->receiving, false);
}

/* Returns true if another poll must follow.  Otherwise the interrupt is armed. */
static bool vhfi_poll(struct vhfi_dev *dev)
{
	struct vhfi_recv_work work = { .budget = VHFI_RECV_BUDGET };
	unsigned long flags;
	bool more;

	spin_lock_irqsave(&dev->poll_lock, flags);
	WRITE_ONCE(dev->poll_cpu, smp_processor_id());
	rcu_read_lock();
	vhfi_ready_list_begin(&dev->ready);

	vhfi_port_check_link(dev);
	/* Count the packets first, so that a request's descriptor completes before its ACK. */
	work.pending = vhfi_hw_recv_pending(&dev->hw);
	vhfi_complete_descriptors(dev);
	vhfi_wake_senders(dev);
	for (;;) {
		vhfi_receive_batch(dev, &work);
		more = vhfi_progress_ready(dev);
		vhfi_hw_doorbell(&dev->hw);
		if (!work.pending || !work.budget)
			break;
		vhfi_ready_list_begin(&dev->ready);
	}

	more |= work.pending || vhfi_hw_needs_poll(&dev->hw);
	vhfi_hw_acknowledge(&dev->hw, !more);
	rcu_read_unlock();
	WRITE_ONCE(dev->poll_cpu, -1);
	spin_unlock_irqrestore(&dev->poll_lock, flags);
	return more;
}

static irqreturn_t vhfi_interrupt(int irq, void *dev)
{
	return vhfi_poll(dev) ? IRQ_WAKE_THREAD : IRQ_HANDLED;
}

static void vhfi_poll_until_idle(struct vhfi_dev *dev)
{
	while (vhfi_poll(dev))
		cond_resched();
}

static irqreturn_t vhfi_interrupt_thread(int irq, void *dev)
{
	vhfi_poll_until_idle(dev);
	return IRQ_HANDLED;
}

static int vhfi_start_device(struct vhfi_dev *dev)
{
	int err;

	pci_set_master(dev->hw.pdev);
	spin_lock_irq(&dev->poll_lock);
	err = vhfi_hw_start(&dev->hw);
	spin_unlock_irq(&dev->poll_lock);
	return err;
}

/* Stops the device while QPs exist.  Their packets are lost from here on. */
void vhfi_engine_suspend(struct vhfi_dev *dev)
{
	vhfi_hw_stop(&dev->hw);
	vhfi_poll_until_idle(dev);
}

void vhfi_engine_resume(struct vhfi_dev *dev)
{
	int err;

	do {
		vhfi_poll_until_idle(dev);
		err = vhfi_start_device(dev);
	} while (err == -EBUSY);
	if (!err)
		WRITE_ONCE(dev->fatal, false);
	vhfi_poll_until_idle(dev);
}

/* Handles everything that is in the rings now.  Later arrivals go to the IRQ thread. */
static void vhfi_poll_backlog(struct vhfi_dev *dev)
{
	unsigned int passes;

	for (passes = VHFI_RECV_ENTRIES / VHFI_RECV_BUDGET; passes; passes--)
		if (!vhfi_poll(dev))
			return;
	irq_wake_thread(dev->irq, dev);
}

/* Completes the requests that wait only for the device to send them.  May sleep. */
void vhfi_poll_sends(struct vhfi_dev *dev)
{
	if (vhfi_busy_rings_schedule(&dev->busy_rings))
		vhfi_poll_backlog(dev);
	vhfi_hw_await_sends(&dev->hw);
	vhfi_poll_backlog(dev);
}

/*
 * Handles all pending end-of-segment reports.  A program may already have seen that data
 * in memory.  May sleep.
 */
void vhfi_poll_reports(struct vhfi_dev *dev)
{
	vhfi_hw_sync(&dev->hw);
	vhfi_poll_backlog(dev);
}

int vhfi_engine_start(struct vhfi_dev *dev)
{
	int err;

	spin_lock_init(&dev->poll_lock);
	dev->poll_cpu = -1;
	INIT_LIST_HEAD(&dev->deferred_acks);
	vhfi_ready_list_init(&dev->ready);
	vhfi_busy_rings_init(&dev->busy_rings);
	dev->irq = pci_irq_vector(dev->hw.pdev, 0);

	err = vhfi_start_device(dev);
	if (!err)
		err = request_threaded_irq(dev->irq, vhfi_interrupt,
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
void vhfi_engine_stop(struct vhfi_dev *dev)
{
	timer_delete_sync(&dev->busy_rings.timer);
	free_irq(dev->irq, dev);
	vhfi_hw_stop(&dev->hw);
}
