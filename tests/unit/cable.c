/* SPDX-License-Identifier: GPL-2.0-only */
/* Pulling and plugging, and a peer that breaks the rules. */
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include "link/cable.h"
#include "link/warning.h"
#include "rig.h"

static VhfiRing raw_tx, raw_rx;

static void pull_and_plug(Node *node, unsigned changes_after)
{
    vhfi_port_set_plugged(node->port, false, NULL);
    g_assert_false(vhfi_port_is_plugged(node->port));
    wait_for_link(a, false);
    wait_for_link(b, false);
    for (unsigned i = 0; i < 10; i++) {
        advance(G_TIME_SPAN_SECOND);
    }
    send_packets(1, 1);
    vhfi_port_set_plugged(node->port, true, NULL);
    wait_for_link(a, true);
    wait_for_link(b, true);
    send_packets(2, 1);
    assert_arrivals(b, "2");
    g_assert_cmpuint(status(a).link_changes, ==, changes_after);
    g_assert_cmpuint(status(b).link_changes, ==, changes_after);
}

TEST(cable, either_end_can_be_pulled)
{
    pull_and_plug(a, 3);
    pull_and_plug(b, 5);
    assert_counter(a, drop_link_down, 2);
}

TEST(cable, pull_frees_a_blocked_sender)
{
    send_packets(0, 2 * VHFI_LINK_FRAMES);
    vhfi_port_set_plugged(b->port, false, NULL);
    wait_for_link(a, false);
    g_assert_cmpuint(status(a).send_retired, ==, 1);
}

TEST(cable, peer_sees_every_16_packets_within_a_batch)
{
    const unsigned outputs = vhfi_port_route(a->port, b->lid), length = 64;

    for (unsigned sent = 1; sent <= 40; sent++) {
        memset(vhfi_port_reserve(a->port, outputs), 0, length);
        vhfi_port_commit(a->port, length);
        vhfi_adapter_step(b->adapter, g_get_monotonic_time());
        assert_counter(b, rx_packets, sent - sent % 16);
    }
    vhfi_port_flush(a->port);
    run_until_idle();
    assert_counter(b, rx_packets, 40);
}

TEST(cable, listener_comes_back)
{
    node_close(a);
    wait_for_link(b, false);
    node_open(a, &(VhfiPortConfig) { .cable = rig_path("cable"),
                                    .listen = true });
    wait_for_link(a, true);
    wait_for_link(b, true);
    send_packets(1, 1);
    assert_arrivals(b, "1");
}

static struct sockaddr_un address_of(const char *name)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    g_strlcpy(address.sun_path, rig_path(name), sizeof(address.sun_path));
    return address;
}

static int bound_socket(const char *name)
{
    struct sockaddr_un address = address_of(name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    g_assert_no_errno(bind(fd, (void *)&address, sizeof(address)));
    return fd;
}

TEST(cable, socket_names)
{
    g_autofree char *too_long = g_strnfill(200, 'x');
    VhfiPortConfig config = { .cable = rig_path("cable"), .listen = true };
    GError *error = NULL;
    struct stat st;

    g_assert_no_errno(stat(config.cable, &st));
    g_assert_cmphex(st.st_mode & 0077, ==, 0);
    g_assert_null(vhfi_port_new(&config, &error));
    assert_refused(&error, "cannot listen");
    config.cable = too_long;
    g_assert_null(vhfi_port_new(&config, &error));
    assert_refused(&error, "107 bytes");

    config.cable = rig_path("file");
    g_file_set_contents(config.cable, "keep", -1, NULL);
    g_assert_null(vhfi_port_new(&config, &error));
    assert_refused(&error, "cannot listen");

    close(bound_socket("stale"));
    config.cable = rig_path("stale");
    node_close(a);
    node_open(a, &config);
}

static void expect_rejection(const char *why)
{
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, why);
    for (unsigned i = 0; i < 10; i++) {
        advance(G_TIME_SPAN_SECOND);
    }
    g_test_assert_expected_messages();
}

static void plug_b(bool plugged)
{
    vhfi_port_set_plugged(b->port, plugged, NULL);
    wait_for_link(a, plugged);
}

static int call_listener(void)
{
    struct sockaddr_un address = address_of("cable");
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    g_assert_no_errno(connect(fd, (void *)&address, sizeof(address)));
    return fd;
}

static void greet_listener(const void *hello, size_t length, const char *why)
{
    int fd = call_listener();

    if (length) {
        g_assert_no_errno(send(fd, hello, length, 0));
    }
    expect_rejection(why);
    close(fd);
}

TEST(cable, bad_greetings)
{
    struct vhfi_link_hello future = { VHFI_LINK_MAGIC, VHFI_LINK_VERSION + 1 };

    plug_b(false);
    greet_listener(&future, sizeof(future), "*another version*");
    greet_listener("GET / HTTP", 10, "*not a vhfi port*");
    greet_listener(NULL, 0, "*no greeting*");
    plug_b(true);
    g_assert_cmpuint(status(a).link_changes, ==, 3);
}

TEST(cable, listener_without_descriptors_sleeps)
{
    struct rlimit usual;
    VhfiWait wait;
    int fd;

    plug_b(false);
    fd = call_listener();
    g_assert_no_errno(getrlimit(RLIMIT_NOFILE, &usual));
    setrlimit(RLIMIT_NOFILE, &(struct rlimit) { 0, usual.rlim_max });
    expect_rejection("*no descriptor*");
    setrlimit(RLIMIT_NOFILE, &usual);

    vhfi_wait_init(&wait);
    vhfi_port_prepare_wait(a->port, &wait);
    g_assert_cmpint(poll(wait.fds, wait.num_fds, 0), ==, 0);
    g_assert_cmpint(wait.deadline, !=, VHFI_NEVER);
    close(fd);
    plug_b(true);
}

TEST(cable, listener_without_memory)
{
    struct vhfi_link_hello hello = { VHFI_LINK_MAGIC, VHFI_LINK_VERSION };
    int listener = bound_socket("fake");
    int peer;

    g_assert_no_errno(listen(listener, 1));
    node_close(b);
    node_open(b, &(VhfiPortConfig) { .cable = rig_path("fake") });
    peer = accept(listener, NULL, NULL);
    g_assert_no_errno(send(peer, &hello, sizeof(hello), 0));
    expect_rejection("*memory is not usable*");
    g_assert_cmpuint(status(b).link_changes, ==, 0);
    close(peer);
    close(listener);
}

/* Takes B's place, with direct access to the rings. */
static VhfiCable *connect_raw(void)
{
    VhfiCable *cable = vhfi_cable_new(rig_path("cable"), false, &raw_tx,
                                      &raw_rx, NULL);

    plug_b(false);
    vhfi_cable_service(cable, 0);
    wait_for_link(a, true);
    vhfi_cable_service(cable, G_TIME_SPAN_SECOND);
    g_assert_nonnull(raw_tx.frames);
    return cable;
}

static void send_raw(VhfiCable *cable, const VhfiHeader *header,
                     uint32_t length)
{
    struct vhfi_link_frame *frame = vhfi_ring_peek(&raw_tx);

    memcpy(frame->packet, header, sizeof(*header));
    frame->length = length;
    vhfi_ring_advance(&raw_tx);
    vhfi_cable_publish(cable);
    run_until_idle();
}

TEST(cable, bad_frames_are_counted)
{
    const uint32_t lengths[] = { 0, 7, 23, 25, 28, VHFI_MAX_PACKET + 1, -1 };
    struct vhfi_desc desc = plain_send(b, a->lid, 5, 0);
    VhfiHeader *header = header_of(&desc);
    VhfiCable *cable = connect_raw();

    header->lrh.words = htobe16(6);
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*frame of 4197 bytes*");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*of 4294967295 bytes*");
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        send_raw(cable, header, lengths[i]);
    }
    g_test_assert_expected_messages();
    send_raw(cable, header, 24);
    header->lrh.flags = htobe16(VHFI_LRH_NEXT_GRH);
    send_raw(cable, header, 24);
    header->lrh.flags = 0;
    send_raw(cable, header, 24);
    assert_counter(a, drop_malformed, G_N_ELEMENTS(lengths) + 2);
    assert_arrivals(a, "5");
    vhfi_cable_free(cable);
}

/* A warning that is not expected fails a test. */
TEST(cable, warnings_are_bounded)
{
    const VhfiHeader header = { 0 };
    VhfiCable *cable = connect_raw();

    for (unsigned i = 0; i < VHFI_WARNING_BURST; i++) {
        g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*the most is 4196");
    }
    for (unsigned i = 0; i < VHFI_WARNING_BURST + 500; i++) {
        send_raw(cable, &header, UINT32_MAX);
    }
    advance(VHFI_WARNING_INTERVAL_US);
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*and 500 earlier*");
    send_raw(cable, &header, UINT32_MAX);
    send_raw(cable, &header, UINT32_MAX);
    g_test_assert_expected_messages();
    assert_counter(a, drop_malformed, VHFI_WARNING_BURST + 502);
    vhfi_cable_free(cable);
}

TEST(cable, impossible_producer_count)
{
    VhfiCable *cable = connect_raw();

    raw_tx.ours->count = VHFI_LINK_FRAMES + 1;
    expect_rejection("*impossible ring count*");
    wait_for_link(a, false);
    assert_counter(a, rx_packets, 0);
    vhfi_cable_free(cable);
}

/* A switch looks past a frame that waits, and so reads the count again. */
TEST(cable, count_cannot_go_back)
{
    static struct vhfi_link_ring shared;
    VhfiRing ring;

    vhfi_ring_init_consumer(&ring, &shared);
    shared.producer.count = 1;
    g_assert_nonnull(vhfi_ring_peek(&ring));
    shared.producer.count = 0;
    g_assert_null(vhfi_ring_peek_past(&ring, 1));
    vhfi_ring_advance(&ring);
    g_assert_null(vhfi_ring_peek(&ring));
    g_assert_true(ring.broken);
}

TEST(cable, impossible_consumer_count)
{
    VhfiCable *cable = connect_raw();

    raw_rx.ours->count = 1;
    post(a, plain_send(a, b->lid, 0, 0));
    expect_rejection("*impossible ring count*");
    wait_for_link(a, false);
    g_assert_cmpuint(status(a).send_retired, ==, 1);
    vhfi_cable_free(cable);
}
