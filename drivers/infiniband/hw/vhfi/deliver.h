/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_DELIVER_H
#define VHFI_DELIVER_H

#include <rdma/rdmavt_qp.h>

#include "cause.h"

struct vhfi_packet;

enum vhfi_message_kind {
	VHFI_MESSAGE_NONE,
	VHFI_MESSAGE_SEND,
	VHFI_MESSAGE_WRITE,
};

/* The SEND or WRITE that is arriving. */
struct vhfi_inbound {
	enum vhfi_message_kind kind;
	u32 received;
	u32 capacity;
	/*
	 * A SEND's place in its receive.  r_sge stays at the start and holds
	 * the MRs, so that UC can use the receive again after a loss.
	 */
	struct rvt_sge_state cursor;
	/* A WRITE's target.  Each packet checks the key for itself. */
	u64 vaddr;
	u32 rkey;
};

enum vhfi_cause vhfi_deliver(struct rvt_qp *qp, const struct vhfi_packet *packet);
bool vhfi_starts_message(u8 opcode);
void vhfi_copy_payload(struct rvt_qp *qp, struct rvt_sge_state *to,
		       const struct vhfi_packet *packet, bool end_last);

#endif /* VHFI_DELIVER_H */
