/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: The reliable-connected transport
 *
 * Normal operation: requester.c admits each request once and turns it into
 * descriptors.  At the peer, responder.c checks the PSN and executes the request,
 * response.c sends READ and atomic responses, and ack.c sends the ACK.  Back at
 * the requester, completer.c moves s_last_psn forward, and wq/ completes the
 * requests that this covers.  inbound_write.c drives the responder's side of a
 * TID WRITE.
 *
 * Recovery: a sequence NAK, a response that skips missing READ or atomic data, a
 * gap in a TID flow and a timeout all end in recovery.c, which sends again from
 * the PSN after s_last_psn (go-back-N).  The responder answers a duplicate READ
 * from memory and a duplicate atomic from its saved result.  An RNR NAK starts
 * the RNR timer in place of the retry timer.  A third timer, grant_timer, fails a
 * responder whose peer never sends the data of a TID WRITE.
 *
 * Locks: every function runs with interrupts off and holds the QP's r_lock and
 * s_lock.  vhfi_rc_grant_timeout() takes them itself; the others' callers do.
 */
#ifndef VHFI_RC_H
#define VHFI_RC_H

#include "vhfi.h"

bool vhfi_rc_send(struct rvt_qp *qp);
void vhfi_rc_respond(struct rvt_qp *qp);
void vhfi_rc_grant(struct rvt_qp *qp);
void vhfi_rc_grant_timeout(struct timer_list *timer);
void vhfi_rc_flush_ack(struct rvt_qp *qp);
void vhfi_rc_receive(struct rvt_qp *qp, struct vhfi_packet *packet);
void vhfi_rc_tid_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report);
void vhfi_rc_send_complete(struct rvt_qp *qp, const struct vhfi_tx *tx);
void vhfi_rc_timeout(struct rvt_qp *qp, u32 psn, int wait);
void vhfi_rc_modify(struct rvt_qp *qp, int attr_mask);

#endif /* VHFI_RC_H */
