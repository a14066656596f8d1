// SPDX-License-Identifier: GPL-2.0
/*
 * The RC responder's part in TID WRITEs that it has accepted.
 *
 * Such a WRITE takes its PSNs at once, but stays open until its data is in
 * memory.  Meanwhile an ACK goes only as far as that data, and a NAK, which would
 * acknowledge all before it, waits.
 */
#include "packet.h"
#include "qp.h"
#include "trace_tid.h"

/* More than a requester can spend on its retries, so that it gives up first. */
#define VHFI_GRANT_TIMEOUTS	56
/* Stands for no timeout, and for any longer one: about four minutes in all. */
#define VHFI_LONGEST_TIMEOUT	20
/* 163.84 ms.  A grant ends the wait early, so this only paces signs of life. */
#define VHFI_STARVED_RNR_CODE	28

static void vhfi_queue_tid_ack(struct rvt_qp *qp)
{
	vhfi_qp(qp)->rc.tid_ack = true;
	vhfi_rc_queue_ack(qp);
	vhfi_service_schedule(qp);
}

/* Returns false for a report that is not about a WRITE. */
bool vhfi_rc_write_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report)
{
	if (!vhfi_tid_write_report(qp, report))
		return false;
	vhfi_queue_tid_ack(qp);
	return true;
}

/* Returns whether the duplicate earns an answer. */
bool vhfi_rc_repeat_write(struct rvt_qp *qp, const struct vhfi_packet *packet)
{
	if (!vhfi_tid_write_repeat(qp, packet->psn))
		return false;
	vhfi_qp(qp)->rc.told_starved = false;
	vhfi_queue_tid_ack(qp);
	return true;
}

/* A program can see a WRITE's last bytes just before the flow shows them. */
void vhfi_rc_poll_writes(struct rvt_qp *qp)
{
	if (!vhfi_tid_writes_open(&vhfi_qp(qp)->tid))
		return;
	vhfi_hw_sync(&vhfi_qp_dev(qp)->hw);
	if (vhfi_tid_write_poll(qp))
		vhfi_queue_tid_ack(qp);
}

/* They share a flow, so all go, and the NAK names the oldest. */
static void vhfi_abort_writes(struct rvt_qp *qp, u8 syndrome, enum vhfi_cause cause)
{
	vhfi_tid_write_stop(qp);
	vhfi_rc_queue_fatal_nak(qp, syndrome, qp->r_psn, cause);
}

/* Takes back what was granted under a key that is no longer valid. */
void vhfi_rc_check_write_keys(struct rvt_qp *qp)
{
	if (vhfi_tid_write_keys_ok(qp))
		return;
	/* It may be that the key was given up because all the data had come. */
	vhfi_rc_poll_writes(qp);
	if (!vhfi_tid_write_keys_ok(qp))
		vhfi_abort_writes(qp, VHFI_SYN_REMOTE_ACCESS, VHFI_CAUSE_rkey);
}

static unsigned long vhfi_grant_lifetime(struct rvt_qp *qp)
{
	u8 timeout = min_not_zero(vhfi_qp(qp)->tid.opfn.peer_timeout, (u8)VHFI_LONGEST_TIMEOUT);

	/* rdmavt stretches timeouts on a device with many QPs, as the peer's is likely to be. */
	return VHFI_GRANT_TIMEOUTS *
	       (vhfi_timeout_jiffies(timeout) + vhfi_qp_dev(qp)->rdi.busy_jiffies);
}

/* The timer is moved only when it fires, which spares the data path. */
static void vhfi_watch_grants(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;
	struct vhfi_rc *rc = &priv->rc;

	if (rc->watching && rc->watched_psn == vhfi_rc_executed_psn(qp))
		return;
	rc->watching = true;
	rc->watched_psn = vhfi_rc_executed_psn(qp);
	rc->grants_expire = jiffies + vhfi_grant_lifetime(qp);
	if (!timer_pending(&priv->grant_timer))
		mod_timer(&priv->grant_timer, rc->grants_expire);
}

static void vhfi_check_grants(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	if (!vhfi_qp_may(qp, RVT_PROCESS_RECV_OK) || !priv->rc.watching)
		return;
	if (vhfi_tid_write_poll(qp))
		vhfi_queue_tid_ack(qp);
	if (!vhfi_tid_writes_open(&priv->tid))
		return;
	vhfi_watch_grants(qp);
	if (time_before(jiffies, priv->rc.grants_expire)) {
		mod_timer(&priv->grant_timer, priv->rc.grants_expire);
		return;
	}

	/* The flow and the slots are the whole device's, so a silent peer may not keep them. */
	trace_vhfi_tid_write_expire(qp, vhfi_psn_add(priv->rc.watched_psn, 1),
				    vhfi_psn_add(qp->r_psn, -1));
	vhfi_count(priv->dev, tid_write_expiries);
	vhfi_qp_event(qp, IB_EVENT_QP_FATAL);
	vhfi_qp_error(qp, IB_WC_WR_FLUSH_ERR, VHFI_CAUSE_no_response);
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

/* The requester's timer runs, so it has to hear why no grant comes. */
static void vhfi_tell_starved(struct rvt_qp *qp)
{
	struct vhfi_rc *rc = &vhfi_qp(qp)->rc;

	if (!rc->told_starved)
		rc->told_starved = vhfi_rc_send_nak(qp, VHFI_SYN_RNR | VHFI_STARVED_RNR_CODE,
						    vhfi_psn_add(vhfi_rc_executed_psn(qp), 1));
}

/* In an engine run, after vhfi_rc_respond(). */
void vhfi_rc_grant(struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	vhfi_rc_check_write_keys(qp);
	if (!vhfi_tid_writes_open(&priv->tid)) {
		priv->rc.watching = false;
		return;
	}

	switch (vhfi_tid_write_grant(qp)) {
	case VHFI_GRANT_OPEN:
		priv->rc.told_starved = false;
		vhfi_watch_grants(qp);
		break;
	case VHFI_GRANT_STARVED:
		priv->rc.watching = false;
		vhfi_tell_starved(qp);
		break;
	case VHFI_GRANT_UNMAPPABLE:
		vhfi_abort_writes(qp, VHFI_SYN_REMOTE_OPERATION, VHFI_CAUSE_mapping);
		break;
	}
}
