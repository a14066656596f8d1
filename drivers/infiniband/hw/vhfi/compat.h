/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What differs between the kernels that the driver supports.
 *
 * The driver is written for the newest, and this file translates it for the others.  It includes
 * the kernel's declarations first, so a stable release that has gained one of them builds too.
 */
#ifndef VHFI_COMPAT_H
#define VHFI_COMPAT_H

#include <linux/mm.h>
#include <linux/timer.h>
#include <linux/version.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

#define VHFI_LINUX_BEFORE(major, minor) \
	(KERNEL_VERSION(LINUX_VERSION_MAJOR, LINUX_VERSION_PATCHLEVEL, 0) < \
	 KERNEL_VERSION(major, minor, 0))

#if VHFI_LINUX_BEFORE(6, 2)
#define timer_delete_sync del_timer_sync
#endif

#if VHFI_LINUX_BEFORE(6, 3)
#define vm_flags_mod(vma, set, clear) ((vma)->vm_flags = ((vma)->vm_flags | (set)) & ~(clear))
#endif

/* The tag of the structure that the create_cq operation is passed last, and its udata. */
#if VHFI_LINUX_BEFORE(6, 11)
#define vhfi_create_cq_data ib_udata
#define vhfi_create_cq_udata(data) (data)
#else
#define vhfi_create_cq_data uverbs_attr_bundle
#define vhfi_create_cq_udata(data) ((data) ? &(data)->driver_udata : NULL)
#endif

#if VHFI_LINUX_BEFORE(6, 17)
/* A workqueue is per CPU unless it asks not to be. */
#define WQ_PERCPU 0
/* The reg_user_mr operation has no DMA handle. */
#define reg_user_mr(pd, start, length, iova, access, dmah, udata) \
	reg_user_mr(pd, start, length, iova, access, udata)
#define vhfi_reg_user_mr(pd, start, length, iova, access, dmah, udata) \
	vhfi_reg_user_mr(pd, start, length, iova, access, udata)
#endif

/* The operation that resizes a CQ, and the type of the size that it is passed. */
#if VHFI_LINUX_BEFORE(7, 1)
#define resize_user_cq resize_cq
#define vhfi_cq_size_t int
#else
#define vhfi_cq_size_t unsigned int
#endif

#endif /* VHFI_COMPAT_H */
