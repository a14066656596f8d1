/* SPDX-License-Identifier: GPL-2.0 */
/* The RC transport's part of a QP. */
#ifndef VHFI_RC_TYPES_H
#define VHFI_RC_TYPES_H

#include <rdma/rdmavt_qp.h>

#include "cause.h"
#include "tid/types.h"

#define VHFI_MAX_TIMEOUT	31

/* A READ or a TID READ segment, as the latest request for it described it. */
struct vhfi_read {
	u64 vaddr;
	u32 rkey;
	u32 length;
	struct vhfi_tid_target target;
};

/*
 * Extends the entry with the same index in s_ack_queue.  A READ holds no MR reference
 * here: each descriptor checks the key again.  A response that is waiting or being
 * repeated therefore never delays a deregistration or an invalidation.
 */
struct vhfi_response {
	bool used;
	/* The length of the original request.  A duplicate may ask for only its tail. */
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
	VHFI_RESTART_SELECTIVE,	/* only in the record, since nothing restarts */
};

struct vhfi_rc {
	/* The first PSN that has never been sent. */
	u32 high_psn;
	/* The last PSN that has left the device and asked for an ACK. */
	u32 ack_psn;
	/* How often the timeout has doubled. */
	u8 backoff;
	/* Where the next ordinary READ response goes. */
	struct rvt_sge_state read_cursor;

	struct vhfi_response responses[VHFI_RESPONSES];
	/* A bit for each response that has something to send. */
	u32 pending_responses;
	/* A bit for each that ends a READ or atomic, until it has been sent once. */
	u32 unanswered;
	/* With RVT_S_ACK_PENDING: the NAK to send, or zero for an ACK. */
	u8 nak_syndrome;
	u32 nak_psn;
	/* Set with a fatal NAK. */
	enum vhfi_cause fatal_cause;

	/* The pending ACK is for TID WRITE data. */
	bool tid_ack;
	/* An RNR NAK has been sent for the current wait for a slot. */
	bool sent_no_slot_nak;
	/* Grants are outstanding, and no data has arrived since timed_psn. */
	bool grant_timing;
	u32 timed_psn;
	unsigned long grants_expire;
};

/* Only its own response acknowledges such a request. */
static inline bool vhfi_wqe_is_rd_atomic(const struct rvt_swqe *wqe)
{
	return wqe->wr.opcode == IB_WR_RDMA_READ || wqe->wr.opcode == VHFI_WR_TID_READ ||
	       wqe->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP ||
	       wqe->wr.opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
}

#endif /* VHFI_RC_TYPES_H */
