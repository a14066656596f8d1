# SPDX-License-Identifier: GPL-2.0
"""Waiting for flows and slots, and giving them back."""

import pytest

from harness.host import NOTHING_IN_USE
from harness.tid_exhaustion import HOLDERS, SMALL, exhaust
from harness.verbs import MTU
from harness.work import read, send


@pytest.mark.parametrize("resource", HOLDERS)
def test_waiters_proceed_in_order_of_arrival(rig, resource):
    holders, waiters = exhaust(rig, resource, 4)
    waiters = [waiters[index] for index in (2, 0, 3, 1)]
    for a in waiters:
        a.post(read(SMALL))
    rig.barrier()
    assert rig.node1.tid_usage()[f"{resource}_waiters"] == 4
    assert rig.node1.counter(f"tid_{resource}_waits") == 4
    assert not any(a.wire() for a in waiters)
    rig.release(rig.node1)
    for a in holders + waiters:
        a.finish()
    requests = rig.in_order(*(a.packets() for a in waiters))
    assert [p.qpn for p in requests] == [a.peer.qpn for a in waiters]
    assert rig.node1.tid_usage() == NOTHING_IN_USE


def test_waiting_qp_still_responds_and_runs_no_timer(rig):
    holders, _ = exhaust(rig, "slot", 0)
    a, b = rig.pair(timeout=1, retry_cnt=0, responder=dict(timeout=0))
    b.run(read(SMALL))
    a.post(read(SMALL))
    b.run(send(), read(), read(SMALL))
    # This QP has a longer timeout, so the waiting QP's timer would have fired before it.
    later, _ = rig.mute_pair(timeout=15, retry_cnt=0)
    later.post(send(), receives=False)
    later.fail("RETRY_EXC_ERR")
    assert (a.state, rig.node1.counter("timeouts")) == ("RTS", 1)
    a.modify("ERR")
    a.flushes()
    rig.release(rig.node1)
    for holder in holders:
        holder.finish()


def to_error(a, span):
    a.modify("ERR")
    a.flushes()


def deregister(a, span):
    a.host.deregister(span)
    a.fail("LOC_PROT_ERR")
    a.flushes()


ENDINGS = {
    "error": to_error,
    "reset": lambda a, span: a.modify("RESET"),
    "destroy": lambda a, span: a.destroy(),
    "deregister": deregister,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_is_written_after_a_read_is_ended(rig, ending):
    a, b = rig.tid_pair()
    buffer = a.host.register(a.host.buffer(8 * MTU))
    b.fault("hold", nth=3, count=6)
    a.post(read([buffer]))
    rig.await_hits(b.host, 6)
    a.host.await_counter("tid_placed_packets", 2)
    ENDINGS[ending](a, buffer)
    assert a.host.tid_usage() == NOTHING_IN_USE
    buffer.overwrite()
    rig.release(b.host)
    a.host.await_counter("drop_tid_generation", 6)
    rig.verify()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("resource", HOLDERS)
def test_ending_a_waiter_and_a_holder_lets_the_next_run(rig, resource, ending):
    holders, (quitter, successor) = exhaust(rig, resource, 2)
    quitter.post(read([quitter.host.register(quitter.host.buffer(SMALL))]))
    successor.post(read(SMALL))
    assert rig.node1.tid_usage()[f"{resource}_waiters"] == 2
    for a in quitter, holders.pop(0):
        assert not successor.wire()
        ENDINGS[ending](a, a.outstanding[0].local[0])
    successor.finish()
    rig.release(rig.node1)
    for a in holders:
        a.finish()
    assert not quitter.wire()
    assert rig.node1.tid_usage() == NOTHING_IN_USE
