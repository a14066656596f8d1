/* SPDX-License-Identifier: GPL-2.0 */
/* TID RDMA's part of a QP and of the device. */
#ifndef VHFI_TID_TYPES_H
#define VHFI_TID_TYPES_H

#include <linux/bitfield.h>
#include <linux/bitmap.h>
#include <rdma/rdmavt_qp.h>
#include <vhfi/device.h>

#include "dev/types.h"

/* A request takes one of these opcodes once it has started on the TID path. */
#define VHFI_WR_TID_WRITE	IB_WR_RESERVED1
#define VHFI_WR_TID_READ	IB_WR_RESERVED2

/* READs, atomics and TID READ segments that one QP may have outstanding. */
#define VHFI_MAX_RD_ATOMIC	16
/* TID WRITEs that it may have outstanding, and segments that it grants at once. */
#define VHFI_MAX_TID_WRITES	8
#define VHFI_MAX_GRANTS		4
/*
 * s_ack_queue has this many entries for responses, followed by those for TID WRITEs.  This
 * is more than a peer may have outstanding, so no duplicate needs the oldest entry.
 */
#define VHFI_RESPONSES		24

/* Whether a request uses TID RDMA, and if not, why not. */
enum vhfi_path {
	VHFI_PATH_TID,
	VHFI_PATH_UNKNOWN,	/* until the peer has been asked */
	VHFI_PATH_DISABLED,
	VHFI_PATH_SHORT,
	VHFI_PATH_MTU,
	VHFI_PATH_GRH,
	VHFI_PATH_REFUSED,
};

enum vhfi_opfn_state {
	VHFI_OPFN_IDLE,
	VHFI_OPFN_ASKED,
	VHFI_OPFN_ASK_AGAIN,
	VHFI_OPFN_AGREED,
	VHFI_OPFN_REFUSED,
};

struct vhfi_opfn {
	enum vhfi_opfn_state state;
	bool reply_due;
	/* Both ends have offered selective repeat. */
	bool selective;
	/* Our OPFN parameters, fixed when they are first needed; zero until then. */
	u64 offer;
	/* The peer's OPFN parameters */
	u32 peer_segment;
	u8 peer_max_read;
	u8 peer_max_write;
	u8 peer_timeout;
};

/* The device's flows or its slots, and the QPs that wait for one. */
struct vhfi_pool {
	unsigned int size;
	spinlock_t lock;	/* protects the other fields, and the waiters */
	DECLARE_BITMAP(used, VHFI_SLOTS);
	struct list_head waiters;
};

struct vhfi_waiter {
	struct rvt_qp *qp;
	struct list_head link;
	/* The index that was handed over while the QP waited, or a negative number. */
	int granted;
};

struct vhfi_segment {
	u32 psn;
	u32 flow_psn;
	u32 length;
	u16 slot;
	bool programmed;
	/* The peer has been told of the slot. */
	bool requested;
	bool grant_due;
};

/* A flow and its outstanding segments, at the end that receives the data. */
struct vhfi_flow {
	struct vhfi_waiter flow_waiter;
	struct vhfi_waiter slot_waiter;
	bool for_writes;
	bool held;
	u8 index;		/* when not held, the one to prefer */
	u32 first_psn;		/* the flow PSN of the first segment since it was taken */
	u32 next_psn;		/* and of the next segment */
	/* Until then a gap is recent, and the device probes for lost tails.  Zero if none is. */
	u64 lossy_until;
	/* The current vhfi_qp_progress() call had to wait for a flow or a slot. */
	bool blocked;
	u8 oldest;
	u8 count;
	struct vhfi_segment segments[VHFI_MAX_RD_ATOMIC];
};

/* The peer's flow and slot, to which data is to be sent. */
struct vhfi_tid_target {
	u32 flow_psn;
	u32 flow_qp;
	u32 offset;
	u16 slot;
	/* Unless this is zero, the peer wants only so many packets, which it has missed. */
	u16 repeat;
	u8 ctrl;
};

/* What is left to send of a segment of the request at @index. */
struct vhfi_grant {
	u32 index;
	u32 psn;
	u32 length;
	struct vhfi_tid_target target;
};

struct vhfi_outbound_writes {
	/* Started and not acknowledged */
	u8 writes;
	/* In order of PSN */
	u8 count;
	struct vhfi_grant grants[VHFI_MAX_GRANTS];
	/* Data descriptors that have not completed, in total and for each request. */
	u32 in_device;
	u16 descs[2 * VHFI_MAX_TID_WRITES];
};

/* An open WRITE's target, as its request named it. */
struct vhfi_write_target {
	u64 vaddr;
	u32 rkey;
};

struct vhfi_inbound_writes {
	struct vhfi_flow flow;
	u8 oldest;
	u8 count;
	struct vhfi_write_target targets[VHFI_MAX_TID_WRITES];
	/* The last PSN that is in memory, and the first that has no segment yet. */
	u32 placed_psn;
	u32 next_psn;
	/* The next grant tells the requester of a loss. */
	bool after_gap;
	/* An invalidation has stopped the flow.  It sets these without the QP's locks. */
	bool revoked;
	u32 revoked_at;		/* the receive ring's count */
};

enum vhfi_grant_outcome {
	VHFI_GRANT_OPEN,
	VHFI_GRANT_NO_SLOT,	/* no segment has a slot */
	VHFI_GRANT_UNMAPPABLE,
};

struct vhfi_tid_qp {
	struct vhfi_opfn opfn;
	struct vhfi_flow read;
	struct vhfi_outbound_writes outbound;
	struct vhfi_inbound_writes inbound;
};

/* A slot that a peer may write to. */
struct vhfi_write_slot {
	struct rvt_qp *qp;
	u32 rkey;
	u8 flow;
};

struct vhfi_tid_resources {
	struct vhfi_pool flows;
	struct vhfi_pool slots;
	/* An element of these belongs to the QP that holds that flow or slot. */
	u32 generations[VHFI_FLOWS];
	struct vhfi_mapping *maps;
	spinlock_t write_slots_lock;	/* the next two */
	DECLARE_BITMAP(writable, VHFI_SLOTS);
	struct vhfi_write_slot write_slots[VHFI_SLOTS];
};

/* Reads without the lock, so an entry that is being taken may be missed. */
static inline bool vhfi_pool_in_use(const struct vhfi_pool *pool)
{
	return !bitmap_empty(pool->used, pool->size);
}

/* Likewise, a QP that is about to wait may be missed. */
static inline bool vhfi_pool_has_waiters(const struct vhfi_pool *pool)
{
	return !list_empty(&pool->waiters);
}

/* Returns the segment size in an OPFN parameter word, or zero if it offers no TID RDMA. */
static inline u32 vhfi_opfn_segment(u64 word)
{
	if (FIELD_GET(VHFI_OPFN_CAPABILITY, word) != VHFI_OPFN_CAP_TID ||
	    !FIELD_GET(VHFI_OPFN_MAX_READ, word))
		return 0;
	return min_t(u32, (FIELD_GET(VHFI_OPFN_SEGMENT, word) + 1) * VHFI_TID_PAGE_SIZE,
		     VHFI_TID_MAX_SEGMENT);
}

static inline bool vhfi_tid_writes_open(const struct vhfi_tid_qp *tid)
{
	return tid->inbound.count;
}

/* Two requests can share a counter.  The earlier then completes only after both are sent. */
static inline u16 *vhfi_write_descs(struct vhfi_outbound_writes *out, u32 index)
{
	return &out->descs[index % ARRAY_SIZE(out->descs)];
}

/* Whether granted data has yet to leave. */
static inline bool vhfi_tid_write_sending(const struct vhfi_tid_qp *tid)
{
	return tid->outbound.count || tid->outbound.in_device;
}

static inline bool vhfi_opfn_asked(const struct vhfi_tid_qp *tid)
{
	return tid->opfn.state == VHFI_OPFN_ASKED;
}

static inline void vhfi_opfn_ask_again(struct vhfi_tid_qp *tid)
{
	if (vhfi_opfn_asked(tid))
		tid->opfn.state = VHFI_OPFN_ASK_AGAIN;
}

static inline u32 vhfi_tid_segments(const struct vhfi_tid_qp *tid)
{
	return tid->read.count;
}

/* max_rd_atomic can be lowered to zero in SQD, while READs are already queued. */
static inline u32 vhfi_read_limit(const struct rvt_qp *qp)
{
	return qp->s_max_rd_atomic ?: 1;
}

static inline const struct vhfi_tid_data *
vhfi_tid_report_header(const struct vhfi_recv_entry *report)
{
	return (const void *)report->packet + VHFI_BASE_HEADERS;
}

#endif /* VHFI_TID_TYPES_H */
