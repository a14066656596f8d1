/* SPDX-License-Identifier: GPL-2.0-only */
/* Connections, greetings and shared memory, good and bad. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include "input.h"
#include "link/socket.h"
#include "peer.h"

#define MAX_FDS 3
/* Longer than a port waits between tries. */
#define TURN    (100 * MS)

Peer peer;
static struct sockaddr_un socket_address;
static int listener = -1;
static int connection = -1;
static bool has_spoken;
static struct vhfi_link_memory *shared;

static void close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

VhfiPortConfig peer_open(bool listen)
{
    g_autofree char *path = g_strdup_printf("%s/vhfi-fuzz-%d.sock",
                                            g_get_tmp_dir(), getpid());
    GError *error = NULL;

    if (vhfi_socket_address(&socket_address, path, &error) && listen) {
        listener = vhfi_socket_listen(&socket_address, SOCK_SEQPACKET, &error);
    }
    g_assert_no_error(error);
    return (VhfiPortConfig) {
        .cable = socket_address.sun_path,
        .listen = !listen,
    };
}

void peer_close(void)
{
    peer_hang_up();
    close_fd(&listener);
    unlink(socket_address.sun_path);
}

void peer_hang_up(void)
{
    close_fd(&connection);
    if (shared) {
        munmap(g_steal_pointer(&shared), sizeof(*shared));
    }
    has_spoken = false;
    peer = (Peer) { 0 };
}

static void map_memory(int memfd)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                  memfd, 0);
    g_assert_true(shared != MAP_FAILED);
    peer.tx = listener >= 0 ? &shared->from_listener : &shared->to_listener;
    peer.rx = listener >= 0 ? &shared->to_listener : &shared->from_listener;
}

static void receive_memory(void)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {
        .msg_control = control,
        .msg_controllen = sizeof(control),
    };
    int memfd;

    if (recvmsg(connection, &message, 0) < 0) {
        close_fd(&connection);
        return;
    }
    memcpy(&memfd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(memfd));
    g_assert_cmpint(ftruncate(memfd, 0), ==, -1);
    map_memory(memfd);
    close(memfd);
}

/* Earlier callers that have given up may stand before the live one. */
static void accept_latest(void)
{
    int fd;

    while ((fd = accept4(listener, NULL, NULL, VHFI_SOCKET_FLAGS)) >= 0) {
        close_fd(&connection);
        connection = fd;
    }
}

void peer_connect(void)
{
    /* Callers that have given up may fill the backlog and keep the port out. */
    if (listener >= 0) {
        accept_latest();
    }
    peer_hang_up();
    /* The port may have a greeting to read before it sees the hang-up. */
    for (unsigned i = 0; i < 4; i++) {
        advance(TURN);
    }
    if (listener >= 0) {
        accept_latest();
    } else if (vhfi_port_is_plugged(a->port)) {
        connection = vhfi_socket_connect(&socket_address, SOCK_SEQPACKET);
        advance(TURN);
        receive_memory();
    }
}

/* Returns whether it is fit for a cable. */
static bool create_memory(int *memfd)
{
    off_t size = near(sizeof(*shared)) % (4 * sizeof(*shared));
    int seals = one_in(8) ? pick(2 * F_SEAL_WRITE) : F_SEAL_SHRINK;

    *memfd = memfd_create("peer", MFD_ALLOW_SEALING);
    g_assert_no_errno(ftruncate(*memfd, size));
    g_assert_no_errno(fcntl(*memfd, F_ADD_SEALS, seals));
    return size == sizeof(*shared) &&
           (seals & (F_SEAL_SHRINK | F_SEAL_WRITE)) == F_SEAL_SHRINK;
}

static void send_message(void *bytes, size_t length, int fd, unsigned copies)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_FDS * sizeof(fd))] = {};
    struct cmsghdr *header = (void *)control;
    const struct msghdr message = {
        .msg_iov = &(struct iovec) { bytes, length },
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = copies ? CMSG_SPACE(copies * sizeof(fd)) : 0,
    };

    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(copies * sizeof(fd));
    for (unsigned i = 0; i < copies; i++) {
        memcpy(CMSG_DATA(header) + i * sizeof(fd), &fd, sizeof(fd));
    }
    /* It fails if the port has hung up. */
    sendmsg(connection, &message, MSG_NOSIGNAL);
}

void peer_greet(void)
{
    const struct vhfi_link_hello good = { VHFI_LINK_MAGIC, VHFI_LINK_VERSION };
    struct vhfi_link_hello hello[2] = { good };
    size_t length = near(sizeof(good)) % sizeof(hello);
    unsigned copies = one_in(8) ? pick(MAX_FDS + 1) : listener >= 0;
    bool sends_socket = one_in(16);
    int memfd;
    bool has_memory = create_memory(&memfd) && copies && !sends_socket;

    damage(hello, sizeof(good));
    if (connection >= 0) {
        send_message(hello, length, sends_socket ? connection : memfd, copies);
        if (!has_spoken && length == sizeof(good) &&
            !memcmp(hello, &good, length) && (has_memory || listener < 0)) {
            peer.greeted_well = true;
            if (!shared) {
                map_memory(memfd);
            }
        }
        has_spoken = true;
    }
    close(memfd);
    advance(TURN);
}
