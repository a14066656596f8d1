// SPDX-License-Identifier: GPL-2.0
/* The module and the PCI driver. */
#include <linux/idr.h>
#include <linux/module.h>

#include "compat.h"
#include "dev/hw.h"
#include "diag/diag.h"
#include "engine/engine.h"
#include "port/port.h"
#include "qp/qp.h"
#include "tid/tid.h"
#include "verbs/verbs.h"

static DEFINE_IDA(vhfi_units);

static void vhfi_free_device(void *data)
{
	struct vhfi_dev *dev = data;

	if (dev->events)
		destroy_workqueue(dev->events);
	vhfi_processes_free(&dev->processes);
	vhfi_record_free(dev->record);
	vhfi_tid_resources_free(&dev->tid);
	vhfi_tx_space_free(&dev->tx_space);
	if (dev->unit >= 0)
		ida_free(&vhfi_units, dev->unit);
	cleanup_srcu_struct(&dev->qp_srcu);
	rvt_dealloc_device(&dev->rdi);
}

static struct vhfi_dev *vhfi_alloc_device(struct pci_dev *pdev)
{
	struct rvt_dev_info *rdi = rvt_alloc_device(sizeof(struct vhfi_dev), 1);
	struct vhfi_dev *dev;

	if (!rdi)
		return NULL;
	dev = vhfi_from_rdi(rdi);
	if (init_srcu_struct(&dev->qp_srcu)) {
		rvt_dealloc_device(rdi);
		return NULL;
	}
	vhfi_processes_init(&dev->processes);
	dev->unit = ida_alloc(&vhfi_units, GFP_KERNEL);
	if (devm_add_action_or_reset(&pdev->dev, vhfi_free_device, dev))
		return NULL;

	dev->counters = devm_alloc_percpu(&pdev->dev, struct vhfi_counters);
	dev->record = vhfi_record_alloc();
	/* A storage driver may wait for an event while memory is short. */
	dev->events = alloc_workqueue(KBUILD_MODNAME, WQ_MEM_RECLAIM | WQ_HIGHPRI | WQ_PERCPU, 0);
	vhfi_watchdog_init(dev);
	xa_init_flags(&dev->windows, XA_FLAGS_LOCK_IRQ);
	if (dev->unit < 0 || !dev->counters || !dev->record || !dev->events ||
	    vhfi_tx_space_init(&dev->tx_space) || vhfi_tid_resources_init(&dev->tid))
		return NULL;
	return dev;
}

static int vhfi_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct vhfi_dev *dev = vhfi_alloc_device(pdev);
	int err;

	if (!dev)
		return -ENOMEM;
	pci_set_drvdata(pdev, dev);

	err = vhfi_hw_init(&dev->hw, pdev);
	if (err)
		return err;
	vhfi_port_init(dev);
	vhfi_trap_init(&dev->port);

	/* Clients such as the MAD layer start to send before the registration returns. */
	err = vhfi_engine_start(dev);
	if (err)
		return err;
	err = vhfi_verbs_register(dev);
	if (err) {
		vhfi_engine_stop(dev);
		return err;
	}

	vhfi_port_start(dev);
	vhfi_watchdog_start(dev);
	vhfi_hw_add_reporter(&dev->hw);
	vhfi_debugfs_add(dev);
	vhfi_processes_debugfs_add(dev);
	vhfi_port_await_rejoin(dev);
	return 0;
}

static void vhfi_remove(struct pci_dev *pdev)
{
	struct vhfi_dev *dev = pci_get_drvdata(pdev);

	vhfi_debugfs_remove(dev);
	vhfi_hw_remove_reporter(&dev->hw);
	vhfi_port_stop(dev);
	vhfi_flush_user_qps(dev);
	/* Clients drain their QPs as they go, which needs the engine and the watchdog. */
	vhfi_verbs_unregister(dev);
	vhfi_watchdog_stop(dev);
	vhfi_engine_stop(dev);
}

static void vhfi_shutdown(struct pci_dev *pdev)
{
	struct vhfi_dev *dev = pci_get_drvdata(pdev);

	vhfi_watchdog_stop(dev);
	vhfi_engine_suspend(dev);
}

/* QPs survive a function reset.  They see it as packet loss, and lose their TID slots. */
static void vhfi_reset_prepare(struct pci_dev *pdev)
{
	struct vhfi_dev *dev = pci_get_drvdata(pdev);

	vhfi_hw_remove_reporter(&dev->hw);
	vhfi_watchdog_stop(dev);
	vhfi_engine_suspend(dev);
}

static void vhfi_reset_done(struct pci_dev *pdev)
{
	struct vhfi_dev *dev = pci_get_drvdata(pdev);

	vhfi_hw_set_lid(&dev->hw, dev->port.lid);
	vhfi_engine_resume(dev);
	vhfi_watchdog_start(dev);
	vhfi_hw_add_reporter(&dev->hw);
}

static const struct pci_error_handlers vhfi_pci_error_handlers = {
	.reset_prepare = vhfi_reset_prepare,
	.reset_done = vhfi_reset_done,
};

static const struct pci_device_id vhfi_pci_ids[] = {
	{ PCI_DEVICE(VHFI_PCI_VENDOR, VHFI_PCI_DEVICE) },
	{ }
};
MODULE_DEVICE_TABLE(pci, vhfi_pci_ids);

static struct pci_driver vhfi_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = vhfi_pci_ids,
	.probe = vhfi_probe,
	.remove = vhfi_remove,
	.shutdown = vhfi_shutdown,
	.err_handler = &vhfi_pci_error_handlers,
};

static int __init vhfi_init(void)
{
	int err;

	err = ib_register_client(&vhfi_trap_client);
	if (err)
		return err;
	vhfi_debugfs_init();
	err = pci_register_driver(&vhfi_pci_driver);
	if (err) {
		vhfi_debugfs_exit();
		ib_unregister_client(&vhfi_trap_client);
	}
	return err;
}
module_init(vhfi_init);

static void __exit vhfi_exit(void)
{
	pci_unregister_driver(&vhfi_pci_driver);
	vhfi_debugfs_exit();
	ib_unregister_client(&vhfi_trap_client);
}
module_exit(vhfi_exit);

MODULE_DESCRIPTION("Virtual host fabric interface: an RDMA adapter with TID RDMA");
MODULE_LICENSE("GPL");
