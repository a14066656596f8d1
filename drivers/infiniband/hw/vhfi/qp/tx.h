/* SPDX-License-Identifier: GPL-2.0 */
/* Building and posting descriptors.  A function that takes a QP needs its locks. */
#ifndef VHFI_QP_TX_H
#define VHFI_QP_TX_H

#include "qp/types.h"

/*
 * The most packets in one descriptor.  The receiver's CPU copies each eager packet, so
 * small descriptors let many QPs all get a turn well within their timeouts.
 */
#define VHFI_EAGER_DESC_PACKETS		16
#define VHFI_TID_DESC_PACKETS		256

/* The opcodes of the packets of one kind of message. */
struct vhfi_opcode_set {
	u8 first, middle, last, only;
};

/* Where a packet goes. */
struct vhfi_address {
	const struct rdma_ah_attr *ah;
	u32 qpn;
	u16 pkey;
	u8 vl;
};

/* tx.c */
int vhfi_tx_space_init(struct vhfi_tx_space *space);
void vhfi_tx_space_free(struct vhfi_tx_space *space);
struct vhfi_tx *vhfi_tx_get(struct rvt_qp *qp, bool has_payload);
void vhfi_tx_post(struct rvt_qp *qp, struct vhfi_tx *tx);
void vhfi_tx_post_slot(struct rvt_qp *qp, struct vhfi_tx *tx, const struct vhfi_mapping *map);
void vhfi_tx_release_memory(struct vhfi_dev *dev, struct vhfi_tx *tx);
void vhfi_tx_put(struct vhfi_dev *dev, struct vhfi_tx *tx);
void vhfi_tx_watch_key(struct vhfi_dev *dev, struct vhfi_tx *tx, u32 rkey);
bool vhfi_tx_key_in_use(struct vhfi_dev *dev, u32 rkey);
struct rvt_qp *vhfi_tx_next_waiter(struct vhfi_dev *dev);
void vhfi_tx_stop_waiting(struct rvt_qp *qp);

/* header.c */
extern bool vhfi_tid_rdma;

struct vhfi_bth *vhfi_tx_address(struct vhfi_dev *dev, struct vhfi_tx *tx,
				 const struct vhfi_address *to, u8 opcode, u32 psn);
struct vhfi_bth *vhfi_tx_to_peer(struct rvt_qp *qp, struct vhfi_tx *tx, u8 opcode, u32 psn);
u8 vhfi_tx_set_opcodes(struct rvt_qp *qp, struct vhfi_tx *tx,
		       const struct vhfi_opcode_set *set, bool starts, bool ends);

/*
 * These add an extended header: for every packet, for the first or for the
 * last, and must be called in that order.
 */
static inline void *vhfi_tx_push(struct vhfi_tx *tx, u8 *part_len, size_t size)
{
	struct vhfi_desc_send *send = &tx->work.send;
	void *header = send->header + send->common_len + send->first_len + send->last_len;

	*part_len += size;
	return header;
}

#define vhfi_tx_push_common(tx, type) \
	((type *)vhfi_tx_push(tx, &(tx)->work.send.common_len, sizeof(type)))
#define vhfi_tx_push_first(tx, type) \
	((type *)vhfi_tx_push(tx, &(tx)->work.send.first_len, sizeof(type)))
#define vhfi_tx_push_last(tx, type) \
	((type *)vhfi_tx_push(tx, &(tx)->work.send.last_len, sizeof(type)))

static inline struct vhfi_be64 vhfi_to_be64(u64 value)
{
	return (struct vhfi_be64) {
		.high = cpu_to_be32(upper_32_bits(value)),
		.low = cpu_to_be32(lower_32_bits(value)),
	};
}

static inline __be32 vhfi_make_nak(const struct rvt_qp *qp, u8 syndrome)
{
	return cpu_to_be32(FIELD_PREP(VHFI_AETH_SYNDROME, syndrome) | qp->r_msn);
}

/* The RETH for @length bytes of a READ or WRITE, from @offset on. */
static inline struct vhfi_reth vhfi_make_reth(const struct rvt_swqe *wqe, u32 offset,
					      u32 length)
{
	return (struct vhfi_reth) {
		.vaddr = vhfi_to_be64(wqe->rdma_wr.remote_addr + offset),
		.rkey = cpu_to_be32(wqe->rdma_wr.rkey),
		.length = cpu_to_be32(length),
	};
}

#endif /* VHFI_QP_TX_H */
