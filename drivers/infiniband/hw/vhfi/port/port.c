// SPDX-License-Identifier: GPL-2.0
/* The port's attributes and link state. */
#include "dev/hw.h"
#include "port.h"

#define VHFI_PKEY_FULL_MEMBER	0x8000

static int vhfi_query_port_state(struct rvt_dev_info *rdi, u32 port_num,
				 struct ib_port_attr *attr)
{
	struct vhfi_port *port = &vhfi_from_rdi(rdi)->port;

	attr->lid = port->lid;
	attr->lmc = 0;
	attr->state = READ_ONCE(port->state);
	attr->phys_state = vhfi_port_phys_state(attr->state);
	attr->gid_tbl_len = VHFI_GID_ENTRIES;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_EDR;
	attr->max_vl_num = 1;
	attr->max_mtu = ib_mtu_int_to_enum(VHFI_MAX_MTU);
	attr->active_mtu = attr->max_mtu;
	return 0;
}

int vhfi_query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid)
{
	struct vhfi_port *port = &vhfi_from_ibdev(ibdev)->port;

	gid->global.subnet_prefix = index ? 0 : port->rvp.gid_prefix;
	gid->global.interface_id = index ? 0 : port->guid;
	return 0;
}

static int vhfi_shut_down_port(struct rvt_dev_info *rdi, u32 port_num)
{
	return -EOPNOTSUPP;
}

/* rdmavt has stored the new mask. */
static void vhfi_cap_mask_changed(struct rvt_dev_info *rdi, u32 port_num)
{
	vhfi_trap_cap_mask(&vhfi_from_rdi(rdi)->port);
}

void vhfi_port_init(struct vhfi_dev *dev)
{
	struct rvt_driver_provided *driver = &dev->rdi.driver_f;
	struct vhfi_port *port = &dev->port;

	port->guid = cpu_to_be64(vhfi_hw_guid(&dev->hw));
	port->lid = vhfi_hw_lid(&dev->hw);
	port->state = IB_PORT_DOWN;
	port->pkeys[0] = IB_DEFAULT_PKEY_FULL;

	spin_lock_init(&port->rvp.lock);
	port->rvp.gid_prefix = VHFI_LINK_LOCAL_PREFIX;
	port->rvp.port_cap_flags = IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_AUTO_MIGR_SUP |
				   IB_PORT_EXTENDED_SPEEDS_SUP | IB_PORT_CLIENT_REG_SUP |
				   IB_PORT_TRAP_SUP | IB_PORT_CAP_MASK_NOTICE_SUP |
				   IB_PORT_OTHER_LOCAL_CHANGES_SUP;
	rvt_init_port(&dev->rdi, &port->rvp, 0, port->pkeys);

	driver->query_port_state = vhfi_query_port_state;
	driver->shut_down_port = vhfi_shut_down_port;
	driver->cap_mask_chg = vhfi_cap_mask_changed;
}

void vhfi_port_event(struct vhfi_dev *dev, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &dev->rdi.ibdev,
		.element.port_num = VHFI_PORT_NUM,
		.event = type,
	};

	lockdep_assert_held(&dev->port.rvp.lock);
	if (dev->port.registered)
		ib_dispatch_event(&event);
}

void vhfi_port_set_state(struct vhfi_dev *dev, enum ib_port_state state)
{
	enum ib_port_state old = dev->port.state;

	WRITE_ONCE(dev->port.state, state);
	if (old != state && state == IB_PORT_ACTIVE)
		vhfi_port_event(dev, IB_EVENT_PORT_ACTIVE);
	else if (old != state && old == IB_PORT_ACTIVE)
		vhfi_port_event(dev, IB_EVENT_PORT_ERR);
}

/*
 * A port that has a LID needs no subnet manager to become active.  Events need a registered
 * device, so link changes are ignored until then.
 */
void vhfi_port_update_link(struct vhfi_dev *dev)
{
	u32 changes = vhfi_hw_link_changes(&dev->hw);
	struct vhfi_port *port = &dev->port;

	lockdep_assert_held(&port->rvp.lock);
	if (changes == port->link_changes || !port->registered || READ_ONCE(dev->fatal))
		return;
	port->link_changes = changes;
	/* A link that is up again already was still down for a moment. */
	vhfi_port_set_state(dev, IB_PORT_DOWN);
	if (changes & 1)
		vhfi_port_set_state(dev, port->lid && !port->rejoining ? IB_PORT_ACTIVE :
									 IB_PORT_INIT);
}

void vhfi_port_check_link(struct vhfi_dev *dev)
{
	unsigned long flags;

	spin_lock_irqsave(&dev->port.rvp.lock, flags);
	vhfi_port_update_link(dev);
	spin_unlock_irqrestore(&dev->port.rvp.lock, flags);
}

/* Returns whether the device is registered, and so whether its clients have been told. */
bool vhfi_port_report_fatal(struct vhfi_dev *dev)
{
	struct vhfi_port *port = &dev->port;
	bool registered;

	spin_lock_irq(&port->rvp.lock);
	registered = port->registered;
	vhfi_port_event(dev, IB_EVENT_DEVICE_FATAL);
	vhfi_port_set_state(dev, IB_PORT_DOWN);
	/* Whatever the device says of its link after a restart is then a change. */
	port->link_changes = 0;
	spin_unlock_irq(&port->rvp.lock);
	return registered;
}

/* Call this before the device is unregistered. */
void vhfi_port_stop(struct vhfi_dev *dev)
{
	spin_lock_irq(&dev->port.rvp.lock);
	dev->port.registered = false;
	spin_unlock_irq(&dev->port.rvp.lock);
}

/* P_Keys match if they name the same valid partition and one is a full member. */
bool vhfi_pkeys_match(u16 a, u16 b)
{
	u16 partition = a & ~VHFI_PKEY_FULL_MEMBER;

	return partition && partition == (b & ~VHFI_PKEY_FULL_MEMBER) &&
	       ((a | b) & VHFI_PKEY_FULL_MEMBER);
}
