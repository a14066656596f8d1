// SPDX-License-Identifier: GPL-2.0
/*
 * The QPs that are attached to multicast groups.  rdmavt's table refuses a QP in RESET.
 *
 * poll_lock protects the table, so no packet is delivered after a detach has returned.  A
 * member needs no reference, because the core does not destroy a QP that is attached.
 */
#include <linux/jhash.h>

#include "diag/diag.h"
#include "engine.h"

static struct hlist_head *vhfi_bucket(struct vhfi_dev *dev, const u8 *mgid)
{
	return &dev->members[jhash(mgid, sizeof(union ib_gid), 0) % ARRAY_SIZE(dev->members)];
}

/* Returns the group's member after @member, or its first if that is NULL. */
struct vhfi_member *vhfi_next_member(struct vhfi_dev *dev, const u8 *mgid,
				     struct vhfi_member *member)
{
	struct hlist_node *node = member ? member->node.next : vhfi_bucket(dev, mgid)->first;

	member = hlist_entry_safe(node, struct vhfi_member, node);
	hlist_for_each_entry_from(member, node)
		if (!memcmp(member->mgid.raw, mgid, sizeof(member->mgid)))
			break;
	return member;
}

/* -EEXIST means that the QP is a member already. */
static int vhfi_add_member(struct vhfi_dev *dev, struct vhfi_member *added)
{
	const struct ib_device_attr *limits = &dev->rdi.dparms.props;
	struct vhfi_member *member = NULL;
	int count = 0;

	while ((member = vhfi_next_member(dev, added->mgid.raw, member))) {
		if (member->lid != added->lid)
			return -EINVAL;
		if (member->qp == added->qp)
			return -EEXIST;
		count++;
	}
	if (count ? count == limits->max_mcast_qp_attach : dev->num_groups == limits->max_mcast_grp)
		return -ENOMEM;
	dev->num_groups += !count;
	hlist_add_head(&added->node, vhfi_bucket(dev, added->mgid.raw));
	return 0;
}

int vhfi_attach_mcast(struct ib_qp *ibqp, union ib_gid *mgid, u16 lid)
{
	struct vhfi_member *member = kmalloc(sizeof(*member), GFP_KERNEL);
	struct vhfi_dev *dev = vhfi_from_ibdev(ibqp->device);
	int err;

	if (!member)
		return -ENOMEM;
	*member = (struct vhfi_member) { .qp = ibqp_to_rvtqp(ibqp), .mgid = *mgid, .lid = lid };
	spin_lock_irq(&dev->poll_lock);
	err = vhfi_add_member(dev, member);
	spin_unlock_irq(&dev->poll_lock);
	if (err)
		kfree(member);
	if (!err || err == -EEXIST)
		return 0;
	return vhfi_refuse_verb(vhfi_qp_call(ibqp_to_rvtqp(ibqp), "attach_mcast"), err, NULL);
}

int vhfi_detach_mcast(struct ib_qp *ibqp, union ib_gid *mgid, u16 lid)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibqp->device);
	struct vhfi_member *member = NULL;
	struct vhfi_reason why;
	int err = -EINVAL;

	spin_lock_irq(&dev->poll_lock);
	do {
		member = vhfi_next_member(dev, mgid->raw, member);
	} while (member && (&member->qp->ibqp != ibqp || member->lid != lid));
	if (member) {
		hlist_del(&member->node);
		dev->num_groups -= !vhfi_next_member(dev, mgid->raw, NULL);
		err = 0;
	}
	spin_unlock_irq(&dev->poll_lock);
	kfree(member);
	if (!err)
		return 0;
	vhfi_because(&why, not_attached, "lid", lid, 0);
	return vhfi_refuse_verb(vhfi_qp_call(ibqp_to_rvtqp(ibqp), "detach_mcast"), err, &why);
}
