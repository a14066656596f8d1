// SPDX-License-Identifier: GPL-2.0
/*
 * Runs commands of tests/guest/verbs_shell with the kernel's verbs.
 *
 * Write a command to the parameter "command", with commas between its words, and read its
 * results from there.  Addresses are those of the process that writes.  It therefore fills and
 * checks the memory itself.
 */
#include <linux/delay.h>
#include <linux/kfifo.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "shell.h"

#define PORT		1
#define MAX_OBJECTS	256
#define MAX_STAGED	16
#define MAX_SGES	4
#define MAX_RESULTS	32

/* Commands name an object by its index.  Only one of @cq, @qp and @mr is set. */
static struct object {
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_mr *mr;
	struct page **pages;
	int pinned;
} objects[MAX_OBJECTS];

static struct request {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
	};
	struct ib_sge sges[MAX_SGES];
} staged[MAX_STAGED];

struct event {
	u32 type;
	u32 qpn;
};

/* Serializes the commands. */
static DEFINE_MUTEX(shell_lock);
static struct ib_pd *pd;
static unsigned int num_objects, num_staged;
static char results[PAGE_SIZE];
static size_t results_length;

/* Serializes the event handlers, which may run together. */
static DEFINE_SPINLOCK(events_lock);
static DEFINE_KFIFO(events, struct event, MAX_RESULTS);
static enum ib_event_type posting_event;
static struct ib_qp *posting_qp;

/* The rest of the current command */
static char *rest;

static __printf(1, 2) void reply(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	results_length += vscnprintf(results + results_length, sizeof(results) - results_length,
				     format, args);
	va_end(args);
}

static const char *word(void)
{
	return strsep(&rest, ",\n") ?: "";
}

/* The warning fails the test that is at fault. */
static u64 number(void)
{
	u64 value = 0;

	WARN_ON(kstrtou64(word(), 0, &value));
	return value;
}

static struct object *object(void)
{
	return &objects[number() % MAX_OBJECTS];
}

/* Keeps the object that has been created in the first free entry, and replies with its id. */
static int add_object(void)
{
	reply(" %u", num_objects++);
	return 0;
}

/* The rest of the command: [ADDRESS LENGTH LKEY]... */
static int parse_sges(struct ib_sge *sges)
{
	int count;

	for (count = 0; rest && !WARN_ON(count == MAX_SGES); count++) {
		sges[count].addr = number();
		sges[count].length = number();
		sges[count].lkey = number();
	}
	return count;
}

static int post_staged(struct ib_qp *qp)
{
	return xchg(&num_staged, 0) ? ib_post_send(qp, &staged[0].wr, NULL) : -ENODATA;
}

/* The event is reported only after any post has returned. */
static void handle_event(struct ib_event *event, void *context)
{
	struct ib_qp *qp = event->event == posting_event ? xchg(&posting_qp, NULL) : NULL;
	struct event seen = {
		event->event, event->event == IB_EVENT_CQ_ERR ? 0 : event->element.qp->qp_num
	};

	WARN_ON(qp && post_staged(qp));
	WARN_ON(!kfifo_in_spinlocked(&events, &seen, 1, &events_lock));
}

/* cq SIZE: ID */
static int do_cq(void)
{
	struct ib_cq_init_attr init = { .cqe = number() };
	struct ib_cq *cq = ib_create_cq(pd->device, NULL, handle_event, NULL, &init);

	if (IS_ERR(cq))
		return PTR_ERR(cq);
	objects[num_objects].cq = cq;
	return add_object();
}

/* qp TYPE CQ 0 DEPTH SGES: QPN ID */
static int do_qp(void)
{
	struct ib_qp_init_attr init = {
		.event_handler = handle_event,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
	};
	struct ib_qp *qp;

	init.qp_type = number();
	init.send_cq = object()->cq;
	init.recv_cq = init.send_cq;
	if (number())
		return -EOPNOTSUPP;
	init.cap.max_send_wr = number();
	init.cap.max_recv_wr = init.cap.max_send_wr;
	init.cap.max_send_sge = number();
	init.cap.max_recv_sge = init.cap.max_send_sge;
	qp = ib_create_qp(pd, &init);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	objects[num_objects].qp = qp;
	reply(" %u", qp->qp_num);
	return add_object();
}

static int map_pages(struct object *new, unsigned long start, unsigned long size)
{
	struct sg_table table;
	int error;

	error = sg_alloc_table_from_pages(&table, new->pages, new->pinned, offset_in_page(start),
					  size, GFP_KERNEL);
	if (error)
		return error;
	/* On rdmavt this only notes kernel addresses, so there is nothing to undo. */
	error = ib_dma_map_sgtable_attrs(pd->device, &table, DMA_BIDIRECTIONAL, 0);
	if (!error && ib_map_mr_sg(new->mr, table.sgl, table.nents, NULL, PAGE_SIZE) != table.nents)
		error = -EIO;
	sg_free_table(&table);
	new->mr->iova = start;
	return error;
}

/* mr ADDRESS SIZE: KEY ID.  Maps the memory to a new MR, which is then ready for a REG_MR. */
static int do_mr(void)
{
	unsigned long start = number(), size = number();
	int count = DIV_ROUND_UP(offset_in_page(start) + size, PAGE_SIZE);
	struct ib_mr *mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, count);
	struct object *new = &objects[num_objects];

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	new->mr = mr;
	reply(" %u", mr->rkey);
	add_object();
	new->pages = kcalloc(count, sizeof(*new->pages), GFP_KERNEL);
	if (!new->pages)
		return -ENOMEM;
	new->pinned = pin_user_pages_fast(start, count, FOLL_WRITE | FOLL_LONGTERM, new->pages);
	return new->pinned == count ? map_pages(new, start, size) : -EFAULT;
}

#define FIELD(name, member, mask) \
	{ name, offsetof(struct ib_qp_attr, member), sizeof_field(struct ib_qp_attr, member), mask }
#define ATTRIBUTE(member, mask) FIELD(#member, member, mask)

/* Values are copied by their low bytes, as the guests are little-endian. */
static const struct field {
	const char *name;
	size_t offset;
	size_t size;
	int mask;
} fields[] = {
	ATTRIBUTE(qp_state, IB_QP_STATE),
	ATTRIBUTE(port_num, IB_QP_PORT),
	ATTRIBUTE(pkey_index, IB_QP_PKEY_INDEX),
	ATTRIBUTE(qp_access_flags, IB_QP_ACCESS_FLAGS),
	ATTRIBUTE(path_mtu, IB_QP_PATH_MTU),
	ATTRIBUTE(dest_qp_num, IB_QP_DEST_QPN),
	ATTRIBUTE(rq_psn, IB_QP_RQ_PSN),
	ATTRIBUTE(sq_psn, IB_QP_SQ_PSN),
	ATTRIBUTE(max_rd_atomic, IB_QP_MAX_QP_RD_ATOMIC),
	ATTRIBUTE(max_dest_rd_atomic, IB_QP_MAX_DEST_RD_ATOMIC),
	ATTRIBUTE(min_rnr_timer, IB_QP_MIN_RNR_TIMER),
	ATTRIBUTE(timeout, IB_QP_TIMEOUT),
	ATTRIBUTE(retry_cnt, IB_QP_RETRY_CNT),
	ATTRIBUTE(rnr_retry, IB_QP_RNR_RETRY),
	ATTRIBUTE(en_sqd_async_notify, IB_QP_EN_SQD_ASYNC_NOTIFY),
	FIELD("dlid", ah_attr.ib.dlid, IB_QP_AV),
};

/* modify QP [NAME VALUE]... */
static int do_modify(void)
{
	struct ib_qp_attr attr = { .ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = PORT } };
	struct ib_qp *qp = object()->qp;
	int mask = 0;

	while (rest) {
		const struct field *field = fields;
		const char *name = word();
		u64 value = number();

		/* A GUID of 0 means no GRH. */
		if (!strcmp(name, "dguid") && !value)
			continue;
		while (strcmp(field->name, name)) {
			if (++field == fields + ARRAY_SIZE(fields))
				return -EOPNOTSUPP;
		}
		memcpy((u8 *)&attr + field->offset, &value, field->size);
		mask |= field->mask;
	}
	return ib_modify_qp(qp, &attr, mask);
}

/* query QP: qp_state VALUE */
static int do_query(void)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr = {};
	int error = ib_query_qp(object()->qp, &attr, IB_QP_STATE, &init);

	reply(" qp_state %u", attr.qp_state);
	return error;
}

/*
 * stage ID OPCODE FLAGS IMMEDIATE TARGET SGES
 *
 * TARGET is "rdma ADDRESS RKEY" or "mr MR KEY ACCESS".
 */
static int do_stage(void)
{
	struct request *new = &staged[num_staged];

	if (num_staged == MAX_STAGED || READ_ONCE(posting_qp))
		return -ENOSPC;
	new->wr = (struct ib_send_wr){ .sg_list = new->sges };
	new->wr.wr_id = number();
	new->wr.opcode = number();
	new->wr.send_flags = number();
	new->wr.ex.invalidate_rkey = number();
	if (!strcmp(word(), "mr")) {
		new->reg.mr = object()->mr;
		new->reg.key = number();
		new->reg.access = number();
	} else {
		new->rdma.remote_addr = number();
		new->rdma.rkey = number();
	}
	new->wr.num_sge = parse_sges(new->sges);
	if (num_staged++)
		new[-1].wr.next = &new->wr;
	return 0;
}

/* post QP */
static int do_post(void)
{
	return post_staged(object()->qp);
}

/* post_on EVENT QP: leaves the post to the handler of the next such event. */
static int do_post_on(void)
{
	posting_event = number();
	/* Pairs with the xchg() in handle_event(). */
	smp_store_release(&posting_qp, object()->qp);
	return 0;
}

/* receive QP ID SGES */
static int do_receive(void)
{
	struct ib_sge sges[MAX_SGES];
	struct ib_recv_wr wr = { .sg_list = sges };
	struct ib_qp *qp = object()->qp;

	wr.wr_id = number();
	wr.num_sge = parse_sges(sges);
	return ib_post_recv(qp, &wr, NULL);
}

/* The rest of the command: COUNT MS.  Takes all there is, and waits until that is COUNT. */
static int collect(bool (*take)(struct ib_cq *cq), struct ib_cq *cq)
{
	unsigned int count = number(), found = 0;
	unsigned long deadline = jiffies + msecs_to_jiffies(number());

	while (found < MAX_RESULTS) {
		if (take(cq))
			found++;
		else if (found < count && time_before(jiffies, deadline))
			usleep_range(500, 1000);
		else
			break;
	}
	return 0;
}

/* IB_WC_REG_MR differs between kernels, so the reply has the request's opcode in its place. */
static bool take_completion(struct ib_cq *cq)
{
	struct ib_wc wc;

	if (ib_poll_cq(cq, 1, &wc) < 1)
		return false;
	reply(" %llu,%u,%u,%u,%u,%u,%u,%u,%u", wc.wr_id, wc.status,
	      wc.opcode == IB_WC_REG_MR ? (u32)IB_WR_REG_MR : wc.opcode, wc.byte_len,
	      wc.ex.invalidate_rkey, wc.wc_flags, wc.qp->qp_num, wc.src_qp, wc.slid);
	return true;
}

static bool take_event(struct ib_cq *unused)
{
	struct event event;

	if (!kfifo_out_spinlocked(&events, &event, 1, &events_lock))
		return false;
	reply(" %u,%u", event.type, event.qpn);
	return true;
}

/* poll CQ COUNT MS: [ID,STATUS,OPCODE,BYTES,IMMEDIATE,FLAGS,QPN,SOURCE,SLID]... */
static int do_poll(void)
{
	return collect(take_completion, object()->cq);
}

/* events COUNT MS: [TYPE,QPN|0]... */
static int do_events(void)
{
	return collect(take_event, NULL);
}

/* clean: destroys every object. */
static int do_clean(void)
{
	struct object *each;

	WRITE_ONCE(posting_qp, NULL);
	for (each = objects; each < objects + num_objects; each++)
		WARN_ON(each->qp && ib_destroy_qp(each->qp));
	for (each = objects; each < objects + num_objects; each++) {
		if (each->cq)
			ib_destroy_cq(each->cq);
		WARN_ON(each->mr && ib_dereg_mr(each->mr));
		if (each->pinned > 0)
			unpin_user_pages_dirty_lock(each->pages, each->pinned, true);
		kfree(each->pages);
	}
	memset(objects, 0, sizeof(objects));
	num_objects = 0;
	num_staged = 0;
	kfifo_reset(&events);
	return 0;
}

static const struct {
	const char *name;
	int (*run)(void);
} commands[] = {
	{ "cq", do_cq },
	{ "qp", do_qp },
	{ "mr", do_mr },
	{ "modify", do_modify },
	{ "query", do_query },
	{ "stage", do_stage },
	{ "post", do_post },
	{ "post_on", do_post_on },
	{ "receive", do_receive },
	{ "poll", do_poll },
	{ "events", do_events },
	{ "clean", do_clean },
};

static int set_command(const char *text, const struct kernel_param *param)
{
	char *line __free(kfree) = kstrdup(text, GFP_KERNEL);
	const char *name;

	guard(mutex)(&shell_lock);
	if (!pd)
		return -ENODEV;
	if (!line)
		return -ENOMEM;
	rest = line;
	results_length = 0;
	name = word();
	if (num_objects == MAX_OBJECTS && strcmp(name, "clean"))
		return -ENOSPC;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(name, commands[i].name))
			return commands[i].run();
	}
	return -EOPNOTSUPP;
}

static int get_results(char *buffer, const struct kernel_param *param)
{
	guard(mutex)(&shell_lock);
	memcpy(buffer, results, results_length);
	return results_length;
}

static const struct kernel_param_ops command_ops = { .set = set_command, .get = get_results };
module_param_cb(command, &command_ops, NULL, 0600);

/* @device is NULL when it is being removed. */
void shell_set_device(struct ib_device *device)
{
	guard(mutex)(&shell_lock);
	do_clean();
	if (pd)
		ib_dealloc_pd(pd);
	pd = device ? ib_alloc_pd(device, 0) : NULL;
	if (IS_ERR(pd))
		pd = NULL;
}
