/* SPDX-License-Identifier: GPL-2.0 */
/* The record's entries, which record.c keeps and record_show.c prints. */
#ifndef VHFI_DIAG_RECORD_H
#define VHFI_DIAG_RECORD_H

#include "diag.h"

#define VHFI_RECORD_ENTRIES	128

enum vhfi_record_kind {
	VHFI_RECORD_ERROR,
	VHFI_RECORD_RETRY,
	VHFI_RECORD_DROP,
	VHFI_RECORD_WARNING,
	VHFI_RECORD_REFUSAL,
	VHFI_RECORD_KINDS
};

struct vhfi_recorded_qp {
	u32 remote_qpn, sq_psn, rq_psn, r_psn, qkey, receive_length, max_send_wr;
	pid_t pid;
	u16 dlid, mtu, pkey, pkey_index;
	u8 type, state, access, timeout, retry_cnt, rnr_retry, max_dest_rd_atomic;
};

struct vhfi_recorded_request {
	u64 wr_id, vaddr;
	u32 cq_id, spsn, lpsn, length, rkey;
	u8 verb;
};

struct vhfi_recorded_packet {
	u32 length;
	u16 slid, pkey;
	u8 opcode;
};

struct vhfi_record_entry {
	/* Entries that agree in these are repeats. */
	struct_group(key,
		u32 qpn;
		u32 connection;		/* zero if there is no such QP */
		u32 cid;		/* zero if there is no request */
		u32 reason;		/* a cause, a retry's trigger, or a refusal's hash */
		pid_t caller;		/* of a refused verb */
	);
	u64 first_ns, last_ns;
	u32 count;
	u32 psn, last_psn;
	u16 lid;
	u8 status;
	bool recovered;
	bool refused;
	/* The caller was finding out what the adapter can do, and has adapted to the refusal. */
	bool probe;
	struct vhfi_recorded_qp qp;
	struct vhfi_recorded_request request;
	struct vhfi_recorded_packet packet;
	struct vhfi_refused_access access;
	struct vhfi_refusal refusal;
};

struct vhfi_record {
	spinlock_t lock;	/* all of it; no other lock is taken inside */
	u64 added[VHFI_RECORD_KINDS];
	struct vhfi_record_entry entries[VHFI_RECORD_KINDS][VHFI_RECORD_ENTRIES];
};

#endif /* VHFI_DIAG_RECORD_H */
