/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A cable of shared memory.  A Unix socket carries the greeting, then only
 * wake-ups; its closing is how each end learns that the other has gone.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include "link/cable.h"
#include "link/socket.h"
#include "link/warning.h"

#define RETRY_US            (50 * G_TIME_SPAN_MILLISECOND)
/* A listener waits this long for a new peer to send its greeting. */
#define GREETING_US         (5 * G_TIME_SPAN_SECOND)

typedef enum CableState {
    CABLE_OFF,
    CABLE_SEARCHING,
    CABLE_GREETING,
    CABLE_UP,
} CableState;

struct VhfiCable {
    CableState state;
    bool plugged;               /* set by the operator */
    bool enabled;               /* set by the adapter */
    struct sockaddr_un address;
    int listener;               /* -1 at the end that connects */
    int peer;
    struct vhfi_link_memory *memory;
    VhfiRing *tx;
    VhfiRing *rx;
    uint32_t link_changes;
    int64_t now;
    int64_t service_at;
    int64_t greeting_deadline;
    /* The connection is still pending, so poll() would return at once. */
    bool accept_failed;
    /* Why the link last failed.  Retries do not log the same warning again. */
    const char *last_warning;
    VhfiWarnings warnings;
};

typedef union FdMessage {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} FdMessage;

static void close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

static bool listens(const VhfiCable *cable)
{
    return cable->listener >= 0;
}

static void disconnect(VhfiCable *cable)
{
    if (cable->state == CABLE_UP) {
        cable->link_changes++;
    }
    *cable->tx = (VhfiRing) { 0 };
    *cable->rx = (VhfiRing) { 0 };
    if (cable->memory) {
        munmap(cable->memory, sizeof(*cable->memory));
        cable->memory = NULL;
    }
    close_fd(&cable->peer);
    cable->state = CABLE_SEARCHING;
}

static void reject(VhfiCable *cable, const char *why)
{
    if (why != cable->last_warning) {
        vhfi_warn(&cable->warnings, cable->now, "cable %s: %s",
                  cable->address.sun_path, why);
        cable->last_warning = why;
    }
    disconnect(cable);
}

/* Memory that could shrink would let the peer kill us with SIGBUS. */
static bool map_memory(VhfiCable *cable, int memfd)
{
    int seals = fcntl(memfd, F_GET_SEALS);
    struct stat st;
    void *memory;

    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memfd, &st) ||
        st.st_size != sizeof(*cable->memory)) {
        return false;
    }
    memory = mmap(NULL, sizeof(*cable->memory), PROT_READ | PROT_WRITE,
                  MAP_SHARED, memfd, 0);
    if (memory == MAP_FAILED) {
        return false;
    }
    cable->memory = memory;
    return true;
}

static int create_memory(VhfiCable *cable)
{
    int memfd = memfd_create("vhfi-cable", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (memfd < 0 || ftruncate(memfd, sizeof(*cable->memory)) ||
        fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
        !map_memory(cable, memfd)) {
        close_fd(&memfd);
    }
    return memfd;
}

static bool send_hello(int peer, int memfd)
{
    struct vhfi_link_hello hello = { VHFI_LINK_MAGIC, VHFI_LINK_VERSION };
    struct iovec iov = { &hello, sizeof(hello) };
    struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
    FdMessage control = { .space = { 0 } };

    if (memfd >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof(memfd));
        memcpy(CMSG_DATA(&control.header), &memfd, sizeof(memfd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return sendmsg(peer, &message, MSG_NOSIGNAL) == sizeof(hello);
}

/* Returns the length of the whole message, as recv() with MSG_TRUNC does. */
static ssize_t receive_hello(int peer, struct vhfi_link_hello *hello,
                             int *memfd)
{
    struct iovec iov = { hello, sizeof(*hello) };
    FdMessage control = { .space = { 0 } };
    struct msghdr message = {
        .msg_iov = &iov,
        .msg_iovlen = 1,
        .msg_control = &control,
        /* No room for a second descriptor, which the kernel then closes. */
        .msg_controllen = CMSG_LEN(sizeof(*memfd)),
    };
    ssize_t length = recvmsg(peer, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC);

    *memfd = -1;
    if (control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof(*memfd))) {
        memcpy(memfd, CMSG_DATA(&control.header), sizeof(*memfd));
    }
    return length;
}

static void service_searching(VhfiCable *cable)
{
    int memfd = -1;

    cable->peer = listens(cable) ?
                  accept4(cable->listener, NULL, NULL, VHFI_SOCKET_FLAGS) :
                  vhfi_socket_connect(&cable->address, SOCK_SEQPACKET);
    cable->accept_failed = listens(cable) && cable->peer < 0 && errno != EAGAIN;
    if (cable->accept_failed) {
        reject(cable, "no descriptor or memory is left to accept a peer");
    }
    if (cable->peer < 0) {
        return;
    }
    if (listens(cable)) {
        memfd = create_memory(cable);
        if (memfd < 0) {
            reject(cable, "cannot create the shared memory");
            return;
        }
    }
    if (send_hello(cable->peer, memfd)) {
        cable->state = CABLE_GREETING;
        /* The connecting end may wait in the backlog indefinitely. */
        cable->greeting_deadline = listens(cable) ? cable->now + GREETING_US
                                                  : VHFI_NEVER;
    } else {
        disconnect(cable);
    }
    close_fd(&memfd);
}

static void bring_up(VhfiCable *cable)
{
    struct vhfi_link_ring *from = &cable->memory->from_listener;
    struct vhfi_link_ring *to = &cable->memory->to_listener;

    vhfi_ring_init_producer(cable->tx, listens(cable) ? from : to);
    vhfi_ring_init_consumer(cable->rx, listens(cable) ? to : from);
    cable->state = CABLE_UP;
    cable->link_changes++;
    cable->last_warning = NULL;
}

static void service_greeting(VhfiCable *cable)
{
    struct vhfi_link_hello hello;
    int memfd;
    ssize_t length = receive_hello(cable->peer, &hello, &memfd);

    if (length < 0 && errno == EAGAIN) {
        if (cable->now >= cable->greeting_deadline) {
            reject(cable, "the peer sent no greeting");
        }
    } else if (length <= 0) {
        disconnect(cable);
    } else if (length != sizeof(hello) || hello.magic != VHFI_LINK_MAGIC) {
        reject(cable, "the peer is not a vhfi port");
    } else if (hello.version != VHFI_LINK_VERSION) {
        reject(cable, "the peer has another version of the cable");
    } else if (!listens(cable) && !map_memory(cable, memfd)) {
        reject(cable, "the peer's shared memory is not usable");
    } else {
        bring_up(cable);
    }
    close_fd(&memfd);
}

static void service_up(VhfiCable *cable)
{
    char wake_up;
    ssize_t length = recv(cable->peer, &wake_up, sizeof(wake_up), 0);

    if (length == 0 || (length < 0 && errno != EAGAIN)) {
        disconnect(cable);
    }
}

static bool is_broken(const VhfiCable *cable)
{
    return cable->tx->broken || cable->rx->broken;
}

void vhfi_cable_service(VhfiCable *cable, int64_t now)
{
    cable->now = now;
    if (is_broken(cable)) {
        reject(cable, "the peer published an impossible ring count");
    }
    if (now < cable->service_at) {
        return;
    }
    switch (cable->state) {
    case CABLE_OFF:
        break;
    case CABLE_SEARCHING:
        service_searching(cable);
        break;
    case CABLE_GREETING:
        service_greeting(cable);
        break;
    case CABLE_UP:
        service_up(cable);
        break;
    }
    cable->service_at = now + (cable->state == CABLE_SEARCHING ?
                               RETRY_US : VHFI_BUSY_CHECK_US);
}

void vhfi_cable_publish(VhfiCable *cable)
{
    bool wake_consumer = vhfi_ring_publish(cable->tx);
    bool wake_producer = vhfi_ring_publish(cable->rx);

    if (wake_consumer || wake_producer) {
        /* If this fails, the peer already has wake-ups pending, or has gone. */
        send(cable->peer, "", 1, MSG_NOSIGNAL);
    }
}

void vhfi_cable_prepare_wait(VhfiCable *cable, VhfiWait *wait)
{
    switch (cable->state) {
    case CABLE_OFF:
        break;
    case CABLE_SEARCHING:
        if (listens(cable) && !cable->accept_failed) {
            vhfi_wait_for_fd(wait, cable->listener);
        } else {
            vhfi_wait_until(wait, cable->service_at);
        }
        break;
    case CABLE_GREETING:
        vhfi_wait_for_fd(wait, cable->peer);
        vhfi_wait_until(wait, MAX(cable->greeting_deadline, cable->service_at));
        break;
    case CABLE_UP:
        vhfi_wait_for_fd(wait, cable->peer);
        vhfi_wait_until(wait, is_broken(cable) ? 0 : VHFI_NEVER);
        break;
    }
}

void vhfi_cable_finish_wait(VhfiCable *cable, const VhfiWait *wait)
{
    if (vhfi_wait_saw(wait, cable->peer) ||
        vhfi_wait_saw(wait, cable->listener)) {
        cable->service_at = 0;
    }
}

uint32_t vhfi_cable_link_changes(const VhfiCable *cable)
{
    return cable->link_changes;
}

bool vhfi_cable_is_plugged(const VhfiCable *cable)
{
    return cable->plugged;
}

static void restart(VhfiCable *cable)
{
    disconnect(cable);
    cable->state = cable->plugged && cable->enabled ? CABLE_SEARCHING
                                                    : CABLE_OFF;
    cable->service_at = 0;
}

void vhfi_cable_set_plugged(VhfiCable *cable, bool plugged)
{
    if (plugged != cable->plugged) {
        cable->plugged = plugged;
        restart(cable);
    }
}

bool vhfi_cable_set_enabled(VhfiCable *cable, bool enabled)
{
    if (enabled == cable->enabled) {
        return false;
    }
    cable->enabled = enabled;
    restart(cable);
    return true;
}

VhfiCable *vhfi_cable_new(const char *path, bool listen, VhfiRing *tx,
                          VhfiRing *rx, GError **error)
{
    g_autofree VhfiCable *cable = g_new(VhfiCable, 1);

    *cable = (VhfiCable) {
        .state = CABLE_SEARCHING,
        .plugged = true,
        .enabled = true,
        .listener = -1,
        .peer = -1,
        .tx = tx,
        .rx = rx,
    };
    if (!vhfi_socket_address(&cable->address, path, error)) {
        return NULL;
    }
    if (listen) {
        cable->listener = vhfi_socket_listen(&cable->address, SOCK_SEQPACKET,
                                             error);
        if (cable->listener < 0) {
            return NULL;
        }
    }
    return g_steal_pointer(&cable);
}

void vhfi_cable_free(VhfiCable *cable)
{
    disconnect(cable);
    if (listens(cable)) {
        unlink(cable->address.sun_path);
        close(cable->listener);
    }
    g_free(cable);
}
