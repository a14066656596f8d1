/* SPDX-License-Identifier: GPL-2.0 */
/* The device thread, and how other threads borrow the adapter from it. */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "qemu/rcu.h"
#include "vhfi.h"

static void *vhfi_thread(void *opaque)
{
    VhfiState *s = opaque;
    VhfiWait wait;

    rcu_register_thread();
    qemu_mutex_lock(&s->lock);
    while (!s->quit) {
        if (qatomic_read(&s->claimants)) {
            qemu_cond_wait(&s->released, &s->lock);
        } else if (!vhfi_adapter_work(s->adapter, &wait)) {
            qemu_mutex_unlock(&s->lock);
            vhfi_wait_sleep(&wait);
            qemu_mutex_lock(&s->lock);
            vhfi_adapter_finish_wait(s->adapter, &wait);
        }
    }
    qemu_mutex_unlock(&s->lock);
    rcu_unregister_thread();
    return NULL;
}

bool vhfi_claim(VhfiState *s)
{
    /* The device can be unplugged while the big lock is dropped. */
    object_ref(s);
    if (qemu_mutex_trylock(&s->lock)) {
        qatomic_inc(&s->claimants);
        qemu_mutex_unlock_iothread();
        qemu_mutex_lock(&s->lock);
        qemu_mutex_lock_iothread();
        qatomic_dec(&s->claimants);
    }
    if (!s->adapter || s->quit) {
        vhfi_release(s);
        return false;
    }
    return true;
}

void vhfi_release(VhfiState *s)
{
    if (s->adapter) {
        vhfi_adapter_wake(s->adapter);
    }
    qemu_cond_signal(&s->released);
    qemu_mutex_unlock(&s->lock);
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
    if (vhfi_claim(s)) {
        s->quit = true;
        vhfi_release(s);
        /* The thread does no more work, so it cannot want the big lock. */
        qemu_thread_join(&s->thread);
    }
}
