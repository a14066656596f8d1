// SPDX-License-Identifier: GPL-2.0
/*
 * The RC responder's handling of the TID WRITEs that it has accepted.
 *
 * A TID WRITE consumes its PSNs at once, but stays open until its data is in memory.
 * Until then an ACK covers only the data that has arrived.  A NAK is held back, because it
 * would acknowledge every earlier PSN.
 */
#include "internal.h"
#include "trace_tid.h"

/* This exceeds the time that a requester can spend on retries, so that it gives up first. */
#define VHFI_GRANT_TIMEOUTS	56
/* Used for a peer with no timeout or a longer one.  Grants then last about four minutes. */
#define VHFI_LONGEST_TIMEOUT	20
/* 163.84 ms.  A grant ends the wait early, so this only sets how often the peer asks again. */
#define VHFI_NO_SLOT_RNR_CODE	28

static void vhfi_queue_tid_ack(struct rvt_qp *qp)
{
	vhfi_qp(qp)->rc.tid_ack = true;
	vhfi_rc_queue_ack(qp);
	vhfi_qp_schedule(qp);
}

/* Returns false for a report that is not about a WRITE. */
bool vhfi_rc_write_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report)
{
	if (!vhfi_tid_write_report(qp, report))
		return false;
	vhfi_queue_tid_ack(qp);
	return true;
}

/* Returns whether the duplicate is answered. */
bool vhfi_rc_repeat_write(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	if (!vhfi_tid_write_repeat(qp, packet->psn))
		return false;
	vhfi_qp(qp)->rc.sent_no_slot_nak = false;
	vhfi_queue_tid_ack(qp);
	return true;
}

/* Finds every WRITE whose last bytes a program can have seen. */
void vhfi_rc_poll_writes(struct rvt_qp *qp)
{
	bool placed;

	if (!vhfi_tid_writes_open(&vhfi_qp(qp)->tid))
		return;
	placed = vhfi_tid_write_poll(qp);
	/* A packet is in memory a moment before the flow's register shows it. */
	if (vhfi_tid_write_is_ending(qp)) {
		vhfi_hw_sync(&vhfi_qp_dev(qp)->hw);
		placed |= vhfi_tid_write_poll(qp);
	}
	if (placed)
		vhfi_queue_tid_ack(qp);
}

/* Open WRITEs share one flow, so all of them fail.  The NAK names the oldest. */
static void vhfi_abort_writes(struct rvt_qp *qp, u8 syndrome, enum vhfi_cause cause)
{
	vhfi_tid_write_stop(qp);
	vhfi_rc_queue_fatal_nak(qp, syndrome, qp->r_psn, cause);
}

/* Fails the open WRITEs if one of their keys has been invalidated. */
void vhfi_rc_check_write_keys(struct rvt_qp *qp)
{
	enum vhfi_cause cause;

	if (!vhfi_tid_write_check_keys(qp))
		return;
	/* The key may have been invalidated because all of its data had arrived. */
	vhfi_rc_poll_writes(qp);
	cause = vhfi_tid_write_check_keys(qp);
	if (cause)
		vhfi_abort_writes(qp, VHFI_SYN_REMOTE_ACCESS, cause);
}

static unsigned long vhfi_grant_lifetime(struct rvt_qp *qp)
{
	u8 timeout = min_not_zero(vhfi_qp(qp)->tid.opfn.peer_timeout, (u8)VHFI_LONGEST_TIMEOUT);

	/* rdmavt stretches timeouts on a device with many QPs, as the peer's is likely to be. */
	return VHFI_GRANT_TIMEOUTS *
	       (vhfi_timeout_jiffies(timeout) + vhfi_qp_dev(qp)->rdi.busy_jiffies);
}

/* The timer is moved only when it fires, which keeps mod_timer() off the data path. */
static void vhfi_arm_grant_timer(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;
	struct vhfi_rc *rc = &priv->rc;

	if (rc->grant_timing && rc->timed_psn == vhfi_rc_executed_psn(qp))
		return;
	rc->grant_timing = true;
	rc->timed_psn = vhfi_rc_executed_psn(qp);
	rc->grants_expire = jiffies + vhfi_grant_lifetime(qp);
	if (!timer_pending(&priv->grant_timer))
		mod_timer(&priv->grant_timer, rc->grants_expire);
}

static void vhfi_check_grants(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	if (!vhfi_qp_may(qp, RVT_PROCESS_RECV_OK) || !priv->rc.grant_timing)
		return;
	if (vhfi_tid_write_poll(qp))
		vhfi_queue_tid_ack(qp);
	if (!vhfi_tid_writes_open(&priv->tid))
		return;
	vhfi_arm_grant_timer(qp);
	if (time_before(jiffies, priv->rc.grants_expire)) {
		mod_timer(&priv->grant_timer, priv->rc.grants_expire);
		return;
	}

	/* Flows and slots are shared by all QPs, so a silent peer must not keep them. */
	trace_vhfi_tid_write_expire(qp, vhfi_psn_add(priv->rc.timed_psn, 1),
				    vhfi_psn_add(qp->r_psn, -1));
	vhfi_count(priv->dev, tid_write_expiries);
	vhfi_qp_fatal(qp, IB_WC_WR_FLUSH_ERR, VHFI_CAUSE_no_response);
}

void vhfi_rc_grant_timeout(struct timer_list *timer)
{
	struct rvt_qp *qp = container_of(timer, struct vhfi_qp, grant_timer)->qp;
	unsigned long flags;

	local_irq_save(flags);
	vhfi_qp_lock(qp);
	vhfi_check_grants(qp);
	vhfi_qp_unlock(qp);
	local_irq_restore(flags);
}

/* The requester's retry timer is running, so tell it why no grant comes. */
static void vhfi_send_no_slot_nak(struct rvt_qp *qp)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;

	if (!rc->sent_no_slot_nak)
		rc->sent_no_slot_nak = vhfi_rc_send_nak(qp, VHFI_SYN_RNR | VHFI_NO_SLOT_RNR_CODE,
							vhfi_psn_add(vhfi_rc_executed_psn(qp), 1));
}

/* Called by vhfi_qp_progress(), after vhfi_rc_respond(). */
void vhfi_rc_grant(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;
	struct vhfi_inbound_writes *in = &priv->tid.inbound;
	/* Pairs with the barrier in vhfi_tid_revoke_key(). */
	bool revoked = vhfi_tid_writes_open(&priv->tid) && smp_load_acquire(&in->revoked);

	/* A revoked flow's register is blank, so only its reports tell which WRITEs are whole. */
	if (revoked && (!vhfi_hw_recv_reached(&priv->dev->hw, READ_ONCE(in->revoked_at)) ||
			READ_ONCE(priv->dev->receiving))) {
		vhfi_qp_schedule(qp);
		return;
	}
	vhfi_rc_check_write_keys(qp);
	if (!vhfi_tid_writes_open(&priv->tid)) {
		priv->rc.grant_timing = false;
		return;
	}
	if (revoked)
		vhfi_tid_write_reopen(qp);

	switch (vhfi_tid_write_grant(qp)) {
	case VHFI_GRANT_OPEN:
		priv->rc.sent_no_slot_nak = false;
		vhfi_arm_grant_timer(qp);
		break;
	case VHFI_GRANT_NO_SLOT:
		priv->rc.grant_timing = false;
		vhfi_send_no_slot_nak(qp);
		break;
	case VHFI_GRANT_UNMAPPABLE:
		vhfi_abort_writes(qp, VHFI_SYN_REMOTE_OPERATION, VHFI_CAUSE_mapping);
		break;
	}
}
