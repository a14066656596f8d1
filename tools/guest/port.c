// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "port.h"

#define RETRY_US	5000

/* ESCAPE and then n stands for the byte BEGIN + n. */
enum { BEGIN = 0xf5, END, ESCAPE };

void port_open(struct port *port, const char *path)
{
	/* A port's file appears before it can be opened. */
	while ((port->fd = open(path, O_RDWR | O_CLOEXEC)) < 0 && errno == ENXIO)
		usleep(RETRY_US);

	/* Without a client, poll() returns POLLHUP at once. So wait for one with SIGIO. */
	if (port->fd < 0 || fcntl(port->fd, F_SETOWN, getpid()) ||
	    fcntl(port->fd, F_SETFL, O_NONBLOCK | O_ASYNC))
		err(1, "%s", path);
}

bool port_connected(const struct port *port)
{
	struct pollfd state = { .fd = port->fd };

	return poll(&state, 1, 0) == 0;
}

/* Returns whether the byte completed a frame. */
static bool decode(struct port *port, uint8_t byte)
{
	struct frame *frame = &port->frame;

	if (byte == BEGIN) {
		port->inside = true;
		port->escaped = false;
		frame->type = 0;
		frame->length = 0;
	} else if (!port->inside) {
		return false;
	} else if (byte == END) {
		port->inside = false;
		return true;
	} else if (byte == ESCAPE) {
		port->escaped = true;
	} else if (!frame->type) {
		frame->type = byte;
	} else if (frame->length == FRAME_MAX) {
		port->inside = false;
	} else {
		frame->payload[frame->length++] = port->escaped ? BEGIN + byte : byte;
		port->escaped = false;
	}
	return false;
}

/* The next whole frame, valid until the next call, or NULL if none is there. */
const struct frame *port_receive(struct port *port)
{
	for (;;) {
		ssize_t got;

		while (port->in_next < port->in_end)
			if (decode(port, port->in[port->in_next++]))
				return &port->frame;
		got = read(port->fd, port->in, sizeof(port->in));
		if (got <= 0)
			return NULL;
		port->in_next = 0;
		port->in_end = got;
	}
}

/* Queues a frame. Queue a command's output only while the port is not busy. */
void port_send(struct port *port, enum frame_type type, const void *payload, size_t length)
{
	uint8_t *out = port->out + port->out_end;
	const uint8_t *bytes = payload;

	if (2 * length + 3 > sizeof(port->out) - port->out_end)
		return;
	*out++ = BEGIN;
	*out++ = type;
	for (size_t i = 0; i < length; i++) {
		if (bytes[i] >= BEGIN && bytes[i] <= ESCAPE) {
			*out++ = ESCAPE;
			*out++ = bytes[i] - BEGIN;
		} else {
			*out++ = bytes[i];
		}
	}
	*out++ = END;
	port->out_end = out - port->out;
}

void port_flush(struct port *port)
{
	while (port->out_next < port->out_end) {
		ssize_t sent = write(port->fd, port->out + port->out_next,
				     port->out_end - port->out_next);

		if (sent <= 0)
			return;
		port->out_next += sent;
	}
	port_discard_output(port);
}

void port_discard_output(struct port *port)
{
	port->out_next = 0;
	port->out_end = 0;
}
