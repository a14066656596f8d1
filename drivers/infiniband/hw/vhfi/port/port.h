/* SPDX-License-Identifier: GPL-2.0 */
/* The port's state and management agents. */
#ifndef VHFI_PORT_H
#define VHFI_PORT_H

#include "vhfi.h"

/* port.c */
void vhfi_port_init(struct vhfi_dev *dev);
void vhfi_port_set_registered(struct vhfi_dev *dev, bool registered);
void vhfi_port_event(struct vhfi_dev *dev, enum ib_event_type type);
void vhfi_port_set_state(struct vhfi_dev *dev, enum ib_port_state state);
void vhfi_port_check_link(struct vhfi_dev *dev);
bool vhfi_port_report_fatal(struct vhfi_dev *dev);
bool vhfi_pkeys_match(u16 a, u16 b);

/* mad.c */
int vhfi_process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *wc,
		     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index);

#endif /* VHFI_PORT_H */
