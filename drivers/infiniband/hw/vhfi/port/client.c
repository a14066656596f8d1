// SPDX-License-Identifier: GPL-2.0
/* The lifetime of the port's MAD agent, and the work item that uses it. */
#include <linux/module.h>

#include "mad.h"

static void vhfi_trap_work(struct work_struct *work)
{
	struct vhfi_dev *dev = container_of(work, struct vhfi_dev, port.traps.work.work);
	struct vhfi_port *port = &dev->port;
	struct ib_mad_agent *agent = READ_ONCE(port->traps.agent);

	if (!agent)
		return;
	if (READ_ONCE(port->rejoining))
		vhfi_rejoin(dev, agent);
	else
		vhfi_send_next_trap(port, agent);
}

void vhfi_trap_init(struct vhfi_port *port)
{
	INIT_DELAYED_WORK(&port->traps.work, vhfi_trap_work);
}

static void vhfi_set_agent(struct vhfi_port *port, struct ib_mad_agent *agent)
{
	spin_lock_irq(&port->rvp.lock);
	WRITE_ONCE(port->traps.agent, agent);
	vhfi_trap_schedule(port);
	spin_unlock_irq(&port->rvp.lock);
}

static int vhfi_trap_client_add(struct ib_device *ibdev)
{
	struct ib_mad_agent *agent;

	if (ibdev->ops.owner != THIS_MODULE)
		return -EOPNOTSUPP;
	agent = vhfi_agent_register(vhfi_from_ibdev(ibdev));
	if (IS_ERR(agent)) {
		ibdev_warn(ibdev, "cannot send traps: %pe\n", agent);
		return PTR_ERR(agent);
	}
	vhfi_set_agent(&vhfi_from_ibdev(ibdev)->port, agent);
	return 0;
}

static void vhfi_trap_client_remove(struct ib_device *ibdev, void *data)
{
	struct vhfi_port *port = &vhfi_from_ibdev(ibdev)->port;
	struct ib_mad_agent *agent = port->traps.agent;

	vhfi_set_agent(port, NULL);
	cancel_delayed_work_sync(&port->traps.work);
	ib_unregister_mad_agent(agent);
}

/*
 * The core adds this client after the MAD layer's and removes it before, also when the device
 * moves to another network namespace.  So the agent never outlives QP0.
 */
struct ib_client vhfi_trap_client = {
	.name = KBUILD_MODNAME,
	.add = vhfi_trap_client_add,
	.remove = vhfi_trap_client_remove,
};
