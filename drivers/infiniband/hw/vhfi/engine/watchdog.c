// SPDX-License-Identifier: GPL-2.0
/*
 * Noticing that the device has halted or gone, and failing its QPs.
 *
 * Such a device may be unable to interrupt, so the driver reads its error register once a
 * second.  A function reset or a reload of the driver starts it again.
 */
#include "dev/hw.h"
#include "engine.h"
#include "port/port.h"
#include "qp/qp.h"

static void vhfi_fail_qp(struct rvt_qp *qp, u64 only_users)
{
	if (vhfi_qp_outlives_halt(qp) || (only_users && !vhfi_pd_is_user(qp->ibqp.pd)))
		return;
	local_irq_disable();
	vhfi_qp_lock(qp);
	vhfi_qp_fatal(qp, IB_WC_WR_FLUSH_ERR, VHFI_CAUSE_device_fatal);
	vhfi_qp_unlock(qp);
	local_irq_enable();
}

static void vhfi_watchdog(struct work_struct *work)
{
	struct vhfi_dev *dev = container_of(work, struct vhfi_dev, watchdog.work);

	if (!vhfi_hw_has_failed(&dev->hw)) {
		queue_delayed_work(dev->events, &dev->watchdog, round_jiffies_relative(HZ));
		return;
	}
	WRITE_ONCE(dev->fatal, true);
	/* Every descriptor counts as completed from here on, so nothing waits for the device. */
	vhfi_engine_suspend(dev);
	/* While the device is being unregistered, its clients drain their own QPs. */
	if (vhfi_port_report_fatal(dev))
		vhfi_qp_iter(dev, false, vhfi_fail_qp);
}

void vhfi_watchdog_init(struct vhfi_dev *dev)
{
	INIT_DELAYED_WORK(&dev->watchdog, vhfi_watchdog);
}

void vhfi_watchdog_start(struct vhfi_dev *dev)
{
	queue_delayed_work(dev->events, &dev->watchdog, 0);
}

void vhfi_watchdog_stop(struct vhfi_dev *dev)
{
	cancel_delayed_work_sync(&dev->watchdog);
}

/*
 * For a device that is about to be unregistered.  The core then destroys the programs' QPs,
 * which gives no completions, so flush them first.  Their CQs stay readable.
 */
void vhfi_flush_user_qps(struct vhfi_dev *dev)
{
	/*
	 * The device may have gone already.  Checks after this one see that vhfi_port_stop() has
	 * been called, and leave the QP table alone.
	 */
	flush_delayed_work(&dev->watchdog);
	vhfi_qp_iter(dev, true, vhfi_fail_qp);
	vhfi_poll_sends(dev);
}
