/* SPDX-License-Identifier: GPL-2.0 */
/* The work queues' part of a QP, and what the driver keeps in a send WQE. */
#ifndef VHFI_WQ_TYPES_H
#define VHFI_WQ_TYPES_H

#include <rdma/rdmavt_qp.h>
#include <vhfi/abi.h>
#include <vhfi/psn.h>

#include "cause.h"

#define VHFI_MAX_INLINE		1024

/* In a WQE's send_flags, for a request that is to fail.  rdmavt has the two bits below them. */
#define VHFI_SEND_BAD_LKEY	(IB_SEND_RESERVED_START << 2)
#define VHFI_SEND_BAD_ENTRY	(IB_SEND_RESERVED_START << 3)
/* Likewise, for a request that has a retry in the record. */
#define VHFI_SEND_RETRIED	(IB_SEND_RESERVED_START << 4)

/* Links the trace events of one work request. */
struct vhfi_completion_id {
	u32 cid;	/* never zero */
	u32 start_us;	/* zero unless a completion's latency is being traced */
};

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
	 * The next byte of a SEND's receive buffer.  r_sge stays at the start and holds
	 * the MR references, so that UC can reuse the WQE after a loss.
	 */
	struct rvt_sge_state cursor;
	/* A WRITE's target.  Each packet checks the key for itself. */
	u64 vaddr;
	u32 rkey;
};

struct vhfi_wq {
	/* These two belong to the post, under s_hlock.  See vhfi_check_room(). */
	u32 s_freed;
	bool overrun;
	/* Unless this is IB_WC_SUCCESS, the request at failed_index will complete with it. */
	enum ib_wc_status failure;
	u32 failed_index;
	enum vhfi_cause failure_cause;
	/* The status of the receive in use, set as the QP enters the error state. */
	enum ib_wc_status recv_failure;
	enum vhfi_cause recv_failure_cause;
	struct vhfi_completion_id recv_id;
	struct vhfi_inbound inbound;
};

/* The send ring that a QP shares with vhfi's provider.  Its entry i becomes send WQE i. */
struct vhfi_user_ring {
	struct rdma_user_mmap_entry mmap_entry;
	struct rvt_qp *qp;
	struct vhfi_user_sq *sq;
	u32 wqe_size;
	/* Changes under both the QP's locks and that of the list. */
	struct list_head busy;
	/* A private copy of one entry's SGEs, under the QP's locks. */
	struct ib_sge sges[];
};

/* The rings whose providers ring no doorbell. */
struct vhfi_busy_rings {
	spinlock_t lock;	/* protects the next two */
	struct list_head rings;
	unsigned int count;
	struct timer_list timer;
};

struct vhfi_cq {
	struct rvt_cq rvt;	/* rdmavt needs it first */
	spinlock_t lock;	/* keeps entered in step with the ring */
	u32 entered;		/* completions so far */
	bool timestamps;
	struct list_head owned;	/* under dev->processes.lock */
	/* The owner's handler.  rdmavt has ours, and calls that under a QP's locks. */
	void (*event_handler)(struct ib_event *event, void *context);
	struct work_struct event_work;
	atomic_t overflowed;
	struct mutex resize_lock;	/* rdmavt could keep a ring that a second resize freed */
};

static inline struct vhfi_cq *vhfi_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct vhfi_cq, rvt.ibcq);
}

/* A REG_MR in the send queue.  It keeps no pointer to the MR, which may go first. */
struct vhfi_reg_wr {
	struct ib_send_wr wr;
	u64 iova;
	u32 key;
	int access;
};

static_assert(sizeof(struct vhfi_reg_wr) <= sizeof(struct ib_reg_wr));

static inline struct vhfi_reg_wr *vhfi_reg_wr(struct rvt_swqe *wqe)
{
	return container_of(&wqe->wr, struct vhfi_reg_wr, wr);
}

/* A BIND_MW in the send queue.  It names the window and the MR by their keys. */
struct vhfi_bind_wr {
	struct ib_send_wr wr;
	struct vhfi_wqe_bind bind;
};

static_assert(sizeof(struct vhfi_bind_wr) <= sizeof(struct ib_atomic_wr));

static inline const struct vhfi_wqe_bind *vhfi_wqe_bind(const struct rvt_swqe *wqe)
{
	return &container_of(&wqe->wr, const struct vhfi_bind_wr, wr)->bind;
}

/* How many of the request's bytes come before @psn. */
static inline u32 vhfi_wqe_offset(struct rvt_qp *qp, const struct rvt_swqe *wqe, u32 psn)
{
	return vhfi_psn_diff(psn, wqe->psn) << qp->log_pmtu;
}

/* A completion id fits in the pointer that rdmavt leaves to drivers in each send WQE. */
union vhfi_wqe_priv {
	void *priv;
	struct vhfi_completion_id id;
};

static_assert(sizeof(union vhfi_wqe_priv) == sizeof(void *));

static inline struct vhfi_completion_id vhfi_wqe_id(const struct rvt_swqe *wqe)
{
	union vhfi_wqe_priv both = { .priv = wqe->priv };

	return both.id;
}

static inline bool vhfi_wqe_is_signaled(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	return (wqe->wr.send_flags & IB_SEND_SIGNALED) || !(qp->s_flags & RVT_S_SIGNAL_REQ_WR);
}

static inline bool vhfi_wqe_is_local(const struct rvt_swqe *wqe)
{
	return wqe->wr.opcode == IB_WR_REG_MR || wqe->wr.opcode == IB_WR_LOCAL_INV ||
	       wqe->wr.opcode == IB_WR_BIND_MW;
}

#endif /* VHFI_WQ_TYPES_H */
