/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the driver and its provider share, beyond rdmavt's CQs and receive queues.
 * docs/architecture.md describes the handshake on the send ring.
 */
#ifndef VHFI_ABI_H
#define VHFI_ABI_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rvt-abi.h>

/* The adapter's sysfs file "provider_abi" holds this.  A real hfi1 has no such file. */
#define VHFI_ABI_VERSION	1

/* The adapter has one port. */
#define VHFI_PORT_NUM		1

/* The mmap() offset of the device's busy poll BAR, which is one page. */
#define VHFI_BUSY_POLL_OFFSET	(1ULL << 44)

/* A send flag has the same bit in libibverbs and in the kernel. */
#define VHFI_SEND_FLAGS		0xf

/*
 * A timestamp is the low 48 bits of CLOCK_REALTIME, in nanoseconds.  rdmavt's completion has no
 * field for it, so the low 32 bits are in vendor_err and the others in pkey_index.
 */
#define VHFI_TIMESTAMP_MASK	0xffffffffffffULL
#define VHFI_TIMESTAMP_KHZ	1000000

enum vhfi_qp_methods {
	VHFI_METHOD_QP_DOORBELL = 1U << UVERBS_ID_NS_SHIFT,
	/* Records a post that hardware would refuse, and returns ENOMEM if the driver is strict. */
	VHFI_METHOD_QP_OVERRUN,
};

enum vhfi_qp_attrs {
	VHFI_ATTR_QP_HANDLE = 1U << UVERBS_ID_NS_SHIFT,
	/* A __u32, which is not zero if one of the queue's requests was signalled. */
	VHFI_ATTR_QP_SIGNALED,
};

enum vhfi_device_methods {
	/* Records a verb that the provider or the core has refused. */
	VHFI_METHOD_REFUSED = 1U << UVERBS_ID_NS_SHIFT,
};

enum vhfi_refused_attrs {
	VHFI_ATTR_REFUSAL = 1U << UVERBS_ID_NS_SHIFT,
	/* Only if the verb was called on a QP. */
	VHFI_ATTR_REFUSED_QP,
};

/* A struct vhfi_reason, and the verb's name without its "ibv_". */
struct vhfi_refusal {
	__aligned_u64 value;
	__aligned_u64 limit;
	__u16 error;
	__u8 problem;
	/* The state that a modify asked for. */
	__u8 next_state;
	char call[20];
	char field[32];
};

/* A QP gets a send ring if its creator has room for all of this.  rdmavt fills in rq_offset. */
struct vhfi_create_qp_resp {
	__aligned_u64 rq_offset;
	__aligned_u64 sq_offset;
	__u32 wqe_size;
	__u32 max_length;
	/* A bit for each opcode that this type of QP has. */
	__u32 opcodes;
	__u32 reserved;
};

struct vhfi_wqe_rdma {
	__aligned_u64 remote_addr;
	__aligned_u64 compare_add;
	__aligned_u64 swap;
	__u32 rkey;
};

/* The address is here in full, so the program may destroy its handle after the post. */
struct vhfi_wqe_ud {
	__u8 dgid[16];
	__u32 flow_label;
	__u32 remote_qpn;
	__u32 remote_qkey;
	__u16 dlid;
	__u8 sl;
	__u8 is_global;
	__u8 hop_limit;
	__u8 traffic_class;
};

struct vhfi_wqe_bind {
	__aligned_u64 addr;
	__aligned_u64 length;
	/* Any key that the window has had, and the one that it is to get. */
	__u32 mw_key;
	__u32 rkey;
	__u32 lkey;
	__u32 access;
};

struct vhfi_wqe {
	__aligned_u64 wr_id;
	__u8 opcode;
	__u8 send_flags;
	/* The number of SGEs, or with the inline flag that of the bytes in their place. */
	__u16 count;
	union {
		__be32 imm_data;
		__u32 invalidate_rkey;
	};
	/* The driver writes these as the request completes.  A CQ's first completion is 1. */
	__u32 has_completion;
	__u32 completion;
	union {
		struct vhfi_wqe_rdma rdma;
		struct vhfi_wqe_ud ud;
		struct vhfi_wqe_bind bind;
	};
	struct rvt_wqe_sge sg_list[];
};

/* It has max_send_wr + 1 entries of wqe_size bytes.  The driver trusts none of it. */
struct vhfi_user_sq {
	/* Where the provider's next request goes.  A reset zeroes it. */
	RDMA_ATOMIC_UAPI(__u32, head);
	/* The driver writes the rest.  This is the oldest request that has not completed. */
	RDMA_ATOMIC_UAPI(__u32, tail);
	/* While this is set the driver will look at head again, with no doorbell. */
	RDMA_ATOMIC_UAPI(__u32, busy);
	RDMA_ATOMIC_UAPI(__u32, state);
	/* A bit for each opcode that the QP's state and attributes allow now. */
	RDMA_ATOMIC_UAPI(__u32, opcodes);
	__u32 reserved[11];
	__u8 wqes[];
};

static inline struct vhfi_wqe *vhfi_wqe_at(struct vhfi_user_sq *sq, __u32 wqe_size, __u32 index)
{
	return (struct vhfi_wqe *)(sq->wqes + index * wqe_size);
}

#endif /* VHFI_ABI_H */
