// SPDX-License-Identifier: GPL-2.0
/* What each buffer should hold.  Requests are applied to this model as they complete. */
#include "conformance.h"

/* A list of SGEs in one end's buffer, less the first @skip bytes. */
struct place {
	struct end *end;
	const struct ibv_sge *sges;
	int num_sge;
	uint32_t skip;
	struct ibv_sge single;
};

uint8_t *memory_at(struct end *e, uint64_t addr)
{
	return e->buffer + (addr - e->iova);
}

static uint8_t *model_at(struct end *e, uint64_t addr)
{
	return e->model + (addr - e->iova);
}

/* The program's own write to its buffer. */
void store(struct end *e, uint64_t addr, const void *data, size_t length)
{
	memcpy(memory_at(e, addr), data, length);
	memcpy(model_at(e, addr), data, length);
}

/* Accepts whatever the range holds now. */
void leave_undefined(struct end *e, uint64_t addr, size_t length)
{
	memcpy(model_at(e, addr), memory_at(e, addr), length);
}

uint32_t length_of(const struct request *r)
{
	uint32_t length = 0;

	for (int i = 0; i < r->wr.num_sge; i++)
		length += r->wr.sg_list[i].length;
	return length;
}

static void find_local(struct request *r, struct place *place)
{
	*place = (struct place) { .end = r->from, .sges = r->wr.sg_list, .num_sge = r->wr.num_sge };
}

static void find_remote(struct request *r, struct place *place)
{
	*place = (struct place) { .end = r->to };
	if (takes_receive(r) && r->wr.opcode != IBV_WR_RDMA_WRITE_WITH_IMM) {
		place->sges = r->recv.sg_list;
		place->num_sge = r->recv.num_sge;
		place->skip = r->to->init.qp_type == IBV_QPT_UD ? GRH_SIZE : 0;
		return;
	}
	place->single.addr = is_atomic(r) ? r->wr.wr.atomic.remote_addr : r->wr.wr.rdma.remote_addr;
	place->single.length = length_of(r);
	place->sges = &place->single;
	place->num_sge = 1;
}

static void find_places(struct request *r, struct place *source, struct place *target)
{
	bool fetches = r->wr.opcode == IBV_WR_RDMA_READ || is_atomic(r);

	find_local(r, fetches ? target : source);
	find_remote(r, fetches ? source : target);
}

/* Returns the address of byte @offset, and cuts @length to what is contiguous there. */
static uint64_t locate(const struct place *place, uint32_t offset, uint32_t *length)
{
	for (int i = 0; i < place->num_sge; i++) {
		const struct ibv_sge *sge = &place->sges[i];

		if (offset < sge->length) {
			if (*length > sge->length - offset)
				*length = sge->length - offset;
			return sge->addr + offset;
		}
		offset -= sge->length;
	}
	fail("a message has been delivered that its SGEs have no room for");
}

static void leave_start_undefined(const struct place *place, uint32_t length)
{
	for (uint32_t done = 0, piece; done < length; done += piece) {
		uint64_t addr;

		piece = length - done;
		addr = locate(place, done, &piece);
		leave_undefined(place->end, addr, piece);
	}
}

static void model_atomic(struct request *r)
{
	uint8_t *target = model_at(r->to, r->wr.wr.atomic.remote_addr);
	uint64_t word;

	memcpy(&word, target, sizeof(word));
	if (r->wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		word += r->wr.wr.atomic.compare_add;
	else if (word == r->wr.wr.atomic.compare_add)
		word = r->wr.wr.atomic.swap;
	memcpy(target, &word, sizeof(word));
}

static uint32_t bytes_moved(const struct request *r)
{
	return is_atomic(r) ? sizeof(uint64_t) : length_of(r);
}

void model_request(struct request *r)
{
	struct place source, target;

	find_places(r, &source, &target);
	leave_start_undefined(&target, target.skip);
	for (uint32_t done = 0, piece; done < bytes_moved(r); done += piece) {
		uint64_t from, to;

		piece = bytes_moved(r) - done;
		from = locate(&source, done, &piece);
		to = locate(&target, target.skip + done, &piece);
		memcpy(model_at(target.end, to), model_at(source.end, from), piece);
	}
	if (is_atomic(r))
		model_atomic(r);
}

/* A request that fails at its last byte may have moved the others. */
void allow_partial_data(struct request *r)
{
	struct place source, target;

	find_places(r, &source, &target);
	leave_start_undefined(&target, target.skip + bytes_moved(r) - 1);
}

/* Whether the memory that the request writes agrees with the model. */
bool has_arrived(struct request *r)
{
	struct place source, target;

	find_places(r, &source, &target);
	for (int i = 0; i < target.num_sge; i++) {
		const struct ibv_sge *sge = &target.sges[i];

		if (memcmp(memory_at(target.end, sge->addr), model_at(target.end, sge->addr),
			   sge->length))
			return false;
	}
	return true;
}

void check_buffer(struct end *e)
{
	if (!memcmp(e->buffer, e->model, e->size))
		return;
	for (size_t i = 0; i < e->size; i++)
		if (e->buffer[i] != e->model[i])
			fail("byte %zu of a buffer is %#x, not %#x", i, e->buffer[i], e->model[i]);
}
