/* SPDX-License-Identifier: GPL-2.0-only */
/* Turning a signal into a flag and a readable descriptor. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include "link/error.h"
#include "program/stop_signal.h"

static atomic_bool stopping;
static int stop_fd;

static void stop(G_GNUC_UNUSED int number)
{
    stopping = true;
    eventfd_write(stop_fd, 1);
}

bool vhfi_stop_signal_catch(GError **error)
{
    /* Without SA_RESTART the signal also ends a library's blocking read. */
    const struct sigaction action = { .sa_handler = stop };

    stop_fd = eventfd(0, EFD_CLOEXEC);
    if (stop_fd < 0 || sigaction(SIGINT, &action, NULL) ||
        sigaction(SIGTERM, &action, NULL)) {
        vhfi_set_error(error, "cannot catch signals: %s", g_strerror(errno));
        return false;
    }
    return true;
}

bool vhfi_stop_signal_has_come(void)
{
    return stopping;
}

int vhfi_stop_signal_fd(void)
{
    return stop_fd;
}
