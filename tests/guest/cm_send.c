// SPDX-License-Identifier: GPL-2.0
/*
 * cm_send HOST PORT MESSAGE...: connect with rdma_cm, SEND each message, and
 * print the first reply.  Messages and the reply are in hex.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#define MAX_MESSAGES	8
#define MAX_BYTES	4096

/* Each message may get a reply, and an NFS server does not retry after an RNR NAK. */
static struct {
	unsigned char out[MAX_MESSAGES][MAX_BYTES];
	unsigned char in[MAX_MESSAGES][MAX_BYTES];
} buffers;

static size_t parse(const char *hex, unsigned char *bytes)
{
	size_t digits = strlen(hex);

	if (digits % 2 || digits / 2 > MAX_BYTES || strspn(hex, "0123456789abcdef") != digits)
		errx(2, "bad message '%s'", hex);
	for (size_t i = 0; i < digits / 2; i++)
		if (sscanf(hex + 2 * i, "%2hhx", &bytes[i]) != 1)
			errx(2, "bad message '%s'", hex);
	return digits / 2;
}

static struct rdma_cm_id *open_endpoint(const char *host, const char *port)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *address;
	struct ibv_qp_init_attr attributes = {
		.cap = { MAX_MESSAGES, MAX_MESSAGES, 1, 1, 0 },
		.sq_sig_all = 1,
	};
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(host, port, &hints, &address))
		errx(1, "cannot resolve %s", host);
	if (rdma_create_ep(&id, address, NULL, &attributes))
		err(1, "rdma_create_ep");
	rdma_freeaddrinfo(address);
	return id;
}

static void check(const char *what, int found, const struct ibv_wc *wc)
{
	if (found != 1)
		err(1, "%s", what);
	if (wc->status)
		errx(1, "%s: %s", what, ibv_wc_status_str(wc->status));
}

int main(int argc, char **argv)
{
	int messages = argc - 3;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_wc wc;

	if (messages < 1 || messages > MAX_MESSAGES)
		errx(2, "usage: cm_send HOST PORT MESSAGE...");
	id = open_endpoint(argv[1], argv[2]);
	mr = rdma_reg_msgs(id, &buffers, sizeof(buffers));
	if (!mr)
		err(1, "rdma_reg_msgs");
	for (int i = 0; i < messages; i++)
		if (rdma_post_recv(id, NULL, buffers.in[i], MAX_BYTES, mr))
			err(1, "rdma_post_recv");
	if (rdma_connect(id, NULL))
		err(1, "rdma_connect");

	for (int i = 0; i < messages; i++) {
		size_t length = parse(argv[3 + i], buffers.out[i]);

		if (rdma_post_send(id, NULL, buffers.out[i], length, mr, 0))
			err(1, "rdma_post_send");
		check("send", rdma_get_send_comp(id, &wc), &wc);
	}
	check("receive", rdma_get_recv_comp(id, &wc), &wc);
	for (unsigned int i = 0; i < wc.byte_len; i++)
		printf("%02x", buffers.in[0][i]);
	putchar('\n');

	rdma_disconnect(id);
	rdma_dereg_mr(mr);
	rdma_destroy_ep(id);
	return 0;
}
