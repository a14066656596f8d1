// SPDX-License-Identifier: GPL-2.0-only
/*
 * A small verbs program to start from.  The server offers a buffer, and the
 * client fetches it with one RDMA READ and checks every byte.
 *
 *   cc -o rdma_read rdma_read.c -libverbs
 *   vhfi run --share . -- vhfi perftest -- /share/rdma_read
 *
 * Without an argument it is the server.  With the server's name it is the client.
 */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#define BYTES		(1 << 20)
#define TCP_PORT	"18600"
#define IB_PORT		1
#define FIRST_PSN	0

/* What each side must know of the other.  Both have one byte order. */
struct address {
	uint64_t buffer;
	uint32_t rkey;
	uint32_t qpn;
	uint32_t lid;
};

struct endpoint {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
};

static unsigned char buffer[BYTES];

/* Verbs fail in two ways: with NULL and errno, or with an error number. */
static void *need(void *object, const char *what)
{
	if (!object)
		err(1, "%s", what);
	return object;
}

static void check(int error, const char *what)
{
	errno = error;
	if (error)
		err(1, "%s", what);
}

/* Its period is prime, so a packet in the wrong place shows. */
static unsigned char pattern(int offset)
{
	return offset % 251 + 1;
}

static void open_endpoint(struct endpoint *end)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "ibv_get_device_list");
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};

	if (!devices[0])
		errx(1, "there is no RDMA device");
	end->context = need(ibv_open_device(devices[0]), "ibv_open_device");
	ibv_free_device_list(devices);
	end->pd = need(ibv_alloc_pd(end->context), "ibv_alloc_pd");
	end->mr = need(ibv_reg_mr(end->pd, buffer, BYTES,
				  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ), "ibv_reg_mr");
	end->cq = need(ibv_create_cq(end->context, 2, NULL, NULL, 0), "ibv_create_cq");
	attr.send_cq = end->cq;
	attr.recv_cq = end->cq;
	end->qp = need(ibv_create_qp(end->pd, &attr), "ibv_create_qp");
}

static void close_endpoint(struct endpoint *end)
{
	check(ibv_destroy_qp(end->qp), "ibv_destroy_qp");
	check(ibv_destroy_cq(end->cq), "ibv_destroy_cq");
	check(ibv_dereg_mr(end->mr), "ibv_dereg_mr");
	check(ibv_dealloc_pd(end->pd), "ibv_dealloc_pd");
	ibv_close_device(end->context);
}

/* Connects to @server over the lab's Ethernet, or waits for the client if that is NULL. */
static int meet(const char *server)
{
	struct addrinfo *host, hints = {
		.ai_flags = AI_PASSIVE, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM,
	};
	int error = getaddrinfo(server, TCP_PORT, &hints, &host);
	int fd = socket(AF_INET, SOCK_STREAM, 0), peer = fd, on = 1;

	if (error)
		errx(1, "%s: %s", server ? server : TCP_PORT, gai_strerror(error));
	if (server) {
		if (connect(fd, host->ai_addr, host->ai_addrlen))
			err(1, "cannot connect to %s", server);
	} else {
		if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
		    bind(fd, host->ai_addr, host->ai_addrlen) || listen(fd, 1))
			err(1, "cannot listen on port %s", TCP_PORT);
		peer = accept(fd, NULL, NULL);
		if (peer < 0)
			err(1, "accept");
		close(fd);
	}
	freeaddrinfo(host);
	return peer;
}

static void exchange(int peer, const void *ours, void *theirs, ssize_t size)
{
	if (send(peer, ours, size, MSG_NOSIGNAL) != size ||
	    recv(peer, theirs, size, MSG_WAITALL) != size)
		errx(1, "the other side has gone");
}

/* Returns once both sides have come this far. */
static void barrier(int peer)
{
	char token = 0;

	exchange(peer, &token, &token, 1);
}

/* Takes the QP through INIT and RTR to RTS.  Each step reads the fields in its mask. */
static void connect_qp(struct ibv_qp *qp, const struct address *remote)
{
	struct ibv_qp_attr attr = {
		.port_num = IB_PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ,
		.ah_attr = { .dlid = remote->lid, .port_num = IB_PORT },
		.path_mtu = IBV_MTU_4096,
		.dest_qp_num = remote->qpn,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 16,		/* 4.096 us << 16, or 268 ms */
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	attr.qp_state = IBV_QPS_INIT;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			    IBV_QP_ACCESS_FLAGS), "ibv_modify_qp to INIT");
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
			    IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			    IBV_QP_MIN_RNR_TIMER), "ibv_modify_qp to RTR");
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
			    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY),
	      "ibv_modify_qp to RTS");
}

static void read_and_check(struct endpoint *end, const struct address *remote)
{
	struct ibv_sge sge = { .addr = (uintptr_t)buffer, .length = BYTES, .lkey = end->mr->lkey };
	struct ibv_send_wr *refused, request = {
		.opcode = IBV_WR_RDMA_READ,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { .remote_addr = remote->buffer, .rkey = remote->rkey },
	};
	struct ibv_wc wc;
	int found;

	check(ibv_post_send(end->qp, &request, &refused), "ibv_post_send");
	do {
		found = ibv_poll_cq(end->cq, 1, &wc);
	} while (!found);
	if (found < 0)
		errx(1, "ibv_poll_cq failed");
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "the READ failed: %s", ibv_wc_status_str(wc.status));

	for (int i = 0; i < BYTES; i++)
		if (buffer[i] != pattern(i))
			errx(1, "byte %d is %d, and should be %d", i, buffer[i], pattern(i));
	printf("read %d bytes from LID %u, all correct\n", BYTES, remote->lid);
}

int main(int argc, char **argv)
{
	const char *server = argv[1];
	struct address local = { .buffer = (uintptr_t)buffer }, remote;
	struct ibv_port_attr port;
	struct endpoint end;
	int peer;

	if (argc > 2)
		errx(2, "usage: rdma_read [SERVER]");
	if (!server)
		for (int i = 0; i < BYTES; i++)
			buffer[i] = pattern(i);

	open_endpoint(&end);
	check(ibv_query_port(end.context, IB_PORT, &port), "ibv_query_port");
	local.rkey = end.mr->rkey;
	local.qpn = end.qp->qp_num;
	local.lid = port.lid;

	peer = meet(server);
	exchange(peer, &local, &remote, sizeof(local));
	connect_qp(end.qp, &remote);
	barrier(peer);
	if (server)
		read_and_check(&end, &remote);
	/* The server takes no part in the READ, but its buffer has to outlive it. */
	barrier(peer);

	close(peer);
	close_endpoint(&end);
	return 0;
}
