/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the trace systems share.
 *
 * Formats call no function of ours and name no enum that is not registered, so
 * that trace-cmd and perf decode them as trace_pipe does.
 */
#ifndef VHFI_TRACE_COMMON_H
#define VHFI_TRACE_COMMON_H

#include "names.h"
#include "vhfi.h"

/* __assign_str() takes different arguments in the kernels that we build for. */
#define vhfi_assign_str(field, source) \
	strscpy(__get_str(field), source, __get_dynamic_array_len(field))

/* Events about a QP begin with "[dev] qpn 0x..". */
#define VHFI_QP_FIELDS(qp)					\
	__string(dev, dev_name(&(qp)->ibqp.device->dev))	\
	__field(u32, qpn)
#define VHFI_QP_ASSIGN(qp) do {						\
	vhfi_assign_str(dev, dev_name(&(qp)->ibqp.device->dev));	\
	__entry->qpn = (qp)->ibqp.qp_num;				\
} while (0)
#define VHFI_QP_FORMAT	"[%s] qpn 0x%x "
#define VHFI_QP_VALUES	__get_str(dev), __entry->qpn

/* cq.id is the CQ's number in "rdma res", and cid is one request's or receive's. */
#define VHFI_ID_FIELDS		\
	__field(u32, cq_id)	\
	__field(u32, cid)
#define VHFI_ID_ASSIGN(cq, number) do {		\
	__entry->cq_id = (cq)->res.id;		\
	__entry->cid = (number);		\
} while (0)
#define VHFI_ID_FORMAT	"cq.id=%u cid=%u"
#define VHFI_ID_VALUES	__entry->cq_id, __entry->cid

/* The cid of the request that has started and holds @psn, or zero. */
u32 vhfi_trace_cid_at(struct rvt_qp *qp, u32 psn);

/* A list's last comma needs an element after it. */
#define VHFI_SYMBOL(constant, name)	{ constant, name },
#define VHFI_CAUSE_SYMBOL(name, ...)	{ VHFI_CAUSE_##name, #name },
#define VHFI_PROBLEM_SYMBOL(name)	{ VHFI_PROBLEM_##name, #name },
#define vhfi_show_from(list, value)	__print_symbolic(value, list(VHFI_SYMBOL) { 0x100, "" })
#define vhfi_show_cause(cause) \
	__print_symbolic(cause, VHFI_CAUSES(VHFI_CAUSE_SYMBOL) { 0x100, "" })

#define VHFI_DEFINE_ENUM(constant, name)	TRACE_DEFINE_ENUM(constant);
#define VHFI_DEFINE_CAUSE(name, ...)		TRACE_DEFINE_ENUM(VHFI_CAUSE_##name);
#define VHFI_DEFINE_PROBLEM(name)		TRACE_DEFINE_ENUM(VHFI_PROBLEM_##name);

#define VHFI_OPCODE_SYMBOL(name, opcode, extended) { opcode, #name },
#define vhfi_show_opcode(opcode) \
	__print_symbolic(opcode, VHFI_OPCODES(VHFI_OPCODE_SYMBOL) { 0x100, "" })

#define vhfi_show_syndrome(syndrome)						\
	__print_symbolic(syndrome,						\
			 { 0x00, "ACK" },					\
			 { 0x20, "RNR_NAK" },					\
			 { 0x60, "NAK_SEQUENCE" },				\
			 { 0x61, "NAK_INVALID_REQUEST" },			\
			 { 0x62, "NAK_REMOTE_ACCESS" },				\
			 { 0x63, "NAK_REMOTE_OPERATION" })

#define vhfi_show_s_flags(flags)				\
	__print_flags(flags, "|",				\
		      { RVT_S_SIGNAL_REQ_WR, "SIGNAL_REQ_WR" },	\
		      { RVT_S_TIMER, "TIMER" },			\
		      { RVT_S_RESP_PENDING, "RESP_PENDING" },	\
		      { RVT_S_ACK_PENDING, "ACK_PENDING" },	\
		      { RVT_S_WAIT_FENCE, "WAIT_FENCE" },	\
		      { RVT_S_WAIT_RDMAR, "WAIT_RDMAR" },	\
		      { RVT_S_WAIT_RNR, "WAIT_RNR" },		\
		      { RVT_S_WAIT_SSN_CREDIT, "WAIT_SSN_CREDIT" }, \
		      { RVT_S_WAIT_DMA, "WAIT_DMA" },		\
		      { RVT_S_WAIT_DMA_DESC, "WAIT_DMA_DESC" },	\
		      { RVT_S_WAIT_PSN, "WAIT_PSN" },		\
		      { RVT_S_WAIT_ACK, "WAIT_ACK" },		\
		      { RVT_S_SEND_ONE, "SEND_ONE" },		\
		      { RVT_S_UNLIMITED_CREDIT, "UNLIMITED_CREDIT" }, \
		      { VHFI_S_WAIT_TID_SPACE, "WAIT_TID_SPACE" }, \
		      { VHFI_S_WAIT_GRANT_SPACE, "WAIT_GRANT_SPACE" })

#endif /* VHFI_TRACE_COMMON_H */
