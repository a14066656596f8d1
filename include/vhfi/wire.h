/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Packet formats, shared by the driver and the device.
 *
 * A packet is LRH, optional GRH, BTH, the extended headers of its opcode,
 * payload, padding to four bytes, and ICRC.  Fields are big-endian, except
 * KDETH and TID entries.
 */
#ifndef VHFI_WIRE_H
#define VHFI_WIRE_H

#include <linux/types.h>

#define VHFI_MIN_MTU		256
#define VHFI_MAX_MTU		4096
#define VHFI_MAX_HEADER		96
#define VHFI_ICRC_SIZE		4
#define VHFI_MAX_PACKET		(VHFI_MAX_HEADER + VHFI_MAX_MTU + VHFI_ICRC_SIZE)

#define VHFI_LID_MULTICAST_BASE	0xc000
#define VHFI_LID_PERMISSIVE	0xffff

/*
 * Only a privileged process may give a QP such a Q_Key.  In a work request, it
 * stands for the QP's own.
 */
#define VHFI_QKEY_CONTROLLED	0x80000000U

/* A SEND or WRITE requests an ACK once in this many packets. */
#define VHFI_ACK_INTERVAL	16

struct vhfi_lrh {
	__be16 flags;
	__be16 dlid;
	__be16 words;		/* LRH to ICRC inclusive */
	__be16 slid;
};

#define VHFI_LRH_VL		0xf000U
#define VHFI_LRH_VERSION	0x0f00U
#define VHFI_LRH_SL		0x00f0U
#define VHFI_LRH_NEXT		0x0003U
#define VHFI_LRH_NEXT_BTH	2
#define VHFI_LRH_NEXT_GRH	3
#define VHFI_VL_MANAGEMENT	15

struct vhfi_grh {
	__be32 version_class_flow;
	__be16 length;		/* bytes, BTH to ICRC inclusive */
	__u8 next;
	__u8 hop_limit;
	__u8 sgid[16];
	__u8 dgid[16];
};

#define VHFI_GRH_VERSION	0xf0000000U
#define VHFI_GRH_CLASS		0x0ff00000U
#define VHFI_GRH_FLOW		0x000fffffU
#define VHFI_GRH_VERSION_IB	6
#define VHFI_GRH_NEXT_BTH	0x1b

struct vhfi_bth {
	__u8 opcode;
	__u8 flags;
	__be16 pkey;
	__be32 qp;
	__be32 psn;
};

/* The headers of a packet that has no GRH and no extended header */
#define VHFI_BASE_HEADERS	(sizeof(struct vhfi_lrh) + sizeof(struct vhfi_bth))

/* In flags */
#define VHFI_BTH_SOLICITED	0x80U
#define VHFI_BTH_MIGRATED	0x40U
#define VHFI_BTH_PAD		0x30U
#define VHFI_BTH_VERSION	0x0fU
/* In qp */
#define VHFI_BTH_FECN		0x80000000U
#define VHFI_BTH_BECN		0x40000000U
#define VHFI_BTH_EXTENDED	0x01000000U	/* the sender has TID RDMA on */
#define VHFI_BTH_QPN		0x00ffffffU
/* In psn */
#define VHFI_BTH_ACK_REQ	0x80000000U

#define VHFI_QPN_MULTICAST	0xffffffU

/* Headers are aligned to four bytes only, so 64-bit fields come in halves. */
struct vhfi_be64 {
	__be32 high;
	__be32 low;
};

struct vhfi_reth {
	struct vhfi_be64 vaddr;
	__be32 rkey;
	__be32 length;
};

struct vhfi_atomic_eth {
	struct vhfi_be64 vaddr;
	__be32 rkey;
	struct vhfi_be64 swap_add;
	struct vhfi_be64 compare;
};

struct vhfi_atomic_ack_eth {
	__be32 aeth;
	struct vhfi_be64 original;
};

struct vhfi_deth {
	__be32 qkey;
	__be32 src_qp;
};

#define VHFI_AETH_SYNDROME	0xff000000U
#define VHFI_AETH_KIND		0xe0000000U
#define VHFI_AETH_CODE		0x1f000000U	/* credits, RNR delay or NAK code */
#define VHFI_AETH_MSN		0x00ffffffU

enum vhfi_aeth_kind {
	VHFI_AETH_ACK = 0,
	VHFI_AETH_RNR = 1,
	VHFI_AETH_NAK = 3,
};

enum vhfi_syndrome {
	VHFI_SYN_RNR = 0x20,	/* plus the delay code */
	VHFI_SYN_RNR_LAST = 0x3f,
	VHFI_SYN_SEQUENCE = 0x60,
	VHFI_SYN_INVALID_REQUEST = 0x61,
	VHFI_SYN_REMOTE_ACCESS = 0x62,
	VHFI_SYN_REMOTE_OPERATION = 0x63,
};

/* OPFN_REQUEST and OPFN_REPLY carry one word of 64 bits. */
#define VHFI_OPFN_CONTEXT	0xff00000000000000ULL
#define VHFI_OPFN_QP_PREFIX	0x00ff000000000000ULL
#define VHFI_OPFN_SEGMENT	0x0000ffe000000000ULL	/* pages, minus one */
#define VHFI_OPFN_TIMEOUT	0x0000001f00000000ULL
#define VHFI_OPFN_SELECTIVE	0x0000000080000000ULL	/* selective repeat */
#define VHFI_OPFN_VERSION	0x0000000001c00000ULL
#define VHFI_OPFN_JKEY		0x00000000003f0000ULL
#define VHFI_OPFN_MAX_READ	0x000000000000fc00ULL	/* segments per request */
#define VHFI_OPFN_MAX_WRITE	0x00000000000003f0ULL
#define VHFI_OPFN_CAPABILITY	0x000000000000000fULL
#define VHFI_OPFN_CAP_TID	1
/* The capability with no parameters */
#define VHFI_OPFN_REFUSAL	VHFI_OPFN_CAP_TID

/* The destination QP of a TID packet names a flow, not a QP. */
#define VHFI_KDETH_QP_PREFIX	0x00ff0000U
#define VHFI_KDETH_QP_FLOW	0x0000f800U
#define VHFI_KDETH_QP_BASE	0x00800000U

struct vhfi_kdeth {
	__le32 tid;
	__le16 jkey;
	__le16 hcrc;		/* present and not computed */
};

/* In tid */
#define VHFI_KDETH_VERSION	0xc0000000U
#define VHFI_KDETH_SUPPRESS	0x20000000U
#define VHFI_KDETH_CTRL		0x0c000000U	/* zero: deliver eagerly */
#define VHFI_KDETH_SLOT		0x03ff0000U
#define VHFI_KDETH_OFFSET_MODE	0x00008000U	/* always set: units of 64 bytes */
#define VHFI_KDETH_OFFSET	0x00007fffU
#define VHFI_KDETH_VERSION_1	1
#define VHFI_KDETH_OFFSET_UNIT	64
#define VHFI_KDETH_JKEY		32

/* A TID entry names the slot that covers one segment. */
#define VHFI_TID_ENTRY_SLOT	0xffc00000U
#define VHFI_TID_ENTRY_CTRL	0x00300000U
/* Unless this is zero, only so many packets are wanted again. */
#define VHFI_TID_ENTRY_REPEAT	0x000ff800U
#define VHFI_TID_ENTRY_PAGES	0x000007ffU	/* the length, rounded up */
#define VHFI_TID_CTRL_SLOT	1
#define VHFI_TID_PAGE_SIZE	4096
#define VHFI_TID_MAX_SEGMENT	(2U << 20)

/*
 * The payload is one TID entry.  A request that resumes a segment has the
 * resume offset in the KDETH, and the remaining length in the RETH.
 */
struct vhfi_tid_read_req {
	struct vhfi_kdeth kdeth;
	struct vhfi_reth reth;
	__be32 flow_psn;
	__be32 flow_qp;
	__be32 verbs_qp;
};

/* In flow_qp: the request's last segment, which advances the MSN. */
#define VHFI_TID_LAST_SEGMENT	0x80000000U

struct vhfi_tid_write_req {
	struct vhfi_kdeth kdeth;
	struct vhfi_reth reth;
	__be32 reserved[2];
	__be32 verbs_qp;
};

/*
 * A grant.  The payload is one TID entry, and the BTH has the PSN of the first
 * packet wanted, whose place in the segment is in the KDETH offset.  After a gap
 * the AETH is a sequence NAK.  A TID_ACK is the same, with no flow and no payload.
 */
struct vhfi_tid_write_resp {
	struct vhfi_kdeth kdeth;
	__be32 aeth;
	__be32 reserved[3];
	__be32 flow_psn;
	__be32 flow_qp;
	__be32 verbs_qp;
};

/* The extended headers of every packet that the device places. */
struct vhfi_tid_data {
	struct vhfi_kdeth kdeth;
	__be32 aeth;
	__be32 reserved[4];
	__be32 verbs_psn;
	__be32 verbs_qp;
};

/* The top three bits of an opcode */
#define VHFI_OP_TRANSPORT	0xe0U
#define VHFI_TRANSPORT_RC	0x00U
#define VHFI_TRANSPORT_UC	0x20U
#define VHFI_TRANSPORT_UD	0x60U
#define VHFI_TRANSPORT_OPFN	0xc0U
#define VHFI_TRANSPORT_TID	0xe0U

/* X(name, opcode, bytes of extended headers) */
#define VHFI_OPCODES(X)				\
	X(SEND_FIRST,		0x00, 0)	\
	X(SEND_MIDDLE,		0x01, 0)	\
	X(SEND_LAST,		0x02, 0)	\
	X(SEND_LAST_IMM,	0x03, 4)	\
	X(SEND_ONLY,		0x04, 0)	\
	X(SEND_ONLY_IMM,	0x05, 4)	\
	X(WRITE_FIRST,		0x06, 16)	\
	X(WRITE_MIDDLE,		0x07, 0)	\
	X(WRITE_LAST,		0x08, 0)	\
	X(WRITE_LAST_IMM,	0x09, 4)	\
	X(WRITE_ONLY,		0x0a, 16)	\
	X(WRITE_ONLY_IMM,	0x0b, 20)	\
	X(READ_REQUEST,		0x0c, 16)	\
	X(READ_RESPONSE_FIRST,	0x0d, 4)	\
	X(READ_RESPONSE_MIDDLE,	0x0e, 0)	\
	X(READ_RESPONSE_LAST,	0x0f, 4)	\
	X(READ_RESPONSE_ONLY,	0x10, 4)	\
	X(ACKNOWLEDGE,		0x11, 4)	\
	X(ATOMIC_ACKNOWLEDGE,	0x12, 12)	\
	X(COMPARE_SWAP,		0x13, 28)	\
	X(FETCH_ADD,		0x14, 28)	\
	X(SEND_LAST_INV,	0x16, 4)	\
	X(SEND_ONLY_INV,	0x17, 4)	\
	X(UC_SEND_FIRST,	0x20, 0)	\
	X(UC_SEND_MIDDLE,	0x21, 0)	\
	X(UC_SEND_LAST,		0x22, 0)	\
	X(UC_SEND_LAST_IMM,	0x23, 4)	\
	X(UC_SEND_ONLY,		0x24, 0)	\
	X(UC_SEND_ONLY_IMM,	0x25, 4)	\
	X(UC_WRITE_FIRST,	0x26, 16)	\
	X(UC_WRITE_MIDDLE,	0x27, 0)	\
	X(UC_WRITE_LAST,	0x28, 0)	\
	X(UC_WRITE_LAST_IMM,	0x29, 4)	\
	X(UC_WRITE_ONLY,	0x2a, 16)	\
	X(UC_WRITE_ONLY_IMM,	0x2b, 20)	\
	X(UD_SEND_ONLY,		0x64, 8)	\
	X(UD_SEND_ONLY_IMM,	0x65, 12)	\
	X(OPFN_REQUEST,		0xc0, 8)	\
	X(OPFN_REPLY,		0xc1, 8)	\
	X(TID_WRITE_REQ,	0xe0, 36)	\
	X(TID_WRITE_RESP,	0xe1, 36)	\
	X(TID_WRITE_DATA,	0xe2, 36)	\
	X(TID_WRITE_DATA_LAST,	0xe3, 36)	\
	X(TID_READ_REQ,		0xe4, 36)	\
	X(TID_READ_RESP,	0xe5, 36)	\
	X(TID_ACK,		0xe7, 36)

#define VHFI_OPCODE_ENUM(name, opcode, extended) VHFI_OP_##name = opcode,
enum vhfi_opcode {
	VHFI_OPCODES(VHFI_OPCODE_ENUM)
};

/* Such a packet has a flow PSN in its BTH, and its IB PSN in verbs_psn. */
static inline int vhfi_has_flow_psn(__u8 opcode)
{
	return opcode == VHFI_OP_TID_READ_RESP || opcode == VHFI_OP_TID_WRITE_DATA ||
	       opcode == VHFI_OP_TID_WRITE_DATA_LAST;
}

#endif /* VHFI_WIRE_H */
