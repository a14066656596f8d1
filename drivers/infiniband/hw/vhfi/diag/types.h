/* SPDX-License-Identifier: GPL-2.0 */
/* The driver's counters, and the processes that use the adapter. */
#ifndef VHFI_DIAG_TYPES_H
#define VHFI_DIAG_TYPES_H

#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/types.h>

/* X(name).  "rdma statistic" shows these, then the device's. */
#define VHFI_COUNTERS(X)						\
	X(rx_headers)		/* receive entries of any kind */	\
	X(rx_copied_bytes)	/* payload copied from the ring */	\
	X(rx_joined)		/* packets placed with an earlier one */ \
	X(send_waits)							\
	X(retries)		/* restarts and selective repeats */	\
	X(timeouts)		/* expiries with no progress */		\
	X(implicit_naks)						\
	X(retry_exceeded)						\
	X(rnr_retry_exceeded)						\
	X(path_migrations)						\
	X(duplicate_requests)						\
	X(seq_naks_sent)						\
	X(seq_naks_received)						\
	X(rnr_naks_sent)						\
	X(rnr_naks_received)						\
	X(invalid_naks_sent)						\
	X(invalid_naks_received)					\
	X(access_naks_sent)						\
	X(access_naks_received)						\
	X(operation_naks_sent)						\
	X(operation_naks_received)					\
	X(tid_reads)		/* READs that took the TID path */	\
	X(tid_read_fallbacks)	/* READs that did not */		\
	X(tid_writes)		/* WRITEs that took it */		\
	X(tid_write_fallbacks)						\
	X(tid_write_expiries)	/* grants that a peer left unused */	\
	X(tid_segments)		/* segments received whole */		\
	X(tid_segments_served)	/* READ segments asked of us */		\
	X(tid_headers)		/* TID data headers seen */		\
	X(tid_gaps)							\
	X(tid_repeated_packets)	/* sent by selective repeat */		\
	X(tid_flow_waits)						\
	X(tid_slot_waits)						\
	X(doorbells)		/* system calls by vhfi's provider */	\
	/* cause.h says what each of the rest counts. */		\
	X(drop_header) X(drop_opcode) X(drop_port_state) X(drop_no_qp)	\
	X(drop_qp_state) X(drop_slid) X(drop_grh) X(drop_pkey)		\
	X(drop_qkey) X(drop_sequence) X(drop_duplicate)			\
	X(drop_response) X(drop_no_receive) X(drop_length)		\
	X(drop_access) X(drop_invalid)

#define VHFI_COUNTER_ENUM(name) VHFI_COUNTER_##name,
enum vhfi_counter {
	VHFI_COUNTERS(VHFI_COUNTER_ENUM)
	VHFI_NUM_COUNTERS
};

struct vhfi_counters {
	u64 value[VHFI_NUM_COUNTERS];
};

enum vhfi_object_kind {
	VHFI_OBJECT_PD,
	VHFI_OBJECT_MR,
	VHFI_OBJECT_CQ,
	VHFI_OBJECT_SRQ,
	VHFI_OBJECT_QP,
	VHFI_OBJECT_KINDS
};

/* One opening of the adapter.  It is kept for a while after the close. */
struct vhfi_process {
	struct list_head link;
	struct list_head qps, cqs;
	u64 id;
	u64 opened_ns;
	pid_t pid;		/* zero for the kernel */
	char name[TASK_COMM_LEN];
	bool has_pd;
	/* By their low bits, threads whose refusal by the driver the provider has yet to report. */
	pid_t refused_threads[16];
	/* The signal that killed it, and the objects that it left for the core to destroy. */
	int signal;
	u32 left[VHFI_OBJECT_KINDS];
};

struct vhfi_processes {
	struct mutex lock;	/* protects the rest, and each process's lists */
	struct list_head open, closed;
	unsigned int num_closed;
	u64 last_id;
	struct vhfi_process kernel;
};

#endif /* VHFI_DIAG_TYPES_H */
