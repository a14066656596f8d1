/* SPDX-License-Identifier: GPL-2.0 */
/* The poll loop, and what it calls for each packet and each QP. */
#ifndef VHFI_ENGINE_H
#define VHFI_ENGINE_H

#include "vhfi.h"

/* poll.c */
int vhfi_engine_start(struct vhfi_dev *dev);
void vhfi_engine_stop(struct vhfi_dev *dev);
void vhfi_engine_suspend(struct vhfi_dev *dev);
void vhfi_engine_resume(struct vhfi_dev *dev);
void vhfi_poll_sends(struct vhfi_dev *dev);
void vhfi_poll_reports(struct vhfi_dev *dev);

/* watchdog.c */
void vhfi_watchdog_init(struct vhfi_dev *dev);
void vhfi_watchdog_start(struct vhfi_dev *dev);
void vhfi_watchdog_stop(struct vhfi_dev *dev);
void vhfi_flush_user_qps(struct vhfi_dev *dev);

/* receive.c */
void vhfi_receive(struct vhfi_dev *dev, const struct vhfi_recv_entry *entry, bool first);

/* progress.c; callers hold the QP's locks. */
void vhfi_qp_progress(struct rvt_qp *qp, bool has_turn);
void vhfi_qp_tx_complete(struct rvt_qp *qp, const struct vhfi_tx *tx);

#endif /* VHFI_ENGINE_H */
