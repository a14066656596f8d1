// SPDX-License-Identifier: GPL-2.0
/*
 * Getting the port configured again after a reload of the driver.
 *
 * The link stays up through a reload, so no switch tells the subnet manager.  The new driver
 * asks its neighbour who the manager is, and sends that a trap.  Meanwhile the port is in INIT,
 * because opensm trusts its old record of an active port's P_Keys.
 */
#include "dev/hw.h"
#include "mad.h"

/* How often a new driver asks its neighbour, and then the manager, before it does without. */
#define VHFI_REJOIN_TRIES	3

/* Returns the LID of the manager that configured the other end of the cable, or zero. */
static u16 vhfi_neighbours_sm(struct ib_mad_agent *agent)
{
	int tries;

	for (tries = 0; tries < VHFI_REJOIN_TRIES; tries++) {
		/* Modifier 0 names a switch's management port, or an adapter's only port. */
		struct ib_smp smp = {
			.mgmt_class = IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE,
			.method = IB_MGMT_METHOD_GET,
			.attr_id = IB_SMP_ATTR_PORT_INFO,
			.dr_slid = IB_LID_PERMISSIVE,
			.dr_dlid = IB_LID_PERMISSIVE,
			.hop_cnt = 1,
			.initial_path[1] = VHFI_PORT_NUM,
		};

		if (vhfi_agent_request(agent, VHFI_LID_PERMISSIVE, 0, &smp))
			return be16_to_cpu(((struct ib_port_info *)smp.data)->sm_lid);
	}
	return 0;
}

/* Returns whether a manager is alive and knows that it has to configure the port. */
static bool vhfi_call_sm(struct vhfi_port *port, struct ib_mad_agent *agent)
{
	/* opensm would not sweep for a new node description alone. */
	static const struct vhfi_trap all_changed = {
		.notice = {
			.generic_type = IB_NOTICE_TYPE_INFO,
			.prod_type_lsb = IB_NOTICE_PROD_CA,
			.trap_num = IB_NOTICE_TRAP_CAP_MASK_CHG,
			.details.ntc_144.local_changes = 1,
			.details.ntc_144.change_flags = IB_NOTICE_TRAP_NODE_DESC_CHG |
							IB_NOTICE_TRAP_LWE_CHG |
							IB_NOTICE_TRAP_LSE_CHG,
		},
	};
	u16 sm_lid = vhfi_neighbours_sm(agent);
	int tries;

	/* A manager on this port went with the earlier driver. */
	if (!sm_lid || sm_lid == READ_ONCE(port->lid))
		return false;
	for (tries = 0; tries < VHFI_REJOIN_TRIES; tries++)
		if (vhfi_trap_send(port, agent, sm_lid, &all_changed) ||
		    READ_ONCE(port->rvp.sm_lid))
			return true;
	return false;
}

/* Runs in the work item of the traps, which keeps @agent registered. */
void vhfi_rejoin(struct vhfi_dev *dev, struct ib_mad_agent *agent)
{
	struct vhfi_port *port = &dev->port;
	bool managed = READ_ONCE(port->state) != IB_PORT_DOWN && vhfi_call_sm(port, agent);

	spin_lock_irq(&port->rvp.lock);
	WRITE_ONCE(port->rejoining, false);
	if (!managed && port->lid && port->state == IB_PORT_INIT)
		vhfi_port_set_state(dev, IB_PORT_ACTIVE);
	vhfi_trap_schedule(port);
	spin_unlock_irq(&port->rvp.lock);
}

/* Call this once the device is registered. */
void vhfi_port_start(struct vhfi_dev *dev)
{
	struct vhfi_port *port = &dev->port;

	spin_lock_irq(&port->rvp.lock);
	port->registered = true;
	/* The counters outlast the driver.  No manager knows a port that has never sent. */
	if (port->traps.agent && vhfi_hw_counter(&dev->hw, VHFI_DEVICE_COUNTER_tx_packets))
		WRITE_ONCE(port->rejoining, true);
	vhfi_port_update_link(dev);
	vhfi_trap_schedule(port);
	spin_unlock_irq(&port->rvp.lock);
}

/*
 * On return a port without a manager is active.  The watchdog must be running, because an SMP
 * that a halted device never sends would not time out.
 */
void vhfi_port_await_rejoin(struct vhfi_dev *dev)
{
	flush_delayed_work(&dev->port.traps.work);
}
