/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_SERVICE_H
#define VHFI_SERVICE_H

#include <linux/list.h>
#include <linux/spinlock.h>

struct rvt_qp;
struct vhfi_dev;

struct vhfi_service {
	int irq;
	spinlock_t lock;	/* held for a whole pass */
	spinlock_t ready_lock;	/* the next two */
	struct list_head ready;	/* QPs whose engine has something to do */
	bool in_pass;		/* a pass will look at the list before it ends */
};

int vhfi_service_start(struct vhfi_dev *dev);
void vhfi_service_stop(struct vhfi_dev *dev);
void vhfi_service_suspend(struct vhfi_dev *dev);
void vhfi_service_resume(struct vhfi_dev *dev);
void vhfi_service_doorbell(struct vhfi_dev *dev);
void vhfi_service_catch_up(struct vhfi_dev *dev);
void vhfi_service_take_reports(struct vhfi_dev *dev);
void vhfi_service_schedule(struct rvt_qp *qp);
void vhfi_service_unschedule(struct rvt_qp *qp);

#endif /* VHFI_SERVICE_H */
