/* SPDX-License-Identifier: GPL-2.0 */
/* The port's management agents. */
#ifndef VHFI_PORT_MAD_H
#define VHFI_PORT_MAD_H

#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>
#include <rdma/ib_smi.h>

#include "port/port.h"

#define VHFI_MAD_CLASS_VERSION	1
/* This code is about a second: guests can be slow. */
#define VHFI_MAD_RESPONSE_TIME	18

/* A time code stands for 4.096 us times two to its power. */
static inline unsigned long vhfi_mad_jiffies(u8 code)
{
	return nsecs_to_jiffies(4096ULL << code) + 1;
}

/* These need the port's lock.  They turn a request into its reply and return the status. */
bool vhfi_sma_mkey_ok(struct vhfi_dev *dev, const struct ib_smp *smp, u16 slid);
u16 vhfi_sma_answer(struct vhfi_dev *dev, struct ib_smp *smp);
u16 vhfi_pma_answer(struct vhfi_dev *dev, struct ib_pma_mad *mad);

/* These need the port's lock too. */
void vhfi_trap_schedule(struct vhfi_port *port);
void vhfi_trap_bad_mkey(struct vhfi_port *port, const struct ib_smp *smp, u16 slid);

/* These sleep. */
struct ib_mad_agent *vhfi_agent_register(struct vhfi_dev *dev);
bool vhfi_agent_request(struct ib_mad_agent *agent, u16 dlid, u32 tid, struct ib_smp *smp);
bool vhfi_trap_send(struct vhfi_port *port, struct ib_mad_agent *agent, u16 sm_lid,
		    const struct vhfi_trap *trap);
void vhfi_send_next_trap(struct vhfi_port *port, struct ib_mad_agent *agent);
void vhfi_rejoin(struct vhfi_dev *dev, struct ib_mad_agent *agent);

#endif /* VHFI_PORT_MAD_H */
