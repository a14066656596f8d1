/* SPDX-License-Identifier: GPL-2.0-only */
/* Named Unix sockets that never block and that only their owner can open. */
#ifndef VHFI_LINK_SOCKET_H
#define VHFI_LINK_SOCKET_H

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#define VHFI_SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
/* A thread too busy to sleep looks at its sockets this often. */
#define VHFI_BUSY_CHECK_US (10 * G_TIME_SPAN_MILLISECOND)

bool vhfi_socket_address(struct sockaddr_un *address, const char *path,
                         GError **error);
/* Each returns a descriptor, or -1. */
int vhfi_socket_connect(const struct sockaddr_un *address, int type);
int vhfi_socket_listen(const struct sockaddr_un *address, int type,
                       GError **error);

#endif
