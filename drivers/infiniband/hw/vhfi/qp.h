/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The driver's side of a QP.
 *
 * Whatever the driver does to a QP, it does under both r_lock and s_lock.  Any
 * completion can overflow a CQ and put the QP in error, which needs both, and
 * this way requester and responder share one view of the QP.
 *
 * The send queue's cursors, oldest first:
 *
 *	s_last	the oldest request that has not completed
 *	s_acked	the oldest that is not acknowledged (UC and UD: not sent)
 *	s_cur	the one that holds s_psn, the next PSN to send
 *	s_tail	the first that has never started
 *	s_head	where the next post goes; it moves under s_hlock alone
 *
 * The place within a request follows from s_psn, so a restart has only s_cur
 * and s_psn to set.
 *
 * Lists and descriptors point to a QP without a reference.  A reset takes it
 * off the lists and waits for the descriptors, and then rdmavt waits for an RCU
 * grace period, which outlasts any service pass that still has the pointer.
 */
#ifndef VHFI_QP_H
#define VHFI_QP_H

#include "deliver.h"
#include "packet.h"
#include "rc/rc.h"
#include "vhfi.h"

#define VHFI_MAX_MESSAGE	0x80000000U

/* In s_flags: asleep until a flow or a slot is free, for a READ or for a peer's WRITE. */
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

/* What ties the trace events of one request or receive together. */
struct vhfi_stamp {
	u32 cid;	/* never zero */
	u32 start_us;	/* zero unless a completion's latency is being traced */
};

struct vhfi_qp {
	struct rvt_qp *qp;
	struct vhfi_dev *dev;
	struct list_head ready;		/* under service.ready_lock */
	struct list_head tx_wait;	/* under tx_space.lock */
	wait_queue_head_t left_device;
	struct timer_list grant_timer;
	/* Tells this life of the QP from others with its number, in the record. */
	u32 connection;
	/* During a modify: the GID that rdmavt holds for the primary path. */
	const struct ib_gid_attr *primary_gid;

	/* A reset zeroes these. */
	struct_group(state,
		u32 flags;
		/* May take one descriptor ahead of those who wait for space. */
		bool has_turn;
		/* Descriptors of requests that have not retired, TID WRITE data aside. */
		u32 in_device;
		/* If not IB_WC_SUCCESS, how the request at failed_index will end. */
		enum ib_wc_status failure;
		u32 failed_index;
		enum vhfi_cause failure_cause;
		/* Likewise for the receive in use, as the QP enters the error state. */
		enum ib_wc_status recv_failure;
		enum vhfi_cause recv_failure_cause;
		struct vhfi_stamp recv_stamp;
		/* For the record */
		u32 sq_psn, rq_psn;
		struct vhfi_refused_access refused_access;
		struct vhfi_inbound inbound;
		struct vhfi_rc rc;
	);
	struct vhfi_tid_qp tid;
};

static inline struct vhfi_qp *vhfi_qp(struct rvt_qp *qp)
{
	return qp->priv;
}

static inline struct vhfi_dev *vhfi_qp_dev(struct rvt_qp *qp)
{
	return vhfi_from_ibdev(qp->ibqp.device);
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

/* How many of the request's bytes come before @psn. */
static inline u32 vhfi_wqe_offset(struct rvt_qp *qp, const struct rvt_swqe *wqe, u32 psn)
{
	return vhfi_psn_diff(psn, wqe->psn) << qp->log_pmtu;
}

/* A stamp fits in the pointer that rdmavt leaves to drivers, so it costs no memory. */
union vhfi_wqe_priv {
	void *priv;
	struct vhfi_stamp stamp;
};

static_assert(sizeof(union vhfi_wqe_priv) == sizeof(void *));

static inline struct vhfi_stamp vhfi_wqe_stamp(const struct rvt_swqe *wqe)
{
	union vhfi_wqe_priv both = { .priv = wqe->priv };

	return both.stamp;
}

static inline void vhfi_qp_drop(struct rvt_qp *qp, const struct vhfi_packet *packet,
				enum vhfi_cause cause)
{
	vhfi_drop(vhfi_qp_dev(qp), qp, packet, cause);
}

static inline bool vhfi_wqe_is_signaled(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	return (wqe->wr.send_flags & IB_SEND_SIGNALED) || !(qp->s_flags & RVT_S_SIGNAL_REQ_WR);
}

static inline bool vhfi_wqe_is_local(const struct rvt_swqe *wqe)
{
	return wqe->wr.opcode == IB_WR_REG_MR || wqe->wr.opcode == IB_WR_LOCAL_INV;
}

/* qp.c */
void vhfi_qp_set_hooks(struct rvt_driver_provided *driver);
void vhfi_qp_wrap_verbs(struct ib_device *ibdev);
void vhfi_qp_event(struct rvt_qp *qp, enum ib_event_type type);
void vhfi_qp_error(struct rvt_qp *qp, enum ib_wc_status recv_status, enum vhfi_cause cause);
void vhfi_qp_migrate(struct rvt_qp *qp);
void vhfi_qp_sleep(struct rvt_qp *qp, u32 reason);
void vhfi_qp_wake(struct rvt_qp *qp, u32 reason);

/* engine.c */
void vhfi_engine_run(struct rvt_qp *qp, bool has_turn);
void vhfi_engine_retire(struct rvt_qp *qp, const struct vhfi_tx *tx);
struct rvt_swqe *vhfi_next_request(struct rvt_qp *qp);
void vhfi_post_request(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psns);

/* completion.c */
void vhfi_stamp_request(struct rvt_qp *qp, struct rvt_swqe *wqe);
void vhfi_complete_sends(struct rvt_qp *qp);
void vhfi_fail_request(struct rvt_qp *qp, u32 index, enum ib_wc_status status,
		       enum vhfi_cause cause);
enum vhfi_cause vhfi_take_receive(struct rvt_qp *qp, bool wr_id_only);
void vhfi_complete_recv(struct rvt_qp *qp, struct ib_wc *wc, bool solicited);
void vhfi_trace_receives_ending(struct rvt_qp *qp);

/* message.c */
struct vhfi_tx *vhfi_build_message(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 max_packets);
struct vhfi_tx *vhfi_map_request(struct rvt_qp *qp, struct vhfi_span span, u32 mtu);

/* uc.c and ud.c */
bool vhfi_uc_send(struct rvt_qp *qp);
void vhfi_uc_receive(struct rvt_qp *qp, const struct vhfi_packet *packet);
bool vhfi_ud_send(struct rvt_qp *qp);
void vhfi_ud_receive(struct rvt_qp *qp, const struct vhfi_packet *packet);

#endif /* VHFI_QP_H */
