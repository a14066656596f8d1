/* SPDX-License-Identifier: GPL-2.0 */
/* Posts, completions, windows, invalidations, refused verbs, and QPs that sleep for a resource. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vhfi_tx

#if !defined(VHFI_TRACE_TX_H) || defined(TRACE_HEADER_MULTI_READ)
#define VHFI_TRACE_TX_H

#include <linux/tracepoint.h>
#include <vhfi/refusal.h>

#include "trace_common.h"

VHFI_VERBS(VHFI_DEFINE_ENUM)
VHFI_STATUSES(VHFI_DEFINE_ENUM)
VHFI_CAUSES(VHFI_DEFINE_CAUSE)
VHFI_PROBLEMS(VHFI_DEFINE_PROBLEM)

TRACE_EVENT(vhfi_post_send,
	TP_PROTO(struct rvt_qp *qp, const struct rvt_swqe *wqe),
	TP_ARGS(qp, wqe),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
		__field(u64, wr_id)
		__field(u8, opcode)
		__field(u8, signaled)
		__field(u32, spsn)
		__field(u32, lpsn)
		__field(u32, length)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(qp->ibqp.send_cq, vhfi_wqe_id(wqe).cid);
		__entry->wr_id = wqe->wr.wr_id;
		__entry->opcode = wqe->wr.opcode;
		__entry->signaled = vhfi_wqe_is_signaled(qp, wqe);
		__entry->spsn = wqe->psn;
		__entry->lpsn = wqe->lpsn;
		__entry->length = wqe->length;
	),
	TP_printk(VHFI_QP_FORMAT VHFI_ID_FORMAT
		  " wr_id 0x%llx verb %s signaled %u spsn 0x%x lpsn 0x%x length %u",
		  VHFI_QP_VALUES, VHFI_ID_VALUES, __entry->wr_id,
		  vhfi_show_from(VHFI_VERBS, __entry->opcode), __entry->signaled,
		  __entry->spsn, __entry->lpsn, __entry->length)
);

DECLARE_EVENT_CLASS(vhfi_wc_class,
	TP_PROTO(struct rvt_qp *qp, struct ib_cq *cq, u32 cid, u32 bytes, u32 latency),
	TP_ARGS(qp, cq, cid, bytes, latency),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
		__field(u32, totalbytes)
		__field(u32, latency_us)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(cq, cid);
		__entry->totalbytes = bytes;
		__entry->latency_us = latency;
	),
	TP_printk(VHFI_QP_FORMAT VHFI_ID_FORMAT " totalbytes=%u latency-us=%u",
		  VHFI_QP_VALUES, VHFI_ID_VALUES, __entry->totalbytes, __entry->latency_us)
);

DECLARE_EVENT_CLASS(vhfi_wc_flush_class,
	TP_PROTO(struct rvt_qp *qp, struct ib_cq *cq, u32 cid),
	TP_ARGS(qp, cq, cid),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(cq, cid);
	),
	TP_printk(VHFI_QP_FORMAT VHFI_ID_FORMAT, VHFI_QP_VALUES, VHFI_ID_VALUES)
);

DECLARE_EVENT_CLASS(vhfi_wc_err_class,
	TP_PROTO(struct rvt_qp *qp, struct ib_cq *cq, u32 cid, enum ib_wc_status status,
		 enum vhfi_cause cause),
	TP_ARGS(qp, cq, cid, status, cause),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
		__field(u8, status)
		__field(u8, cause)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(cq, cid);
		__entry->status = status;
		__entry->cause = cause;
	),
	TP_printk(VHFI_QP_FORMAT VHFI_ID_FORMAT " status=%s (%u) cause %s",
		  VHFI_QP_VALUES, VHFI_ID_VALUES, vhfi_show_from(VHFI_STATUSES, __entry->status),
		  __entry->status, vhfi_show_cause(__entry->cause))
);

/* Success, flush and error.  A request has one of them whether it is signalled or not. */
#define DEFINE_VHFI_WC_EVENTS(name)							\
	DEFINE_EVENT(vhfi_wc_class, name,						\
		TP_PROTO(struct rvt_qp *qp, struct ib_cq *cq, u32 cid, u32 bytes,	\
			 u32 latency),							\
		TP_ARGS(qp, cq, cid, bytes, latency));					\
	DEFINE_EVENT(vhfi_wc_flush_class, name##_flush,					\
		TP_PROTO(struct rvt_qp *qp, struct ib_cq *cq, u32 cid),			\
		TP_ARGS(qp, cq, cid));							\
	DEFINE_EVENT(vhfi_wc_err_class, name##_err,					\
		TP_PROTO(struct rvt_qp *qp, struct ib_cq *cq, u32 cid,			\
			 enum ib_wc_status status, enum vhfi_cause cause),		\
		TP_ARGS(qp, cq, cid, status, cause))

DEFINE_VHFI_WC_EVENTS(vhfi_wc_send);
DEFINE_VHFI_WC_EVENTS(vhfi_wc_recv);

TRACE_EVENT(vhfi_ring_doorbell,
	TP_PROTO(struct rvt_qp *qp),
	TP_ARGS(qp),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		__field(u32, cq_id)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		__entry->cq_id = qp->ibqp.send_cq->res.id;
	),
	TP_printk(VHFI_QP_FORMAT "cq.id=%u", VHFI_QP_VALUES, __entry->cq_id)
);

/* Its qpn is 0 if the verb was not called on a QP. */
TRACE_EVENT(vhfi_refused,
	TP_PROTO(struct vhfi_dev *vhfi, struct rvt_qp *qp, const struct vhfi_refusal *refusal),
	TP_ARGS(vhfi, qp, refusal),
	TP_STRUCT__entry(
		__string(dev, dev_name(&vhfi->rdi.ibdev.dev))
		__field(u32, qpn)
		__string(call, refusal->call)
		__string(field, refusal->field)
		__field(u64, value)
		__field(u64, limit)
		__field(u16, error)
		__field(u8, problem)
	),
	TP_fast_assign(
		vhfi_assign_str(dev, dev_name(&vhfi->rdi.ibdev.dev));
		__entry->qpn = qp ? qp->ibqp.qp_num : 0;
		vhfi_assign_str(call, refusal->call);
		vhfi_assign_str(field, refusal->field);
		__entry->value = refusal->value;
		__entry->limit = refusal->limit;
		__entry->error = refusal->error;
		__entry->problem = refusal->problem;
	),
	TP_printk(VHFI_QP_FORMAT "call %s errno %u cause %s field %s value 0x%llx limit 0x%llx",
		  VHFI_QP_VALUES, __get_str(call), __entry->error,
		  __print_symbolic(__entry->problem,
				   VHFI_PROBLEMS(VHFI_PROBLEM_SYMBOL) { 0x100, "" }),
		  __get_str(field), __entry->value, __entry->limit)
);

TRACE_EVENT(vhfi_mw_bind,
	TP_PROTO(struct rvt_qp *qp, const struct vhfi_mw *mw),
	TP_ARGS(qp, mw),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		__field(u32, rkey)
		__field(u8, mw_type)
		__field(u64, vaddr)
		__field(u64, mw_length)
		__field(u32, mw_access)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		__entry->rkey = mw->rkey;
		__entry->mw_type = mw->ibmw.type;
		__entry->vaddr = mw->iova;
		__entry->mw_length = mw->length;
		__entry->mw_access = mw->access;
	),
	TP_printk(VHFI_QP_FORMAT "rkey 0x%x mw_type %u vaddr 0x%llx mw_length %llu mw_access 0x%x",
		  VHFI_QP_VALUES, __entry->rkey, __entry->mw_type, __entry->vaddr,
		  __entry->mw_length, __entry->mw_access)
);

DECLARE_EVENT_CLASS(vhfi_inv_class,
	TP_PROTO(struct rvt_qp *qp, u32 rkey),
	TP_ARGS(qp, rkey),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		__field(u32, rkey)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		__entry->rkey = rkey;
	),
	TP_printk(VHFI_QP_FORMAT "rkey 0x%x", VHFI_QP_VALUES, __entry->rkey)
);

DEFINE_EVENT(vhfi_inv_class, vhfi_local_inv,
	TP_PROTO(struct rvt_qp *qp, u32 rkey),
	TP_ARGS(qp, rkey)
);

DEFINE_EVENT(vhfi_inv_class, vhfi_remote_inv,
	TP_PROTO(struct rvt_qp *qp, u32 rkey),
	TP_ARGS(qp, rkey)
);

DECLARE_EVENT_CLASS(vhfi_qp_wait_class,
	TP_PROTO(struct rvt_qp *qp, u32 flags),
	TP_ARGS(qp, flags),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		__field(u32, flags)
		__field(u32, s_flags)
		__field(u32, ps_flags)
		__field(u32, iow_flags)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		__entry->flags = flags;
		__entry->s_flags = qp->s_flags;
		__entry->ps_flags = vhfi_qp(qp)->flags;
		__entry->iow_flags = vhfi_iow_flags(qp);
	),
	TP_printk(VHFI_QP_FORMAT
		  "flags 0x%x (%s) s_flags 0x%x (%s) ps_flags 0x%x (%s) iow_flags 0x%x (%s)",
		  VHFI_QP_VALUES,
		  __entry->flags, vhfi_show_s_flags(__entry->flags),
		  __entry->s_flags, vhfi_show_s_flags(__entry->s_flags),
		  __entry->ps_flags,
		  __print_flags(__entry->ps_flags, "|",
				{ VHFI_PS_WAIT_FLOW, "WAIT_FLOW" },
				{ VHFI_PS_WAIT_SLOT, "WAIT_SLOT" },
				{ VHFI_PS_WAIT_OPFN, "WAIT_OPFN" },
				{ VHFI_PS_WAIT_SYNC, "WAIT_SYNC" },
				{ VHFI_PS_WAIT_WINDOW, "WAIT_WINDOW" },
				{ VHFI_PS_RECOVERING, "RECOVERING" },
				{ VHFI_PS_NOTIFY_DRAINED, "NOTIFY_DRAINED" },
				{ VHFI_PS_WAIT_WRITES, "WAIT_WRITES" },
				{ VHFI_PS_WAIT_PEER_SPACE, "WAIT_PEER_SPACE" },
				{ VHFI_PS_WAIT_GRANT_FLOW, "WAIT_GRANT_FLOW" },
				{ VHFI_PS_WAIT_GRANT_SLOT, "WAIT_GRANT_SLOT" }),
		  __entry->iow_flags,
		  __print_flags(__entry->iow_flags, "|",
				{ VHFI_IOW_READY, "READY" },
				{ VHFI_IOW_SEND_SPACE, "SEND_SPACE" }))
);

/* The QP joins a wait list; flags is the bit of s_flags that says which. */
DEFINE_EVENT(vhfi_qp_wait_class, vhfi_qpsleep,
	TP_PROTO(struct rvt_qp *qp, u32 flags),
	TP_ARGS(qp, flags)
);

/* That wait ends, whether by a turn, an error or a reset. */
DEFINE_EVENT(vhfi_qp_wait_class, vhfi_qpwakeup,
	TP_PROTO(struct rvt_qp *qp, u32 flags),
	TP_ARGS(qp, flags)
);

#endif /* VHFI_TRACE_TX_H */

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace_tx
#include <trace/define_trace.h>
