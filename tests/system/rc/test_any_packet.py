# SPDX-License-Identifier: GPL-2.0
"""Whichever packets are lost, repeated or late, requests complete once, in order and exactly."""

import itertools

import pytest

from harness.rig import SHORT_TIMEOUT
from harness.tiers import slow_except
from harness.traffic import Traffic
from harness.verbs import KIB, MTU
from harness.work import compare_swap, fetch_add, read, send, write


def tid_read(b):
    return [read(44 * KIB - 5)]


def tid_writes(b):
    return [send(), write(76 * KIB - 5), write(64 * KIB), send()]


def mixed(b):
    word = b.host.word(1000)
    return [send(2 * MTU + 1), read(2 * MTU + 1), write(2 * MTU + 1), fetch_add(remote=word),
            read(16 * KIB), compare_swap(1001, remote=word), write(8, imm=1), send()]


# The fewest packets that each end sends. ACKs are coalesced, so there may be more.
@pytest.mark.slow
@pytest.mark.parametrize("sequence, sender, packets", [
    (tid_read, "requester", 4), (tid_read, "responder", 12),
    (tid_writes, "requester", 40), (tid_writes, "responder", 13),
    (mixed, "requester", 13), (mixed, "responder", 11),
])
@pytest.mark.parametrize("action, options", [
    ("drop", {}), ("duplicate", {}), ("delay", dict(ms=30))], ids=["drop", "duplicate", "delay"])
@pytest.mark.usefixtures("either_recovery")
def test_each_packet_in_turn(rig, action, options, sequence, sender, packets):
    rig.set_parameters(tid_segment_size=16 * KIB)
    for nth in itertools.count(1):
        a, b = rig.pair(timeout=SHORT_TIMEOUT)
        victim = a if sender == "requester" else b
        victim.fault(action, nth=nth, **options)
        a.run(*sequence(b))
        hit = rig.hits(victim.host)[-1]
        if not hit:
            break
    assert nth > packets
    assert a.host.counter("tid_reads") + a.host.counter("tid_writes") / 2 == nth
    rig.barrier()


SOAKS = {
    "loss_0.1%": (8, [("drop", 0.001)]),
    "loss_1%": (3, [("drop", 0.01)]),
    "loss_5%": (2, [("drop", 0.05)]),
    "duplication": (2, [("duplicate", 0.05)]),
    "reordering": (2, [("reorder", 0.05)]),
    "everything": (2, [("drop", 0.01), ("duplicate", 0.02), ("reorder", 0.02), ("delay", 0.01),
                       ("corrupt", 0.01)]),
}


@pytest.mark.parametrize("name", slow_except(SOAKS, "everything"))
@pytest.mark.usefixtures("either_recovery")
def test_mixed_traffic_survives(rig, name):
    rounds, faults = SOAKS[name]
    rig.set_parameters(tid_segment_size=32 * KIB, tid_write_threshold=20 * KIB,
                       psn_offset=0x7f000000)
    pairs = [rig.pair(timeout=SHORT_TIMEOUT, psn=0xffff80),
             rig.pair(timeout=SHORT_TIMEOUT, max_rd_atomic=2),
             rig.pair(timeout=SHORT_TIMEOUT, mtu=2048, grh=True)]
    seeds = itertools.count(1)
    for host in rig.hosts:
        for action, rate in faults:
            rig.fault(host, action, dir="tx", rate=rate, seed=next(seeds))
    traffic = Traffic(name)
    for _ in range(rounds):
        traffic.run(rig, [qp for pair in pairs for qp in pair], 40)
    for host in rig.hosts:
        assert all(rig.hits(host))
        assert host.counter("tid_reads") and host.counter("tid_writes")
        assert not host.counter("retry_exceeded")
