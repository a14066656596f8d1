/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The device thread, the lock through which other threads use the adapter, and
 * virtual CPUs that stand in for the thread.
 */
#include "qemu/osdep.h"
#include "hw/core/cpu.h"
#include "qemu/main-loop.h"
#include "qemu/rcu.h"
#include "vhfi.h"

/* How long to look for more work before sleeping: about one round trip. */
#define POLL_US             100
/*
 * A yield that takes this long gave the CPU to a thread that keeps it, such as
 * a spinning virtual CPU.  Waking from a sleep would preempt that thread, so
 * polling is paused for a while.
 */
#define SLOW_YIELD_US       500
#define PAUSE_PER_SLOW_US   10
/* A busy poll returns to the guest by then, even if packets keep coming. */
#define LONGEST_BUSY_POLL_US 200

typedef struct Poll {
    int64_t until;
    int64_t paused_until;
} Poll;

/* Do not poll during a stream: sleeping lets larger batches build up. */
static void extend_poll(VhfiState *s, Poll *poll)
{
    int64_t now = g_get_monotonic_time();
    bool helps = now >= poll->paused_until &&
                 !vhfi_adapter_is_streaming(s->adapter);

    poll->until = helps ? now + POLL_US : 0;
}

static void yield_cpu(Poll *poll)
{
    int64_t before = g_get_monotonic_time();
    int64_t now;

    g_thread_yield();
    now = g_get_monotonic_time();
    if (now - before > SLOW_YIELD_US) {
        poll->paused_until = now + MIN((now - before) * PAUSE_PER_SLOW_US,
                                       G_USEC_PER_SEC);
    }
    if (now >= poll->until) {
        poll->until = 0;
    }
}

static void work_or_wait(VhfiState *s, Poll *poll)
{
    VhfiWait wait;
    bool worked;

    worked = poll->until ? vhfi_adapter_step(s->adapter, g_get_monotonic_time())
                         : vhfi_adapter_work(s->adapter, &wait);
    vhfi_dma_drop_caches(&s->thread_dma);
    if (worked) {
        extend_poll(s, poll);
    } else if (poll->until) {
        qemu_mutex_unlock(&s->lock);
        yield_cpu(poll);
        qemu_mutex_lock(&s->lock);
    } else {
        s->wait = &wait;
        qemu_mutex_unlock(&s->lock);
        vhfi_wait_sleep(&wait);
        qemu_mutex_lock(&s->lock);
        s->wait = NULL;
        vhfi_adapter_finish_wait(s->adapter, &wait);
    }
}

static void *vhfi_thread(void *opaque)
{
    VhfiState *s = opaque;
    Poll poll = { 0 };

    rcu_register_thread();
    qemu_mutex_lock(&s->lock);
    while (!s->quit) {
        if (qatomic_read(&s->waiters)) {
            qemu_cond_wait(&s->released, &s->lock);
        } else {
            work_or_wait(s, &poll);
        }
    }
    qemu_mutex_unlock(&s->lock);
    rcu_unregister_thread();
    return NULL;
}

bool vhfi_lock(VhfiState *s)
{
    /* The device can be unplugged while the big lock is dropped. */
    object_ref(s);
    if (qemu_mutex_trylock(&s->lock)) {
        qatomic_inc(&s->waiters);
        bql_unlock();
        qemu_mutex_lock(&s->lock);
        bql_lock();
        qatomic_dec(&s->waiters);
    }
    if (!s->adapter || s->quit) {
        vhfi_unlock(s);
        return false;
    }
    return true;
}

void vhfi_unlock(VhfiState *s)
{
    if (s->adapter) {
        vhfi_adapter_wake(s->adapter);
    }
    qemu_cond_signal(&s->released);
    qemu_mutex_unlock(&s->lock);
    object_unref(s);
}

bool vhfi_take_over(VhfiState *s)
{
    static const VhfiWait nothing;

    if (qatomic_read(&s->waiters) || qemu_mutex_trylock(&s->lock)) {
        return false;
    }
    if (!s->adapter || s->quit) {
        qemu_mutex_unlock(&s->lock);
        return false;
    }
    /* From here on neither the guest nor the peer wakes the device thread. */
    vhfi_adapter_finish_wait(s->adapter, &nothing);
    return true;
}

/* Works until the guest has something to do, or nothing comes for a while. */
static void busy_poll(VhfiState *s, int64_t poll_us)
{
    int64_t now = g_get_monotonic_time();
    int64_t idle_at = now + poll_us;
    int64_t end = now + LONGEST_BUSY_POLL_US;
    bool worked;

    s->interrupted = false;
    do {
        worked = vhfi_adapter_step(s->adapter, now);
        vhfi_dma_drop_caches(&s->thread_dma);
        now = g_get_monotonic_time();
    } while (poll_us && now < (worked ? end : idle_at) && !s->interrupted &&
             !qatomic_read(&current_cpu->interrupt_request));
}

void vhfi_hand_back(VhfiState *s, int64_t poll_us)
{
    /* A new link's socket may have the old one's number. */
    uint32_t link_changes = vhfi_port_link_changes(s->port);
    VhfiWait wait;

    /* The device can be unplugged while the big lock is dropped. */
    object_ref(s);
    bql_unlock();
    busy_poll(s, poll_us);
    /* This asks for wake-ups again, and the thread's sleep must fit them. */
    if (s->wait && (vhfi_adapter_work(s->adapter, &wait) ||
                    !vhfi_wait_covers(s->wait, &wait) ||
                    link_changes != vhfi_port_link_changes(s->port))) {
        vhfi_adapter_end_sleep(s->adapter);
    }
    vhfi_dma_drop_caches(&s->thread_dma);
    qemu_mutex_unlock(&s->lock);
    bql_lock();
    object_unref(s);
}

void vhfi_thread_start(VhfiState *s)
{
    s->quit = false;
    qemu_thread_create(&s->thread, TYPE_VHFI, vhfi_thread, s,
                       QEMU_THREAD_JOINABLE);
}

void vhfi_thread_stop(VhfiState *s)
{
    if (vhfi_lock(s)) {
        s->quit = true;
        vhfi_unlock(s);
        /* The thread needs @lock, whose holder may want the big lock. */
        bql_unlock();
        qemu_thread_join(&s->thread);
        bql_lock();
    }
}
