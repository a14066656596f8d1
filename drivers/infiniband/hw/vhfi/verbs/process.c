// SPDX-License-Identifier: GPL-2.0
/*
 * The processes that have the adapter open, with their QPs and CQs, and how the latest others
 * ended.  Only creation and destruction keep anything; process_show.c reads the queues.
 */
#include <linux/ctype.h>
#include <linux/module.h>

#include "verbs.h"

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
