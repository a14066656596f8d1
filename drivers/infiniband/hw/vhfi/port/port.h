/* SPDX-License-Identifier: GPL-2.0 */
/* The port's state and management agents. */
#ifndef VHFI_PORT_H
#define VHFI_PORT_H

#include "vhfi.h"

/* The second is always empty.  Hardware has such entries, so programs must meet one here too. */
#define VHFI_GID_ENTRIES	2

/* port.c */
void vhfi_port_init(struct vhfi_dev *dev);
int vhfi_query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid);
void vhfi_port_stop(struct vhfi_dev *dev);
void vhfi_port_event(struct vhfi_dev *dev, enum ib_event_type type);
void vhfi_port_set_state(struct vhfi_dev *dev, enum ib_port_state state);
void vhfi_port_update_link(struct vhfi_dev *dev);
void vhfi_port_check_link(struct vhfi_dev *dev);
bool vhfi_port_report_fatal(struct vhfi_dev *dev);
bool vhfi_pkeys_match(u16 a, u16 b);

/* rejoin.c */
void vhfi_port_start(struct vhfi_dev *dev);
void vhfi_port_await_rejoin(struct vhfi_dev *dev);

/* client.c */
extern struct ib_client vhfi_trap_client;
void vhfi_trap_init(struct vhfi_port *port);

/* trap.c */
void vhfi_trap_cap_mask(struct vhfi_port *port);
void vhfi_trap_node_desc(struct vhfi_port *port);
void vhfi_trap_bad_pkey(struct vhfi_port *port, const struct vhfi_packet *packet);
void vhfi_trap_bad_qkey(struct vhfi_port *port, const struct vhfi_packet *packet);

/* mad.c */
int vhfi_process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *wc,
		     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index);

#endif /* VHFI_PORT_H */
