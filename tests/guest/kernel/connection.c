// SPDX-License-Identifier: GPL-2.0
/* A loopback RC connection, made with the kernel's verbs. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "connection.h"

#define PORT		1
#define DEPTH		16
#define FIRST_PSN	0x4000
#define WAIT_JIFFIES	(20 * HZ)
#define REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

void connection_require(struct connection *c, bool holds, const char *text, int line)
{
	if (holds || c->error)
		return;
	pr_info("line %d: not true: %s\n", line, text);
	c->error = -EIO;
}

static void *created(struct connection *c, void *object)
{
	require(c, !IS_ERR_OR_NULL(object));
	return IS_ERR(object) ? NULL : object;
}

static void end_open(struct connection *c, struct end *end)
{
	struct ib_cq_init_attr cq = { .cqe = 2 * DEPTH };
	struct ib_qp_init_attr qp = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap = {
			.max_send_wr = DEPTH,
			.max_recv_wr = DEPTH,
			.max_send_sge = 4,
			.max_recv_sge = 1,
			.max_inline_data = INLINE_SIZE,
		},
	};

	if (c->error)
		return;
	end->buffer = created(c, kmalloc(BUFFER_SIZE, GFP_KERNEL));
	end->expected = created(c, kmalloc(BUFFER_SIZE, GFP_KERNEL));
	end->mr = created(c, ib_alloc_mr(c->pd, IB_MR_TYPE_MEM_REG, BUFFER_PAGES));
	end->cq = created(c, ib_create_cq(c->device, NULL, NULL, NULL, &cq));
	if (c->error)
		return;
	get_random_bytes(end->buffer, BUFFER_SIZE);
	memcpy(end->expected, end->buffer, BUFFER_SIZE);
	qp.send_cq = end->cq;
	qp.recv_cq = end->cq;
	end->qp = created(c, ib_create_qp(c->pd, &qp));
}

static void end_connect(struct connection *c, struct end *end, struct end *peer)
{
	struct ib_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = IB_MTU_4096,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_rd_atomic = DEPTH,
		.max_dest_rd_atomic = DEPTH,
		.timeout = c->timeout,
		.retry_cnt = 7,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_IB,
	};
	struct ib_port_attr port = {};

	if (c->error)
		return;
	require(c, !ib_query_port(c->device, PORT, &port));
	attr.dest_qp_num = peer->qp->qp_num;
	rdma_ah_set_dlid(&attr.ah_attr, port.lid);
	rdma_ah_set_port_num(&attr.ah_attr, PORT);

	attr.qp_state = IB_QPS_INIT;
	require(c, !ib_modify_qp(end->qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
				 IB_QP_ACCESS_FLAGS));
	attr.qp_state = IB_QPS_RTR;
	require(c, !ib_modify_qp(end->qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
				 IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
				 IB_QP_MIN_RNR_TIMER));
	attr.qp_state = IB_QPS_RTS;
	require(c, !ib_modify_qp(end->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
				 IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC));
}

static void end_close(struct connection *c, struct end *end)
{
	if (end->qp)
		require(c, !ib_destroy_qp(end->qp));
	if (end->mr)
		require(c, !ib_dereg_mr(end->mr));
	if (end->cq)
		ib_destroy_cq(end->cq);
	kfree(end->buffer);
	kfree(end->expected);
}

void connection_open(struct connection *c, struct ib_device *device)
{
	c->device = device;
	c->pd = created(c, ib_alloc_pd(device, 0));
	end_open(c, &c->a);
	end_open(c, &c->b);
	end_connect(c, &c->a, &c->b);
	end_connect(c, &c->b, &c->a);
}

void connection_close(struct connection *c)
{
	end_close(c, &c->a);
	end_close(c, &c->b);
	if (c->pd)
		ib_dealloc_pd(c->pd);
}

/* Fills @wr so that it registers part of the buffer, under a new key. */
void prepare_registration(struct connection *c, struct end *end, struct ib_reg_wr *wr,
			  unsigned int offset, unsigned int length)
{
	int count = DIV_ROUND_UP(offset_in_page(offset) + length, PAGE_SIZE);

	sg_init_table(end->pages, count);
	for (int i = 0; i < count; i++) {
		unsigned int part = min_t(unsigned int, length, PAGE_SIZE - offset_in_page(offset));

		sg_set_buf(&end->pages[i], end->buffer + offset, part);
		offset += part;
		length -= part;
	}
	/* On rdmavt this only notes kernel addresses, so there is nothing to undo. */
	require(c, ib_dma_map_sg(c->device, end->pages, count, DMA_BIDIRECTIONAL) == count);
	require(c, ib_map_mr_sg(end->mr, end->pages, count, NULL, PAGE_SIZE) == count);
	ib_update_fast_reg_key(end->mr, ib_inc_rkey(end->mr->rkey));
	*wr = (struct ib_reg_wr){
		.wr.opcode = IB_WR_REG_MR,
		.mr = end->mr,
		.key = end->mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | REMOTE_ACCESS,
	};
}

/* Returns an SGE for part of the buffer, with the PD's local DMA key. */
struct ib_sge unregistered(struct connection *c, struct end *end, unsigned int offset,
			   unsigned int length)
{
	return (struct ib_sge){
		.addr = ib_dma_map_single(c->device, end->buffer + offset, length,
					  DMA_BIDIRECTIONAL),
		.length = length,
		.lkey = c->pd->local_dma_lkey,
	};
}

/* Posts a list, and asks for each request's completion. */
void post(struct connection *c, struct end *end, struct ib_send_wr *wr)
{
	for (struct ib_send_wr *each = wr; each; each = each->next)
		each->send_flags |= IB_SEND_SIGNALED;
	if (!c->error)
		require(c, !ib_post_send(end->qp, wr, NULL));
}

void post_receive(struct connection *c, struct end *end, struct ib_sge *sge)
{
	struct ib_recv_wr wr = { .sg_list = sge, .num_sge = 1 };

	if (!c->error)
		require(c, !ib_post_recv(end->qp, &wr, NULL));
}

/* Waits for the next completion, which must have @status. */
struct ib_wc completion(struct connection *c, struct end *end, enum ib_wc_status status)
{
	unsigned long deadline = jiffies + WAIT_JIFFIES;
	struct ib_wc wc = {};

	while (!c->error && ib_poll_cq(end->cq, 1, &wc) < 1) {
		require(c, time_before(jiffies, deadline));
		usleep_range(500, 1000);
	}
	if (!c->error && wc.status != status)
		pr_info("status %d, expected %d\n", wc.status, status);
	require(c, wc.status == status);
	return wc;
}

void completes(struct connection *c, struct end *end, enum ib_wc_opcode opcode)
{
	struct ib_wc wc = completion(c, end, IB_WC_SUCCESS);

	if (!c->error && wc.opcode != opcode)
		pr_info("opcode %d, expected %d\n", wc.opcode, opcode);
	require(c, wc.opcode == opcode);
}

void set_state(struct connection *c, struct end *end, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	if (!c->error)
		require(c, !ib_modify_qp(end->qp, &attr, IB_QP_STATE));
}

/* Checks both buffers, and that no completion is left over. */
void verify(struct connection *c)
{
	struct ib_wc wc;

	if (c->error)
		return;
	require(c, !memcmp(c->a.buffer, c->a.expected, BUFFER_SIZE));
	require(c, !memcmp(c->b.buffer, c->b.expected, BUFFER_SIZE));
	require(c, !ib_poll_cq(c->a.cq, 1, &wc));
	require(c, !ib_poll_cq(c->b.cq, 1, &wc));
}
