// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of the verbs that only the kernel can use.
 *
 * Writing a scenario's name to the parameter "run" runs it.  If it fails, so
 * does the write, and the kernel log says why.  End a is the requester.
 *
 * With "keep_busy" set, a thread also keeps the device busy for as long as it exists.
 */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "connection.h"
#include "shell.h"

/* Odd, so that transfers begin and end within pages */
#define OFFSET		1001
#define LONG		70003
#define SHORT		9001

/* With this QP timeout, eight tries take two seconds. */
#define BUSY_TIMEOUT	14
#define BUSY_PAUSE_MS	10

static bool keep_busy;
module_param(keep_busy, bool, 0444);

/* While this is set, a device's registration waits for us, after ib_uverbs has taken it. */
static bool stall;
module_param(stall, bool, 0644);

/* The kind and length of the request that a scenario sends to an invalid key */
static bool probe_reads;
module_param(probe_reads, bool, 0644);
static uint probe_length = 64;
module_param(probe_length, uint, 0644);

static struct task_struct *busy_thread;
static struct ib_device *device;
static DEFINE_MUTEX(run_lock);

static struct ib_rdma_wr rdma(enum ib_wr_opcode opcode, struct ib_sge *sges, int count,
			      struct ib_mr *remote)
{
	return (struct ib_rdma_wr){
		.wr = { .opcode = opcode, .sg_list = sges, .num_sge = count },
		.remote_addr = remote->iova,
		.rkey = remote->rkey,
	};
}

/* Registers LONG bytes of b's buffer, from OFFSET. */
static void register_target(struct connection *c)
{
	struct ib_reg_wr reg;

	prepare_registration(c, &c->b, &reg, OFFSET, LONG);
	post(c, &c->b, &reg.wr);
	completes(c, &c->b, IB_WC_REG_MR);
}

static void invalidate(struct connection *c, struct end *end)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = end->mr->rkey };

	post(c, end, &wr);
	completes(c, end, IB_WC_LOCAL_INV);
}

static void access_is_refused(struct connection *c, u64 addr, u32 rkey)
{
	struct ib_sge sge = unregistered(c, &c->a, 0, min_t(uint, probe_length, LONG));
	struct ib_rdma_wr probe = rdma(probe_reads ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE, &sge, 1,
				       c->b.mr);

	probe.remote_addr = addr;
	probe.rkey = rkey;
	post(c, &c->a, &probe.wr);
	completion(c, &c->a, IB_WC_REM_ACCESS_ERR);
}

/* A long READ into three pieces, a short READ and a WRITE */
static void transfers(struct connection *c)
{
	struct ib_sge sges[] = {
		unregistered(c, &c->a, 3, 5),
		unregistered(c, &c->a, 100, 30000),
		unregistered(c, &c->a, 40001, LONG - 30005),
	};
	struct ib_sge sge = unregistered(c, &c->a, 90001, SHORT);
	struct ib_rdma_wr wr;

	register_target(c);
	wr = rdma(IB_WR_RDMA_READ, sges, ARRAY_SIZE(sges), c->b.mr);
	post(c, &c->a, &wr.wr);
	wr = rdma(IB_WR_RDMA_READ, &sge, 1, c->b.mr);
	post(c, &c->a, &wr.wr);
	completes(c, &c->a, IB_WC_RDMA_READ);
	completes(c, &c->a, IB_WC_RDMA_READ);
	memcpy(c->a.expected + 3, c->b.expected + OFFSET, 5);
	memcpy(c->a.expected + 100, c->b.expected + OFFSET + 5, 30000);
	memcpy(c->a.expected + 40001, c->b.expected + OFFSET + 30005, LONG - 30005);
	memcpy(c->a.expected + 90001, c->b.expected + OFFSET, SHORT);

	sge = unregistered(c, &c->a, 7, LONG);
	wr = rdma(IB_WR_RDMA_WRITE, &sge, 1, c->b.mr);
	post(c, &c->a, &wr.wr);
	completes(c, &c->a, IB_WC_RDMA_WRITE);
	memcpy(c->b.expected + OFFSET, c->a.expected + 7, LONG);
}

static void local_invalidate(struct connection *c)
{
	register_target(c);
	invalidate(c, &c->b);
	access_is_refused(c, c->b.mr->iova, c->b.mr->rkey);
}

static void stale_key(struct connection *c)
{
	u32 old;

	register_target(c);
	old = c->b.mr->rkey;
	invalidate(c, &c->b);
	register_target(c);
	access_is_refused(c, c->b.mr->iova, old);
}

static void remote_invalidate(struct connection *c)
{
	struct ib_sge from = unregistered(c, &c->a, 0, SHORT);
	struct ib_sge to = unregistered(c, &c->b, 100000, SHORT);
	struct ib_send_wr send = { .opcode = IB_WR_SEND_WITH_INV, .sg_list = &from, .num_sge = 1 };
	struct ib_wc wc;

	register_target(c);
	send.ex.invalidate_rkey = c->b.mr->rkey;
	post_receive(c, &c->b, &to);
	post(c, &c->a, &send);
	completes(c, &c->a, IB_WC_SEND);
	wc = completion(c, &c->b, IB_WC_SUCCESS);
	require(c, wc.byte_len == SHORT);
	require(c, wc.wc_flags & IB_WC_WITH_INVALIDATE);
	require(c, wc.ex.invalidate_rkey == c->b.mr->rkey);
	memcpy(c->b.expected + 100000, c->a.expected, SHORT);
	access_is_refused(c, c->b.mr->iova, c->b.mr->rkey);
}

/* One list: WRITE, REG_MR, READ into that MR, fenced LOCAL_INV, WRITE */
static void local_operations_in_a_list(struct connection *c)
{
	struct ib_sge from = unregistered(c, &c->a, 100000, SHORT), to;
	struct ib_send_wr inv = { .opcode = IB_WR_LOCAL_INV, .send_flags = IB_SEND_FENCE };
	struct ib_rdma_wr first, read, last;
	struct ib_reg_wr reg;

	register_target(c);
	prepare_registration(c, &c->a, &reg, 5, LONG);
	to = (struct ib_sge){ .addr = c->a.mr->iova, .length = LONG, .lkey = c->a.mr->lkey };
	inv.ex.invalidate_rkey = c->a.mr->rkey;
	first = rdma(IB_WR_RDMA_WRITE, &from, 1, c->b.mr);
	read = rdma(IB_WR_RDMA_READ, &to, 1, c->b.mr);
	last = first;
	last.remote_addr += SHORT;
	first.wr.next = &reg.wr;
	reg.wr.next = &read.wr;
	read.wr.next = &inv;
	inv.next = &last.wr;
	post(c, &c->a, &first.wr);

	completes(c, &c->a, IB_WC_RDMA_WRITE);
	completes(c, &c->a, IB_WC_REG_MR);
	completes(c, &c->a, IB_WC_RDMA_READ);
	completes(c, &c->a, IB_WC_LOCAL_INV);
	completes(c, &c->a, IB_WC_RDMA_WRITE);
	memcpy(c->b.expected + OFFSET, c->a.expected + 100000, SHORT);
	memcpy(c->a.expected + 5, c->b.expected + OFFSET, LONG);
	memcpy(c->b.expected + OFFSET + SHORT, c->a.expected + 100000, SHORT);

	read.wr.next = NULL;
	post(c, &c->a, &read.wr);
	completion(c, &c->a, IB_WC_LOC_PROT_ERR);
}

/* The data needs no key, and is taken by the post: a SEND in two pieces, then a WRITE. */
static void inline_data(struct connection *c)
{
	struct ib_sge to = unregistered(c, &c->b, 100000, INLINE_SIZE);
	struct ib_sge from[] = {
		{ .addr = (uintptr_t)c->a.buffer + 3, .length = 5, .lkey = U32_MAX },
		{ .addr = (uintptr_t)c->a.buffer + PAGE_SIZE - 9, .length = INLINE_SIZE - 5 },
	};
	struct ib_send_wr send = { .opcode = IB_WR_SEND, .sg_list = from, .num_sge = 2 };
	struct ib_rdma_wr write;

	register_target(c);
	write = rdma(IB_WR_RDMA_WRITE, &from[1], 1, c->b.mr);
	send.send_flags = IB_SEND_INLINE;
	write.wr.send_flags = IB_SEND_INLINE;
	send.next = &write.wr;
	memcpy(c->b.expected + 100000, c->a.expected + 3, 5);
	memcpy(c->b.expected + 100005, c->a.expected + PAGE_SIZE - 9, INLINE_SIZE - 5);
	memcpy(c->b.expected + OFFSET, c->a.expected + PAGE_SIZE - 9, INLINE_SIZE - 5);

	/* Nothing leaves in SQD, so the device reads the requests after the buffer has changed. */
	set_state(c, &c->a, IB_QPS_SQD);
	post_receive(c, &c->b, &to);
	post(c, &c->a, &send);
	memset(c->a.buffer, 0, BUFFER_SIZE);
	memset(c->a.expected, 0, BUFFER_SIZE);
	set_state(c, &c->a, IB_QPS_RTS);
	completes(c, &c->a, IB_WC_SEND);
	completes(c, &c->a, IB_WC_RDMA_WRITE);
	require(c, completion(c, &c->b, IB_WC_SUCCESS).byte_len == INLINE_SIZE);

	from[1].length = PAGE_SIZE;
	require(c, ib_post_send(c->a.qp, &write.wr, NULL) == -EINVAL);
}

/* The address is valid under the local key 0, which no peer may use. */
static void remote_key_zero(struct connection *c)
{
	access_is_refused(c, unregistered(c, &c->b, 0, 64).addr, 0);
}

/* Leaves a READ and a WRITE that get no answer, so that the retry timer runs. */
static void go_unanswered(struct connection *c)
{
	struct ib_sge sge = unregistered(c, &c->a, 0, LONG);
	struct ib_rdma_wr read = rdma(IB_WR_RDMA_READ, &sge, 1, c->b.mr);
	struct ib_rdma_wr write = rdma(IB_WR_RDMA_WRITE, &sge, 1, c->b.mr);
	struct ib_wc wc;

	set_state(c, &c->b, IB_QPS_ERR);
	read.wr.next = &write.wr;
	post(c, &c->a, &read.wr);
	while (!c->error && !kthread_should_stop() && ib_poll_cq(c->a.cq, 1, &wc) < 1)
		msleep(BUSY_PAUSE_MS);
}

static int run_until_stopped(void *busy_device)
{
	static struct connection c;

	while (!kthread_should_stop()) {
		memset(&c, 0, sizeof(c));
		c.timeout = BUSY_TIMEOUT;
		connection_open(&c, busy_device);
		if (!c.error)
			transfers(&c);
		if (!c.error)
			go_unanswered(&c);
		connection_close(&c);
		msleep(BUSY_PAUSE_MS);
	}
	return 0;
}

static const struct scenario {
	const char *name;
	void (*run)(struct connection *c);
} scenarios[] = {
	{ "transfers", transfers },
	{ "local_invalidate", local_invalidate },
	{ "stale_key", stale_key },
	{ "remote_invalidate", remote_invalidate },
	{ "local_operations_in_a_list", local_operations_in_a_list },
	{ "inline_data", inline_data },
	{ "remote_key_zero", remote_key_zero },
};

static int run_scenario(const struct scenario *scenario)
{
	struct connection *c __free(kfree) = kzalloc(sizeof(*c), GFP_KERNEL);

	if (!c)
		return -ENOMEM;
	guard(mutex)(&run_lock);
	if (!device)
		return -ENODEV;
	connection_open(c, device);
	if (!c->error)
		scenario->run(c);
	verify(c);
	connection_close(c);
	return c->error;
}

static int set_run(const char *name, const struct kernel_param *param)
{
	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
		if (sysfs_streq(name, scenarios[i].name))
			return run_scenario(&scenarios[i]);
	}
	return -EINVAL;
}

static const struct kernel_param_ops run_ops = { .set = set_run };
module_param_cb(run, &run_ops, NULL, 0200);

static int add_device(struct ib_device *added)
{
	if (strcmp(dev_name(&added->dev), "vhfi_0"))
		return -EOPNOTSUPP;
	while (READ_ONCE(stall))
		msleep(BUSY_PAUSE_MS);
	guard(mutex)(&run_lock);
	if (keep_busy) {
		busy_thread = kthread_run(run_until_stopped, added, KBUILD_MODNAME);
		if (IS_ERR(busy_thread))
			return PTR_ERR(busy_thread);
	}
	device = added;
	shell_set_device(added);
	return 0;
}

static void remove_device(struct ib_device *removed, void *data)
{
	guard(mutex)(&run_lock);
	if (keep_busy)
		kthread_stop(busy_thread);
	device = NULL;
	shell_set_device(NULL);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

module_driver(client, ib_register_client, ib_unregister_client);
MODULE_DESCRIPTION("Tests of vhfi's kernel verbs");
MODULE_LICENSE("GPL");
