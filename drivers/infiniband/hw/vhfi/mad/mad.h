/* SPDX-License-Identifier: GPL-2.0 */
/* The port's management agents.  They may be called in atomic context. */
#ifndef VHFI_MAD_H
#define VHFI_MAD_H

#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>
#include <rdma/ib_smi.h>

/* 4.096 us times two to this power, about a second: guests can be slow. */
#define VHFI_MAD_RESPONSE_TIME	18

struct vhfi_dev;

enum vhfi_pma_counter {
	VHFI_PMA_LINK_DOWNED,
	VHFI_PMA_RCV_ERRORS,
	VHFI_PMA_XMIT_DISCARDS,
	VHFI_PMA_RCV_CONSTRAINT,
	VHFI_PMA_XMIT_DATA,
	VHFI_PMA_RCV_DATA,
	VHFI_PMA_XMIT_PACKETS,
	VHFI_PMA_RCV_PACKETS,
	VHFI_PMA_COUNTERS
};

/* What each counter stood at when it was last cleared, in each attribute. */
struct vhfi_pma {
	u64 cleared[VHFI_PMA_COUNTERS];
	u64 cleared_extended[VHFI_PMA_COUNTERS];
};

int vhfi_process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *wc,
		     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index);

/* These need the port's lock.  They turn a request into its reply and return the status. */
bool vhfi_sma_mkey_ok(struct vhfi_dev *dev, const struct ib_smp *smp);
u16 vhfi_sma_answer(struct vhfi_dev *dev, struct ib_smp *smp);
u16 vhfi_pma_answer(struct vhfi_dev *dev, struct ib_pma_mad *mad);

#endif /* VHFI_MAD_H */
