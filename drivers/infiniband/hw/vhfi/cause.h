/* SPDX-License-Identifier: GPL-2.0 */
/* Why a packet was dropped or refused, or why a request failed. */
#ifndef VHFI_CAUSE_H
#define VHFI_CAUSE_H

/* X(name, the driver's counter).  Traces and the record use these names. */
#define VHFI_DROP_CAUSES(X)							\
	X(header, drop_header)		/* lengths or versions are wrong */	\
	X(opcode, drop_opcode)		/* unknown, or not the QP's kind */	\
	X(port_state, drop_port_state)						\
	X(no_qp, drop_no_qp)							\
	X(qp_state, drop_qp_state)						\
	X(slid, drop_slid)							\
	X(grh, drop_grh)							\
	X(pkey, drop_pkey)							\
	X(qkey, drop_qkey)							\
	X(sequence, drop_sequence)	/* ahead of the expected PSN */		\
	X(duplicate, drop_duplicate)						\
	X(response, drop_response)	/* for nothing that is outstanding */	\
	X(no_receive, drop_no_receive)						\
	X(opcode_order, drop_sequence)	/* such as MIDDLE without FIRST */	\
	X(mtu, drop_length)		/* cut to another MTU than the QP's */	\
	X(length, drop_length)		/* not what its headers promised */	\
	X(receive_too_small, drop_length)					\
	X(qp_access, drop_access)	/* the QP's access flags forbid it */	\
	X(rkey, drop_access)		/* no MR has the key, or not any more */ \
	X(rkey_pd, drop_access)		/* the MR is in another PD */		\
	X(range, drop_access)							\
	X(mr_access, drop_access)	/* the MR's access flags forbid it */	\
	X(lkey, drop_access)		/* in the receive, or in a request */	\
	X(alignment, drop_invalid)	/* of an atomic */			\
	X(too_many_reads, drop_invalid)						\
	X(tid_request, drop_invalid)						\
	X(invalidate, drop_access)	/* not a key that can be invalidated */	\
	X(key_in_use, drop_sequence)	/* the device still reads that MR */ \
	X(mw_key, drop_access)		/* the window is not bound with it */	\
	X(mw_owner, drop_access)	/* the window is another PD's or QP's */ \
	X(mw_range, drop_access)						\
	X(mw_access, drop_access)

/* X(name): each is the device's counter drop_<name>. */
#define VHFI_DEVICE_DROP_CAUSES(X)						\
	X(link_down) X(stalled) X(stopped) X(fault) X(icrc) X(malformed) X(dlid) \
	X(tid_generation) X(tid_duplicate) X(tid_sequence) X(tid_slot)

/* X(name): failures that a QP detects locally, and that are not packet drops. */
#define VHFI_FAILURE_CAUSES(X)							\
	X(none)									\
	X(no_response)								\
	X(peer_refused)			/* the peer's record says why */	\
	X(bad_response)			/* of the wrong kind for the request */	\
	X(mapping)			/* memory could not be mapped */	\
	X(cq_overflow)								\
	X(deregistered)			/* an MR went while it was in use */	\
	X(registration)			/* a REG_MR names no MR of the PD */	\
	X(device_fatal)								\
	X(sq_unsignaled)		/* a full send queue, none signalled */	\
	X(sq_unpolled)			/* a full send queue, none polled */	\
	X(bad_entry)			/* in the provider's send ring */	\
	X(bind_window)			/* no window of the PD has that key */	\
	X(bind_in_use)			/* a type 2 window is still bound */	\
	X(bind_flags)			/* or a length that the type forbids */	\
	X(bind_mr)			/* the MR does not allow the window */

#define VHFI_CAUSES(X) \
	VHFI_FAILURE_CAUSES(X) VHFI_DROP_CAUSES(X) VHFI_DEVICE_DROP_CAUSES(X)

#define VHFI_CAUSE_ENUM(name, ...) VHFI_CAUSE_##name,
enum vhfi_cause {
	VHFI_CAUSES(VHFI_CAUSE_ENUM)
	VHFI_NUM_CAUSES
};

static inline bool vhfi_is_rkey_cause(enum vhfi_cause cause)
{
	switch (cause) {
	case VHFI_CAUSE_rkey:
	case VHFI_CAUSE_rkey_pd:
	case VHFI_CAUSE_range:
	case VHFI_CAUSE_mr_access:
	case VHFI_CAUSE_mw_key:
	case VHFI_CAUSE_mw_owner:
	case VHFI_CAUSE_mw_range:
	case VHFI_CAUSE_mw_access:
		return true;
	default:
		return false;
	}
}

static inline bool vhfi_is_lkey_cause(enum vhfi_cause cause)
{
	return cause == VHFI_CAUSE_lkey || cause == VHFI_CAUSE_bind_mr;
}

#endif /* VHFI_CAUSE_H */
