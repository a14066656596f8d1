// SPDX-License-Identifier: GPL-2.0
/* Registration with rdmavt: limits, operations and device attributes. */
#include <linux/module.h>
#include <linux/utsname.h>

#include "diag/diag.h"
#include "engine/engine.h"
#include "port/port.h"
#include "verbs.h"

/* Locally administered.  perftest and opensm special-case the ids they know. */
#define VHFI_VENDOR_OUI		0x027668
#define VHFI_PART_ID		1

#define VHFI_MAX_OBJECTS	0xffff
#define VHFI_MAX_QPS		0x8000
#define VHFI_MAX_WRS		0x3fff
#define VHFI_MAX_CQES		0x2fffff
/*
 * Above this many pages, the kernel's storage targets register an MR and use one READ.
 * The NFS server would otherwise post one READ for every five pages, and since Linux 7.0
 * does so regardless.
 */
#define VHFI_MAX_UNREGISTERED_PAGES	16

static const enum ib_wc_opcode vhfi_wc_opcodes[RVT_OPERATION_MAX] = {
	[IB_WR_SEND] = IB_WC_SEND,
	[IB_WR_SEND_WITH_IMM] = IB_WC_SEND,
	[IB_WR_SEND_WITH_INV] = IB_WC_SEND,
	[IB_WR_RDMA_WRITE] = IB_WC_RDMA_WRITE,
	[IB_WR_RDMA_WRITE_WITH_IMM] = IB_WC_RDMA_WRITE,
	[VHFI_WR_TID_WRITE] = IB_WC_RDMA_WRITE,
	[IB_WR_RDMA_READ] = IB_WC_RDMA_READ,
	[VHFI_WR_TID_READ] = IB_WC_RDMA_READ,
	[IB_WR_ATOMIC_CMP_AND_SWP] = IB_WC_COMP_SWAP,
	[IB_WR_ATOMIC_FETCH_AND_ADD] = IB_WC_FETCH_ADD,
	[IB_WR_REG_MR] = IB_WC_REG_MR,
	[IB_WR_LOCAL_INV] = IB_WC_LOCAL_INV,
	[IB_WR_BIND_MW] = IB_WC_BIND_MW,
};

static const struct rvt_driver_params vhfi_params = {
	.props = {
		.fw_ver = (u64)VHFI_INTERFACE_VERSION << 32,
		.vendor_id = VHFI_VENDOR_OUI,
		.vendor_part_id = VHFI_PART_ID,
		.hw_ver = VHFI_INTERFACE_VERSION,
		.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
				    IB_DEVICE_AUTO_PATH_MIG | IB_DEVICE_PORT_ACTIVE_EVENT |
				    IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_RC_RNR_NAK_GEN |
				    IB_DEVICE_SRQ_RESIZE | IB_DEVICE_MEM_MGT_EXTENSIONS,
		.page_size_cap = PAGE_SIZE,
		.max_mr_size = VHFI_MAX_MR_SIZE,
		.max_fast_reg_page_list_len = VHFI_TID_MAX_SEGMENT / PAGE_SIZE,
		.max_pd = VHFI_MAX_OBJECTS,
		.max_ah = VHFI_MAX_OBJECTS,
		.max_cq = VHFI_MAX_OBJECTS,
		.max_cqe = VHFI_MAX_CQES,
		.max_qp = VHFI_MAX_QPS,
		.max_qp_wr = VHFI_MAX_WRS,
		.max_send_sge = VHFI_MAX_SGE,
		.max_recv_sge = VHFI_MAX_SGE,
		.max_sge_rd = VHFI_MAX_SGE,
		.max_sgl_rd = VHFI_MAX_UNREGISTERED_PAGES,
		.max_srq = VHFI_MAX_OBJECTS,
		.max_srq_wr = VHFI_MAX_OBJECTS,
		.max_srq_sge = VHFI_MAX_SGE,
		.max_qp_rd_atom = VHFI_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = VHFI_MAX_RD_ATOMIC,
		.max_res_rd_atom = VHFI_MAX_QPS * VHFI_MAX_RD_ATOMIC,
		.atomic_cap = IB_ATOMIC_GLOB,
		.max_pkeys = VHFI_NUM_PKEYS,
		.max_mcast_grp = 1024,
		.max_mcast_qp_attach = 16,
		.max_total_mcast_qp_attach = 1024 * 16,
	},
	.lkey_table_size = 16,
	.qp_table_size = 1024,
	/* QPNs are even, because with a step of one rdmavt would hand out QPN 1. */
	.qpn_inc = 1,
	.qos_shift = 1,
	.qpn_res_start = RVT_KDETH_QP_BASE,
	.qpn_res_end = RVT_AIP_QP_MAX,
	.nports = 1,
	.npkeys = VHFI_NUM_PKEYS,
	.psn_mask = VHFI_INITIAL_PSN_MASK,
	.psn_shift = 1,
	.psn_modify_mask = VHFI_INITIAL_PSN_MASK,
	.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
	.max_mad_size = IB_MGMT_MAD_SIZE,
	.max_rdma_atomic = VHFI_MAX_RD_ATOMIC,
	.extra_rdma_atomic = VHFI_RESPONSES + VHFI_MAX_TID_WRITES - VHFI_MAX_RD_ATOMIC - 1,
};

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s_%010u\n", KBUILD_MODNAME, VHFI_PART_ID);
}
static DEVICE_ATTR_RO(board_id);

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", KBUILD_MODNAME);
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", VHFI_INTERFACE_VERSION);
}
static DEVICE_ATTR_RO(hw_rev);

static ssize_t provider_abi_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", VHFI_ABI_VERSION);
}
static DEVICE_ATTR_RO(provider_abi);

static struct attribute *vhfi_device_attrs[] = {
	&dev_attr_board_id.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	&dev_attr_provider_abi.attr,
	NULL
};

static const struct attribute_group vhfi_device_group = {
	.attrs = vhfi_device_attrs,
};

/* rdmavt requires port_groups to be non-NULL. */
static const struct attribute_group *vhfi_port_groups[] = { NULL };

static void vhfi_get_fw_str(struct ib_device *ibdev, char *str)
{
	snprintf(str, IB_FW_VERSION_NAME_MAX, "%u.0.0", VHFI_INTERFACE_VERSION);
}

static int vhfi_modify_device(struct ib_device *ibdev, int mask,
			      struct ib_device_modify *modify)
{
	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;
	if (mask) {
		memcpy(ibdev->node_desc, modify->node_desc, IB_DEVICE_NODE_DESC_MAX);
		vhfi_trap_node_desc(&vhfi_from_ibdev(ibdev)->port);
	}
	return 0;
}

/*
 * rdmavt does not export its verbs.  The core calls this after rdmavt has filled
 * in the table, and before any client can use it.  It calls it again after a move
 * to another network namespace.
 */
static int vhfi_wrap_verbs(struct ib_device *ibdev)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(ibdev);

	/* A move destroys QP0 and QP1, but rdmavt leaves their numbers marked as taken. */
	dev->rdi.qp_dev->qpn_table.flags = 0;
	if (dev->rvt.create_qp)
		return 0;
	dev->rvt = ibdev->ops;
	vhfi_pd_wrap_verbs(ibdev);
	vhfi_mr_wrap_verbs(ibdev);
	vhfi_cq_wrap_verbs(ibdev);
	vhfi_guard_verbs(ibdev);
	return 0;
}

/* Having this lets a removal go ahead without waiting for programs; see vhfi_mmap(). */
static void vhfi_disassociate_ucontext(struct ib_ucontext *context)
{
}

static const struct ib_device_ops vhfi_device_ops = {
	.owner = THIS_MODULE,
	/* The stock hfi1verbs provider binds to this id alone. */
	.driver_id = RDMA_DRIVER_HFI1,

	.alloc_hw_port_stats = vhfi_alloc_hw_port_stats,
	.alloc_mw = vhfi_alloc_mw,
	.alloc_ucontext = vhfi_alloc_ucontext,
	.attach_mcast = vhfi_attach_mcast,
	.dealloc_mw = vhfi_dealloc_mw,
	.dealloc_ucontext = vhfi_dealloc_ucontext,
	.detach_mcast = vhfi_detach_mcast,
	.device_group = &vhfi_device_group,
	.disassociate_ucontext = vhfi_disassociate_ucontext,
	.enable_driver = vhfi_wrap_verbs,
	.get_dev_fw_str = vhfi_get_fw_str,
	.get_hw_stats = vhfi_get_hw_stats,
	.mmap_free = vhfi_free_user_ring,
	.modify_device = vhfi_modify_device,
	.port_groups = vhfi_port_groups,
	.post_recv = vhfi_post_recv,
	.post_send = vhfi_post_send,
	.process_mad = vhfi_process_mad,
	.query_gid = vhfi_query_gid,
	.rereg_user_mr = vhfi_rereg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_mw, vhfi_mw, ibmw),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, vhfi_context, ibucontext),
};

static struct pci_dev *vhfi_get_pci_dev(struct rvt_dev_info *rdi)
{
	return vhfi_from_rdi(rdi)->hw.pdev;
}

static int vhfi_check_ah(struct ib_device *ibdev, struct rdma_ah_attr *attr)
{
	struct vhfi_reason why;

	return -vhfi_check_address(attr, &why);
}

/*
 * rdmavt's agent would outlive the MAD layer's port in a move to another network namespace.
 * Traps go by vhfi_trap_client's instead.
 */
static void vhfi_drop_mad_agent(struct rvt_dev_info *rdi, int port_index)
{
	struct rvt_ibport *rvp = rdi->ports[port_index];

	ib_unregister_mad_agent(rvp->send_agent);
	rvp->send_agent = NULL;
}

int vhfi_verbs_register(struct vhfi_dev *dev)
{
	struct rvt_dev_info *rdi = &dev->rdi;
	struct ib_device *ibdev = &rdi->ibdev;
	int err;

	err = dev_set_name(&ibdev->dev, "%s_%d", KBUILD_MODNAME, dev->unit);
	if (err)
		return err;
	snprintf(ibdev->node_desc, sizeof(ibdev->node_desc), "%.40s %.20s",
		 init_utsname()->nodename, rvt_get_ibdev_name(rdi));
	ibdev->node_guid = dev->port.guid;
	ibdev->phys_port_cnt = 1;
	ibdev->dev.parent = &dev->hw.pdev->dev;
	ibdev->driver_def = vhfi_uapi_defs;
	ib_set_device_ops(ibdev, &vhfi_device_ops);

	rdi->dparms = vhfi_params;
	rdi->dparms.props.sys_image_guid = dev->port.guid;
	rdi->dparms.node = dev_to_node(&dev->hw.pdev->dev);
	/* rdmavt looks up the node's CPUs, so it must be a real one. */
	if (rdi->dparms.node == NUMA_NO_NODE)
		rdi->dparms.node = first_online_node;
	rdi->wc_opcode = vhfi_wc_opcodes;
	rdi->driver_f.get_pci_dev = vhfi_get_pci_dev;
	rdi->driver_f.check_ah = vhfi_check_ah;
	rdi->driver_f.notify_create_mad_agent = vhfi_drop_mad_agent;
	vhfi_qp_set_hooks(&rdi->driver_f);

	err = rvt_register_device(rdi);
	/* A registration can fail after programs have opened the device. */
	if (err)
		vhfi_revoke_busy_poll(dev);
	return err;
}

void vhfi_verbs_unregister(struct vhfi_dev *dev)
{
	rvt_unregister_device(&dev->rdi);
	vhfi_revoke_busy_poll(dev);
}
