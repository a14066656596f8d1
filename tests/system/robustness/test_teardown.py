# SPDX-License-Identifier: GPL-2.0
"""QPs, MRs and CQs that end at random moments of TID RDMA traffic."""

import itertools
from collections import Counter
from random import Random

import pytest

from harness.host import NOTHING_IN_USE
from harness.lab import wait_until
from harness.load import REPEATS, SEED, BackgroundTraffic, assert_traffic_works
from harness.teardown import ENDINGS, interrupt
from harness.tiers import slow_except
from harness.verbs import KIB, MIB
from harness.work import read, write

CASES = list(itertools.product([read, write], ["requester", "responder"]))


@pytest.mark.parametrize("ending", slow_except(ENDINGS, "deregister"))
def test_ending_in_mid_transfer(rig, ending):
    random = Random(f"{SEED} {ending}")
    for request, side in CASES * REPEATS:
        interrupt(rig, random, ending, request, side)
        assert [host.tid_usage() for host in rig.hosts] == [NOTHING_IN_USE] * 2
    assert_traffic_works(rig)


@pytest.mark.slow
def test_endings_among_qps_that_wait_for_resources(rig):
    random = Random(SEED)
    background = BackgroundTraffic(rig)
    for ending in list(ENDINGS) * REPEATS:
        # Only a READ's requester and a WRITE's responder wait.
        interrupt(rig, random, ending, read, "requester")
        interrupt(rig, random, ending, write, "responder")
    background.finish()
    waits = Counter()
    for host in rig.hosts:
        assert host.tid_usage() == NOTHING_IN_USE
        waits.update({name: host.counter(name) for name in ("tid_flow_waits", "tid_slot_waits")})
    assert all(waits.values()), waits
    assert_traffic_works(rig)


@pytest.mark.slow
@pytest.mark.parametrize("tid_rdma", [0, 1])
def test_response_that_cannot_be_sent_does_not_keep_its_mr(rig, tid_rdma):
    """The MR is deregistered while the response waits for space in the send ring."""
    rig.set_parameters(tid_rdma=tid_rdma, tid_segment_size=2 * MIB)
    a, b = rig.pair()
    a.run(read(64 * KIB))
    source = b.host.register(b.host.buffer(12 * MIB))
    rig.fault(b.host, "hold", dir="rx", qpn=b.qpn)
    a.post(read(source.size, remote=source)).local[0].allow_any()
    wait_until(lambda: all(rig.hits(b.host)), "the request")
    with rig.frozen(a.host):
        b.host.node.qom_set("fault-clear", True)
        b.host.await_counter("send_waits", 1)
        b.host.deregister(source)
    a.modify("ERR")
    found, = a.host.take(a.cq, a, 1)
    assert found.status.name in ("REM_ACCESS_ERR", "WR_FLUSH_ERR")
    b.modify("ERR")
    rig.barrier()
    assert set(b.host.events()) <= {("QP_ACCESS_ERR", b.qpn)}
