/* SPDX-License-Identifier: GPL-2.0 */
/* OPFN, and the stages of TID RDMA on both sides. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vhfi_tid

#if !defined(VHFI_TRACE_TID_H) || defined(TRACE_HEADER_MULTI_READ)
#define VHFI_TRACE_TID_H

#include <linux/tracepoint.h>

#include "trace_common.h"

DECLARE_EVENT_CLASS(vhfi_opfn_class,
	TP_PROTO(struct rvt_qp *qp, u64 word),
	TP_ARGS(qp, word),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		__field(u64, word)
		__field(u32, segment_size)
		__field(u8, max_read)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		__entry->word = word;
		__entry->segment_size = vhfi_opfn_segment(word);
		__entry->max_read = FIELD_GET(VHFI_OPFN_MAX_READ, word);
	),
	TP_printk(VHFI_QP_FORMAT "word 0x%llx (%s) segment_size %u max_read %u",
		  VHFI_QP_VALUES, __entry->word, __entry->segment_size ? "offer" : "refusal",
		  __entry->segment_size, __entry->max_read)
);

#define DEFINE_VHFI_OPFN_EVENT(name)			\
	DEFINE_EVENT(vhfi_opfn_class, name,		\
		TP_PROTO(struct rvt_qp *qp, u64 word),	\
		TP_ARGS(qp, word))

/* The requester asks, the responder answers, and the answer arrives. */
DEFINE_VHFI_OPFN_EVENT(vhfi_opfn_request);
DEFINE_VHFI_OPFN_EVENT(vhfi_opfn_respond);
DEFINE_VHFI_OPFN_EVENT(vhfi_opfn_reply);

#define VHFI_REQUEST_FIELDS(qp)	\
	VHFI_QP_FIELDS(qp)	\
	VHFI_ID_FIELDS		\
	__field(u32, spsn)	\
	__field(u32, lpsn)	\
	__field(u32, length)
#define VHFI_REQUEST_ASSIGN(qp, wqe) do {				\
	VHFI_QP_ASSIGN(qp);						\
	VHFI_ID_ASSIGN((qp)->ibqp.send_cq, vhfi_wqe_id(wqe).cid);	\
	__entry->spsn = (wqe)->psn;					\
	__entry->lpsn = (wqe)->lpsn;					\
	__entry->length = (wqe)->length;				\
} while (0)
#define VHFI_REQUEST_FORMAT VHFI_QP_FORMAT VHFI_ID_FORMAT " spsn 0x%x lpsn 0x%x length %u"
#define VHFI_REQUEST_VALUES VHFI_QP_VALUES, VHFI_ID_VALUES, \
	__entry->spsn, __entry->lpsn, __entry->length

DECLARE_EVENT_CLASS(vhfi_tid_request_class,
	TP_PROTO(struct rvt_qp *qp, const struct rvt_swqe *wqe),
	TP_ARGS(qp, wqe),
	TP_STRUCT__entry(
		VHFI_REQUEST_FIELDS(qp)
	),
	TP_fast_assign(
		VHFI_REQUEST_ASSIGN(qp, wqe);
	),
	TP_printk(VHFI_REQUEST_FORMAT, VHFI_REQUEST_VALUES)
);

#define DEFINE_VHFI_REQUEST_EVENT(name)						\
	DEFINE_EVENT(vhfi_tid_request_class, name,				\
		TP_PROTO(struct rvt_qp *qp, const struct rvt_swqe *wqe),	\
		TP_ARGS(qp, wqe))

/* A request starts on the TID path. */
DEFINE_VHFI_REQUEST_EVENT(vhfi_tid_read_start);
DEFINE_VHFI_REQUEST_EVENT(vhfi_tid_write_start);
/* A TID_WRITE_REQ is posted, for the first time or again. */
DEFINE_VHFI_REQUEST_EVENT(vhfi_tid_write_request);
/* The responder has said that it has no slot to grant. */
DEFINE_VHFI_REQUEST_EVENT(vhfi_tid_write_wait);

DECLARE_EVENT_CLASS(vhfi_tid_range_class,
	TP_PROTO(struct rvt_qp *qp, u32 spsn, u32 lpsn),
	TP_ARGS(qp, spsn, lpsn),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		__field(u32, spsn)
		__field(u32, lpsn)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		__entry->spsn = spsn;
		__entry->lpsn = lpsn;
	),
	TP_printk(VHFI_QP_FORMAT "spsn 0x%x lpsn 0x%x", VHFI_QP_VALUES,
		  __entry->spsn, __entry->lpsn)
);

/* The responder opens a WRITE. */
DEFINE_EVENT(vhfi_tid_range_class, vhfi_tid_write_accept,
	TP_PROTO(struct rvt_qp *qp, u32 spsn, u32 lpsn),
	TP_ARGS(qp, spsn, lpsn)
);

/* It gives up on the data of these PSNs, and the QP fails. */
DEFINE_EVENT(vhfi_tid_range_class, vhfi_tid_write_expire,
	TP_PROTO(struct rvt_qp *qp, u32 spsn, u32 lpsn),
	TP_ARGS(qp, spsn, lpsn)
);

TRACE_DEFINE_ENUM(VHFI_PATH_DISABLED);
TRACE_DEFINE_ENUM(VHFI_PATH_SHORT);
TRACE_DEFINE_ENUM(VHFI_PATH_MTU);
TRACE_DEFINE_ENUM(VHFI_PATH_GRH);
TRACE_DEFINE_ENUM(VHFI_PATH_REFUSED);

DECLARE_EVENT_CLASS(vhfi_tid_fallback_class,
	TP_PROTO(struct rvt_qp *qp, const struct rvt_swqe *wqe, enum vhfi_path reason),
	TP_ARGS(qp, wqe, reason),
	TP_STRUCT__entry(
		VHFI_REQUEST_FIELDS(qp)
		__field(u8, reason)
	),
	TP_fast_assign(
		VHFI_REQUEST_ASSIGN(qp, wqe);
		__entry->reason = reason;
	),
	TP_printk(VHFI_REQUEST_FORMAT " reason %s", VHFI_REQUEST_VALUES,
		  __print_symbolic(__entry->reason,
				   { VHFI_PATH_DISABLED, "tid_rdma_off" },
				   { VHFI_PATH_SHORT, "below_threshold" },
				   { VHFI_PATH_MTU, "mtu_not_4096" },
				   { VHFI_PATH_GRH, "path_has_grh" },
				   { VHFI_PATH_REFUSED, "peer_refused" }))
);

/* A request starts on the ordinary path. */
DEFINE_EVENT(vhfi_tid_fallback_class, vhfi_tid_read_fallback,
	TP_PROTO(struct rvt_qp *qp, const struct rvt_swqe *wqe, enum vhfi_path reason),
	TP_ARGS(qp, wqe, reason)
);

DEFINE_EVENT(vhfi_tid_fallback_class, vhfi_tid_write_fallback,
	TP_PROTO(struct rvt_qp *qp, const struct rvt_swqe *wqe, enum vhfi_path reason),
	TP_ARGS(qp, wqe, reason)
);

DECLARE_EVENT_CLASS(vhfi_tid_flow_class,
	TP_PROTO(struct rvt_qp *qp, u32 psn, u8 flow, u32 flow_psn),
	TP_ARGS(qp, psn, flow, flow_psn),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
		__field(u8, flow)
		__field(u32, generation)
		__field(u16, seq)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(qp->ibqp.send_cq, vhfi_trace_cid_at(qp, psn));
		__entry->flow = flow;
		__entry->generation = vhfi_flow_generation(flow_psn);
		__entry->seq = vhfi_flow_seq(flow_psn);
	),
	TP_printk(VHFI_QP_FORMAT VHFI_ID_FORMAT " flow %u generation 0x%x seq %u",
		  VHFI_QP_VALUES, VHFI_ID_VALUES,
		  __entry->flow, __entry->generation, __entry->seq)
);

#define DEFINE_VHFI_FLOW_EVENT(name)					\
	DEFINE_EVENT(vhfi_tid_flow_class, name,				\
		TP_PROTO(struct rvt_qp *qp, u32 psn, u8 flow, u32 flow_psn),	\
		TP_ARGS(qp, psn, flow, flow_psn))

DEFINE_VHFI_FLOW_EVENT(vhfi_tid_read_flow_alloc);
/* The packet at seq is missing. */
DEFINE_VHFI_FLOW_EVENT(vhfi_tid_read_gap);
/* The flow has drained because the next segment would overflow its sequence number. */
DEFINE_VHFI_FLOW_EVENT(vhfi_tid_read_sync);
DEFINE_VHFI_FLOW_EVENT(vhfi_tid_read_flow_free);

/* A responder has no request of its own to name. */
#define DEFINE_VHFI_RESPONDER_FLOW_EVENT(name)					\
	DEFINE_EVENT_PRINT(vhfi_tid_flow_class, name,				\
		TP_PROTO(struct rvt_qp *qp, u32 psn, u8 flow, u32 flow_psn),	\
		TP_ARGS(qp, psn, flow, flow_psn),				\
		TP_printk(VHFI_QP_FORMAT "flow %u generation 0x%x seq %u",	\
			  VHFI_QP_VALUES, __entry->flow, __entry->generation, __entry->seq))

DEFINE_VHFI_RESPONDER_FLOW_EVENT(vhfi_tid_write_flow_alloc);
DEFINE_VHFI_RESPONDER_FLOW_EVENT(vhfi_tid_write_gap);
DEFINE_VHFI_RESPONDER_FLOW_EVENT(vhfi_tid_write_sync);
DEFINE_VHFI_RESPONDER_FLOW_EVENT(vhfi_tid_write_flow_free);

DECLARE_EVENT_CLASS(vhfi_tid_segment_class,
	TP_PROTO(struct rvt_qp *qp, u32 psn, u32 flow_psn, u16 slot, u32 length),
	TP_ARGS(qp, psn, flow_psn, slot, length),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
		__field(u32, psn)
		__field(u32, generation)
		__field(u16, seq)
		__field(u16, slot)
		__field(u32, length)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(qp->ibqp.send_cq, vhfi_trace_cid_at(qp, psn));
		__entry->psn = psn;
		__entry->generation = vhfi_flow_generation(flow_psn);
		__entry->seq = vhfi_flow_seq(flow_psn);
		__entry->slot = slot;
		__entry->length = length;
	),
	TP_printk(VHFI_QP_FORMAT VHFI_ID_FORMAT " psn 0x%x generation 0x%x seq %u slot %u length %u",
		  VHFI_QP_VALUES, VHFI_ID_VALUES,
		  __entry->psn, __entry->generation, __entry->seq,
		  __entry->slot, __entry->length)
);

#define DEFINE_VHFI_SEGMENT_EVENT(name)							\
	DEFINE_EVENT(vhfi_tid_segment_class, name,					\
		TP_PROTO(struct rvt_qp *qp, u32 psn, u32 flow_psn, u16 slot, u32 length), \
		TP_ARGS(qp, psn, flow_psn, slot, length))

#define DEFINE_VHFI_RESPONDER_SEGMENT_EVENT(name)					\
	DEFINE_EVENT_PRINT(vhfi_tid_segment_class, name,				\
		TP_PROTO(struct rvt_qp *qp, u32 psn, u32 flow_psn, u16 slot, u32 length), \
		TP_ARGS(qp, psn, flow_psn, slot, length),				\
		TP_printk(VHFI_QP_FORMAT "psn 0x%x generation 0x%x seq %u slot %u length %u", \
			  VHFI_QP_VALUES, __entry->psn, __entry->generation,		\
			  __entry->seq, __entry->slot, __entry->length))

/* The requester binds a slot to a segment, and asks for it, or for the rest of it. */
DEFINE_VHFI_SEGMENT_EVENT(vhfi_tid_read_map);
DEFINE_VHFI_SEGMENT_EVENT(vhfi_tid_read_request);
DEFINE_VHFI_SEGMENT_EVENT(vhfi_tid_read_resume);
/* With selective repeat, it asks for missing packets alone. */
DEFINE_VHFI_SEGMENT_EVENT(vhfi_tid_read_repeat);
/* The responder accepts the request, and posts each descriptor of its data. */
DEFINE_VHFI_RESPONDER_SEGMENT_EVENT(vhfi_tid_read_accept);
DEFINE_VHFI_RESPONDER_SEGMENT_EVENT(vhfi_tid_read_respond);
/* The whole segment is in the requester's memory. */
DEFINE_VHFI_SEGMENT_EVENT(vhfi_tid_read_finish);

/* The responder binds a slot to a segment, and grants it, or the rest of it. */
DEFINE_VHFI_RESPONDER_SEGMENT_EVENT(vhfi_tid_write_map);
DEFINE_VHFI_RESPONDER_SEGMENT_EVENT(vhfi_tid_write_grant);
DEFINE_VHFI_RESPONDER_SEGMENT_EVENT(vhfi_tid_write_regrant);
/* With selective repeat, it asks for missing packets alone. */
DEFINE_VHFI_RESPONDER_SEGMENT_EVENT(vhfi_tid_write_repeat);
/* The requester takes the grant, and posts each descriptor of its data. */
DEFINE_VHFI_SEGMENT_EVENT(vhfi_tid_write_granted);
DEFINE_VHFI_SEGMENT_EVENT(vhfi_tid_write_send);
/* The whole segment is in the responder's memory. */
DEFINE_VHFI_RESPONDER_SEGMENT_EVENT(vhfi_tid_write_finish);

#endif /* VHFI_TRACE_TID_H */

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace_tid
#include <trace/define_trace.h>
