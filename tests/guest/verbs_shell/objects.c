// SPDX-License-Identifier: GPL-2.0
/* Creates and destroys verbs objects.  Commands name them by an id, from 1. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "verbs_shell.h"

#define LINK_LOCAL_PREFIX	0xfe80000000000000ULL
#define MULTICAST_PREFIX	0xff12000000000000ULL

static struct entry {
	enum kind kind;
	void *object;
	size_t size;		/* of a mapping */
} table[4096];

static uint64_t next_id = 1;

enum kind kind_of(uint64_t id)
{
	return id < next_id ? table[id].kind : KIND_NONE;
}

void *object(uint64_t id, enum kind kind)
{
	if (kind_of(id) != kind)
		die("no such id");
	return table[id].object;
}

/* Prints the new id, and returns it. */
uint64_t add_object(enum kind kind, void *created, size_t size)
{
	if (next_id == ARRAY_SIZE(table))
		die("too many objects");
	table[next_id] = (struct entry){ kind, created, size };
	printf(" %" PRIu64, next_id);
	return next_id++;
}

static int add(enum kind kind, void *created, size_t size)
{
	if (!created)
		return errno;
	add_object(kind, created, size);
	return 0;
}

/* A @guid of 0 gives a path without a GRH. */
void set_path(struct ibv_ah_attr *path, uint16_t lid, uint64_t guid)
{
	*path = (struct ibv_ah_attr){ .dlid = lid, .port_num = PORT };
	if (!guid)
		return;
	path->is_global = 1;
	path->grh.dgid.global.subnet_prefix = htobe64(LINK_LOCAL_PREFIX);
	path->grh.dgid.global.interface_id = htobe64(guid);
	path->grh.hop_limit = 1;
}

/* port: LID GUID STATE PID */
int do_port(void)
{
	struct ibv_port_attr port;
	union ibv_gid gid;

	if (ibv_query_port(context, PORT, &port) || ibv_query_gid(context, PORT, 0, &gid))
		return EIO;
	printf(" %u %" PRIu64 " %u %d", port.lid, be64toh(gid.global.interface_id),
	       port.state, getpid());
	return 0;
}

/* map SIZE: ADDRESS ID */
int do_map(void)
{
	size_t size = number();
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return errno;
	printf(" %" PRIuPTR, (uintptr_t)start);
	return add(KIND_MAPPING, start, size);
}

/* pd: ID */
int do_pd(void)
{
	return add(KIND_PD, ibv_alloc_pd(context), 0);
}

/* register ADDRESS SIZE ACCESS [IOVA [PD]]: LKEY RKEY ID */
int do_register(void)
{
	void *start = address();
	size_t size = number();
	unsigned int access = number();
	uint64_t iova = more() ? number() : (uintptr_t)start;
	struct ibv_pd *domain = more() ? object(number(), KIND_PD) : pd;
	struct ibv_mr *mr = ibv_reg_mr_iova2(domain, start, size, iova, access);

	if (mr)
		printf(" %u %u", mr->lkey, mr->rkey);
	return add(KIND_MR, mr, 0);
}

/* reregister MR ACCESS: LKEY RKEY */
int do_reregister(void)
{
	struct ibv_mr *mr = object(number(), KIND_MR);

	if (ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, number()))
		return errno;
	printf(" %u %u", mr->lkey, mr->rkey);
	return 0;
}

/* window TYPE: RKEY ID */
int do_window(void)
{
	struct ibv_mw *mw = ibv_alloc_mw(pd, number());

	if (mw)
		printf(" %u", mw->rkey);
	return add(KIND_MW, mw, 0);
}

/* cq SIZE: ID */
int do_cq(void)
{
	return add(KIND_CQ, ibv_create_cq(context, number(), NULL, NULL, 0), 0);
}

/* srq DEPTH SGES: ID */
int do_srq(void)
{
	struct ibv_srq_init_attr init = {};

	init.attr.max_wr = number();
	init.attr.max_sge = number();
	return add(KIND_SRQ, ibv_create_srq(pd, &init), 0);
}

/* qp TYPE CQ SRQ|0 DEPTH SGES: QPN ID */
int do_qp(void)
{
	struct ibv_qp_init_attr init = {};
	struct ibv_qp *qp;
	uint64_t srq;

	init.qp_type = number();
	init.send_cq = object(number(), KIND_CQ);
	init.recv_cq = init.send_cq;
	srq = number();
	init.srq = srq ? object(srq, KIND_SRQ) : NULL;
	init.cap.max_send_wr = number();
	init.cap.max_recv_wr = init.cap.max_send_wr;
	init.cap.max_send_sge = number();
	init.cap.max_recv_sge = init.cap.max_send_sge;
	qp = ibv_create_qp(pd, &init);
	if (qp)
		printf(" %u", qp->qp_num);
	return add(KIND_QP, qp, 0);
}

/* ah LID GUID|0: ID */
int do_ah(void)
{
	uint16_t lid = number();
	struct ibv_ah_attr path;

	set_path(&path, lid, number());
	return add(KIND_AH, ibv_create_ah(pd, &path), 0);
}

static int change_membership(int (*change)(struct ibv_qp *, const union ibv_gid *, uint16_t))
{
	struct ibv_qp *qp = object(number(), KIND_QP);
	uint16_t lid = number();
	union ibv_gid gid = { .global = { htobe64(MULTICAST_PREFIX), htobe64(lid) } };

	return change(qp, &gid, lid);
}

/* attach QP LID: joins a multicast group, whose GID follows from its LID. */
int do_attach(void)
{
	return change_membership(ibv_attach_mcast);
}

/* detach QP LID */
int do_detach(void)
{
	return change_membership(ibv_detach_mcast);
}

static int release(const struct entry *entry)
{
	switch (entry->kind) {
	case KIND_LOOP:
		return destroy_loop(entry->object);
	case KIND_QP:
		return ibv_destroy_qp(entry->object);
	case KIND_AH:
		return ibv_destroy_ah(entry->object);
	case KIND_SRQ:
		return ibv_destroy_srq(entry->object);
	case KIND_CQ:
		return ibv_destroy_cq(entry->object);
	case KIND_MW:
		return ibv_dealloc_mw(entry->object);
	case KIND_MR:
		return ibv_dereg_mr(entry->object);
	case KIND_PD:
		return ibv_dealloc_pd(entry->object);
	case KIND_MAPPING:
		return munmap(entry->object, entry->size) ? errno : 0;
	default:
		return ENOENT;
	}
}

static int destroy(uint64_t id)
{
	int error = id < next_id ? release(&table[id]) : ENOENT;

	if (!error)
		table[id].kind = KIND_NONE;
	return error;
}

/* destroy ID */
int do_destroy(void)
{
	return destroy(number());
}

/* clean ID: destroys everything that was created after that object. */
int do_clean(void)
{
	uint64_t first = number() + 1;

	for (enum kind kind = KIND_NONE + 1; kind < NUM_KINDS; kind++) {
		for (uint64_t id = first; id < next_id; id++) {
			int error = table[id].kind == kind ? destroy(id) : 0;

			if (error)
				return error;
		}
	}
	next_id = first;
	return 0;
}
