/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between the versions of QEMU that the device is built into. */
#ifndef HW_VHFI_COMPAT_H
#define HW_VHFI_COMPAT_H

#if QEMU_VERSION_MAJOR >= 11
#include "hw/core/qdev-properties.h"
#include "system/memory_cached.h"
#else
#include "hw/qdev-properties.h"
#endif

#if QEMU_VERSION_MAJOR == 10 && QEMU_VERSION_MINOR == 0
typedef void *VhfiClassData;
#else
typedef const void *VhfiClassData;
#endif

#endif
