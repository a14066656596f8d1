/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The interface between the vhfi device and its driver: registers, rings and
 * descriptors.  Everything is little-endian.  docs/device.md has the rules.
 */
#ifndef VHFI_DEVICE_H
#define VHFI_DEVICE_H

#include <linux/types.h>
#include <vhfi/wire.h>

#define VHFI_PCI_VENDOR		0x1af4
#define VHFI_PCI_DEVICE		0x10f0
#define VHFI_PCI_CLASS		0x0207	/* InfiniBand controller */
#define VHFI_REG_BAR		0
#define VHFI_REG_BAR_SIZE	0x1000
#define VHFI_MSIX_BAR		2
#define VHFI_MSIX_VECTORS	1
/* Not always there.  A read lends the reader's CPU to the device, and gives zero. */
#define VHFI_BUSY_POLL_BAR	4

#define VHFI_INTERFACE_VERSION	1

#define VHFI_FLOWS		32
#define VHFI_SLOTS		128
#define VHFI_MAX_EXTENTS	64
#define VHFI_PAGE_SIZE		4096
/* Rings have a power of two of entries.  Their indices run freely. */
#define VHFI_MAX_RING_ENTRIES	32768
/* The most payload that one descriptor may name. */
#define VHFI_MAX_DESC_BYTES	VHFI_TID_MAX_SEGMENT
/* Without VHFI_DESC_IRQ, a descriptor interrupts this long after completing. */
#define VHFI_LAZY_IRQ_US	1000
/*
 * Interrupt coalescing.  After an interrupt for VHFI_STREAM_ENTRIES or more
 * receive entries, the next is delayed until VHFI_COALESCE_US have passed or
 * VHFI_COALESCE_ENTRIES are waiting.
 */
#define VHFI_STREAM_ENTRIES	3
#define VHFI_COALESCE_ENTRIES	4
#define VHFI_COALESCE_US	200
/* The most packets that wait in the reorder buffer, for all flows together. */
#define VHFI_REORDER_PACKETS	1792
/* Flows are probed when TID data has stopped for this long, and for 2, 4 and 8 times as long. */
#define VHFI_PROBE_US		1000
#define VHFI_PROBES		4
/* The most receive entries that are joined, the first included. */
#define VHFI_MAX_JOINED		32
/* An output that stays full for this long discards packets until it drains. */
#define VHFI_PACKET_LIFETIME_MS	500

/* Registers have 32 bits unless marked. */
enum vhfi_register {
	VHFI_REG_VERSION	= 0x000,	/* read */
	VHFI_REG_LID		= 0x004,	/* read, write; preset by reset */
	VHFI_REG_GUID		= 0x008,	/* read, 64 bits */
	/* VHFI_CMD_START latches the next five. */
	VHFI_REG_STATUS_ADDR	= 0x010,	/* write, 64 bits */
	VHFI_REG_SEND_ADDR	= 0x018,	/* write, 64 bits */
	VHFI_REG_RECV_ADDR	= 0x020,	/* write, 64 bits */
	VHFI_REG_SEND_ENTRIES	= 0x028,	/* write */
	VHFI_REG_RECV_ENTRIES	= 0x02c,	/* write */
	/* Write a command; it reads back as zero once the device has done it. */
	VHFI_REG_COMMAND	= 0x030,
	VHFI_REG_ERROR		= 0x034,	/* read: enum vhfi_device_error */
	/* Write: the count of descriptors posted since VHFI_CMD_START. */
	VHFI_REG_SEND_POSTED	= 0x040,
	/* Write: how far the driver has got, as VHFI_CONSUMED_*. */
	VHFI_REG_CONSUMED	= 0x044,
	/* Write: as VHFI_REG_CONSUMED, and allow one interrupt. */
	VHFI_REG_ARM		= 0x048,
	/* Write: non-zero asks for a VHFI_RECV_DROP for every packet dropped. */
	VHFI_REG_REPORT_DROPS	= 0x04c,
	/* Write, 64 bits: the address of a VHFI_DESC_COPY, which is done on return. */
	VHFI_REG_COPY		= 0x050,
	/* Read, one for each flow: the flow PSN that it expects next. */
	VHFI_REG_FLOWS		= 0x100,
	/* Read, 64 bits each, in the order of VHFI_DEVICE_COUNTERS. */
	VHFI_REG_COUNTERS	= 0x200,
};

/*
 * The low bits of the counts of receive entries and send completions consumed
 */
#define VHFI_CONSUMED_RECV	0x0000ffffU
#define VHFI_CONSUMED_SEND	0xffff0000U

#define VHFI_COMMAND_OP		0x000000ffU
#define VHFI_COMMAND_FLOW	0x0000ff00U

enum vhfi_command {
	/* Zero the indices, write the status block and begin to move packets. */
	VHFI_CMD_START = 1,
	/* Forget rings, flows and slots.  No interrupt follows, and no DMA but copies. */
	VHFI_CMD_STOP = 2,
	/*
	 * Idle a flow and free its slots.  VHFI_DESC_SLOT descriptors for it
	 * that are already posted complete without effect.
	 */
	VHFI_CMD_REVOKE = 3,
	/*
	 * A barrier: once it is done, the status block covers all earlier DMA.
	 */
	VHFI_CMD_SYNC = 4,
};

/*
 * Why the device halted, or refused to start.  The link stays down until
 * VHFI_CMD_START or a reset clears the error.
 */
enum vhfi_device_error {
	VHFI_ERROR_NONE,
	VHFI_ERROR_COMMAND,
	VHFI_ERROR_RING_SIZE,
	VHFI_ERROR_RING_INDEX,
	VHFI_ERROR_RING_DMA,	/* includes bus mastering being disabled */
};

/* The device writes each field in one store, after the work that it counts. */
struct vhfi_status {
	__le32 send_retired;	/* descriptors completed */
	__le32 recv_posted;
	/* Counts changes of the link, so it is odd while the link is up. */
	__le32 link_changes;
	__le32 features;
};

/* VHFI_DESC_SELECTIVE, VHFI_DESC_PROBE and VHFI_RECV_TID_MISSING */
#define VHFI_FEATURE_SELECTIVE	0x1U
/* Joined receive entries, and VHFI_REG_COPY */
#define VHFI_FEATURE_JOIN	0x2U
/* The counter tx_wait_us */
#define VHFI_FEATURE_TX_WAIT	0x4U

/*
 * A memory range.  With VHFI_EXTENT_PAGED, @addr points to an array of __le64
 * page addresses, and the data begins @offset bytes into the first page.
 */
struct vhfi_extent {
	__le64 addr;
	__le32 length;
	__le16 offset;
	__le16 flags;
};

#define VHFI_EXTENT_PAGED	0x0001U

/*
 * The device cuts the payload into packets of @mtu bytes; the last may be short.
 *
 * @header holds three parts back to back: @common_len bytes for every packet,
 * then @first_len for the first alone, then @last_len for the last alone.  The
 * first packet has the template's opcode and PSN.  The device fills in the
 * lengths and the pad count.
 */
struct vhfi_desc_send {
	__le16 mtu;
	/*
	 * With VHFI_DESC_ACK_PERIODIC: the first packet to ask for an ACK.
	 * Every VHFI_ACK_INTERVAL'th after it does too.
	 */
	__u8 first_ack;
	__u8 middle_opcode;
	__u8 last_opcode;
	__u8 common_len;
	__u8 first_len;
	__u8 last_len;
	__u8 reserved[16];
	__u8 header[VHFI_MAX_HEADER];
};

/* Binds a slot to one segment.  The extents are where its payload goes. */
struct vhfi_desc_slot {
	__le32 flow_psn;	/* of the segment's first packet */
	__le32 tag;		/* the driver's; it returns in each report */
	__le16 slot;
	__le16 peer_lid;
	__le16 mtu;
	__u8 flow;
	__u8 reserved;
};

/*
 * Copies the payloads of consecutive receive entries to the extents.  Each but
 * the last has @mtu bytes.
 */
struct vhfi_desc_copy {
	__le64 entry;		/* the address of the first entry */
	__le16 first_offset;	/* of the payload, within that entry */
	__le16 offset;		/* likewise for the others */
	__le16 mtu;
	__u8 done;		/* the device sets this once all is copied */
	__u8 reserved;
};

enum vhfi_desc_type {
	VHFI_DESC_SEND = 1,
	VHFI_DESC_SLOT = 2,
	VHFI_DESC_COPY = 3,	/* for VHFI_REG_COPY, not for the ring */
};

/* Interrupt as soon as this descriptor completes. */
#define VHFI_DESC_IRQ		0x0001U
/* VHFI_DESC_SEND: set these BTH bits in the last packet. */
#define VHFI_DESC_LAST_ACK_REQ	0x0002U
#define VHFI_DESC_LAST_SOLICITED 0x0004U
#define VHFI_DESC_ACK_PERIODIC	0x0008U
/* VHFI_DESC_SEND: the common part ends in a struct vhfi_tid_data to step. */
#define VHFI_DESC_TID_DATA	0x0010U
/* VHFI_DESC_SEND: clear VHFI_KDETH_SUPPRESS in the last packet. */
#define VHFI_DESC_SEGMENT_END	0x0020U
/* VHFI_DESC_SLOT: first make the flow expect this segment's first packet. */
#define VHFI_DESC_FLOW_START	0x0040U
/*
 * VHFI_DESC_SLOT: packets that come early wait in the reorder buffer, and the
 * segment may run on into the next generation.
 */
#define VHFI_DESC_SELECTIVE	0x0080U
/* VHFI_DESC_SLOT: report what the flow lacks if TID data stops arriving. */
#define VHFI_DESC_PROBE		0x0100U

/* An entry of the send ring.  The device reads only the extents in use. */
struct vhfi_desc {
	__u8 type;
	__u8 num_extents;
	__le16 flags;
	__le32 length;		/* the sum of the extents */
	union {
		struct vhfi_desc_send send;
		struct vhfi_desc_slot slot;
		struct vhfi_desc_copy copy;
	};
	struct vhfi_extent extents[VHFI_MAX_EXTENTS];
};

enum vhfi_recv_type {
	/* A whole packet, LRH to ICRC. */
	VHFI_RECV_EAGER = 1,
	/* The headers of a placed packet: a segment's last, or not suppressed. */
	VHFI_RECV_TID_PLACED = 2,
	/* The headers of the first packet that came ahead of its flow. */
	VHFI_RECV_TID_GAP = 3,
	/*
	 * Up to VHFI_MAX_HEADER bytes of a packet that the device dropped, on
	 * its way in or out.  The tag is the enum vhfi_device_counter of why.
	 */
	VHFI_RECV_DROP = 4,
	/* A struct vhfi_tid_missing. */
	VHFI_RECV_TID_MISSING = 5,
};

/* Consecutive packets of a flow that have not arrived. */
struct vhfi_tid_missing {
	__le32 flow_psn;
	__le16 packets;
	/* Silence is the only sign of a loss, so the packets may be merely late. */
	__u8 probe;
	__u8 reserved;
};

/* An entry of the receive ring. */
struct vhfi_recv_entry {
	__u8 type;
	__u8 flow;		/* TID reports only, as is flow_psn */
	__le16 length;		/* bytes in @packet */
	union {
		__le32 tag;
		/* VHFI_RECV_EAGER: how many of the next entries continue this message */
		__le32 joined;
	};
	__le32 flow_psn;	/* what the flow expects now */
	__le32 unreported;	/* drops before this one that found no room */
	__u8 packet[VHFI_MAX_PACKET + 12];
};

/* X(name).  New counters go at the end. */
#define VHFI_DEVICE_COUNTERS(X)						\
	X(tx_packets)							\
	X(tx_bytes)							\
	X(rx_packets)							\
	X(rx_bytes)							\
	X(interrupts)							\
	X(tid_placed_packets)						\
	X(tid_placed_bytes)						\
	X(bad_descriptors)						\
	X(dma_errors)							\
	X(drop_link_down)	/* sent with no cable */		\
	X(drop_stalled)		/* outlived its lifetime */		\
	X(drop_stopped)		/* arrived with no driver */		\
	X(drop_fault)							\
	X(drop_icrc)							\
	X(drop_malformed)						\
	X(drop_dlid)							\
	X(drop_tid_generation)						\
	X(drop_tid_duplicate)	/* behind its flow */			\
	X(drop_tid_sequence)	/* ahead of its flow */			\
	X(drop_tid_slot)	/* does not match its slot */		\
	X(tx_wait_us)		/* the cable was full */

#define VHFI_DEVICE_COUNTER_ENUM(name) VHFI_DEVICE_COUNTER_##name,
enum vhfi_device_counter {
	VHFI_DEVICE_COUNTERS(VHFI_DEVICE_COUNTER_ENUM)
	VHFI_NUM_DEVICE_COUNTERS
};

#endif /* VHFI_DEVICE_H */
