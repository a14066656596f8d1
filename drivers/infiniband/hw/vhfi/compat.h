/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between the kernels that the driver supports. */
#ifndef VHFI_COMPAT_H
#define VHFI_COMPAT_H

#include <linux/version.h>

#define VHFI_LINUX_BEFORE(major, minor) \
	(KERNEL_VERSION(LINUX_VERSION_MAJOR, LINUX_VERSION_PATCHLEVEL, 0) < \
	 KERNEL_VERSION(major, minor, 0))

/* The tag of the structure that the create_cq operation is passed last. */
#if VHFI_LINUX_BEFORE(6, 11)
#define vhfi_create_cq_data ib_udata
#else
#define vhfi_create_cq_data uverbs_attr_bundle
#endif

#endif /* VHFI_COMPAT_H */
