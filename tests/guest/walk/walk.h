/* SPDX-License-Identifier: GPL-2.0 */
#ifndef WALK_H
#define WALK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#include <infiniband/verbs.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define for_each(item, array)	for (item = array; item < array + ARRAY_SIZE(array); item++)
#define for_each_request(request, queue) \
	for (request = (queue)->requests; request < (queue)->requests + (queue)->count; request++)
#define ONE_OF(...)		one_of((uint64_t []){ __VA_ARGS__ }, \
				       sizeof((uint64_t []){ __VA_ARGS__ }) / sizeof(uint64_t))
#define ANY(array)		(&(array)[below(ARRAY_SIZE(array))])

#define PORT			1
#define MTU_BYTES(mtu)		(128U << (mtu))
#define PAGE			4096
#define MEMORY_SIZE		(2 << 20)
#define MAX_MESSAGE		(1ULL << 31)
#define MAX_DATAGRAM		4096
#define GRH_SIZE		40
#define MAX_RD_ATOMIC		16
#define RNR_RETRY_FOREVER	7
#define NO_QPN			0xfffffe
#define CONTROLLED_QKEY		0x80000000
#define REMOTE_ACCESS		(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
				 IBV_ACCESS_REMOTE_ATOMIC)

/* The most that the walk asks for.  No list is longer than the shortest queue. */
#define MAX_SGES		4
#define MAX_INLINE		512
#define MAX_LIST		4
#define MAX_DEPTH		12
#define NUM_PDS			2
#define NUM_CQS			4
#define NUM_MRS			8
#define NUM_QPS			12

/* The percentages of buffers with a wrong key or range, and of requests that a post refuses */
#define BAD_BUFFERS		1
#define BAD_REQUESTS		4

struct pd {
	struct ibv_pd *ibv;
	/* Without and with a GRH */
	struct ibv_ah *ahs[2];
};

/* The slot of an MR or a QP is empty while ibv is NULL. */
struct mr {
	struct ibv_mr *ibv;
	struct pd *pd;
	uint64_t iova;
	size_t offset, length;
	unsigned int access;
};

/* A send or a receive.  The pointers in wr are stale once it is queued. */
struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sges[MAX_SGES + 1];
	uint8_t inline_data[MAX_INLINE + 1];
	bool started;
};

struct queue {
	struct request requests[MAX_DEPTH];
	unsigned int count, depth, max_sge;
};

struct srq {
	struct ibv_srq *ibv;
	struct pd *pd;
	struct queue receives;
};

/* The completions that a work queue still owes, oldest first */
struct completions {
	struct ibv_cq *cq;
	struct ibv_wc wcs[4 * MAX_DEPTH];
	unsigned int count;
};

struct qp {
	struct ibv_qp *ibv;
	struct pd *pd;
	enum ibv_qp_type type;
	bool signal_all, on_srq;
	unsigned int max_inline;
	/* The state, and the attributes that have been set */
	struct ibv_qp_attr attr;
	/* NULL once the other end has been reset or destroyed */
	struct qp *peer;
	struct queue sends, receives;
	struct completions sent, received;
};

/* Part of the memory, by offset */
struct range {
	size_t start, length;
};

/* main.c */
extern struct ibv_context *context;
extern struct ibv_device_attr device;
uint64_t random64(void);
uint64_t below(uint64_t limit);
bool chance(unsigned int percent);
uint64_t one_of(const uint64_t *values, size_t count);
double now(void);
[[gnu::format(printf, 1, 2)]] void note(const char *format, ...);
[[gnu::format(printf, 1, 2)]] void tally(const char *format, ...);
[[gnu::format(printf, 1, 2)]] _Noreturn void fail(const char *format, ...);

/* model.c */
extern struct pd pds[NUM_PDS];
extern struct ibv_cq *cqs[NUM_CQS];
extern struct mr mrs[NUM_MRS];
extern struct qp qps[NUM_QPS];
extern struct srq srq;
extern uint8_t expected_memory[MEMORY_SIZE];
bool is_atomic(const struct request *request);
bool has_response(const struct request *request);
bool has_remote_address(const struct request *request);
bool takes_receive(const struct request *request);
unsigned int remote_access(const struct request *request);
uint64_t length_of(const struct request *request);
struct ibv_sge remote_sge(const struct request *request);
struct mr *locate(struct ibv_sge sge, struct range *range);
struct qp *destination(const struct qp *qp, const struct request *request);
struct queue *receive_queue(struct qp *qp);
struct pd *receive_pd(const struct qp *qp);
int send_refusal(const struct qp *qp, const struct request *request, unsigned int ahead);
bool transition_masks(const struct qp *qp, enum ibv_qp_state to, int *required, int *optional);
void model_reset(struct qp *qp);
void model_run(void);

/* check.c */
extern uint8_t *memory;
void check_init(void);
void check_result(const char *call, int result, int expected);
void fill(struct range range);
void leave_undefined(struct range range);
void check_step(void);

/* buffers.c */
extern bool no_room;
void claim_outstanding(void);
void claim_range(struct range range);
struct mr *pick_mr(const struct pd *pd, unsigned int access, uint32_t length);
struct ibv_sge pick_sge(const struct pd *pd, unsigned int access, uint32_t length,
			unsigned int alignment);

/* A step returns false if it has done nothing, because it does not apply now. */

/* objects.c */
extern uint32_t stale_key;
void objects_init(void);
void objects_destroy(void);
struct ibv_ah_attr own_address(bool grh);
bool step_register(void);
bool step_deregister(void);
bool step_create_qp(void);
bool step_destroy_qp(void);
bool step_cq(void);
bool step_srq(void);
bool step_busy_pd(void);

/* modify.c */
const char *type_name(const struct qp *qp);
const char *state_name(enum ibv_qp_state state);
struct qp *partner(const struct qp *qp);
bool step_connect(void);
bool step_modify(void);

/* post.c */
bool step_post_send(void);
bool step_post_receive(void);

#endif /* WALK_H */
