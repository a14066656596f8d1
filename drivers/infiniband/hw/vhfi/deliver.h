/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHFI_DELIVER_H
#define VHFI_DELIVER_H

#include <rdma/rdmavt_qp.h>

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

enum vhfi_delivery {
	VHFI_DELIVERED_PART,
	VHFI_DELIVERED_MESSAGE,
	/* With the rest, the packet has had no effect. */
	VHFI_DELIVERY_NO_RECEIVE,
	VHFI_DELIVERY_BAD_ORDER,
	VHFI_DELIVERY_BAD_LENGTH,
	VHFI_DELIVERY_TOO_LONG,		/* for its receive */
	VHFI_DELIVERY_NOT_ALLOWED,	/* by the QP's access flags */
	VHFI_DELIVERY_BAD_RKEY,
	VHFI_DELIVERY_BAD_LKEY,		/* rdmavt has completed that receive */
};

enum vhfi_delivery vhfi_deliver(struct rvt_qp *qp, const struct vhfi_packet *packet);
bool vhfi_starts_message(u8 opcode);
void vhfi_copy_payload(struct rvt_qp *qp, struct rvt_sge_state *to,
		       const struct vhfi_packet *packet, bool end_last);

#endif /* VHFI_DELIVER_H */
