/* SPDX-License-Identifier: GPL-2.0 */
/* The port's management agents.  They may be called in atomic context. */
#ifndef VHFI_PORT_MAD_H
#define VHFI_PORT_MAD_H

#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>
#include <rdma/ib_smi.h>

#include "port/port.h"

/* 4.096 us times two to this power, about a second: guests can be slow. */
#define VHFI_MAD_RESPONSE_TIME	18

/* These need the port's lock.  They turn a request into its reply and return the status. */
bool vhfi_sma_mkey_ok(struct vhfi_dev *dev, const struct ib_smp *smp);
u16 vhfi_sma_answer(struct vhfi_dev *dev, struct ib_smp *smp);
u16 vhfi_pma_answer(struct vhfi_dev *dev, struct ib_pma_mad *mad);

#endif /* VHFI_PORT_MAD_H */
