// SPDX-License-Identifier: GPL-2.0
/* Views of the QPs, the TID resources and the record, under vhfi/ in debugfs. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "names.h"
#include "qp.h"

static struct dentry *vhfi_debugfs_root;

const char * const vhfi_qp_type_names[] = {
	[IB_QPT_SMI] = "SMI", [IB_QPT_GSI] = "GSI", [IB_QPT_RC] = "RC",
	[IB_QPT_UC] = "UC", [IB_QPT_UD] = "UD",
};

const char * const vhfi_qp_state_names[] = {
	[IB_QPS_RESET] = "RESET", [IB_QPS_INIT] = "INIT", [IB_QPS_RTR] = "RTR",
	[IB_QPS_RTS] = "RTS", [IB_QPS_SQD] = "SQD", [IB_QPS_SQE] = "SQE",
	[IB_QPS_ERR] = "ERR",
};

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
		vhfi_tid_show_qp(seq, qp);
	}
	seq_putc(seq, '\n');
	vhfi_qp_unlock(qp);
	local_irq_enable();
}

static int vhfi_qps_show(struct seq_file *seq, void *unused)
{
	struct vhfi_dev *dev = seq->private;

	rvt_qp_iter(&dev->rdi, (uintptr_t)seq, vhfi_show_qp);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vhfi_qps);

static int vhfi_tid_show(struct seq_file *seq, void *unused)
{
	struct vhfi_dev *dev = seq->private;

	vhfi_tid_show_resources(seq, &dev->tid);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vhfi_tid);

static int vhfi_history_show(struct seq_file *seq, void *unused)
{
	struct vhfi_dev *dev = seq->private;

	return vhfi_record_show(seq, dev->record);
}
DEFINE_SHOW_ATTRIBUTE(vhfi_history);

void vhfi_debugfs_add(struct vhfi_dev *dev)
{
	dev->debugfs = debugfs_create_dir(rvt_get_ibdev_name(&dev->rdi), vhfi_debugfs_root);
	debugfs_create_file("qps", 0400, dev->debugfs, dev, &vhfi_qps_fops);
	debugfs_create_file("tid", 0400, dev->debugfs, dev, &vhfi_tid_fops);
	debugfs_create_file("record", 0400, dev->debugfs, dev, &vhfi_history_fops);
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
