// SPDX-License-Identifier: GPL-2.0
/* Completion queues, and both ways to poll them. */
#include <string.h>
#include <time.h>

#include "vhfi.h"

#define VHFI_TIMESTAMP_FLAGS	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
				 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)
/* The kernel's IB_WC_WITH_INVALIDATE, which rdmavt does not translate. */
#define VHFI_KERNEL_WITH_INV	(1 << 2)
/* No QP has this number. */
#define VHFI_DISCARDED		UINT32_MAX

/* A program that has polled in vain this often is waiting, and not just draining its CQs. */
#define VHFI_EMPTY_POLLS	8

#define vhfi_cq_of(ibcq)	container_of(ibcq, struct vhfi_cq, verbs.cq_ex)

static_assert(sizeof(struct ibv_wc) == sizeof(struct ib_uverbs_wc) &&
	      offsetof(struct ibv_wc, sl) == offsetof(struct ib_uverbs_wc, sl),
	      "a completion is copied whole");

/* The time that the driver takes its timestamps from, in nanoseconds. */
uint64_t vhfi_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Returns the oldest entry, or NULL.  The caller holds the CQ's lock, as for the next two. */
static struct ib_uverbs_wc *vhfi_oldest_entry(struct vhfi_cq *cq)
{
	struct rvt_cq_wc *ring = cq->map.start;
	uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
	uint32_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
	uint32_t last = cq->verbs.cq.cqe;

	/* A stray write to the ring must not crash or hang the destruction of a QP. */
	return tail == head || tail > last || head > last ? NULL : &ring->uqueue[tail];
}

/* Frees the oldest entry if @taken, and then the discarded ones that follow. */
static void vhfi_free_entries(struct vhfi_cq *cq, bool taken)
{
	struct rvt_cq_wc *ring = cq->map.start;
	struct ib_uverbs_wc *entry;

	while ((entry = vhfi_oldest_entry(cq)) && (taken || entry->qp_num == VHFI_DISCARDED)) {
		uint32_t polled = atomic_load_explicit(&cq->polled, memory_order_relaxed);

		atomic_store_explicit(&ring->tail,
				      vhfi_ring_next(entry - ring->uqueue, cq->verbs.cq.cqe + 1),
				      memory_order_release);
		atomic_store_explicit(&cq->polled, polled + 1, memory_order_release);
		taken = false;
	}
}

/* Returns false if the CQ is empty. */
static bool vhfi_take_completion(struct vhfi_cq *cq, struct ibv_wc *wc)
{
	struct ib_uverbs_wc *entry = vhfi_oldest_entry(cq);

	if (!entry)
		return false;
	memcpy(wc, entry, sizeof(*wc));
	vhfi_free_entries(cq, true);

	if (wc->wc_flags & VHFI_KERNEL_WITH_INV)
		wc->wc_flags ^= VHFI_KERNEL_WITH_INV | IBV_WC_WITH_INV;
	if (cq->timestamps) {
		cq->timestamp = (uint64_t)wc->pkey_index << 32 | wc->vendor_err;
		wc->pkey_index = 0;
		wc->vendor_err = 0;
	}
	return true;
}

/*
 * As on hardware, a QP that is reset or destroyed takes its completions with it.  They are only
 * marked, since the send rings know the others by their places.
 */
void vhfi_cq_discard(struct ibv_cq *ibcq, uint32_t qpn)
{
	struct vhfi_cq *cq = to_vhfi_cq(ibcq);
	struct rvt_cq_wc *ring;
	uint32_t head, size;

	pthread_mutex_lock(&cq->lock);
	ring = cq->map.start;
	size = ibcq->cqe + 1;
	head = atomic_load_explicit(&ring->head, memory_order_acquire) % size;
	for (uint32_t i = atomic_load(&ring->tail) % size; i != head; i = vhfi_ring_next(i, size))
		if (ring->uqueue[i].qp_num == qpn)
			ring->uqueue[i].qp_num = VHFI_DISCARDED;
	vhfi_free_entries(cq, false);
	pthread_mutex_unlock(&cq->lock);
}

/*
 * A spinning emulated CPU keeps a core of the host from the device, so the device is lent that
 * CPU.  Threads may lose each other's counts, which only shifts the next loan.
 */
static void vhfi_note_poll(struct ibv_context *ibctx, bool empty)
{
	struct vhfi_context *context = to_vhfi_context(ibctx);
	unsigned int polls = atomic_load_explicit(&context->empty_polls, memory_order_relaxed);

	polls = empty ? polls + 1 : 0;
	atomic_store_explicit(&context->empty_polls, polls % VHFI_EMPTY_POLLS,
			      memory_order_relaxed);
	if (polls == VHFI_EMPTY_POLLS && context->busy_poll)
		(void)*(volatile uint32_t *)context->busy_poll;
}

static int vhfi_poll_cq(struct ibv_cq *ibcq, int most, struct ibv_wc *wc)
{
	struct vhfi_cq *cq = to_vhfi_cq(ibcq);
	int count = 0;

	pthread_mutex_lock(&cq->lock);
	while (count < most && vhfi_take_completion(cq, &wc[count]))
		count++;
	pthread_mutex_unlock(&cq->lock);
	vhfi_note_poll(ibcq->context, !count);
	return count;
}

static int vhfi_next_poll(struct ibv_cq_ex *ibcq)
{
	struct vhfi_cq *cq = vhfi_cq_of(ibcq);

	if (!vhfi_take_completion(cq, &cq->current))
		return ENOENT;
	ibcq->wr_id = cq->current.wr_id;
	ibcq->status = cq->current.status;
	return 0;
}

static void vhfi_end_poll(struct ibv_cq_ex *ibcq)
{
	pthread_mutex_unlock(&vhfi_cq_of(ibcq)->lock);
}

static int vhfi_start_poll(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	int err;

	if (attr->comp_mask)
		return EINVAL;
	pthread_mutex_lock(&vhfi_cq_of(ibcq)->lock);
	err = vhfi_next_poll(ibcq);
	if (err)
		vhfi_end_poll(ibcq);
	vhfi_note_poll(ibcq->context, err);
	return err;
}

#define VHFI_READER(type, field)				\
	static type vhfi_read_##field(struct ibv_cq_ex *ibcq)	\
	{							\
		return vhfi_cq_of(ibcq)->current.field;		\
	}

VHFI_READER(enum ibv_wc_opcode, opcode)
VHFI_READER(uint32_t, vendor_err)
VHFI_READER(unsigned int, wc_flags)
VHFI_READER(uint32_t, byte_len)
VHFI_READER(__be32, imm_data)
VHFI_READER(uint32_t, qp_num)
VHFI_READER(uint32_t, src_qp)
VHFI_READER(uint32_t, slid)
VHFI_READER(uint8_t, sl)
VHFI_READER(uint8_t, dlid_path_bits)

static uint64_t vhfi_read_timestamp(struct ibv_cq_ex *ibcq)
{
	return vhfi_cq_of(ibcq)->timestamp;
}

/* Returns the time nearest to now that has the timestamp's bits. */
static uint64_t vhfi_read_wallclock(struct ibv_cq_ex *ibcq)
{
	uint64_t earliest = vhfi_clock() - VHFI_TIMESTAMP_MASK / 2;

	return earliest + ((vhfi_read_timestamp(ibcq) - earliest) & VHFI_TIMESTAMP_MASK);
}

/* As on hardware, a field can be read only if the program has asked for it. */
static void vhfi_set_poll_ops(struct ibv_cq_ex *ibcq, uint64_t wanted)
{
	ibcq->start_poll = vhfi_start_poll;
	ibcq->next_poll = vhfi_next_poll;
	ibcq->end_poll = vhfi_end_poll;
	ibcq->read_opcode = vhfi_read_opcode;
	ibcq->read_vendor_err = vhfi_read_vendor_err;
	ibcq->read_wc_flags = vhfi_read_wc_flags;
	if (wanted & IBV_WC_EX_WITH_BYTE_LEN)
		ibcq->read_byte_len = vhfi_read_byte_len;
	if (wanted & IBV_WC_EX_WITH_IMM)
		ibcq->read_imm_data = vhfi_read_imm_data;
	if (wanted & IBV_WC_EX_WITH_QP_NUM)
		ibcq->read_qp_num = vhfi_read_qp_num;
	if (wanted & IBV_WC_EX_WITH_SRC_QP)
		ibcq->read_src_qp = vhfi_read_src_qp;
	if (wanted & IBV_WC_EX_WITH_SLID)
		ibcq->read_slid = vhfi_read_slid;
	if (wanted & IBV_WC_EX_WITH_SL)
		ibcq->read_sl = vhfi_read_sl;
	if (wanted & IBV_WC_EX_WITH_DLID_PATH_BITS)
		ibcq->read_dlid_path_bits = vhfi_read_dlid_path_bits;
	if (wanted & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)
		ibcq->read_completion_ts = vhfi_read_timestamp;
	if (wanted & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)
		ibcq->read_completion_wallclock_ns = vhfi_read_wallclock;
}

static int vhfi_cq_map(struct vhfi_cq *cq, uint64_t offset)
{
	return vhfi_map(&cq->map, cq->verbs.cq.context, offset, sizeof(struct rvt_cq_wc) +
			(cq->verbs.cq.cqe + 1) * sizeof(struct ib_uverbs_wc));
}

/* The core of Linux 7 refuses a size of 0 before the driver can say why. */
static int vhfi_explain_cqe(uint32_t cqe, struct vhfi_reason *why)
{
	return cqe ? 0 : vhfi_because(why, too_small, "cqe", 0, 1);
}

static int vhfi_cq_init(struct vhfi_cq *cq, struct ibv_context *context,
			const struct ibv_cq_init_attr_ex *attr, struct vhfi_reason *why)
{
	const uint32_t flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
	struct {
		struct ib_uverbs_ex_create_cq_resp core;
		__aligned_u64 offset;
	} resp;
	struct ibv_create_cq_ex cmd;
	int err;

	if (vhfi_supported(why, "comp_mask", attr->comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS) ||
	    (attr->comp_mask && vhfi_supported(why, "flags", attr->flags, flags)) ||
	    vhfi_supported(why, "wc_flags", attr->wc_flags,
			   IBV_WC_STANDARD_FLAGS | VHFI_TIMESTAMP_FLAGS))
		return EOPNOTSUPP;
	err = ibv_cmd_create_cq_ex(context, attr, &cq->verbs, &cmd, sizeof(cmd), &resp.core,
				   sizeof(resp), 0);
	if (err) {
		if (!vhfi_explain_cqe(attr->cqe, why))
			vhfi_at_most(why, "comp_vector", attr->comp_vector,
				     context->num_comp_vectors - 1);
		return err;
	}
	err = vhfi_cq_map(cq, resp.offset);
	if (err)
		ibv_cmd_destroy_cq(&cq->verbs.cq);

	pthread_mutex_init(&cq->lock, NULL);
	cq->timestamps = attr->wc_flags & VHFI_TIMESTAMP_FLAGS;
	vhfi_set_poll_ops(&cq->verbs.cq_ex, attr->wc_flags);
	return err;
}

static struct ibv_cq_ex *vhfi_create_cq_ex(struct ibv_context *context,
					   struct ibv_cq_init_attr_ex *attr)
{
	struct vhfi_call call = vhfi_call_on("create_cq", context);
	struct vhfi_cq *cq = calloc(1, sizeof(*cq));

	return cq ? vhfi_created(&call, cq, vhfi_cq_init(cq, context, attr, &call.why)) : NULL;
}

static struct ibv_cq *vhfi_create_cq(struct ibv_context *context, int cqe,
				     struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.channel = channel,
		.comp_vector = comp_vector,
	};

	return ibv_cq_ex_to_cq(vhfi_create_cq_ex(context, &attr));
}

static int vhfi_resize_cq(struct ibv_cq *ibcq, int cqe)
{
	struct vhfi_call call = vhfi_call_on("resize_cq", ibcq->context);
	struct vhfi_cq *cq = to_vhfi_cq(ibcq);
	struct {
		struct ib_uverbs_resize_cq_resp core;
		__aligned_u64 offset;
	} resp;
	struct ibv_resize_cq cmd;
	int err, old_cqe;

	pthread_mutex_lock(&cq->lock);
	old_cqe = ibcq->cqe;
	err = ibv_cmd_resize_cq(ibcq, cqe, &cmd, sizeof(cmd), &resp.core, sizeof(resp)) ?:
	      vhfi_cq_map(cq, resp.offset);
	/* The size must be that of the ring which is mapped, even if the driver has left it. */
	if (err) {
		ibcq->cqe = old_cqe;
		vhfi_explain_cqe(cqe, &call.why);
	}
	pthread_mutex_unlock(&cq->lock);
	return vhfi_finish(&call, err);
}

static int vhfi_destroy_cq(struct ibv_cq *ibcq)
{
	struct vhfi_cq *cq = to_vhfi_cq(ibcq);
	int err = ibv_cmd_destroy_cq(ibcq);

	if (!err)
		vhfi_unmap(&cq->map);
	return vhfi_destroyed(vhfi_call_on("destroy_cq", ibcq->context), "cq", cq, err);
}

const struct verbs_context_ops vhfi_cq_ops = {
	.create_cq = vhfi_create_cq,
	.create_cq_ex = vhfi_create_cq_ex,
	.destroy_cq = vhfi_destroy_cq,
	.poll_cq = vhfi_poll_cq,
	.req_notify_cq = ibv_cmd_req_notify_cq,
	.resize_cq = vhfi_resize_cq,
};
