// SPDX-License-Identifier: GPL-2.0-only
/*
 * A ping-pong over rdma_cm that checks its data, and connects again when its connection dies.
 *
 *   cc -o app pingpong.c -lrdmacm -libverbs
 *   vhfi run --sm --share . -- vhfi perftest -- /share/app
 *   vhfi sweep --sm --share . -- vhfi perftest -- /share/app
 *
 * Without an argument it is the server.  With the server's IPoIB name it is the client.
 */
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#define PORT		"18601"
#define ROUNDS		15
#define ATTEMPTS	3
/* 4.096 us << 14, or 67 ms.  rdma_cm's own choice takes twice as long to give up. */
#define ACK_TIMEOUT	14
#define RECONNECT_MS	5000

struct message {
	uint32_t round;
	char text[60];
};

struct connection {
	struct rdma_cm_id *id;
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	/* Requests that have been posted and have not completed. */
	int sends, receives;
	struct {
		struct message in, out;
	} buffers;
};

static void *need(void *object, const char *what)
{
	if (!object)
		err(1, "%s", what);
	return object;
}

static void check(int error, const char *what)
{
	if (error)
		errx(1, "%s failed", what);
}

static void post_receive(struct connection *c)
{
	struct ibv_sge sge = { (uintptr_t)&c->buffers.in, sizeof(struct message), c->mr->lkey };
	struct ibv_recv_wr *refused, request = { .sg_list = &sge, .num_sge = 1 };

	check(ibv_post_recv(c->id->qp, &request, &refused), "ibv_post_recv");
	c->receives++;
}

static void post_send(struct connection *c)
{
	struct ibv_sge sge = { (uintptr_t)&c->buffers.out, sizeof(struct message), c->mr->lkey };
	struct ibv_send_wr *refused, request = {
		.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED, .sg_list = &sge, .num_sge = 1,
	};

	check(ibv_post_send(c->id->qp, &request, &refused), "ibv_post_send");
	c->sends++;
}

static void open_connection(struct connection *c, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	uint8_t timeout = ACK_TIMEOUT;

	*c = (struct connection) { .id = id };
	check(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
			      sizeof(timeout)), "rdma_set_option");
	c->pd = need(ibv_alloc_pd(id->verbs), "ibv_alloc_pd");
	c->mr = need(ibv_reg_mr(c->pd, &c->buffers, sizeof(c->buffers), IBV_ACCESS_LOCAL_WRITE),
		     "ibv_reg_mr");
	c->channel = need(ibv_create_comp_channel(id->verbs), "ibv_create_comp_channel");
	c->cq = need(ibv_create_cq(id->verbs, 2, NULL, c->channel, 0), "ibv_create_cq");
	check(ibv_req_notify_cq(c->cq, 0), "ibv_req_notify_cq");
	attr.send_cq = c->cq;
	attr.recv_cq = c->cq;
	check(rdma_create_qp(id, c->pd, &attr), "rdma_create_qp");
	post_receive(c);
}

static void close_connection(struct connection *c)
{
	rdma_destroy_qp(c->id);
	check(ibv_destroy_cq(c->cq), "ibv_destroy_cq");
	check(ibv_destroy_comp_channel(c->channel), "ibv_destroy_comp_channel");
	check(ibv_dereg_mr(c->mr), "ibv_dereg_mr");
	check(ibv_dealloc_pd(c->pd), "ibv_dealloc_pd");
	/* This also tells the peer, and unlike rdma_disconnect() does not wait for its answer. */
	rdma_destroy_ep(c->id);
}

/* Sleeps until the CQ has an event.  Returns false if the peer has disconnected instead. */
static bool await_event(struct connection *c)
{
	struct pollfd fds[] = { { c->channel->fd, POLLIN, 0 }, { c->id->channel->fd, POLLIN, 0 } };
	struct ibv_cq *cq;
	void *context;

	check(poll(fds, 2, -1) < 0, "poll");
	if (!fds[0].revents)
		return false;
	check(ibv_get_cq_event(c->channel, &cq, &context), "ibv_get_cq_event");
	ibv_ack_cq_events(cq, 1);
	check(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
	return true;
}

/* Waits for all that has been posted.  Returns false if the connection has ended. */
static bool await_completions(struct connection *c)
{
	bool connected = true;
	struct ibv_wc wc;

	while (c->sends || c->receives) {
		int found = ibv_poll_cq(c->cq, 1, &wc);

		check(found < 0, "ibv_poll_cq");
		if (!found) {
			/* News of a disconnection can overtake a CQ's event, so poll once more. */
			if (!connected)
				return false;
			connected = await_event(c);
		} else if (wc.status != IBV_WC_SUCCESS) {
			warnx("a request has failed: %s", ibv_wc_status_str(wc.status));
			return false;
		} else if (wc.opcode == IBV_WC_SEND) {
			c->sends--;
		} else {
			c->receives--;
		}
	}
	return true;
}

static struct rdma_cm_id *open_endpoint(const char *server)
{
	struct rdma_addrinfo *address, hints = {
		.ai_flags = server ? 0 : RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP,
	};
	struct rdma_cm_id *id;

	check(rdma_getaddrinfo(server, PORT, &hints, &address), "rdma_getaddrinfo");
	if (rdma_create_ep(&id, address, NULL, NULL))
		err(1, "rdma_create_ep");
	rdma_freeaddrinfo(address);
	return id;
}

static struct rdma_conn_param retries = { .retry_count = 7, .rnr_retry_count = 7 };

/* Returns whether the client has had the answer to its last round. */
static bool echo(struct connection *c)
{
	while (await_completions(c)) {
		c->buffers.out = c->buffers.in;
		if (c->buffers.out.round < ROUNDS)
			post_receive(c);
		post_send(c);
		if (c->buffers.out.round == ROUNDS)
			return await_completions(c);
	}
	return false;
}

static bool serve(void)
{
	struct rdma_cm_id *listener = open_endpoint(NULL), *id;
	struct pollfd request = { listener->channel->fd, POLLIN, 0 };
	struct connection c;
	bool done;

	check(rdma_listen(listener, 1), "rdma_listen");
	puts("listening");
	fflush(stdout);
	do {
		check(rdma_get_request(listener, &id), "rdma_get_request");
		open_connection(&c, id);
		done = !rdma_accept(id, &retries) && echo(&c);
		close_connection(&c);
	} while (!done && poll(&request, 1, RECONNECT_MS) > 0);
	rdma_destroy_ep(listener);
	if (!done)
		warnx("the client has not come back");
	return done;
}

/* Returns the first round that has not been answered. */
static uint32_t ping(struct connection *c, uint32_t round)
{
	for (; round <= ROUNDS; round++) {
		c->buffers.out.round = round;
		snprintf(c->buffers.out.text, sizeof(c->buffers.out.text), "round %u", round);
		if (!c->receives)
			post_receive(c);
		post_send(c);
		/* An answer counts even if the ping's own ACK never comes. */
		bool alive = await_completions(c);

		if (c->receives)
			break;
		check(memcmp(&c->buffers.in, &c->buffers.out, sizeof(struct message)), "the echo");
		if (!alive)
			return round + 1;
	}
	return round;
}

static bool call(const char *server)
{
	uint32_t round = 1;
	struct connection c;
	int attempt;

	for (attempt = 0; attempt < ATTEMPTS && round <= ROUNDS; attempt++) {
		open_connection(&c, open_endpoint(server));
		if (rdma_connect(c.id, &retries))
			warn("rdma_connect");
		else
			round = ping(&c, round);
		close_connection(&c);
	}
	printf("%u of %d rounds, in %d connections\n", round - 1, ROUNDS, attempt);
	return round > ROUNDS;
}

int main(int argc, char **argv)
{
	if (argc > 2)
		errx(2, "usage: pingpong [SERVER]");
	return !(argv[1] ? call(argv[1]) : serve());
}
