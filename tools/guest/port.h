/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Frames over a virtio-serial port. The host's end is
 * tools/vhfilab/control/frames.py.
 *
 * The guest can miss that one client left and another came, and the first may
 * have died in the middle of a frame. So a frame is delimited, not counted:
 * BEGIN, type, payload, END, with those bytes escaped in the payload. BEGIN
 * discards whatever was unfinished.
 */
#ifndef VHFI_AGENT_PORT_H
#define VHFI_AGENT_PORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRAME_DATA_MAX	65536		/* of input or output in one frame */
#define FRAME_MAX	(2 << 20)	/* of a frame with a command line */

enum frame_type {
	/* From the host */
	FRAME_ENTRY	= 'U',	/* struct entry, for the start that follows */
	FRAME_START	= 'S',	/* struct start; ends the previous command */
	FRAME_INPUT	= 'I',	/* bytes, or none for end of file */
	FRAME_RESIZE	= 'W',	/* struct window */
	FRAME_SIGNAL	= 'K',	/* one byte: the signal's number */
	/* To the host */
	FRAME_FRESH	= 'f',	/* the server has just started, as after a reboot */
	FRAME_STARTED	= 's',	/* the nonce; earlier frames are stale */
	FRAME_TAKEN	= 'i',	/* the host may send one more FRAME_INPUT */
	FRAME_STDOUT	= 'o',
	FRAME_STDERR	= 'e',
	FRAME_EXIT	= 'x',	/* one byte: the status, as a shell gives it */
};

struct window {
	uint16_t rows;
	uint16_t columns;
};

struct start {
	uint8_t nonce[8];
	struct window window;	/* no rows: pipes in place of a terminal */
	char arguments[];	/* each ends with a zero byte */
};

/* It marks a command as the user's, in a lab that has files of the host's. */
struct entry {
	uint8_t nonce[8];	/* that of the start */
	char strings[];		/* a directory, then NAME=VALUE; each ends with a zero byte */
};

struct frame {
	int type;
	size_t length;
	uint8_t payload[FRAME_MAX];	/* aligned, because it follows length */
};

struct port {
	int fd;

	uint8_t in[FRAME_DATA_MAX];
	size_t in_next, in_end;
	bool inside, escaped;
	struct frame frame;

	/* Room for an output frame with every byte escaped, and small ones. */
	uint8_t out[3 * FRAME_DATA_MAX];
	size_t out_next, out_end;
};

void port_open(struct port *port, const char *path);
bool port_connected(const struct port *port);
const struct frame *port_receive(struct port *port);
void port_send(struct port *port, enum frame_type type, const void *payload, size_t length);
void port_flush(struct port *port);
void port_discard_output(struct port *port);

static inline bool port_busy(const struct port *port)
{
	return port->out_end;
}

#endif
