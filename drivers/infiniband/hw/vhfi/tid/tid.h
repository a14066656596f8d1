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
 *
 * This header is all that rc/ sees of tid/, which never calls back into it.
 * Functions that take a QP need its locks.
 */
#ifndef VHFI_TID_H
#define VHFI_TID_H

#include <rdma/rdmavt_qp.h>
#include <vhfi/device.h>

#include "pool.h"

/* A READ takes this opcode once it has started on the TID path. */
#define VHFI_WR_TID_READ	IB_WR_RESERVED2

/* READs, atomics and TID READ segments that one QP may have outstanding. */
#define VHFI_MAX_RD_ATOMIC	16

struct seq_file;
struct vhfi_mapping;
struct vhfi_packet;
struct vhfi_tx;

extern bool vhfi_tid_rdma;

/* How a READ goes, and if it is not by TID RDMA, why not. */
enum vhfi_read_path {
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
};

struct vhfi_segment {
	u32 psn;
	u32 flow_psn;
	u32 length;
	u16 slot;
	bool programmed;
	bool requested;
};

/* A flow and its outstanding segments, at the end that receives the data. */
struct vhfi_flow {
	struct vhfi_claim flow_claim;
	struct vhfi_claim slot_claim;
	bool held;
	u8 index;		/* when not held, the one to prefer */
	u32 next_psn;		/* the flow PSN of the next segment */
	/* The engine run under way stopped for want of a resource. */
	bool blocked;
	u8 oldest;
	u8 count;
	struct vhfi_segment segments[VHFI_MAX_RD_ATOMIC];
};

struct vhfi_tid_qp {
	struct vhfi_opfn opfn;
	struct vhfi_flow read;
};

/* Where the requester wants a segment, as its latest request said. */
struct vhfi_tid_target {
	u32 flow_psn;
	u32 flow_qp;
	u32 offset;
	u16 slot;
	u8 ctrl;
};

struct vhfi_tid_resources {
	struct vhfi_pool flows;
	struct vhfi_pool slots;
	/* An element of these belongs to the QP that holds that flow or slot. */
	u32 generations[VHFI_FLOWS];
	struct vhfi_mapping *maps;
};

/* resources.c */
int vhfi_tid_resources_init(struct vhfi_tid_resources *resources);
void vhfi_tid_resources_free(struct vhfi_tid_resources *resources);
void vhfi_tid_qp_init(struct vhfi_tid_qp *tid, struct rvt_qp *qp);
void vhfi_tid_settle(struct rvt_qp *qp);
void vhfi_tid_read_stop(struct rvt_qp *qp);
void vhfi_tid_stop(struct rvt_qp *qp);
void vhfi_tid_show_qp(struct seq_file *seq, struct rvt_qp *qp);
void vhfi_tid_show_resources(struct seq_file *seq, struct vhfi_tid_resources *resources);

/* opfn.c */
u32 vhfi_opfn_segment(u64 word);
void vhfi_opfn_build_request(struct rvt_qp *qp, struct vhfi_tx *tx);
void vhfi_opfn_send_reply(struct rvt_qp *qp);
void vhfi_opfn_receive(struct rvt_qp *qp, const struct vhfi_packet *packet);

/* read_requester.c */
enum vhfi_read_path vhfi_tid_read_path(struct rvt_qp *qp, const struct rvt_swqe *wqe);
void vhfi_tid_read_latch(struct rvt_qp *qp, struct rvt_swqe *wqe, enum vhfi_read_path path);
struct vhfi_tx *vhfi_tid_read_request(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 *psns);
bool vhfi_tid_read_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report, u32 *psn);
u32 vhfi_tid_read_poll(struct rvt_qp *qp);

/* read_responder.c */
const struct vhfi_reth *vhfi_tid_read_parse(struct rvt_qp *qp, const struct vhfi_packet *packet,
					    struct vhfi_tid_target *target, bool *ends_message);
void vhfi_tid_read_accepted(struct rvt_qp *qp, u32 psn, const struct vhfi_tid_target *target,
			    u32 length);
void vhfi_tid_read_build_response(struct rvt_qp *qp, struct vhfi_tx *tx,
				  const struct vhfi_tid_target *target, u32 offset,
				  u32 psn, bool ends);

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
