/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The memory that a driver has let node A's device touch.  It is worked out
 * from the guest's rings and commands, and takes from the device only how far
 * that has got in each ring.
 */
#ifndef VHFI_FUZZ_GRANTS_H
#define VHFI_FUZZ_GRANTS_H

#include "rig.h"

/* Of the guest's memory, only this part may change during a run. */
#define SEND_RING_SIZE (SEND_ENTRIES * sizeof(struct vhfi_desc))

void grants_reset(void);
/* Call these around each step in which the device is not paused. */
void grants_begin_step(void);
void grants_end_step(void);

bool may_read(uint64_t addr, size_t length);
bool may_write(uint64_t addr, size_t length);
/* Whether this is within the entry that the device is to fill next. */
bool is_next_receive_entry(uint64_t addr, size_t length);

/* What a write of @addr to VHFI_REG_COPY allows, until that write returns. */
void grants_begin_copy(uint64_t addr);
void grants_end_copy(void);
bool copy_may_read(uint64_t addr, size_t length);
bool copy_may_write(uint64_t addr, size_t length);

#endif
