/* SPDX-License-Identifier: GPL-2.0 */
/* Lists from which both the trace events and the record take their names. */
#ifndef VHFI_NAMES_H
#define VHFI_NAMES_H

/* X(constant, name) */
#define VHFI_VERBS(X)					\
	X(IB_WR_RDMA_WRITE, "RDMA_WRITE")		\
	X(IB_WR_RDMA_WRITE_WITH_IMM, "RDMA_WRITE_WITH_IMM") \
	X(IB_WR_SEND, "SEND")				\
	X(IB_WR_SEND_WITH_IMM, "SEND_WITH_IMM")		\
	X(IB_WR_SEND_WITH_INV, "SEND_WITH_INV")		\
	X(IB_WR_RDMA_READ, "RDMA_READ")			\
	X(IB_WR_ATOMIC_CMP_AND_SWP, "COMPARE_SWAP")	\
	X(IB_WR_ATOMIC_FETCH_AND_ADD, "FETCH_ADD")	\
	X(IB_WR_LOCAL_INV, "LOCAL_INV")			\
	X(IB_WR_REG_MR, "REG_MR")			\
	X(IB_WR_RESERVED1, "TID_WRITE")			\
	X(IB_WR_RESERVED2, "TID_READ")

#define VHFI_STATUSES(X)				\
	X(IB_WC_SUCCESS, "SUCCESS")			\
	X(IB_WC_LOC_LEN_ERR, "LOC_LEN_ERR")		\
	X(IB_WC_LOC_QP_OP_ERR, "LOC_QP_OP_ERR")		\
	X(IB_WC_LOC_PROT_ERR, "LOC_PROT_ERR")		\
	X(IB_WC_WR_FLUSH_ERR, "WR_FLUSH_ERR")		\
	X(IB_WC_BAD_RESP_ERR, "BAD_RESP_ERR")		\
	X(IB_WC_LOC_ACCESS_ERR, "LOC_ACCESS_ERR")	\
	X(IB_WC_REM_INV_REQ_ERR, "REM_INV_REQ_ERR")	\
	X(IB_WC_REM_ACCESS_ERR, "REM_ACCESS_ERR")	\
	X(IB_WC_REM_OP_ERR, "REM_OP_ERR")		\
	X(IB_WC_RETRY_EXC_ERR, "RETRY_EXC_ERR")		\
	X(IB_WC_RNR_RETRY_EXC_ERR, "RNR_RETRY_EXC_ERR")

#define VHFI_RESTART_TRIGGERS(X)			\
	X(VHFI_RESTART_TIMEOUT, "timeout")		\
	X(VHFI_RESTART_NAK, "sequence_nak")		\
	X(VHFI_RESTART_IMPLICIT_NAK, "implicit_nak")	\
	X(VHFI_RESTART_GAP, "tid_gap")			\
	X(VHFI_RESTART_RNR, "rnr_nak")

#define VHFI_NAME_ELEMENT(constant, name) \
	[constant] = name,

extern const char * const vhfi_qp_type_names[];
extern const char * const vhfi_qp_state_names[];

#endif /* VHFI_NAMES_H */
