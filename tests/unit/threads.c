/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sleeping and waking, with a real thread for each adapter.  A lost wake-up
 * shows as a wait that never ends.
 */
#include <vhfi/link.h>
#include "rig.h"

#define PATIENCE_US (20 * G_TIME_SPAN_SECOND)

static _Atomic bool quit;
static _Atomic unsigned sleeps;
static GThread *threads[2];

static void *own_adapter(void *adapter)
{
    VhfiWait wait;

    for (;;) {
        if (vhfi_adapter_work(adapter, &wait)) {
            continue;
        }
        if (quit) {
            return NULL;
        }
        sleeps++;
        vhfi_wait_sleep(&wait);
        vhfi_adapter_finish_wait(adapter, &wait);
    }
}

static void start_threads(void)
{
    quit = false;
    threads[0] = g_thread_new("a", own_adapter, a->adapter);
    threads[1] = g_thread_new("b", own_adapter, b->adapter);
}

static void stop_threads(void)
{
    quit = true;
    vhfi_adapter_wake(a->adapter);
    vhfi_adapter_wake(b->adapter);
    g_thread_join(threads[0]);
    g_thread_join(threads[1]);
}

static void wait_for_interrupt(Node *node)
{
    int64_t deadline = g_get_monotonic_time() + PATIENCE_US;
    unsigned before = node->interrupts;

    acknowledge(node, VHFI_REG_ARM);
    while (node->interrupts == before) {
        g_assert_cmpint(g_get_monotonic_time(), <, deadline);
        g_usleep(1);
    }
    node->send_consumed = status(node).send_retired;
}

static uint32_t wait_for_packet(Node *node)
{
    const struct vhfi_recv_entry *entry;

    while (!(entry = take(node))) {
        wait_for_interrupt(node);
    }
    return entry_psn(entry);
}

TEST(threads, ping_pong)
{
    start_threads();
    for (unsigned psn = 0; psn < 2000; psn++) {
        Node *from = psn % 2 ? a : b;
        Node *to = psn % 2 ? b : a;

        post(from, plain_send(from, to->lid, psn, 0));
        g_assert_cmpuint(wait_for_packet(to), ==, psn);
    }
    stop_threads();
    g_assert_cmpuint(sleeps, >, 0);
}

TEST(threads, stream_through_full_rings)
{
    const unsigned packets = VHFI_MAX_DESC_BYTES / MTU;

    start_threads();
    post(a, plain_send(a, b->lid, 0, packets * MTU));
    for (unsigned psn = 0; psn < packets; psn++) {
        g_assert_cmpuint(wait_for_packet(b), ==, psn);
    }
    stop_threads();
}

TEST(threads, timers_end_a_sleep)
{
    vhfi_port_add_faults(b->port, "delay,ms=5", NULL);
    start_threads();
    post(a, plain_send(a, b->lid, 7, 0));
    wait_for_interrupt(a);
    g_assert_cmpuint(wait_for_packet(b), ==, 7);
    stop_threads();
}

TEST(threads, idle_adapter_sets_no_timer)
{
    VhfiWait wait;

    send_packets(0, 1);
    g_assert_false(vhfi_adapter_work(b->adapter, &wait));
    g_assert_cmpint(wait.deadline, ==, VHFI_NEVER);

    /* Nor does a driver that has caught up wake it. */
    g_assert_nonnull(take(b));
    acknowledge(b, VHFI_REG_ARM);
    g_assert_cmpint(poll(wait.fds, wait.num_fds, 0), ==, 0);
    post(b, plain_send(b, a->lid, 0, 0));
    g_assert_cmpint(poll(wait.fds, wait.num_fds, 0), ==, 1);
}

TEST(threads, room_wakes_a_blocked_sender)
{
    VhfiWait wait;

    send_packets(0, 2 * VHFI_LINK_FRAMES);
    /* The rig's clock is not the real one, so start the lifetime afresh. */
    vhfi_port_restart_lifetimes(a->port);
    g_assert_false(vhfi_adapter_work(a->adapter, &wait));
    g_assert_cmpint(poll(wait.fds, wait.num_fds, 0), ==, 0);
    g_assert_nonnull(take(b));
    g_assert_true(vhfi_adapter_step(b->adapter, 0));
    g_assert_cmpint(poll(wait.fds, wait.num_fds, 0), ==, 1);
}
