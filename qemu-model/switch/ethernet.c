/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * On the socket each frame follows its length, in 32 big-endian bits.  Nothing
 * pushes back, so a station that has stopped holds up no other.
 */
#include <errno.h>
#include <net/ethernet.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include "link/socket.h"
#include "switch/ethernet.h"

#define PREFIX_SIZE ((int)sizeof(uint32_t))

typedef struct Station {
    int fd;
    /* The source of its latest frame.  Any other address is flooded. */
    uint8_t address[ETHER_ADDR_LEN];
    GByteArray *backlog;
    bool overflowed;
    size_t received;
    uint8_t input[4 * VHFI_ETHERNET_MAX_FRAME];
} Station;

struct VhfiEthernet {
    struct sockaddr_un address;
    int listener;
    GPtrArray *stations;
};

/*
 * The bytes that the first frame of a stream takes, with the length before it:
 * 0 if it is not all there, and -1 if its length is impossible.
 */
static int frame_size(const uint8_t *stream, size_t length)
{
    uint32_t size;

    if (length < PREFIX_SIZE) {
        return 0;
    }
    memcpy(&size, stream, sizeof(size));
    size = GUINT32_FROM_BE(size);
    if (size < ETHER_HDR_LEN || size > VHFI_ETHERNET_MAX_FRAME) {
        return -1;
    }
    return length - PREFIX_SIZE < size ? 0 : PREFIX_SIZE + size;
}

static void station_free(void *opaque)
{
    Station *station = opaque;

    close(station->fd);
    g_byte_array_unref(station->backlog);
    g_free(station);
}

static void accept_station(VhfiEthernet *ethernet)
{
    int fd = accept4(ethernet->listener, NULL, NULL, VHFI_SOCKET_FLAGS);
    Station *station;

    if (fd < 0) {
        return;
    }
    if (ethernet->stations->len == VHFI_ETHERNET_STATIONS) {
        g_warning("the Ethernet takes only %u stations",
                  VHFI_ETHERNET_STATIONS);
        close(fd);
        return;
    }
    station = g_new0(Station, 1);
    station->fd = fd;
    station->backlog = g_byte_array_new();
    g_ptr_array_add(ethernet->stations, station);
}

static Station *owner_of(const VhfiEthernet *ethernet, const uint8_t *address)
{
    bool is_group = address[0] & 1;

    for (unsigned i = 0; i < ethernet->stations->len && !is_group; i++) {
        Station *station = ethernet->stations->pdata[i];

        if (!memcmp(station->address, address, ETHER_ADDR_LEN)) {
            return station;
        }
    }
    return NULL;
}

static void enqueue(Station *to, const uint8_t *record, size_t size)
{
    if (to->backlog->len + size <= VHFI_ETHERNET_BACKLOG) {
        g_byte_array_append(to->backlog, record, size);
    } else if (!to->overflowed) {
        g_message("an Ethernet station is behind, and loses frames");
        to->overflowed = true;
    }
}

static void forward(VhfiEthernet *ethernet, Station *from,
                    const uint8_t *record, size_t size)
{
    const struct ether_header *header = (const void *)(record + PREFIX_SIZE);
    Station *owner = owner_of(ethernet, header->ether_dhost);

    memcpy(from->address, header->ether_shost, ETHER_ADDR_LEN);
    for (unsigned i = 0; i < ethernet->stations->len; i++) {
        Station *to = ethernet->stations->pdata[i];

        if (to != from && (!owner || to == owner)) {
            enqueue(to, record, size);
        }
    }
}

/* Returns false if the station has gone, or must go. */
static bool receive(VhfiEthernet *ethernet, Station *from)
{
    ssize_t length = recv(from->fd, from->input + from->received,
                          sizeof(from->input) - from->received, 0);
    const uint8_t *next = from->input;
    int size;

    if (length <= 0) {
        return length < 0 && errno == EAGAIN;
    }
    from->received += length;
    while ((size = frame_size(next, from->received)) > 0) {
        forward(ethernet, from, next, size);
        next += size;
        from->received -= size;
    }
    memmove(from->input, next, from->received);
    if (size < 0) {
        g_warning("an Ethernet station sent a frame of impossible length");
    }
    return size == 0;
}

static void transmit(Station *to)
{
    ssize_t length = send(to->fd, to->backlog->data, to->backlog->len,
                          MSG_NOSIGNAL);

    if (length > 0) {
        g_byte_array_remove_range(to->backlog, 0, length);
    } else if (errno != EAGAIN) {
        g_byte_array_set_size(to->backlog, 0);
    }
}

void vhfi_ethernet_serve(VhfiEthernet *ethernet, int stop_fd, int timeout_ms)
{
    GPtrArray *stations = ethernet->stations;
    struct pollfd fds[VHFI_ETHERNET_STATIONS + 2];
    unsigned count = stations->len;

    for (unsigned i = 0; i < count; i++) {
        Station *station = stations->pdata[i];

        fds[i] = (struct pollfd) {
            .fd = station->fd,
            .events = POLLIN | (station->backlog->len ? POLLOUT : 0),
        };
    }
    fds[count] = (struct pollfd) { .fd = ethernet->listener, .events = POLLIN };
    fds[count + 1] = (struct pollfd) { .fd = stop_fd, .events = POLLIN };
    poll(fds, count + 2, timeout_ms);

    /* Backwards, since a removal moves those that follow. */
    for (unsigned i = count; i--;) {
        if (fds[i].revents & POLLOUT) {
            transmit(stations->pdata[i]);
        }
        if ((fds[i].revents & ~POLLOUT) &&
            !receive(ethernet, stations->pdata[i])) {
            g_ptr_array_remove_index(stations, i);
        }
    }
    if (fds[count].revents) {
        accept_station(ethernet);
    }
}

VhfiEthernet *vhfi_ethernet_new(const char *path, GError **error)
{
    g_autofree VhfiEthernet *ethernet = g_new0(VhfiEthernet, 1);

    if (!vhfi_socket_address(&ethernet->address, path, error)) {
        return NULL;
    }
    ethernet->listener = vhfi_socket_listen(&ethernet->address, SOCK_STREAM,
                                            error);
    if (ethernet->listener < 0) {
        return NULL;
    }
    ethernet->stations = g_ptr_array_new_with_free_func(station_free);
    return g_steal_pointer(&ethernet);
}

void vhfi_ethernet_free(VhfiEthernet *ethernet)
{
    g_ptr_array_unref(ethernet->stations);
    unlink(ethernet->address.sun_path);
    close(ethernet->listener);
    g_free(ethernet);
}
