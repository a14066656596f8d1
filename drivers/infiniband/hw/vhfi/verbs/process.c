// SPDX-License-Identifier: GPL-2.0
/*
 * The processes that have the adapter open, with their QPs and CQs, and how the latest others
 * ended.  Only creation and destruction keep anything; the rest is read from the queues.
 */
#include <linux/ctype.h>
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "verbs.h"
#include "wq/wq.h"

#define VHFI_MAX_CLOSED		128
/* The part of an exit code that holds the fatal signal. */
#define VHFI_EXIT_SIGNAL	0x7f

static void vhfi_add_process(struct vhfi_processes *all, struct vhfi_process *process)
{
	INIT_LIST_HEAD(&process->qps);
	INIT_LIST_HEAD(&process->cqs);
	process->opened_ns = ktime_get_ns();
	mutex_lock(&all->lock);
	process->id = all->last_id++;
	list_add_tail(&process->link, &all->open);
	mutex_unlock(&all->lock);
}

void vhfi_processes_init(struct vhfi_processes *all)
{
	mutex_init(&all->lock);
	INIT_LIST_HEAD(&all->open);
	INIT_LIST_HEAD(&all->closed);
	strscpy(all->kernel.name, "kernel", sizeof(all->kernel.name));
	vhfi_add_process(all, &all->kernel);
}

void vhfi_processes_free(struct vhfi_processes *all)
{
	struct vhfi_process *process, *next;

	list_for_each_entry_safe(process, next, &all->closed, link)
		kfree(process);
}

/* An open context stops rmmod, but not the removal of the device. */
int vhfi_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	struct vhfi_process *process = kzalloc(sizeof(*process), GFP_KERNEL);
	char *letter;

	if (!process)
		return -ENOMEM;
	if (!try_module_get(THIS_MODULE)) {
		kfree(process);
		return -ENODEV;
	}
	process->pid = task_tgid_nr(current);
	get_task_comm(process->name, current);
	/* The name is one word of a line. */
	for (letter = process->name; *letter || letter == process->name; letter++)
		if (!isascii(*letter) || !isgraph(*letter))
			*letter = '_';
	vhfi_context(context)->process = process;
	vhfi_add_process(&vhfi_from_ibdev(context->device)->processes, process);
	return 0;
}

void vhfi_dealloc_ucontext(struct ib_ucontext *context)
{
	struct vhfi_processes *all = &vhfi_from_ibdev(context->device)->processes;
	struct vhfi_process *process = vhfi_context(context)->process;

	mutex_lock(&all->lock);
	if (current->flags & PF_EXITING)
		process->signal = current->exit_code & VHFI_EXIT_SIGNAL;
	list_move_tail(&process->link, &all->closed);
	if (all->num_closed < VHFI_MAX_CLOSED) {
		all->num_closed++;
	} else {
		process = list_first_entry(&all->closed, struct vhfi_process, link);
		list_del(&process->link);
		kfree(process);
	}
	mutex_unlock(&all->lock);
	module_put(THIS_MODULE);
}

static struct uverbs_attr_bundle *vhfi_bundle_of(struct ib_udata *udata)
{
	return container_of(udata, struct uverbs_attr_bundle, driver_udata);
}

struct vhfi_call vhfi_call(struct ib_device *ibdev, struct ib_udata *udata, const char *name)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibdev);
	struct ib_ucontext *context = udata ? vhfi_bundle_of(udata)->context : NULL;

	return (struct vhfi_call) {
		name, dev, context ? vhfi_context(context)->process : &dev->processes.kernel
	};
}

/* The end of a verb that creates an object.  Returns @err. */
int vhfi_created(struct vhfi_call call, int err, const struct vhfi_reason *why)
{
	if (err)
		return vhfi_refuse_verb(call, err, why);
	vhfi_record_accepted(call.dev, call.process, call.name);
	return 0;
}

void vhfi_own(struct vhfi_dev *dev, struct list_head *link, struct list_head *list)
{
	mutex_lock(&dev->processes.lock);
	list_add_tail(link, list);
	mutex_unlock(&dev->processes.lock);
}

/* The start of a verb that destroys an object.  @link is NULL unless vhfi_own() had it. */
void vhfi_disown(struct ib_device *ibdev, struct ib_udata *udata, enum vhfi_object_kind kind,
		 struct list_head *link)
{
	struct vhfi_call call = vhfi_call(ibdev, udata, NULL);

	mutex_lock(&call.dev->processes.lock);
	if (link)
		list_del(link);
	/* A program's command has a request or attributes, and the core's clean-up has neither. */
	if (udata && !vhfi_bundle_of(udata)->ucore.inbuf &&
	    bitmap_empty(vhfi_bundle_of(udata)->attr_present, UVERBS_API_ATTR_BKEY_LEN))
		call.process->left[kind]++;
	mutex_unlock(&call.dev->processes.lock);
}

static int vhfi_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct vhfi_call call = vhfi_call(pd->device, udata, "alloc_pd");

	WRITE_ONCE(call.process->has_pd, true);
	return vhfi_created(call, call.dev->rvt.alloc_pd(pd, udata), NULL);
}

static int vhfi_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	vhfi_disown(pd->device, udata, VHFI_OBJECT_PD, NULL);
	return vhfi_from_ibdev(pd->device)->rvt.dealloc_pd(pd, udata);
}

void vhfi_pd_wrap_verbs(struct ib_device *ibdev)
{
	ibdev->ops.alloc_pd = vhfi_alloc_pd;
	ibdev->ops.dealloc_pd = vhfi_dealloc_pd;
}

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
