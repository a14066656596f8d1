/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the rows of the conformance suite share.
 *
 * Each row runs in a process of its own, with its own device context.  So a
 * failed check simply exits, and no row has to destroy what it has created.
 */
#ifndef CONFORMANCE_H
#define CONFORMANCE_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define BIT(n)			(1U << (n))

#define TINY		8
#define SMALL		200
/* Many packets, and long enough for vhfi to READ and WRITE it by TID RDMA. */
#define LARGE		70001
#define DEPTH		16
#define SGES		4
#define GRH_SIZE	sizeof(struct ibv_grh)
#define QKEY		0x1234abcd
#define REMOTE_ACCESS	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
			 IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)

/* The kinds of traffic that a row can be run with, in the order of their table in main.c. */
enum {
	RC_SEND = BIT(0),
	RC_SEND_LARGE = BIT(1),
	RC_SEND_IMM = BIT(2),
	RC_WRITE = BIT(3),
	RC_WRITE_LARGE = BIT(4),
	RC_WRITE_IMM = BIT(5),
	RC_WRITE_IMM_LARGE = BIT(6),
	RC_READ = BIT(7),
	RC_READ_LARGE = BIT(8),
	RC_FETCH_ADD = BIT(9),
	RC_CMP_SWAP = BIT(10),
	RC_SRQ = BIT(11),
	UC_SEND = BIT(12),
	UC_SEND_LARGE = BIT(13),
	UC_SEND_IMM = BIT(14),
	UC_WRITE = BIT(15),
	UC_WRITE_LARGE = BIT(16),
	UC_WRITE_IMM = BIT(17),
	UD_SEND = BIT(18),
	UD_SEND_IMM = BIT(19),
	UD_SRQ = BIT(20),

	ALL_TRAFFIC = BIT(21) - 1,
	SENDS = RC_SEND | UC_SEND | UD_SEND,
	SRQS = RC_SRQ | UD_SRQ,
	RC_LARGE_RDMA = RC_WRITE_LARGE | RC_READ_LARGE,
	RC_RDMA = RC_WRITE | RC_READ | RC_LARGE_RDMA,
	ATOMICS = RC_FETCH_ADD | RC_CMP_SWAP,
	RC_REMOTE = RC_RDMA | RC_FETCH_ADD,
};

struct traffic {
	const char *name;
	enum ibv_qp_type type;
	enum ibv_wr_opcode opcode;
	uint32_t length;
	bool srq;
};

/*
 * A QP and what belongs to it.  A row may set any field before it is needed;
 * the objects that it leaves NULL are created with the QP.
 */
struct end {
	struct end *peer;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	bool wants_srq;
	/* Unless this is zero the QP is an extended one, with these send_ops_flags. */
	uint64_t send_ops;
	struct ibv_pd *pd;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	/* The buffer, what it should hold, and its address in work requests. */
	uint8_t *buffer;
	uint8_t *model;
	uint64_t iova;
	size_t size;
	size_t used;
	struct end *next;
};

/* @a makes the requests, and @b responds. */
struct test {
	struct end *a;
	struct end *b;
	const struct traffic *traffic;
	int arg;
};

/* A send request, and the receive that is meant for it. */
struct request {
	struct end *from;
	struct end *to;
	struct ibv_send_wr wr;
	struct ibv_sge sge[SGES + 1];
	struct ibv_recv_wr recv;
	struct ibv_sge recv_sge[SGES + 1];
};

/* A promise.  It runs once for each kind of @traffic; with none, once with RC QPs. */
struct row {
	const char *name;
	const char *source;
	void (*run)(struct test *t);
	unsigned int traffic;
	int arg;
};

#define SPEC(topic)	"InfiniBand specification, " topic

/* Each ends with an empty row. */
extern const struct row cq_rows[], datagram_rows[], device_rows[], event_rows[], inline_rows[],
	local_error_rows[], migration_rows[], modify_rows[], mr_rows[], multicast_rows[],
	optional_rows[], overrun_rows[], poll_ex_rows[], post_rows[], qp_rows[],
	remote_error_rows[], rereg_rows[], reset_rows[], retry_rows[], srq_rows[], state_rows[],
	transfer_rows[], window_rows[], wr_rows[];

/* The rows that main.c runs.  The list ends with an empty subject. */
extern const struct subject {
	const char *name;
	const struct row *rows;
} subjects[];

struct adapter {
	struct ibv_context *context;
	struct ibv_device_attr attr;
	struct ibv_port_attr port;
	union ibv_gid gid;
	int port_num;
	int gid_index;
	int timeout_s;
};

extern struct adapter hca;

static inline bool is_infiniband(void)
{
	return hca.port.link_layer != IBV_LINK_LAYER_ETHERNET;
}

/* main.c */
[[gnu::format(printf, 1, 2)]] _Noreturn void fail(const char *format, ...);
_Noreturn void pass_as_refused(void);
void refused_if(bool refused);
void check_at(const char *function, int line, const char *text, bool ok);
void check_equal_at(const char *function, int line, const char *text, int64_t got, int64_t wanted);

#define check(condition)	check_at(__func__, __LINE__, #condition, condition)
#define check_equal(got, wanted) check_equal_at(__func__, __LINE__, #got, got, wanted)
#define check_ok(call)		check_equal_at(__func__, __LINE__, #call, call, 0)

/* end.c */
struct end *new_end(const struct traffic *traffic);
struct test *new_test(const struct traffic *traffic);
struct ibv_ah_attr own_address(bool global);
struct ibv_pd *pd_of(struct end *e);
struct ibv_cq *new_cq(int entries, struct ibv_comp_channel *channel);
struct ibv_srq *new_srq(struct ibv_pd *pd, uint32_t entries);
void fill_buffer(struct end *e);
struct ibv_mr *register_range(struct end *e, uint64_t addr, size_t length, int access);
struct ibv_qp_init_attr_ex extended_init(struct end *e);
struct ibv_qp *try_create_qp(struct end *e);
void create_qp(struct end *e);
int required_mask(struct end *e, enum ibv_qp_state state);
int try_modify(struct end *e, enum ibv_qp_state state, int mask);
void set_state(struct end *e, enum ibv_qp_state state);
void drain(struct end *e);
void reach(struct end *e, enum ibv_qp_state state);
void connect_pair(struct test *t);
void reconnect_pair(struct test *t);
void give_up_soon(struct end *e);
struct test *second_pair(struct test *t);
struct ibv_qp_attr query(struct end *e);
void check_ends(void);

/* request.c */
struct ibv_sge take_memory(struct end *e, uint32_t length);
struct request *new_request(struct end *from, enum ibv_wr_opcode opcode, uint32_t length);
struct request *request(struct test *t);
struct request *first_request(struct test *t);
bool is_atomic(const struct request *r);
bool takes_receive(const struct request *r);
int try_post_receive(struct request *r);
int try_post_send(struct request *r);
void post_receive(struct request *r);
void post_send(struct request *r);
struct request *post(struct request *r);
struct ibv_wc expect_send(struct request *r, enum ibv_wc_status status);
struct ibv_wc expect_receive(struct request *r, enum ibv_wc_status status);
void expect_refusal_or_error(struct request *r);
struct ibv_wc finish(struct request *r);
struct ibv_wc run(struct request *r);
void run_lost(struct request *r);
void run_past_lost(struct request *lost, struct request *r);
void split(struct end *e, struct ibv_sge *sges, int *num_sge, int pieces);

/* builder.c */
enum setter { SET_SGE, SET_SGE_LIST, SET_INLINE, SET_INLINE_LIST };

struct ibv_qp_ex *extend(struct end *e, uint64_t send_ops);
void build(struct request *r, enum setter setter);
void build_and_post(struct request *r, enum setter setter);

/* model.c */
uint8_t *memory_at(struct end *e, uint64_t addr);
void store(struct end *e, uint64_t addr, const void *data, size_t length);
void leave_undefined(struct end *e, uint64_t addr, size_t length);
uint32_t length_of(const struct request *r);
void model_request(struct request *r);
void allow_partial_data(struct request *r);
bool has_arrived(struct request *r);
void check_buffer(struct end *e);

/* wait.c */
struct wait {
	double start;
	unsigned int rounds;
};

double now(void);
void keep_waiting(struct wait *wait, const char *what);
struct ibv_wc await_completion(struct ibv_cq *cq);
void await_state(struct end *e, enum ibv_qp_state state);
void await_event(enum ibv_event_type type, const void *element);
bool take_event(enum ibv_event_type type, const void *element);
struct ibv_comp_channel *new_channel(void);
void await_cq_event(struct ibv_cq *cq);
bool take_cq_event(struct ibv_cq *cq);
void round_trip(void);
void expect_no_completion(struct end *e);

/* flaw.c */
enum flaw {
	WRONG_KEY,
	ZERO_KEY,
	STALE_KEY,
	OTHER_PD,
	NO_ACCESS,
	BEFORE_START,
	PAST_END,
	WRAPS_TO_ZERO,
	WRAPS_TO_LOW_MR,
};

void spoil_local(struct end *e, struct ibv_sge *sge, enum flaw flaw);
void spoil_remote(struct request *r, enum flaw flaw);

#endif
