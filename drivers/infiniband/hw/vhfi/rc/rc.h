/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reliable-connected transport.  Every function needs the QP's locks.
 *
 *	requester.c	turns requests into packets
 *	completer.c	acts on what comes back
 *	recovery.c	progress, timers and restarts
 *	responder.c	checks and executes the peer's requests
 *	response.c	sends their responses, ACKs and NAKs
 *	inbound_write.c	sees the peer's TID WRITEs through
 */
#ifndef VHFI_RC_H
#define VHFI_RC_H

#include <rdma/rdmavt_qp.h>

#include "cause.h"
#include "tid/tid.h"

#define VHFI_MAX_TIMEOUT	31

struct vhfi_packet;
struct vhfi_recv_entry;
struct vhfi_tx;

/* A READ or a TID READ segment, as the latest request for it described it. */
struct vhfi_read {
	u64 vaddr;
	u32 rkey;
	u32 length;
	struct vhfi_tid_target target;
};

/*
 * Goes with the entry of the same index in s_ack_queue.  A READ holds no MR here.
 * Each run checks the key for itself, so a response that waits, or one that is
 * repeated needlessly, keeps nobody from freeing or invalidating it.
 */
struct vhfi_response {
	bool used;
	/* As first asked for; a duplicate may want only the end of it. */
	u32 length;
	struct vhfi_read read;
	/* Bytes of @read that are in descriptors already. */
	u32 queued;
};

enum vhfi_restart_cause {
	VHFI_RESTART_TIMEOUT,
	VHFI_RESTART_NAK,
	VHFI_RESTART_IMPLICIT_NAK,
	VHFI_RESTART_GAP,
	VHFI_RESTART_RNR,
};

struct vhfi_rc {
	/* The first PSN that has never been sent. */
	u32 high_psn;
	/* The peer owes an answer up to here, for packets that have left. */
	u32 answer_psn;
	/* How often the timeout has doubled. */
	u8 backoff;
	/* The oldest request has a retry in the record. */
	bool retried;
	/* Where the next ordinary READ response goes. */
	struct rvt_sge_state read_cursor;

	struct vhfi_response responses[VHFI_RESPONSES];
	/* A bit for each response that has something to send. */
	u32 pending_responses;
	/* With RVT_S_ACK_PENDING: the NAK to send, or zero for an ACK. */
	u8 nak_syndrome;
	u32 nak_psn;
	/* Set with a fatal NAK. */
	enum vhfi_cause fatal_cause;

	/* The pending ACK is for TID WRITE data. */
	bool tid_ack;
	/* The peer has had an RNR NAK for the present wait for a slot. */
	bool told_starved;
	/* Grants are out, and no data has come since watched_psn. */
	bool watching;
	u32 watched_psn;
	unsigned long grants_expire;
};

/* Only its own response acknowledges such a request. */
static inline bool vhfi_wqe_wants_data(const struct rvt_swqe *wqe)
{
	return wqe->wr.opcode == IB_WR_RDMA_READ || wqe->wr.opcode == VHFI_WR_TID_READ ||
	       wqe->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP ||
	       wqe->wr.opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
}

/* For the rest of the driver */
bool vhfi_rc_send(struct rvt_qp *qp);
void vhfi_rc_respond(struct rvt_qp *qp);
void vhfi_rc_grant(struct rvt_qp *qp);
void vhfi_rc_check_write_keys(struct rvt_qp *qp);
void vhfi_rc_grant_timeout(struct timer_list *timer);
void vhfi_rc_send_last_ack(struct rvt_qp *qp);
void vhfi_rc_receive(struct rvt_qp *qp, const struct vhfi_packet *packet);
void vhfi_rc_tid_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report);
void vhfi_rc_request_left(struct rvt_qp *qp, const struct vhfi_tx *tx);
void vhfi_rc_timeout(struct rvt_qp *qp, u32 psn, int wait);
void vhfi_rc_modify(struct rvt_qp *qp, int attr_mask);

/* Within rc/ */
void vhfi_rc_receive_request(struct rvt_qp *qp, const struct vhfi_packet *packet);
void vhfi_rc_queue_ack(struct rvt_qp *qp);
void vhfi_rc_queue_nak(struct rvt_qp *qp, u8 syndrome, u32 psn);
void vhfi_rc_queue_fatal_nak(struct rvt_qp *qp, u8 syndrome, u32 psn, enum vhfi_cause cause);
bool vhfi_rc_send_nak(struct rvt_qp *qp, u8 syndrome, u32 psn);
u32 vhfi_rc_executed_psn(struct rvt_qp *qp);
bool vhfi_rc_write_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report);
bool vhfi_rc_repeat_write(struct rvt_qp *qp, const struct vhfi_packet *packet);
void vhfi_rc_poll_writes(struct rvt_qp *qp);
unsigned long vhfi_timeout_jiffies(u8 timeout);
void vhfi_rc_note_retry(struct rvt_qp *qp, enum vhfi_restart_cause cause);
void vhfi_rc_wait_for_grant(struct rvt_qp *qp, u32 aeth);
void vhfi_rc_end_grant_wait(struct rvt_qp *qp);
void vhfi_rc_note_progress(struct rvt_qp *qp);
void vhfi_rc_advance(struct rvt_qp *qp, u32 psn);
bool vhfi_rc_poll_flow(struct rvt_qp *qp);
bool vhfi_rc_restart(struct rvt_qp *qp, enum vhfi_restart_cause cause);
void vhfi_rc_wait_rnr(struct rvt_qp *qp, u32 aeth);

#endif /* VHFI_RC_H */
