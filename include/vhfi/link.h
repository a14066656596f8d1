/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The cable between two ports on one host: the greeting on its socket, and
 * the memory that both ends map.  Everything is in host byte order.
 * docs/device.md has the rules.
 */
#ifndef VHFI_LINK_H
#define VHFI_LINK_H

#include <stdalign.h>
#include <stdint.h>
#include <vhfi/wire.h>

#define VHFI_LINK_MAGIC     0x69666876  /* "vhfi" */
#define VHFI_LINK_VERSION   1
#define VHFI_LINK_FRAMES    512
#define VHFI_CACHE_LINE     64

/* A locally administered EUI-64, from which default GUIDs count. */
#define VHFI_GUID_BASE      0x0276686669000000ULL

/* Each end's first message.  The listener's carries the memfd. */
struct vhfi_link_hello {
	uint32_t magic;
	uint32_t version;
};

/* Eight bytes and a TID header fill a cache line, so TID payload is aligned. */
struct vhfi_link_frame {
	alignas(VHFI_CACHE_LINE) uint32_t length;
	uint32_t flags;
	uint8_t packet[VHFI_MAX_PACKET];
};

#define VHFI_FRAME_BAD_ICRC 0x1U

/*
 * One end's place in a ring.  An end sets @sleeping and looks once more before
 * it sleeps.  The other end, having moved, clears it and sends a one-byte
 * message on the socket.
 */
struct vhfi_link_cursor {
	alignas(VHFI_CACHE_LINE) _Atomic uint32_t count;
	_Atomic uint32_t sleeping;
};

struct vhfi_link_ring {
	struct vhfi_link_cursor producer;
	struct vhfi_link_cursor consumer;
	struct vhfi_link_frame frames[VHFI_LINK_FRAMES];
};

/* The whole of the memfd, which is sealed against shrinking. */
struct vhfi_link_memory {
	struct vhfi_link_ring from_listener;
	struct vhfi_link_ring to_listener;
};

#endif /* VHFI_LINK_H */
