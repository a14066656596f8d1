// SPDX-License-Identifier: GPL-2.0
/* What the driver adds to rdmavt's completion queues. */
#include "compat.h"
#include "engine/engine.h"
#include "verbs.h"
#include "wq/wq.h"

static void vhfi_deliver_cq_error(struct work_struct *work)
{
	struct vhfi_cq *cq = container_of(work, struct vhfi_cq, event_work);
	struct ib_cq *ibcq = &cq->rvt.ibcq;
	struct ib_event event = {
		.device = ibcq->device,
		.element.cq = ibcq,
		.event = IB_EVENT_CQ_ERR,
	};

	cq->event_handler(&event, ibcq->cq_context);
}

/* rdmavt calls this under a QP's locks, for every completion from the overflow on. */
static void vhfi_cq_overflowed(struct ib_event *event, void *context)
{
	struct vhfi_cq *cq = vhfi_cq(event->element.cq);

	if (cq->event_handler && !atomic_xchg(&cq->overflowed, 1))
		queue_work(vhfi_from_ibdev(event->device)->events, &cq->event_work);
}

/*
 * This replaces rdmavt's work, which signals twice for one request if the CQ is armed and
 * triggered again while its handler runs.  IPoIB's handlers expect bottom halves to be off.
 */
static void vhfi_signal_completion(struct work_struct *work)
{
	struct ib_cq *ibcq = &container_of(work, struct rvt_cq, comptask)->ibcq;

	local_bh_disable();
	ibcq->comp_handler(ibcq, ibcq->cq_context);
	local_bh_enable();
}

static int vhfi_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			  struct vhfi_create_cq_data *data)
{
	struct vhfi_call call = vhfi_call(ibcq->device, vhfi_create_cq_udata(data), "create_cq");
	struct vhfi_cq *cq = vhfi_cq(ibcq);
	struct ib_cq_init_attr plain = *attr;
	struct vhfi_reason why = { };
	int err;

	/* Only a program's CQ has timestamps, and rdmavt refuses every flag. */
	cq->timestamps = ibcq->uobject && (attr->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION);
	if (cq->timestamps)
		plain.flags &= ~IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	spin_lock_init(&cq->lock);
	mutex_init(&cq->resize_lock);
	INIT_WORK(&cq->event_work, vhfi_deliver_cq_error);
	cq->event_handler = ibcq->event_handler;
	ibcq->event_handler = vhfi_cq_overflowed;
	err = call.dev->rvt.create_cq(ibcq, &plain, data);
	if (!err) {
		INIT_WORK(&cq->rvt.comptask, vhfi_signal_completion);
		vhfi_own(call.dev, &cq->owned, &call.process->cqs);
	} else if (plain.flags) {
		vhfi_because(&why, unsupported, "flags", plain.flags, 0);
	} else {
		vhfi_within(&why, "cqe", plain.cqe, 1, call.dev->rdi.dparms.props.max_cqe);
	}
	return vhfi_created(call, err, &why);
}

static int vhfi_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	vhfi_disown(ibcq->device, udata, VHFI_OBJECT_CQ, &vhfi_cq(ibcq)->owned);
	flush_work(&vhfi_cq(ibcq)->event_work);
	return vhfi_from_ibdev(ibcq->device)->rvt.destroy_cq(ibcq, udata);
}

/*
 * rdmavt refuses a size that is too small for the entries in the CQ.  First complete the
 * sends that only wait for the device, so that they are counted too.  Otherwise they would
 * overflow the smaller CQ whenever the host is slow to run the device.
 */
static int vhfi_resize_cq(struct ib_cq *ibcq, vhfi_cq_size_t cqe, struct ib_udata *udata)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibcq->device);
	struct vhfi_cq *cq = vhfi_cq(ibcq);
	struct vhfi_reason why = { };
	u32 unpolled;
	int err;

	/* rdmavt decides by the room for its answer whether the old ring is a mapped one. */
	if (!!cq->rvt.ip != (udata && udata->outlen >= sizeof(u64)))
		return -EINVAL;
	if (cqe < ibcq->cqe)
		vhfi_poll_sends(dev);
	mutex_lock(&cq->resize_lock);
	err = dev->rvt.resize_user_cq(ibcq, cqe, udata);
	mutex_unlock(&cq->resize_lock);
	if (!err)
		return 0;

	local_irq_disable();
	unpolled = READ_ONCE(cq->entered) - vhfi_cq_polled(ibcq);
	local_irq_enable();
	if (err == -EINVAL)
		vhfi_within(&why, "cqe", (u32)cqe, max(unpolled, 1U), dev->rdi.dparms.props.max_cqe);
	return vhfi_refuse_verb(vhfi_call(ibcq->device, udata, "resize_cq"), err, &why);
}

void vhfi_cq_wrap_verbs(struct ib_device *ibdev)
{
	ibdev->ops.size_ib_cq = sizeof(struct vhfi_cq);
	ibdev->ops.create_cq = vhfi_create_cq;
	ibdev->ops.destroy_cq = vhfi_destroy_cq;
	ibdev->ops.resize_user_cq = vhfi_resize_cq;
}
