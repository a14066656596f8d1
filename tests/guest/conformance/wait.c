// SPDX-License-Identifier: GPL-2.0
/* Waiting for completions, states and events, and showing that none is coming. */
#include <fcntl.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "conformance.h"

#define YIELDS		4
#define MAX_PAUSE_US	20000
#define MAX_EVENTS	256

/* Asynchronous events that have been acknowledged, and that no check has taken yet. */
static struct ibv_async_event events[MAX_EVENTS];
static size_t num_events;

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* The body of a polling loop.  It leaves the CPU to the driver, which may have only this one. */
void keep_waiting(struct wait *wait, const char *what)
{
	unsigned int pause_us = 100 * wait->rounds;

	if (!wait->rounds)
		wait->start = now();
	else if (now() - wait->start > hca.timeout_s)
		fail("waited %d s for %s", hca.timeout_s, what);
	if (wait->rounds++ < YIELDS)
		sched_yield();
	else
		usleep(pause_us < MAX_PAUSE_US ? pause_us : MAX_PAUSE_US);
}

struct ibv_wc await_completion(struct ibv_cq *cq)
{
	struct wait wait = { };
	struct ibv_wc wc;
	int polled;

	while (!(polled = ibv_poll_cq(cq, 1, &wc)))
		keep_waiting(&wait, "a completion");
	check_equal(polled, 1);
	return wc;
}

void await_state(struct end *e, enum ibv_qp_state state)
{
	struct wait wait = { };

	while (query(e).qp_state != state)
		keep_waiting(&wait, "the QP's state to change");
}

/* Returns whether the QP, CQ or SRQ has had such an event, and forgets one. */
bool take_event(enum ibv_event_type type, const void *element)
{
	while (num_events < MAX_EVENTS && !ibv_get_async_event(hca.context, &events[num_events]))
		ibv_ack_async_event(&events[num_events++]);
	for (size_t i = 0; i < num_events; i++) {
		if (events[i].event_type == type && events[i].element.qp == element) {
			events[i] = events[--num_events];
			return true;
		}
	}
	return false;
}

void await_event(enum ibv_event_type type, const void *element)
{
	struct wait wait = { };

	while (!take_event(type, element))
		keep_waiting(&wait, ibv_event_type_str(type));
}

struct ibv_comp_channel *new_channel(void)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(hca.context);

	check(channel);
	check_ok(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	return channel;
}

/* Returns whether the CQ's channel had an event, which must be this CQ's. */
bool take_cq_event(struct ibv_cq *cq)
{
	struct ibv_cq *signalled;
	void *context;

	if (ibv_get_cq_event(cq->channel, &signalled, &context)) {
		check_equal(errno, EAGAIN);
		return false;
	}
	ibv_ack_cq_events(signalled, 1);
	check(signalled == cq && context == cq->cq_context);
	return true;
}

void await_cq_event(struct ibv_cq *cq)
{
	struct wait wait = { };

	while (!take_cq_event(cq))
		keep_waiting(&wait, "a completion event");
}

/*
 * Sends a message on another QP, and waits for its ACK and its completion event.
 * Whatever the device had been free to do before, it has done by then.
 */
void round_trip(void)
{
	static const struct traffic traffic = { .type = IBV_QPT_RC };
	static struct end *e;
	struct request *r;

	if (!e) {
		e = new_end(&traffic);
		e->init.send_cq = new_cq(DEPTH, new_channel());
		reach(e, IBV_QPS_RTS);
	}
	check_ok(ibv_req_notify_cq(e->init.send_cq, 0));
	r = post(new_request(e, IBV_WR_SEND, 1));
	await_cq_event(e->init.send_cq);
	finish(r);
}

void expect_no_completion(struct end *e)
{
	struct ibv_wc wc;

	round_trip();
	if (ibv_poll_cq(e->init.send_cq, 1, &wc) || ibv_poll_cq(e->init.recv_cq, 1, &wc))
		fail("a request has completed that should not have, with '%s'",
		     ibv_wc_status_str(wc.status));
}
