/* SPDX-License-Identifier: GPL-2.0-only */
/* What an idle thread sleeps on.  Times are g_get_monotonic_time()'s. */
#ifndef VHFI_LINK_WAIT_H
#define VHFI_LINK_WAIT_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#define VHFI_NEVER      INT64_MAX
#define VHFI_WAIT_FDS   256

typedef struct VhfiWait {
    int64_t deadline;
    unsigned num_fds;
    struct pollfd fds[VHFI_WAIT_FDS];
} VhfiWait;

void vhfi_wait_init(VhfiWait *wait);
void vhfi_wait_for_fd(VhfiWait *wait, int fd);
void vhfi_wait_until(VhfiWait *wait, int64_t deadline);
/* Whether a sleep on @wait ends no later than one on @other would. */
bool vhfi_wait_covers(const VhfiWait *wait, const VhfiWait *other);
void vhfi_wait_sleep(VhfiWait *wait);
/* Whether the sleep found input or a hang-up on @fd. */
bool vhfi_wait_saw(const VhfiWait *wait, int fd);

#endif
