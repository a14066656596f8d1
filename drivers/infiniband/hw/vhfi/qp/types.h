/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The driver's side of a QP.
 *
 * Apart from the post, the driver holds both r_lock and s_lock when it changes a QP.
 * Any completion can overflow a CQ and move the QP to the error state, which needs
 * both locks.  It also gives the requester and the responder one view of the QP.
 *
 * The send queue's cursors, oldest first:
 *
 *	s_freed	hardware would have freed the entries before it; it is in struct
 *		vhfi_wq, and catches up only when the queue looks full
 *	s_last	the oldest request that has not completed
 *	s_acked	the oldest that is not acknowledged (UC and UD: not sent)
 *	s_cur	the one that holds s_psn, the next PSN to send
 *	s_tail	the first that has never started
 *	s_head	where the next post goes; it moves under s_hlock alone, or under
 *		s_lock in a QP that has a user ring
 *
 * The place within a request follows from s_psn, so a restart has only s_cur
 * and s_psn to set.
 *
 * Lists and descriptors point to a QP without a reference.  A reset takes it
 * off the lists and waits for the descriptors, and then rdmavt waits for an RCU
 * grace period, which outlasts any poll that still has the pointer.
 */
#ifndef VHFI_QP_TYPES_H
#define VHFI_QP_TYPES_H

#include <linux/bitfield.h>
#include <rdma/rdma_vt.h>
#include <rdma/rdmavt_qp.h>
#include <vhfi/psn.h>

#include "cause.h"
#include "dev/types.h"
#include "rc/types.h"
#include "tid/types.h"
#include "wq/types.h"

#define VHFI_MAX_MESSAGE	0x80000000U

/* In s_flags: waiting for a TID flow or slot, for our READ or for the peer's WRITE. */
#define VHFI_S_WAIT_TID_SPACE	0x10000000
#define VHFI_S_WAIT_GRANT_SPACE	0x20000000

/* In struct vhfi_qp's flags, which traces call ps_flags */
#define VHFI_PS_WAIT_FLOW	0x01
#define VHFI_PS_WAIT_SLOT	0x02
#define VHFI_PS_WAIT_OPFN	0x04	/* a request is held for the negotiation */
#define VHFI_PS_WAIT_SYNC	0x08	/* the flow must drain for a new generation */
#define VHFI_PS_WAIT_WINDOW	0x10	/* too many packets are unacknowledged */
#define VHFI_PS_RECOVERING	0x20	/* restarted, and no progress since */
#define VHFI_PS_NOTIFY_DRAINED	0x40	/* the user asked for SQ_DRAINED */
#define VHFI_PS_WAIT_WRITES	0x80	/* for TID WRITEs to be acknowledged */
#define VHFI_PS_WAIT_PEER_SPACE	0x100	/* the peer has no slot to grant */
#define VHFI_PS_WAIT_GRANT_FLOW	0x200
#define VHFI_PS_WAIT_GRANT_SLOT	0x400

/* Traces' iow_flags: the lists that the QP is on */
#define VHFI_IOW_READY		0x1
#define VHFI_IOW_SEND_SPACE	0x2

/*
 * In an MR's access_flags while its key is valid.  rdmavt puts an MR in the key table before it
 * has filled it in.
 */
#define VHFI_MR_REGISTERED	BIT(30)

/* A fast registration or a bind chooses this part of its key. */
#define VHFI_KEY_TAG		0xff

/* An access through an L_Key or an R_Key. */
struct vhfi_access {
	u64 vaddr, length;
	u32 key;
	int wanted;
};

/* The last access that failed its key check, and the key's MR or window if it has one. */
struct vhfi_refused_access {
	struct vhfi_access access;
	enum vhfi_cause cause;
	int mr_access;
	u64 mr_iova, mr_length;
};

/* A memory window.  The lock of the device's windows protects all but the first two. */
struct vhfi_mw {
	struct ib_mw ibmw;	/* the core needs it first */
	/* An MR that is never registered.  It keeps the window's place in rdmavt's key table. */
	struct ib_mr *placeholder;
	u32 rkey;
	/* NULL unless the window is bound.  An MR cannot go while a window is bound to it. */
	struct rvt_mregion *mr;
	/* The window's start as peers name it and as its MR does. */
	u64 iova, mr_addr;
	u64 length;
	int access;
	/* The QP that bound it, which is the only one that a type 2 window serves. */
	u32 qpn;
};

/* One descriptor, and what to do when the device has completed it. */
struct vhfi_tx {
	struct vhfi_tx *next;		/* while it is free */
	struct hlist_node watched;
	/* A response's source, held until the device has read it. */
	struct rvt_mregion *mr;
	u32 rkey;
	/* Set for a request, whose QP is told when the descriptor completes. */
	struct rvt_qp *requester;
	union {
		u32 last_psn;
		u32 request_index;	/* for TID WRITE data */
	};
	/* Whether the packets ask for an ACK, and the last PSN that does. */
	bool ack_requested;
	u32 ack_psn;
	/* For TID WRITE data: whether this is a selective repeat. */
	bool repeat;
	u32 charge;
	struct vhfi_hw_desc work;
	struct vhfi_mapping map;
};

struct vhfi_tx_space {
	struct vhfi_tx *txs;
	spinlock_t lock;	/* protects the other fields */
	struct vhfi_tx *free;
	struct hlist_head watched;	/* responses whose key can be invalidated */
	struct list_head waiters;
	u32 charged;
	u32 charged_since_irq;
};

struct vhfi_ready_list {
	spinlock_t lock;	/* protects the other fields, and each QP's link */
	struct list_head qps;
	bool polling;		/* a poll will look at the list before it ends */
};

struct vhfi_qp {
	struct rvt_qp *qp;
	struct vhfi_dev *dev;
	struct vhfi_process *process;
	struct list_head owned;		/* under dev->processes.lock */
	struct list_head ready;		/* under dev->ready.lock */
	struct list_head tx_wait;	/* under tx_space.lock */
	wait_queue_head_t sends_completed;
	/* Makes a modify, or a program's post with inline data, atomic although it sleeps. */
	struct mutex mutex;
	struct timer_list grant_timer;
	/* Calls vhfi_qp_progress(), for a wait whose end nothing announces. */
	struct timer_list progress_timer;
	struct work_struct event_work;
	unsigned long pending_events;	/* a bit for each enum ib_event_type */
	/* max_inline bytes for each send WQE */
	void *inline_data;
	u32 max_inline;
	/* NULL unless the QP is one of vhfi's provider. */
	struct vhfi_user_ring *ring;
	/* Distinguishes this QP in the record from earlier ones that had the same number. */
	u32 connection;
	/* During a modify: the GID that rdmavt holds for the primary path, and the path's state. */
	const struct ib_gid_attr *primary_gid;
	bool was_armed;

	/* A reset zeroes these. */
	struct_group(state,
		u32 flags;
		/* The QP may take one descriptor ahead of the QPs that wait for space. */
		bool has_turn;
		/* Request descriptors that have not completed, not counting TID WRITE data. */
		u32 in_device;
		/* The first PSNs, kept for the record. */
		u32 sq_psn, rq_psn;
		struct vhfi_refused_access refused_access;
		struct vhfi_wq wq;
		struct vhfi_rc rc;
	);
	struct vhfi_tid_qp tid;
};

static inline struct vhfi_qp *vhfi_qp(struct rvt_qp *qp)
{
	return qp->priv;
}

/* Interrupts must be off. */
static inline void vhfi_qp_lock(struct rvt_qp *qp)
	__acquires(&qp->r_lock) __acquires(&qp->s_lock)
{
	spin_lock(&qp->r_lock);
	spin_lock(&qp->s_lock);
}

static inline void vhfi_qp_unlock(struct rvt_qp *qp)
	__releases(&qp->s_lock) __releases(&qp->r_lock)
{
	spin_unlock(&qp->s_lock);
	spin_unlock(&qp->r_lock);
}

/* Whether the keys belong to one MR or window. */
static inline bool vhfi_keys_related(u32 a, u32 b)
{
	return !((a ^ b) & ~VHFI_KEY_TAG);
}

static inline bool vhfi_range_within(u64 start, u64 length, u64 outer_start, u64 outer_length)
{
	return start >= outer_start && length <= outer_length &&
	       start - outer_start <= outer_length - length;
}

static inline bool vhfi_pd_is_user(struct ib_pd *pd)
{
	return ibpd_to_rvtpd(pd)->user;
}

/*
 * The MAD layer and IPoIB never make their UD QPs again.  While the device is dead those only
 * lose packets, so that they work again after a function reset.
 */
static inline bool vhfi_qp_outlives_halt(struct rvt_qp *qp)
{
	return qp->allowed_ops == IB_OPCODE_UD && !vhfi_pd_is_user(qp->ibqp.pd);
}

/* Whether the QP's state allows any of the RVT_*_OK or RVT_FLUSH_* @ops. */
static inline bool vhfi_qp_may(struct rvt_qp *qp, int ops)
{
	return ib_rvt_state_ops[qp->state] & ops;
}

/* Whether the device may still read the memory of any request. */
static inline bool vhfi_requests_in_device(struct vhfi_qp *priv)
{
	return READ_ONCE(priv->in_device) || READ_ONCE(priv->tid.outbound.in_device);
}

static inline u32 vhfi_iow_flags(struct rvt_qp *qp)
{
	return (list_empty(&vhfi_qp(qp)->ready) ? 0 : VHFI_IOW_READY) |
	       (list_empty(&vhfi_qp(qp)->tx_wait) ? 0 : VHFI_IOW_SEND_SPACE);
}

/* A message of no bytes still takes a packet. */
static inline u32 vhfi_packets(struct rvt_qp *qp, u32 length)
{
	return length ? rvt_div_round_up_mtu(qp, length) : 1;
}

#endif /* VHFI_QP_TYPES_H */
