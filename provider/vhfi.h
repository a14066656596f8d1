/* SPDX-License-Identifier: GPL-2.0 */
/*
 * vhfi's provider for libibverbs.
 *
 * Its locks are mutexes, because a guest often has one CPU, where a thread that spins only keeps
 * the lock's holder from running.  No lock is taken inside a QP's.
 */
#ifndef VHFI_PROVIDER_H
#define VHFI_PROVIDER_H

#include <config.h>

#include <errno.h>
#include <infiniband/driver.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#define RDMA_ATOMIC_UAPI(type, name) _Atomic(type) name
#include <vhfi/abi.h>
#include <vhfi/refusal.h>

/* A ring that the driver shares. */
struct vhfi_mapping {
	void *start;
	size_t length;
};

struct vhfi_context {
	struct verbs_context verbs;
	/* The device's busy poll BAR, or NULL if it has none. */
	uint32_t *busy_poll;
	/* How many polls of any of the CQs have found nothing, since one last found something. */
	atomic_uint empty_polls;
};

#define to_vhfi_context(ibctx)	container_of(ibctx, struct vhfi_context, verbs.context)

struct vhfi_ah {
	struct ibv_ah ibv;
	struct vhfi_wqe_ud address;
};

struct vhfi_cq {
	struct verbs_cq verbs;
	pthread_mutex_t lock;	/* held from ibv_start_poll() to ibv_end_poll() too */
	struct vhfi_mapping map;
	/* How many completions the program has seen.  A post reads this without the lock. */
	_Atomic(uint32_t) polled;
	bool timestamps;
	/* The completion that ibv_wc_read_*() describe. */
	struct ibv_wc current;
	uint64_t timestamp;
};

struct vhfi_rq {
	pthread_mutex_t lock;
	struct vhfi_mapping map;
	uint32_t size;
	uint32_t max_sge;
};

struct vhfi_srq {
	struct ibv_srq ibv;
	struct vhfi_rq rq;
};

/* The ring's indices, oldest first, are freed, its tail, its head and next. */
struct vhfi_sq {
	struct vhfi_mapping map;
	uint32_t size;
	uint32_t wqe_size;
	uint32_t max_sge;
	uint32_t max_inline;
	uint32_t max_length;
	/* A bit for each opcode that this type of QP has. */
	uint32_t opcodes;
	/* Protects the rest, and the ring's head.  ibv_wr_start() takes it too. */
	pthread_mutex_t lock;
	/* Hardware would have freed the entries before it.  It moves when the queue looks full. */
	uint32_t freed;
	/* The driver has let the program overrun the queue, so freed means nothing any more. */
	bool overrun;
	/* Where requests begin that the driver has not been shown, and the one being built. */
	uint32_t head;
	uint32_t next;
	/* The bytes that the request at next moves so far. */
	uint64_t length;
	/* Why the post that is under way will fail, if its field is set. */
	struct vhfi_reason why;
};

/* The state of the calls between ibv_wr_start() and their end, under the send queue's lock. */
struct vhfi_batch {
	/* The request that the setters apply to, or NULL, and a bit for each that it still needs. */
	struct vhfi_wqe *wqe;
	unsigned int missing;
	int error;
};

struct vhfi_qp {
	struct verbs_qp verbs;
	struct vhfi_sq sq;
	struct vhfi_rq rq;
	/* The opcodes that the program has asked to use through ibv_wr_*(). */
	uint64_t send_ops;
	struct vhfi_batch batch;
};

#define to_vhfi_ah(ah)		container_of(ah, struct vhfi_ah, ibv)
#define to_vhfi_cq(ibcq)	container_of(ibcq, struct vhfi_cq, verbs.cq)
#define to_vhfi_srq(srq)	container_of(srq, struct vhfi_srq, ibv)
#define to_vhfi_qp(ibqp)	container_of(ibqp, struct vhfi_qp, verbs.qp)

static inline uint32_t vhfi_ring_next(uint32_t index, uint32_t size)
{
	return index + 1 < size ? index + 1 : 0;
}

static inline struct vhfi_user_sq *vhfi_sq_ring(const struct vhfi_sq *sq)
{
	return sq->map.start;
}

/* Returns an errno, and then leaves @map as it was. */
static inline int vhfi_map(struct vhfi_mapping *map, struct ibv_context *context, uint64_t offset,
			   size_t length)
{
	void *start = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, context->cmd_fd,
			   offset);

	if (start == MAP_FAILED)
		return errno;
	if (map->start)
		munmap(map->start, map->length);
	*map = (struct vhfi_mapping) { start, length };
	return 0;
}

static inline void vhfi_unmap(struct vhfi_mapping *map)
{
	if (map->start)
		munmap(map->start, map->length);
}

/* A verb, by its name without "ibv_", and what is known to be wrong with it if it fails. */
struct vhfi_call {
	const char *name;
	struct ibv_context *context;
	struct ibv_qp *qp;
	enum ibv_qp_state next_state;
	struct vhfi_reason why;
};

#define vhfi_call_on(verb, ibctx)	((struct vhfi_call) { .name = verb, .context = ibctx })
#define vhfi_qp_call(verb, ibqp) \
	((struct vhfi_call) { .name = verb, .context = (ibqp)->context, .qp = ibqp })

/* refusal.c */
void vhfi_report_refusal(const struct vhfi_call *call, int err);
int vhfi_explain_port(const char *field, uint8_t port, struct vhfi_reason *why);
int vhfi_explain_address(const struct ibv_ah_attr *attr, struct vhfi_reason *why);
int vhfi_explain_access(unsigned int access, struct vhfi_reason *why);
int vhfi_explain_modify(const struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
			struct vhfi_reason *why);
int vhfi_explain_create_qp(const struct ibv_qp_init_attr_ex *attr, struct vhfi_reason *why);
int vhfi_explain_group(const struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid,
		       struct vhfi_reason *why);

/* Returns EOPNOTSUPP, and says why, if @flags has more than the @known ones. */
static inline int vhfi_supported(struct vhfi_reason *why, const char *field, uint64_t flags,
				 uint64_t known)
{
	if (check_comp_mask(flags, known))
		return 0;
	vhfi_because(why, unsupported, field, flags & ~known, 0);
	return EOPNOTSUPP;
}

/* The end of a verb.  Returns @err. */
static inline int vhfi_finish(const struct vhfi_call *call, int err)
{
	if (err)
		vhfi_report_refusal(call, err);
	return err;
}

/* The end of a verb that creates @object.  Returns it, or frees it and returns NULL. */
static inline void *vhfi_created(const struct vhfi_call *call, void *object, int err)
{
	if (!vhfi_finish(call, err))
		return object;
	free(object);
	errno = err;
	return NULL;
}

/* The end of a verb that destroys @object, which the verb's manual calls @field.  Returns @err. */
static inline int vhfi_destroyed(struct vhfi_call call, const char *field, void *object, int err)
{
	if (err == EBUSY)
		vhfi_because(&call.why, in_use, field, 0, 0);
	if (!vhfi_finish(&call, err))
		free(object);
	return err;
}

/* Each file has its part of the context's operations. */
extern const struct verbs_context_ops vhfi_memory_ops, vhfi_cq_ops, vhfi_qp_ops, vhfi_recv_ops,
	vhfi_send_ops;

/* cq.c */
uint64_t vhfi_clock(void);
void vhfi_cq_discard(struct ibv_cq *ibcq, uint32_t qpn);

/* recv.c */
int vhfi_rq_map(struct vhfi_rq *rq, struct ibv_context *context, uint64_t offset, uint32_t max_wr);

/* send.c; callers of all but the first hold the send queue's lock. */
int vhfi_doorbell(struct vhfi_qp *qp);
struct vhfi_wqe *vhfi_sq_begin(struct vhfi_sq *sq, uint64_t wr_id, enum ibv_wr_opcode opcode,
			       unsigned int flags);
int vhfi_sq_set_sges(struct vhfi_sq *sq, struct vhfi_wqe *wqe, size_t count,
		     const struct ibv_sge *sges);
int vhfi_sq_add_inline(struct vhfi_sq *sq, struct vhfi_wqe *wqe, const void *data, size_t length);
int vhfi_sq_set_address(struct vhfi_qp *qp, struct vhfi_wqe *wqe, struct ibv_ah *ah, uint32_t qpn,
			uint32_t qkey);
int vhfi_sq_set_bind(struct vhfi_sq *sq, struct vhfi_wqe *wqe, enum ibv_mw_type type,
		     const struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info);
int vhfi_sq_end(struct vhfi_qp *qp, const struct vhfi_wqe *wqe);
int vhfi_sq_refuse(struct vhfi_qp *qp, const char *verb, int err);
int vhfi_sq_submit_and_unlock(struct vhfi_qp *qp);

/* wr.c */
void vhfi_set_wr_ops(struct ibv_qp_ex *ibqp);

#endif /* VHFI_PROVIDER_H */
