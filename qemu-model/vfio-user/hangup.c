/* SPDX-License-Identifier: GPL-2.0-only */
/* Hanging up on a client, now or from a child process. */
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include "vfio-user/hangup.h"

/* The child moves its two descriptors here, so that it can close the rest. */
enum { SERVER_FD, CLIENT_FD, OTHER_FDS };

static void read_to_end(int fd)
{
    char discarded[BUFSIZ];

    while (read(fd, discarded, sizeof(discarded)) > 0) {
        continue;
    }
}

void vhfi_hangup(int client)
{
    shutdown(client, SHUT_RDWR);
    read_to_end(client);
    close(client);
}

static G_GNUC_NORETURN void hang_up_after(int server, int client)
{
    sigset_t all;

    /* A signal that finds the server by its name must not end the child. */
    prctl(PR_SET_NAME, "vhfi-hangup");
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);

    dup2(server, SERVER_FD);
    dup2(client, CLIENT_FD);
    closefrom(OTHER_FDS);

    read_to_end(SERVER_FD);
    vhfi_hangup(CLIENT_FD);
    _exit(0);
}

int vhfi_hangup_prepare(int client)
{
    int ends[2];
    pid_t child;

    if (pipe2(ends, O_CLOEXEC)) {
        return -1;
    }
    /* Nobody waits for the child, and it must leave no zombie. */
    signal(SIGCHLD, SIG_IGN);
    child = fork();
    if (!child) {
        hang_up_after(ends[0], client);
    }
    close(ends[0]);
    if (child < 0) {
        close(ends[1]);
        return -1;
    }
    /* A shell kills a job's whole process group. */
    setpgid(child, child);
    return ends[1];
}
