/* SPDX-License-Identifier: GPL-2.0 */
/* The RC engine: acknowledgements, completions and restarts. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vhfi_rc

#if !defined(VHFI_TRACE_RC_H) || defined(TRACE_HEADER_MULTI_READ)
#define VHFI_TRACE_RC_H

#include <linux/tracepoint.h>

#include "trace_common.h"

VHFI_VERBS(VHFI_DEFINE_ENUM)
VHFI_RESTART_TRIGGERS(VHFI_DEFINE_ENUM)

#define VHFI_RC_FORMAT VHFI_QP_FORMAT \
	"s_flags 0x%x psn 0x%x s_psn 0x%x s_next_psn 0x%x s_sending_psn 0x%x " \
	"sending_hpsn 0x%x r_psn 0x%x s_flag_names (%s)"
#define VHFI_RC_VALUES VHFI_QP_VALUES, \
	__entry->s_flags, __entry->psn, __entry->s_psn, __entry->s_next_psn, \
	__entry->s_sending_psn, __entry->s_sending_hpsn, __entry->r_psn, \
	vhfi_show_s_flags(__entry->s_flags)

DECLARE_EVENT_CLASS(vhfi_rc_class,
	TP_PROTO(struct rvt_qp *qp, u32 psn),
	TP_ARGS(qp, psn),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
		__field(u32, s_flags)
		__field(u32, psn)
		__field(u32, s_psn)
		__field(u32, s_next_psn)
		__field(u32, s_sending_psn)
		__field(u32, s_sending_hpsn)
		__field(u32, r_psn)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(qp->ibqp.send_cq, vhfi_trace_cid_at(qp, psn));
		__entry->s_flags = qp->s_flags;
		__entry->psn = psn;
		__entry->s_psn = qp->s_psn;
		__entry->s_next_psn = READ_ONCE(qp->s_next_psn) & VHFI_PSN_MASK;
		__entry->s_sending_psn = qp->s_sending_psn;
		__entry->s_sending_hpsn = qp->s_sending_hpsn;
		__entry->r_psn = qp->r_psn;
	),
	TP_printk(VHFI_RC_FORMAT " " VHFI_ID_FORMAT, VHFI_RC_VALUES, VHFI_ID_VALUES)
);

/* The device has sent a descriptor of request packets; psn is the last of them. */
DEFINE_EVENT(vhfi_rc_class, vhfi_sendcomplete,
	TP_PROTO(struct rvt_qp *qp, u32 psn),
	TP_ARGS(qp, psn)
);

/* A response has arrived, and is not yet checked; or a TID segment has ended. */
DEFINE_EVENT(vhfi_rc_class, vhfi_ack,
	TP_PROTO(struct rvt_qp *qp, u32 psn),
	TP_ARGS(qp, psn)
);

/* A request is a duplicate, or ahead of r_psn. */
DEFINE_EVENT_PRINT(vhfi_rc_class, vhfi_rcv_error,
	TP_PROTO(struct rvt_qp *qp, u32 psn),
	TP_ARGS(qp, psn),
	TP_printk(VHFI_RC_FORMAT, VHFI_RC_VALUES)
);

/* A request is acknowledged whole, signalled or not; psn is its last. */
DEFINE_EVENT(vhfi_rc_class, vhfi_rc_completion,
	TP_PROTO(struct rvt_qp *qp, u32 psn),
	TP_ARGS(qp, psn)
);

/*
 * An AETH is handled, after the requests that it covers are acknowledged.  opcode, spsn
 * and lpsn describe the oldest unacknowledged request, or the newest if there is none.
 * cid is that of the request that holds psn.
 */
TRACE_EVENT(vhfi_rc_ack_do,
	TP_PROTO(struct rvt_qp *qp, u32 aeth, u32 psn, const struct rvt_swqe *wqe),
	TP_ARGS(qp, aeth, psn, wqe),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
		__field(u32, aeth)
		__field(u32, psn)
		__field(u8, opcode)
		__field(u8, syndrome)
		__field(u32, spsn)
		__field(u32, lpsn)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(qp->ibqp.send_cq, vhfi_trace_cid_at(qp, psn));
		__entry->aeth = aeth;
		/* Only a NAK's code has a name.  trace-cmd misreads arithmetic in a format. */
		__entry->syndrome = FIELD_GET(VHFI_AETH_SYNDROME,
					      FIELD_GET(VHFI_AETH_KIND, aeth) == VHFI_AETH_NAK ?
					      aeth : aeth & VHFI_AETH_KIND);
		__entry->psn = psn;
		__entry->opcode = wqe->wr.opcode;
		__entry->spsn = wqe->psn;
		__entry->lpsn = wqe->lpsn;
	),
	TP_printk(VHFI_QP_FORMAT
		  "aeth 0x%x psn 0x%x opcode 0x%x spsn 0x%x lpsn 0x%x syndrome %s verb %s "
		  VHFI_ID_FORMAT,
		  VHFI_QP_VALUES, __entry->aeth, __entry->psn, __entry->opcode,
		  __entry->spsn, __entry->lpsn, vhfi_show_syndrome(__entry->syndrome),
		  vhfi_show_from(VHFI_VERBS, __entry->opcode), VHFI_ID_VALUES)
);

/* The requester goes back to psn. */
TRACE_EVENT(vhfi_rc_restart,
	TP_PROTO(struct rvt_qp *qp, enum vhfi_restart_cause trigger),
	TP_ARGS(qp, trigger),
	TP_STRUCT__entry(
		VHFI_QP_FIELDS(qp)
		VHFI_ID_FIELDS
		__field(u32, psn)
		__field(u8, trigger)
		__field(u8, s_retry)
		__field(u8, s_rnr_retry)
	),
	TP_fast_assign(
		VHFI_QP_ASSIGN(qp);
		VHFI_ID_ASSIGN(qp->ibqp.send_cq,
			       vhfi_wqe_id(rvt_get_swqe_ptr(qp, qp->s_acked)).cid);
		__entry->psn = vhfi_psn_add(qp->s_last_psn, 1);
		__entry->trigger = trigger;
		__entry->s_retry = qp->s_retry;
		__entry->s_rnr_retry = qp->s_rnr_retry;
	),
	TP_printk(VHFI_QP_FORMAT VHFI_ID_FORMAT " psn 0x%x trigger %s s_retry %u s_rnr_retry %u",
		  VHFI_QP_VALUES, VHFI_ID_VALUES, __entry->psn,
		  vhfi_show_from(VHFI_RESTART_TRIGGERS, __entry->trigger),
		  __entry->s_retry, __entry->s_rnr_retry)
);

#endif /* VHFI_TRACE_RC_H */

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace_rc
#include <trace/define_trace.h>
