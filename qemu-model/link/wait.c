/* SPDX-License-Identifier: GPL-2.0-only */
/* Sleeping until a descriptor is readable or a deadline passes. */
#include <glib.h>
#include "link/wait.h"

void vhfi_wait_init(VhfiWait *wait)
{
    wait->deadline = VHFI_NEVER;
    wait->num_fds = 0;
}

void vhfi_wait_for_fd(VhfiWait *wait, int fd)
{
    g_assert(wait->num_fds < VHFI_WAIT_FDS);
    wait->fds[wait->num_fds++] = (struct pollfd) { .fd = fd, .events = POLLIN };
}

void vhfi_wait_until(VhfiWait *wait, int64_t deadline)
{
    wait->deadline = MIN(wait->deadline, deadline);
}

bool vhfi_wait_covers(const VhfiWait *wait, const VhfiWait *other)
{
    bool covers = wait->deadline <= other->deadline &&
                  wait->num_fds == other->num_fds;

    for (unsigned i = 0; covers && i < wait->num_fds; i++) {
        covers = wait->fds[i].fd == other->fds[i].fd;
    }
    return covers;
}

void vhfi_wait_sleep(VhfiWait *wait)
{
    struct timespec timeout;
    int64_t left;

    if (wait->deadline == VHFI_NEVER) {
        ppoll(wait->fds, wait->num_fds, NULL, NULL);
        return;
    }
    left = wait->deadline - g_get_monotonic_time();
    left = MAX(left, 0);
    timeout.tv_sec = left / G_USEC_PER_SEC;
    timeout.tv_nsec = left % G_USEC_PER_SEC * 1000;
    ppoll(wait->fds, wait->num_fds, &timeout, NULL);
}

bool vhfi_wait_saw(const VhfiWait *wait, int fd)
{
    for (unsigned i = 0; i < wait->num_fds; i++) {
        if (wait->fds[i].fd == fd && wait->fds[i].revents) {
            return true;
        }
    }
    return false;
}
