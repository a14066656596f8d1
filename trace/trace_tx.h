/* SPDX-License-Identifier: GPL-2.0 */
/* QPs that sleep for send space or for TID resources, and wake. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vhfi_tx

#if !defined(VHFI_TRACE_TX_H) || defined(TRACE_HEADER_MULTI_READ)
#define VHFI_TRACE_TX_H

#include <linux/tracepoint.h>

#include "trace_common.h"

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
				{ VHFI_PS_NOTIFY_DRAINED, "NOTIFY_DRAINED" }),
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
