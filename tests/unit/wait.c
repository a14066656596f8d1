/* SPDX-License-Identifier: GPL-2.0-only */
/* Whether a sleeping thread may be left asleep. */
#include "link/wait.h"
#include "rig.h"

static VhfiWait wait_for(int fd, int64_t deadline)
{
    VhfiWait wait;

    vhfi_wait_init(&wait);
    vhfi_wait_for_fd(&wait, fd);
    vhfi_wait_until(&wait, deadline);
    return wait;
}

TEST(wait, covers_later_deadlines_on_the_same_files)
{
    VhfiWait soon = wait_for(3, 100), never = wait_for(3, VHFI_NEVER);
    VhfiWait elsewhere = wait_for(4, 100), wider = soon;

    vhfi_wait_for_fd(&wider, 4);
    g_assert_true(vhfi_wait_covers(&soon, &soon));
    g_assert_true(vhfi_wait_covers(&soon, &never));
    g_assert_false(vhfi_wait_covers(&never, &soon));
    g_assert_false(vhfi_wait_covers(&soon, &elsewhere));
    g_assert_false(vhfi_wait_covers(&soon, &wider));
}
