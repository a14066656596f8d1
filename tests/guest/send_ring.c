// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of the ring that vhfi's provider shares with the driver, on QPs that are their own peers.
 *
 *   send_ring race SEED COUNT    COUNT posts race with their QP going idle
 *   send_ring noise SEED COUNT   a second thread rewrites the rings of COUNT QPs
 *   send_ring misuse             ibv_wr_*() calls that hardware need not notice are refused
 *
 * The first two need two CPUs.  A failure prints its reason, and exits with 1.
 */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <vhfi/abi.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define PORT		1
#define QKEY		0x5151
#define DEPTH		16
#define SGES		2
#define INLINE		64
#define PAGE		4096
#define RACING_QPS	8
#define WAIT_SECONDS	60
#define NOISY_POSTS	200
#define SECRET		0x5ec2e75ec2e75ec2ULL
#define ACCESS		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
			 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

#define require(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

/* Only "open" may change.  The rest but for "readable" holds SECRET, which may not spread. */
static struct memory {
	uint8_t below[PAGE], open[32 * PAGE], above[PAGE], readable[PAGE], foreign[PAGE];
} *memory;

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *open_mr, *readable_mr, *foreign_mr;
static struct ibv_mw *window;
static struct ibv_ah_attr path = { .port_num = PORT };

static void set_up(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_port_attr port;

	require(devices && *devices);
	context = ibv_open_device(*devices);
	require(context && !ibv_query_port(context, PORT, &port));
	path.dlid = port.lid;
	pd = ibv_alloc_pd(context);
	memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		      -1, 0);
	require(pd && memory != MAP_FAILED);
	open_mr = ibv_reg_mr(pd, memory->open, sizeof(memory->open), ACCESS | IBV_ACCESS_MW_BIND);
	require(open_mr);
}

static void connect_to_self(struct ibv_qp *qp)
{
	bool rc = qp->qp_type == IBV_QPT_RC, ud = qp->qp_type == IBV_QPT_UD;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = ACCESS,
		.ah_attr = path,
		.path_mtu = IBV_MTU_4096,
		.dest_qp_num = qp->qp_num,
		.max_rd_atomic = DEPTH,
		.max_dest_rd_atomic = DEPTH,
	};
	const int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		(ud ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
		(rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
		IBV_QP_SQ_PSN | (rc ? IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				      IBV_QP_RNR_RETRY : 0),
	};

	/* The timeout is 0, so no retry comes to the rescue of a request that has been missed. */
	for (size_t i = 0; i < ARRAY_SIZE(masks); i++, attr.qp_state++)
		require(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[i]));
}

static struct ibv_qp *new_qp(enum ibv_qp_type type, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { DEPTH, DEPTH, SGES, SGES, INLINE },
		.qp_type = type,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp *qp = cq ? ibv_create_qp_ex(context, &init) : NULL;

	require(qp);
	connect_to_self(qp);
	return qp;
}

static void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	require(!sched_setaffinity(0, sizeof(set), &set));
}

static void spin(unsigned int turns)
{
	while (turns--)
		asm volatile("");
}

static void write_word(struct ibv_qp *qp, uint64_t *to, uint64_t value)
{
	struct ibv_sge sge = { (uintptr_t)&value, sizeof(value), 0 };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_INLINE,
		.wr.rdma = { (uintptr_t)to, open_mr->rkey },
	};

	require(!ibv_post_send(qp, &wr, &bad));
}

static void await_successes(struct ibv_cq *cq, int missing)
{
	time_t start = time(NULL);
	struct ibv_wc wc;

	while (missing) {
		if (ibv_poll_cq(cq, 1, &wc)) {
			require(wc.status == IBV_WC_SUCCESS);
			missing--;
		} else if (time(NULL) - start > WAIT_SECONDS) {
			errx(1, "a wake-up was lost: %d requests have not completed", missing);
		} else {
			spin(1000);
		}
	}
}

/*
 * Each QP gets one request, and a second about when the first completes.  Nothing more is posted
 * until both have completed, because a later doorbell would hide a lost wake-up.
 */
static void race(unsigned int seed, unsigned long count)
{
	struct ibv_cq *cq = ibv_create_cq(context, 2 * RACING_QPS, NULL, NULL, 0);
	uint64_t (*words)[2] = (void *)memory->open;
	struct ibv_qp *qps[RACING_QPS];

	for (int i = 0; i < RACING_QPS; i++)
		qps[i] = new_qp(i % 2 ? IBV_QPT_UC : IBV_QPT_RC, cq);
	for (uint64_t round = 1; round <= count / RACING_QPS; round++) {
		int lag = rand_r(&seed) % RACING_QPS;

		for (int i = 0; i < RACING_QPS + lag; i++) {
			if (i < RACING_QPS)
				write_word(qps[i], &words[i][0], round);
			spin(rand_r(&seed) % 8192);
			if (i >= lag)
				write_word(qps[i - lag], &words[i - lag][1], round);
		}
		await_successes(cq, 2 * RACING_QPS);
		/* Only RC's completion says that the data is in place. */
		for (int i = 0; i < RACING_QPS; i += 2)
			require(words[i][0] == round && words[i][1] == round);
	}
}

/* The ring of the newest QP, which has the highest of the offsets in the device's file. */
static uint32_t *find_ring(void)
{
	unsigned long start, offset, highest = 0, found = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	require(maps);
	while (fgets(line, sizeof(line), maps)) {
		if (strstr(line, "uverbs") &&
		    sscanf(line, "%lx-%*x rw%*s %lx", &start, &offset) == 2 && offset > highest) {
			highest = offset;
			found = start;
		}
	}
	fclose(maps);
	return (uint32_t *)found;
}

struct scribbler {
	uint32_t *ring;
	unsigned int seed;
	atomic_bool stop;
	atomic_ulong writes;
};

/* Most values are nearly right, so that they get past the first checks. */
static void scribble_once(volatile uint32_t *ring, unsigned int *seed)
{
	const size_t wqe_words = (sizeof(struct vhfi_wqe) + INLINE) / sizeof(*ring);
	const uint32_t keys[] = { open_mr->lkey, readable_mr->lkey, foreign_mr->lkey, window->rkey,
				  ibv_inc_rkey(window->rkey), 0, UINT32_MAX, 1U << 31 };
	size_t at = sizeof(struct vhfi_user_sq) / sizeof(*ring) +
		    rand_r(seed) % ((DEPTH + 1) * wqe_words);
	uint64_t addr = (uintptr_t)memory + rand_r(seed) % sizeof(*memory);

	switch (rand_r(seed) % 16) {
	case 0:
		ring[rand_r(seed) % 5] = rand_r(seed) % (DEPTH + 3);
		break;
	case 1:
		ring[rand_r(seed) % 2 ? at : 0] = rand_r(seed) * 3U;
		break;
	case 2 ... 5:
		ring[at] = keys[rand_r(seed) % ARRAY_SIZE(keys)];
		break;
	case 6 ... 9:
		ring[at & ~1UL] = addr;
		ring[at | 1] = addr >> 32;
		break;
	case 10 ... 12:
		ring[at] = rand_r(seed) % sizeof(*memory);
		break;
	default:
		((volatile uint8_t *)&ring[at])[rand_r(seed) % 4] = rand_r(seed) % 40;
	}
}

static void *scribble(void *data)
{
	struct scribbler *s = data;
	unsigned int pause = 1U << rand_r(&s->seed) % 16;

	run_on(1);
	for (; !s->stop; s->writes++) {
		scribble_once(s->ring, &s->seed);
		spin(pause);
	}
	return NULL;
}

/* The request is right when it is posted.  Either post may be refused. */
static void post_any(struct ibv_qp *qp, struct ibv_ah *ah, unsigned int *seed)
{
	uint32_t length = sizeof(uint64_t) << rand_r(seed) % (ah ? 8 : 14);
	uint64_t near = (uintptr_t)memory->open, far = near + sizeof(memory->open) - length;
	struct ibv_sge sges[] = { { near, length, open_mr->lkey }, { near, PAGE, open_mr->lkey } };
	struct ibv_recv_wr *bad_recv, recv = { .sg_list = sges, .num_sge = SGES };
	struct ibv_send_wr *bad, wr = {
		.sg_list = sges,
		.num_sge = 1,
		.opcode = ah ? IBV_WR_SEND : rand_r(seed) % (IBV_WR_BIND_MW + 1),
		.send_flags = length <= INLINE && rand_r(seed) % 2 ? IBV_SEND_INLINE : 0,
		.invalidate_rkey = window->rkey,
		.wr.rdma = { far, open_mr->rkey },
		.bind_mw = { window, window->rkey, { open_mr, far, length, ACCESS } },
	};

	if (ah)
		wr.wr.ud = (typeof(wr.wr.ud)) { ah, qp->qp_num, QKEY };
	else if (wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic = (typeof(wr.wr.atomic)) { far, 1, 2, open_mr->rkey };
	ibv_post_recv(qp, &recv, &bad_recv);
	ibv_post_send(qp, &wr, &bad);
}

static void use_noisy_qp(enum ibv_qp_type type, unsigned int *seed, unsigned long *statuses)
{
	struct ibv_cq *cq = ibv_create_cq(context, 64 * DEPTH, NULL, NULL, 0);
	struct ibv_ah *ah = type == IBV_QPT_UD ? ibv_create_ah(pd, &path) : NULL;
	struct ibv_qp *qp = new_qp(type, cq);
	struct scribbler scribbler = { .ring = find_ring(), .seed = rand_r(seed) };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET };
	struct ibv_qp_init_attr init;
	pthread_t thread;
	struct ibv_wc wc;

	require(!pthread_create(&thread, NULL, scribble, &scribbler));
	while (!scribbler.writes)
		sched_yield();
	for (int i = 0; i < NOISY_POSTS; i++) {
		post_any(qp, ah, seed);
		if (i == NOISY_POSTS / 2) {
			attr.qp_state = IBV_QPS_RESET;
			require(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
			connect_to_self(qp);
		}
		/* The query makes the driver read the ring, whatever its busy flag says by now. */
		require(!ibv_query_qp(qp, &attr, IBV_QP_STATE, &init));
		if (attr.qp_state == IBV_QPS_SQE) {
			attr.qp_state = IBV_QPS_RTS;
			ibv_modify_qp(qp, &attr, IBV_QP_STATE);
		}
		while (ibv_poll_cq(cq, 1, &wc))
			statuses[wc.status]++;
	}
	scribbler.stop = true;
	require(!pthread_join(thread, NULL));
	require(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq) && !(ah && ibv_destroy_ah(ah)));
}

/* Prints how many completions there were of each status. */
static void noise(unsigned int seed, unsigned long count)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	unsigned long statuses[IBV_WC_GENERAL_ERR + 1] = { };
	const uint64_t secret = SECRET;
	static struct memory before;

	for (size_t i = 0; i < sizeof(*memory) / sizeof(secret); i++)
		((uint64_t *)memory)[i] = secret;
	memset(memory->open, 1, sizeof(memory->open));
	memset(memory->readable, 2, sizeof(memory->readable));
	before = *memory;
	readable_mr = ibv_reg_mr(pd, memory->readable, PAGE,
				 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND);
	foreign_mr = ibv_reg_mr(ibv_alloc_pd(context), memory->foreign, PAGE,
				ACCESS | IBV_ACCESS_MW_BIND);
	require(readable_mr && foreign_mr);

	run_on(0);
	for (unsigned long i = 0; i < count; i++) {
		window = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
		require(window);
		use_noisy_qp(types[i % ARRAY_SIZE(types)], &seed, statuses);
		require(!ibv_dealloc_mw(window));
		require(!memmem(memory->open, sizeof(memory->open), &secret, sizeof(secret)));
		memcpy(before.open, memory->open, sizeof(before.open));
		require(!memcmp(&before, memory, sizeof(before)));
	}
	require(!ibv_dereg_mr(open_mr) && !ibv_dereg_mr(readable_mr) && !ibv_dereg_mr(foreign_mr));
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		printf("%lu\n", statuses[i]);
}

enum misuse { NO_BUILDER, NO_DATA, DATA_TWICE, NO_ADDRESS, NOT_ASKED_FOR, NO_MISUSE };

static void misuse(void)
{
	struct ibv_cq *cq = ibv_create_cq(context, DEPTH, NULL, NULL, 0);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(new_qp(IBV_QPT_UD, cq));
	struct ibv_ah *ah = ibv_create_ah(pd, &path);
	struct ibv_wc wc;

	for (enum misuse kind = 0; kind <= NO_MISUSE; kind++) {
		ibv_wr_start(qp);
		qp->wr_id = kind;
		if (kind == NOT_ASKED_FOR)
			ibv_wr_send_imm(qp, 0);
		else if (kind != NO_BUILDER)
			ibv_wr_send(qp);
		if (kind != NO_ADDRESS)
			ibv_wr_set_ud_addr(qp, ah, qp->qp_base.qp_num, QKEY);
		for (int i = kind == NO_DATA; i <= (kind == DATA_TWICE); i++)
			ibv_wr_set_sge(qp, open_mr->lkey, (uintptr_t)memory->open, 1);
		require(ibv_wr_complete(qp) == (kind == NO_MISUSE ? 0 : EINVAL));
	}
	while (!ibv_poll_cq(cq, 1, &wc))
		sched_yield();
	require(wc.wr_id == NO_MISUSE && wc.status == IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	set_up();
	if (argc == 4 && !strcmp(argv[1], "race"))
		race(atoi(argv[2]), atol(argv[3]));
	else if (argc == 4 && !strcmp(argv[1], "noise"))
		noise(atoi(argv[2]), atol(argv[3]));
	else if (argc == 2 && !strcmp(argv[1], "misuse"))
		misuse();
	else
		errx(2, "usage: send_ring race|noise SEED COUNT, or send_ring misuse");
	return 0;
}
