/* SPDX-License-Identifier: GPL-2.0-only */
/* Opening Unix sockets. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include "link/error.h"
#include "link/socket.h"

/* Every node of a lab may connect at once. */
#define LISTEN_BACKLOG 64

bool vhfi_socket_address(struct sockaddr_un *address, const char *path,
                         GError **error)
{
    const size_t room = sizeof(address->sun_path);

    *address = (struct sockaddr_un) { .sun_family = AF_UNIX };
    if (!*path || g_strlcpy(address->sun_path, path, room) >= room) {
        vhfi_set_error(error, "socket path '%s' must have 1 to %zu bytes", path,
                       room - 1);
        return false;
    }
    return true;
}

int vhfi_socket_connect(const struct sockaddr_un *address, int type)
{
    int fd = socket(AF_UNIX, type | VHFI_SOCKET_FLAGS, 0);

    if (fd >= 0 &&
        connect(fd, (const struct sockaddr *)address, sizeof(*address))) {
        int cause = errno;

        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

/* A listener that was killed leaves its socket's name behind. */
static void remove_stale_socket(const struct sockaddr_un *address, int type)
{
    struct stat st;
    int fd;

    if (lstat(address->sun_path, &st) || !S_ISSOCK(st.st_mode)) {
        return;
    }
    fd = vhfi_socket_connect(address, type);
    if (fd >= 0) {
        close(fd);
    } else if (errno == ECONNREFUSED) {
        unlink(address->sun_path);
    }
}

int vhfi_socket_listen(const struct sockaddr_un *address, int type,
                       GError **error)
{
    int fd;

    remove_stale_socket(address, type);
    fd = socket(AF_UNIX, type | VHFI_SOCKET_FLAGS, 0);
    /* The name takes the socket's mode, so it is never open to other users. */
    if (fd >= 0 && !fchmod(fd, S_IRUSR | S_IWUSR) &&
        !bind(fd, (const struct sockaddr *)address, sizeof(*address)) &&
        !listen(fd, LISTEN_BACKLOG)) {
        return fd;
    }
    vhfi_set_error(error, "cannot listen on %s: %s", address->sun_path,
                   g_strerror(errno));
    if (fd >= 0) {
        close(fd);
    }
    return -1;
}
