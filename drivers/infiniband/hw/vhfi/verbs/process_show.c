// SPDX-License-Identifier: GPL-2.0
/* The debugfs file "processes": each process, and the present state of its QPs and CQs. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "verbs.h"
#include "wq/wq.h"

/* Whether any of the requests that the send queue still remembers asked for a completion. */
static bool vhfi_any_signaled(struct rvt_qp *qp, u32 posted)
{
	u32 index = READ_ONCE(qp->s_head), count = min(posted, qp->s_size - 1);

	while (count--) {
		index = (index ?: qp->s_size) - 1;
		/* A post may be rewriting the entry, and either value will do. */
		if (data_race(vhfi_wqe_is_signaled(qp, rvt_get_swqe_ptr(qp, index))))
			return true;
	}
	return false;
}

static void vhfi_show_qp(struct seq_file *seq, struct rvt_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;
	u32 posted;

	local_irq_disable();
	vhfi_qp_lock(qp);
	/* The first request's sequence number is 1. */
	posted = READ_ONCE(qp->s_ssn) - 1;
	seq_printf(seq, "kind qp qpn 0x%x type %s state %s remote_qpn 0x%x dlid %u",
		   ibqp->qp_num, vhfi_qp_type_names[ibqp->qp_type], vhfi_qp_state_names[qp->state],
		   qp->remote_qpn, rdma_ah_get_dlid(&qp->remote_ah_attr));
	seq_printf(seq, " send_cq %u recv_cq %u srq %u posted %u outstanding %u receives %u r_psn 0x%x",
		   ibqp->send_cq->res.id, ibqp->recv_cq->res.id, !!ibqp->srq, posted,
		   (READ_ONCE(qp->s_head) + qp->s_size - qp->s_last) % qp->s_size,
		   vhfi_count_receives(qp), qp->r_psn);
	vhfi_qp_unlock(qp);
	local_irq_enable();
	seq_printf(seq, " signaled %u\n", vhfi_any_signaled(qp, posted));
}

static void vhfi_show_cq(struct seq_file *seq, struct vhfi_cq *cq)
{
	struct ib_cq *ibcq = &cq->rvt.ibcq;
	u8 notify = READ_ONCE(cq->rvt.notify);
	u32 polled;

	local_irq_disable();
	polled = vhfi_cq_polled(ibcq);
	local_irq_enable();
	/* For a program's CQ, the context is its completion channel. */
	seq_printf(seq, "kind cq cq_id %u size %d polled %u unpolled %u channel %u events %u armed %s\n",
		   ibcq->res.id, ibcq->cqe, polled, READ_ONCE(cq->entered) - polled,
		   cq->rvt.ip && ibcq->cq_context, READ_ONCE(cq->rvt.triggered),
		   notify == IB_CQ_NEXT_COMP ? "next" :
		   notify == IB_CQ_SOLICITED ? "solicited" : "no");
}

static void vhfi_show_process(struct seq_file *seq, struct vhfi_process *process, bool open)
{
	const u32 *left = process->left;
	struct vhfi_qp *priv;
	struct vhfi_cq *cq;

	seq_printf(seq, "kind process id %llu pid %d name %s age_us %llu has_pd %u open %u signal %d",
		   process->id, process->pid, process->name,
		   (ktime_get_ns() - process->opened_ns) / NSEC_PER_USEC,
		   READ_ONCE(process->has_pd), open, process->signal);
	seq_printf(seq, " left_qp %u left_srq %u left_cq %u left_mr %u left_pd %u\n",
		   left[VHFI_OBJECT_QP], left[VHFI_OBJECT_SRQ], left[VHFI_OBJECT_CQ],
		   left[VHFI_OBJECT_MR], left[VHFI_OBJECT_PD]);
	list_for_each_entry(priv, &process->qps, owned)
		vhfi_show_qp(seq, priv->qp);
	list_for_each_entry(cq, &process->cqs, owned)
		vhfi_show_cq(seq, cq);
}

/* A process's QPs and CQs follow its own line. */
static int vhfi_processes_show(struct seq_file *seq, void *unused)
{
	struct vhfi_processes *all = seq->private;
	struct vhfi_process *process;

	mutex_lock(&all->lock);
	list_for_each_entry(process, &all->closed, link)
		vhfi_show_process(seq, process, false);
	list_for_each_entry(process, &all->open, link)
		vhfi_show_process(seq, process, true);
	mutex_unlock(&all->lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vhfi_processes);

void vhfi_processes_debugfs_add(struct vhfi_dev *dev)
{
	debugfs_create_file("processes", 0400, dev->debugfs, &dev->processes, &vhfi_processes_fops);
}
