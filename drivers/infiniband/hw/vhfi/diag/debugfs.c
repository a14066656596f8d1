// SPDX-License-Identifier: GPL-2.0
/* Views of the QPs, the TID resources and the record, under vhfi/ in debugfs. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "dev/hw.h"
#include "diag.h"

static struct dentry *vhfi_debugfs_root;

static void vhfi_show_qp_tid(struct seq_file *seq, struct rvt_qp *qp)
{
	static const char * const opfn_states[] = {
		[VHFI_OPFN_IDLE] = "idle",
		[VHFI_OPFN_ASKED] = "asked",
		[VHFI_OPFN_ASK_AGAIN] = "asked",
		[VHFI_OPFN_AGREED] = "agreed",
		[VHFI_OPFN_REFUSED] = "refused",
	};
	struct vhfi_tid_qp *tid = &vhfi_qp(qp)->tid;

	seq_printf(seq, " opfn %s segments %u", opfn_states[tid->opfn.state], tid->read.count);
	if (tid->read.held)
		seq_printf(seq, " flow %u flow_psn 0x%x", tid->read.index,
			   vhfi_hw_flow_psn(&vhfi_qp_dev(qp)->hw, tid->read.index));
	seq_printf(seq, " writes_out %u writes_in %u grants %u", tid->outbound.writes,
		   tid->inbound.count, tid->inbound.flow.count);
	if (tid->inbound.flow.held)
		seq_printf(seq, " grant_flow %u grant_flow_psn 0x%x", tid->inbound.flow.index,
			   vhfi_hw_flow_psn(&vhfi_qp_dev(qp)->hw, tid->inbound.flow.index));
}

static void vhfi_show_qp(struct rvt_qp *qp, u64 data)
{
	struct seq_file *seq = (struct seq_file *)(uintptr_t)data;
	struct vhfi_qp *priv = qp->priv;

	local_irq_disable();
	vhfi_qp_lock(qp);
	seq_printf(seq, "qpn 0x%x type %s state %s remote_qpn 0x%x dlid %u mtu %u",
		   qp->ibqp.qp_num, vhfi_qp_type_names[qp->ibqp.qp_type],
		   vhfi_qp_state_names[qp->state], qp->remote_qpn,
		   rdma_ah_get_dlid(&qp->remote_ah_attr), qp->pmtu);
	seq_printf(seq, " s_flags 0x%x ps_flags 0x%x iow_flags 0x%x",
		   qp->s_flags, priv->flags, vhfi_iow_flags(qp));
	seq_printf(seq, " s_last_psn 0x%x s_psn 0x%x s_next_psn 0x%x r_psn 0x%x r_msn %u",
		   qp->s_last_psn & VHFI_PSN_MASK, qp->s_psn,
		   qp->s_next_psn & VHFI_PSN_MASK, qp->r_psn, qp->r_msn);
	seq_printf(seq, " s_last %u s_acked %u s_cur %u s_tail %u s_head %u in_device %u",
		   qp->s_last, qp->s_acked, qp->s_cur, qp->s_tail, READ_ONCE(qp->s_head),
		   priv->in_device);
	if (qp->ibqp.qp_type == IB_QPT_RC) {
		seq_printf(seq, " s_retry %u s_rnr_retry %u s_num_rd_atomic %u",
			   qp->s_retry, qp->s_rnr_retry, qp->s_num_rd_atomic);
		vhfi_show_qp_tid(seq, qp);
	}
	seq_putc(seq, '\n');
	vhfi_qp_unlock(qp);
	local_irq_enable();
}

static int vhfi_qps_show(struct seq_file *seq, void *unused)
{
	struct vhfi_dev *dev = seq->private;

	vhfi_qp_iter(dev, (uintptr_t)seq, vhfi_show_qp);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vhfi_qps);

static void vhfi_show_pool(struct seq_file *seq, const char *name, struct vhfi_pool *pool)
{
	unsigned int used, waiters = 0;
	struct list_head *link;

	spin_lock_irq(&pool->lock);
	used = bitmap_weight(pool->used, pool->size);
	list_for_each(link, &pool->waiters)
		waiters++;
	spin_unlock_irq(&pool->lock);
	seq_printf(seq, "%ss_used %u\n%s_waiters %u\n", name, used, name, waiters);
}

static int vhfi_tid_show(struct seq_file *seq, void *unused)
{
	struct vhfi_dev *dev = seq->private;

	vhfi_show_pool(seq, "flow", &dev->tid.flows);
	vhfi_show_pool(seq, "slot", &dev->tid.slots);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vhfi_tid);

/* The directory keeps its name when the device is renamed, so this says whose it is. */
static int vhfi_pci_show(struct seq_file *seq, void *unused)
{
	struct vhfi_dev *dev = seq->private;

	seq_printf(seq, "%s\n", dev_name(dev->rdi.ibdev.dev.parent));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vhfi_pci);

static int vhfi_record_file_show(struct seq_file *seq, void *unused)
{
	struct vhfi_dev *dev = seq->private;

	return vhfi_record_show(seq, dev->record);
}

static int vhfi_record_file_open(struct inode *inode, struct file *file)
{
	return single_open(file, vhfi_record_file_show, inode->i_private);
}

/* Any write empties the record. */
static ssize_t vhfi_record_file_write(struct file *file, const char __user *text, size_t count,
				      loff_t *position)
{
	struct vhfi_dev *dev = file_inode(file)->i_private;

	vhfi_record_clear(dev->record);
	return count;
}

static const struct file_operations vhfi_record_file_fops = {
	.owner = THIS_MODULE,
	.open = vhfi_record_file_open,
	.read = seq_read,
	.write = vhfi_record_file_write,
	.llseek = seq_lseek,
	.release = single_release,
};

void vhfi_debugfs_add(struct vhfi_dev *dev)
{
	dev->debugfs = debugfs_create_dir(rvt_get_ibdev_name(&dev->rdi), vhfi_debugfs_root);
	debugfs_create_file("pci", 0400, dev->debugfs, dev, &vhfi_pci_fops);
	debugfs_create_file("qps", 0400, dev->debugfs, dev, &vhfi_qps_fops);
	debugfs_create_file("tid", 0400, dev->debugfs, dev, &vhfi_tid_fops);
	debugfs_create_file("record", 0600, dev->debugfs, dev, &vhfi_record_file_fops);
}

void vhfi_debugfs_remove(struct vhfi_dev *dev)
{
	debugfs_remove_recursive(dev->debugfs);
}

void vhfi_debugfs_init(void)
{
	vhfi_debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void vhfi_debugfs_exit(void)
{
	debugfs_remove_recursive(vhfi_debugfs_root);
}
