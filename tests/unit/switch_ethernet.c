/* SPDX-License-Identifier: GPL-2.0-only */
/* The Ethernet that the switch carries beside InfiniBand. */
#include <net/ethernet.h>
#include <unistd.h>
#include "link/socket.h"
#include "rig.h"
#include "switch/ethernet.h"

#define STATIONS 3

typedef struct Frame {
    uint32_t length;
    struct ether_header header;
    uint8_t payload[9002];
} Frame;

static VhfiEthernet *ethernet;
static int stations[STATIONS];

static void serve(void)
{
    for (unsigned i = 0; i < STATIONS; i++) {
        vhfi_ethernet_serve(ethernet, -1, 0);
    }
}

static void ethernet_up(void)
{
    struct sockaddr_un address;

    vhfi_socket_address(&address, rig_path("ethernet"), NULL);
    ethernet = vhfi_ethernet_new(address.sun_path, NULL);
    for (unsigned i = 0; i < STATIONS; i++) {
        stations[i] = vhfi_socket_connect(&address, SOCK_STREAM);
    }
    serve();
}

static void ethernet_down(void)
{
    for (unsigned i = 0; i < STATIONS; i++) {
        close(stations[i]);
    }
    vhfi_ethernet_free(ethernet);
}

/* In two pieces, the first of which ends within the length. */
static void send_frame(uint8_t from, uint8_t to)
{
    const Frame frame = {
        .length = htobe32(sizeof(frame) - sizeof(frame.length)),
        .header.ether_dhost = { 2, to },
        .header.ether_shost = { 2, from },
    };

    g_assert_cmpint(write(stations[from], &frame, 2), ==, 2);
    serve();
    g_assert_cmpint(write(stations[from], (const char *)&frame + 2,
                          sizeof(frame) - 2), ==, sizeof(frame) - 2);
    serve();
}

static bool gets_frame(unsigned station)
{
    Frame frame;

    return read(stations[station], &frame, sizeof(frame)) == sizeof(frame);
}

TEST(ethernet, floods_until_it_knows_an_address)
{
    ethernet_up();
    send_frame(0, 1);
    g_assert_true(!gets_frame(0) && gets_frame(1) && gets_frame(2));
    send_frame(1, 0);
    g_assert_true(gets_frame(0) && !gets_frame(1) && !gets_frame(2));
    ethernet_down();
}

TEST(ethernet, station_that_stops_holds_up_no_other)
{
    ethernet_up();
    for (size_t i = 0; i < 2 * VHFI_ETHERNET_BACKLOG / sizeof(Frame); i++) {
        send_frame(0, 1);
        g_assert_true(gets_frame(1));
    }
    ethernet_down();
}

TEST(ethernet, impossible_length_disconnects_its_sender)
{
    uint32_t length = htobe32(VHFI_ETHERNET_MAX_FRAME + 1);

    ethernet_up();
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*impossible length*");
    g_assert_cmpint(write(stations[0], &length, sizeof(length)), >, 0);
    serve();
    g_test_assert_expected_messages();
    g_assert_cmpint(read(stations[0], &length, sizeof(length)), ==, 0);
    send_frame(1, 2);
    g_assert_true(gets_frame(2));
    ethernet_down();
}
