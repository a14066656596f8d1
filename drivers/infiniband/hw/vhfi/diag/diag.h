/* SPDX-License-Identifier: GPL-2.0 */
/* Counters, dropped packets, the record of errors, and debugfs. */
#ifndef VHFI_DIAG_H
#define VHFI_DIAG_H

#include <vhfi/refusal.h>

#include "vhfi.h"

struct seq_file;

/* counters.c */
#define vhfi_count_add(dev, name, n) \
	this_cpu_add((dev)->counters->value[VHFI_COUNTER_##name], n)
#define vhfi_count(dev, name) vhfi_count_add(dev, name, 1)

u64 vhfi_counter_sum(struct vhfi_dev *dev, enum vhfi_counter counter);
struct rdma_hw_stats *vhfi_alloc_hw_port_stats(struct ib_device *ibdev, u32 port);
int vhfi_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats,
		      u32 port, int index);

/* drop.c */
void vhfi_drop(struct vhfi_dev *dev, struct rvt_qp *qp, const struct vhfi_packet *packet,
	       enum vhfi_cause cause);
void vhfi_drop_reported(struct vhfi_dev *dev, const struct vhfi_recv_entry *report,
			const struct vhfi_packet *packet);

static inline void vhfi_qp_drop(struct rvt_qp *qp, const struct vhfi_packet *packet,
				enum vhfi_cause cause)
{
	vhfi_drop(vhfi_qp_dev(qp), qp, packet, cause);
}

/* record.c */
struct vhfi_record *vhfi_record_alloc(void);
void vhfi_record_free(struct vhfi_record *record);

/* The caller holds the QP's locks, or has interrupts off if there is no QP. */
void vhfi_record_packet(struct vhfi_dev *dev, struct rvt_qp *qp,
			const struct vhfi_packet *packet, enum vhfi_cause cause);
void vhfi_record_retry(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 psn,
		       enum vhfi_restart_cause trigger);
void vhfi_record_recovered(struct rvt_qp *qp, const struct rvt_swqe *wqe);
void vhfi_record_error(struct rvt_qp *qp, const struct rvt_swqe *wqe, enum ib_wc_status status,
		       enum vhfi_cause cause);
void vhfi_record_overrun(struct rvt_qp *qp, enum vhfi_cause cause, bool refused);

/* These need no lock. */
void vhfi_record_refusal(struct vhfi_dev *dev, const struct vhfi_process *process,
			 struct rvt_qp *qp, const struct vhfi_refusal *refusal);
void vhfi_record_accepted(struct vhfi_dev *dev, const struct vhfi_process *process,
			  const char *call);
void vhfi_record_clear(struct vhfi_record *record);

/* record_show.c */
extern const char * const vhfi_qp_type_names[];
extern const char * const vhfi_qp_state_names[];

int vhfi_record_show(struct seq_file *seq, struct vhfi_record *record);

/* refusal.c */
struct vhfi_call {
	const char *name;
	struct vhfi_dev *dev;
	struct vhfi_process *process;
	struct rvt_qp *qp;
	enum ib_qp_state next_state;
};

static inline struct vhfi_call vhfi_qp_call(struct rvt_qp *qp, const char *name)
{
	return (struct vhfi_call) { name, vhfi_qp_dev(qp), vhfi_qp(qp)->process, qp };
}

int vhfi_refuse_verb(struct vhfi_call call, int err, const struct vhfi_reason *why);
int vhfi_refused_in_provider(struct vhfi_dev *dev, struct vhfi_process *process, struct rvt_qp *qp,
			     struct vhfi_refusal *refusal);

/* debugfs.c */
void vhfi_debugfs_init(void);
void vhfi_debugfs_exit(void);
void vhfi_debugfs_add(struct vhfi_dev *dev);
void vhfi_debugfs_remove(struct vhfi_dev *dev);

#endif /* VHFI_DIAG_H */
