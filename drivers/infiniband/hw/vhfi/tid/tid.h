/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: TID RDMA READ
 *
 * The requester cuts a READ into segments.  For each it binds a slot in its own
 * device to the destination memory and to a range of its flow's PSNs, and sends
 * the slot's number in a TID_READ_REQ.  The responder answers with packets that
 * name the slot.  The device checks their sequence and places them, and the
 * driver hears only of the segment's end, or of the first gap.
 *
 * After a loss the flow waits at the missing packet, and the requester asks
 * again from there.  Slots, generation and segment boundaries stay as they were.
 */

/**
 * DOC: TID RDMA WRITE
 *
 * The mirror image.  One TID_WRITE_REQ announces the whole message.  The responder
 * binds slots of its own and grants each in a TID_WRITE_RESP, the requester sends
 * what is granted, and a TID_ACK says how far memory is written.  After a loss the
 * responder grants again from the missing packet.
 */

/*
 * This header is all that rc/ sees of tid/, which never calls back into it.
 * Functions that take a QP need its locks.
 */
#ifndef VHFI_TID_H
#define VHFI_TID_H

#include <rdma/rdmavt_qp.h>
#include <vhfi/device.h>

#include "cause.h"
#include "pool.h"

/* A request takes one of these opcodes once it has started on the TID path. */
#define VHFI_WR_TID_WRITE	IB_WR_RESERVED1
#define VHFI_WR_TID_READ	IB_WR_RESERVED2

/* READs, atomics and TID READ segments that one QP may have outstanding. */
#define VHFI_MAX_RD_ATOMIC	16
/* TID WRITEs that it may have outstanding, and segments that it grants at once. */
#define VHFI_MAX_TID_WRITES	8
#define VHFI_MAX_GRANTS		4
/*
 * s_ack_queue has this many entries for responses, and then those for TID WRITEs.
 * It is more than can be outstanding, so that the oldest is never wanted again.
 */
#define VHFI_RESPONSES		24

struct seq_file;
struct vhfi_mapping;
struct vhfi_packet;
struct vhfi_tx;

extern bool vhfi_tid_rdma;

/* How a request goes, and if it is not by TID RDMA, why not. */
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
	/* Our word, fixed when it is first needed; zero until then. */
	u64 offer;
	/* From the peer's word */
	u32 peer_segment;
	u8 peer_max_read;
	u8 peer_max_write;
	u8 peer_timeout;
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
	struct vhfi_claim flow_claim;
	struct vhfi_claim slot_claim;
	bool for_writes;
	bool held;
	u8 index;		/* when not held, the one to prefer */
	u32 next_psn;		/* the flow PSN of the next segment */
	/* The engine run under way stopped for want of a resource. */
	bool blocked;
	u8 oldest;
	u8 count;
	struct vhfi_segment segments[VHFI_MAX_RD_ATOMIC];
};

/* Where the peer wants some data. */
struct vhfi_tid_target {
	u32 flow_psn;
	u32 flow_qp;
	u32 offset;
	u16 slot;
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
	/* Runs of data that have not retired, in all and by request. */
	u32 in_device;
	u16 runs[2 * VHFI_MAX_TID_WRITES];
};

struct vhfi_inbound_writes {
	struct vhfi_flow flow;
	u8 oldest;
	u8 count;
	u32 rkeys[VHFI_MAX_TID_WRITES];
	/* The last PSN that is in memory, and the first that has no segment yet. */
	u32 placed_psn;
	u32 next_psn;
	/* The next grant tells the requester of a loss. */
	bool after_gap;
};

enum vhfi_grant_outcome {
	VHFI_GRANT_OPEN,
	VHFI_GRANT_STARVED,	/* no segment has a slot */
	VHFI_GRANT_UNMAPPABLE,
};

struct vhfi_tid_qp {
	struct vhfi_opfn opfn;
	struct vhfi_flow read;
	struct vhfi_outbound_writes outbound;
	struct vhfi_inbound_writes inbound;
};

/* A slot of a TID WRITE.  @qp holds @mr for as long as the slot is exposed. */
struct vhfi_exposure {
	struct rvt_qp *qp;
	struct rvt_mregion *mr;
	u32 rkey;
	u8 flow;
};

struct vhfi_tid_resources {
	struct vhfi_pool flows;
	struct vhfi_pool slots;
	/* An element of these belongs to the QP that holds that flow or slot. */
	u32 generations[VHFI_FLOWS];
	struct vhfi_mapping *maps;
	spinlock_t exposure_lock;	/* the next two */
	DECLARE_BITMAP(exposed, VHFI_SLOTS);
	struct vhfi_exposure exposures[VHFI_SLOTS];
};

/* exposure.c */
void vhfi_tid_revoke_dead_keys(struct rvt_qp *invalidator);

/* resources.c */
int vhfi_tid_resources_init(struct vhfi_tid_resources *resources);
void vhfi_tid_resources_free(struct vhfi_tid_resources *resources);
void vhfi_tid_qp_init(struct vhfi_tid_qp *tid, struct rvt_qp *qp);
void vhfi_tid_settle(struct rvt_qp *qp);
void vhfi_tid_stop(struct rvt_qp *qp);
void vhfi_tid_show_qp(struct seq_file *seq, struct rvt_qp *qp);
void vhfi_tid_show_resources(struct seq_file *seq, struct vhfi_tid_resources *resources);

/* opfn.c */
u32 vhfi_opfn_segment(u64 word);
void vhfi_opfn_build_request(struct rvt_qp *qp, struct vhfi_tx *tx);
void vhfi_opfn_send_reply(struct rvt_qp *qp);
void vhfi_opfn_receive(struct rvt_qp *qp, const struct vhfi_packet *packet);

/* path.c */
enum vhfi_path vhfi_tid_path(struct rvt_qp *qp, const struct rvt_swqe *wqe);
void vhfi_tid_read_latch(struct rvt_qp *qp, struct rvt_swqe *wqe, enum vhfi_path path);
void vhfi_tid_write_latch(struct rvt_qp *qp, struct rvt_swqe *wqe, enum vhfi_path path);

/* read_requester.c */
struct vhfi_tx *vhfi_tid_read_request(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 *psns);
bool vhfi_tid_read_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report, u32 *psn);
u32 vhfi_tid_read_poll(struct rvt_qp *qp);
void vhfi_tid_read_stop(struct rvt_qp *qp);

/* read_responder.c */
const struct vhfi_reth *vhfi_tid_read_parse(struct rvt_qp *qp, const struct vhfi_packet *packet,
					    struct vhfi_tid_target *target, bool *ends_message);
void vhfi_tid_read_accepted(struct rvt_qp *qp, u32 psn, const struct vhfi_tid_target *target,
			    u32 length);
void vhfi_tid_read_build_response(struct rvt_qp *qp, struct vhfi_tx *tx,
				  const struct vhfi_tid_target *target, u32 offset,
				  u32 psn, bool ends);

/* write_requester.c */
void vhfi_tid_write_build_request(struct rvt_qp *qp, struct vhfi_tx *tx,
				  const struct rvt_swqe *wqe, u32 psn);
enum vhfi_cause vhfi_tid_write_take_grant(struct rvt_qp *qp, const struct vhfi_packet *packet,
					  bool after_gap);
int vhfi_tid_write_send_data(struct rvt_qp *qp);
void vhfi_tid_write_data_left(struct rvt_qp *qp, const struct vhfi_tx *tx);

/* write_responder.c */
enum vhfi_cause vhfi_tid_write_accept(struct rvt_qp *qp, const struct vhfi_packet *packet,
				      u32 *psns);
bool vhfi_tid_write_keys_ok(struct rvt_qp *qp);
bool vhfi_tid_write_poll(struct rvt_qp *qp);
bool vhfi_tid_write_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report);
bool vhfi_tid_write_repeat(struct rvt_qp *qp, u32 psn);
enum vhfi_grant_outcome vhfi_tid_write_grant(struct rvt_qp *qp);
void vhfi_tid_write_build_ack(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psn);
void vhfi_tid_write_stop(struct rvt_qp *qp);

static inline bool vhfi_tid_writes_open(const struct vhfi_tid_qp *tid)
{
	return tid->inbound.count;
}

/* Two requests can share a count, which only makes the earlier wait for both. */
static inline u16 *vhfi_runs_in_device(struct vhfi_outbound_writes *out, u32 index)
{
	return &out->runs[index % ARRAY_SIZE(out->runs)];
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

/* The limit can be lowered to zero in SQD, under READs that are already posted. */
static inline u32 vhfi_read_limit(const struct rvt_qp *qp)
{
	return qp->s_max_rd_atomic ?: 1;
}

static inline const struct vhfi_tid_data *
vhfi_tid_report_header(const struct vhfi_recv_entry *report)
{
	return (const void *)report->packet + sizeof(struct vhfi_lrh) + sizeof(struct vhfi_bth);
}

#endif /* VHFI_TID_H */
