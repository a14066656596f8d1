# SPDX-License-Identifier: GPL-2.0
"""Selective repeat of TID data, for READ and WRITE alike.

A probe may repeat a request at any moment in a segment that began after a gap. Tests with such
segments compare which packets were asked for, and not how often. Unless a QP is given a timeout,
no timer can help it.
"""

from itertools import count

import pytest

from harness.host import NOTHING_IN_USE
from harness.lab import wait_until
from harness.rig import LONG_TIMEOUT, SEGMENT, SHORT_TIMEOUT
from harness.tid_exhaustion import SMALL, exhaust
from harness.tiers import slow_except
from harness.verbs import KIB, MIB, MTU
from harness.wire import OPFN_SELECTIVE
from harness.work import read, send, write

SHORT = 64 * KIB
MOST_REPEATED = 256


class Transfer:
    """A pair of QPs by their roles: the owner of the flow asks for data, and the sender sends."""

    def __init__(self, request, pair):
        self.request, (self.a, self.b) = request, pair
        self.rig = self.a.rig
        if request is read:
            self.owner, self.sender = pair
            self.ask, self.data, self.last = "TID_READ_REQ", "TID_READ_RESP", "TID_READ_RESP"
        else:
            self.sender, self.owner = pair
            self.ask, self.data = "TID_WRITE_RESP", "TID_WRITE_DATA"
            self.last = "TID_WRITE_DATA_LAST"

    def into(self, target):
        """Return a request that fills the target, and its source."""
        source = self.sender.host.buffer(target.size)
        local, remote = (target, source) if self.request is read else (source, target)
        return self.request([local], remote=remote), source

    def lose(self, *places):
        for at in places:
            self.sender.fault("drop", self.data, at=at, count=1)

    def run_after_a_gap(self):
        """Lose packet 5 of one request, so that the next, which has packets 17 to 32, is probed.

        The SEND keeps the requests apart, so neither one's data reveals a loss of the other's.
        """
        self.lose(5)
        self.a.run(self.request(SHORT), send(fence=True), self.request(SHORT))

    def asked_again(self):
        return {p.at + n for p in self.owner.packets(self.ask) for n in range(p.repeat)}

    def first_asks(self):
        return [p for p in self.owner.packets(self.ask) if not p.repeat]

    def sent(self):
        return [p.at for p in self.sender.packets(self.data)]

    def sent_again(self):
        sent = self.sent()
        return {at for at in sent if sent.count(at) > 1}

    def await_arrival(self, packets):
        """Wait until that many different packets have been sent, and have been dealt with."""
        wait_until(lambda: len(set(self.sent())) == packets, f"{packets} packets of data")
        self.rig.barrier()


@pytest.fixture(params=[read, write])
def request_(request):
    return request.param


@pytest.fixture
def it(rig, request_):
    return Transfer(request_, rig.tid_pair())


LOSSES = {"first": [0], "middle": [30], "burst": range(20, 27), "segment_end": range(62, 66),
          "scattered": [3, 40, 41, 100]}


@pytest.mark.parametrize("loss", slow_except(LOSSES, "segment_end"))
def test_only_the_lost_packets_are_repeated(rig, it, loss):
    lost = set(LOSSES[loss])
    it.lose(*lost)
    it.a.run(it.request(2 * SEGMENT))
    rig.barrier()
    assert it.asked_again() == it.sent_again() == lost
    assert [p.at for p in it.first_asks()] == [0, 64]
    assert all(p.at % 64 + p.repeat <= 64 for p in it.owner.packets(it.ask))
    assert it.sender.host.counter("tid_repeated_packets") == len(it.sent()) - 128 == len(lost)
    assert [it.owner.host.counter(name) for name in (
        "tid_placed_bytes", "rx_copied_bytes", "drop_tid_sequence")] == [2 * SEGMENT, 0, 0]


def test_lost_grant_is_revealed_by_the_next_segment(rig):
    it = Transfer(write, rig.tid_pair())
    it.owner.fault("drop", it.ask, count=1)
    it.a.run(write(2 * SEGMENT))
    assert it.asked_again() == set(range(64))
    assert it.sent()[:128] == [*range(64, 128), *range(64)]
    assert it.sent_again() <= it.asked_again()


@pytest.mark.parametrize("lost", slow_except(["data", "ask"], "data"))
def test_lost_repeat_is_asked_for_again(rig, it, lost):
    it.sender.fault("drop", it.data, at=31, count=1 + (lost == "data"))
    if lost == "ask":
        it.owner.fault("drop", it.ask, at=31, count=1)
    it.run_after_a_gap()
    # A probe asks for the last packet if the data is late.
    assert it.asked_again() - {32} == it.sent_again() - {32} == {5, 31}
    assert [p.at for p in it.owner.packets(it.ask)].count(31) >= 2


@pytest.mark.parametrize("before", slow_except(["more_losses", "none"], "more_losses"))
def test_lost_tail_after_a_gap_needs_no_timeout(it, before):
    lost = [22, 30, 31] if before == "more_losses" else []
    it.lose(*lost)
    it.sender.fault("drop", it.last, at=32, count=1)
    it.run_after_a_gap()
    assert it.asked_again() == it.sent_again() == {5, *lost, 32}


@pytest.mark.slow
def test_lost_repeat_of_a_first_gap_waits_for_the_timeout(rig, request_):
    it = Transfer(request_, rig.tid_pair(timeout=SHORT_TIMEOUT))
    it.sender.fault("drop", it.data, at=14, count=2)
    it.a.run(request_(SHORT))
    assert it.a.host.counter("timeouts")
    assert [p.at for p in it.owner.packets(it.ask) if p.repeat] == [14]


@pytest.mark.slow
def test_probes_do_not_prolong_probing(rig, request_):
    it = Transfer(request_, rig.tid_pair(timeout=SHORT_TIMEOUT))
    it.run_after_a_gap()
    tails = count(48, 16)

    def lost_tail_gets_no_probe():
        tail = next(tails)
        rig.clear_faults()
        it.sender.fault("drop", it.last, at=tail, count=1)
        it.a.run(request_(SHORT))
        return tail not in it.asked_again()

    wait_until(lost_tail_gets_no_probe, "the probes to end", timeout=10)


@pytest.mark.slow
def test_clean_link_gets_no_probe(rig, request_):
    it = Transfer(request_, rig.tid_pair(timeout=SHORT_TIMEOUT))
    it.sender.fault("drop", it.last, at=15, count=1)
    it.a.run(request_(SHORT))
    assert it.a.host.counter("timeouts")
    assert not it.asked_again() and not it.owner.host.counter("tid_gaps")


def test_nothing_behind_a_gap_is_in_memory_until_it_fills(rig, it):
    """Both requests have the same target, which must end up with the later one's data."""
    target = it.owner.host.buffer(SHORT)
    (earlier, source), (later, _) = it.into(target), it.into(target)
    it.sender.fault("hold", it.data, at=2)
    it.a.post(earlier, later)
    it.await_arrival(32)
    it.a.assert_quiet()
    target[:2 * MTU].expect(source[:2 * MTU].runs)
    rig.verify()
    rig.clear_faults()
    it.a.finish()
    assert it.sent_again() <= {2}


@pytest.mark.parametrize("requester, responder", slow_except([(1, 1), (0, 1), (1, 0)], (0, 1)))
def test_both_ends_must_offer_it(rig, request_, requester, responder):
    offers = requester, responder
    for host, offer in zip(rig.hosts, offers):
        host.set_parameters(selective_repeat=offer)
    it = Transfer(request_, rig.pair())
    it.lose(5)
    it.a.run(request_(SHORT))
    assert tuple(bool(qp.packets("OPFN")[0].word & OPFN_SELECTIVE) for qp in (it.a, it.b)) == offers
    if all(offers):
        assert it.asked_again() == it.sent_again() == {5}
    else:
        assert (it.asked_again(), it.sent_again()) == (set(), set(range(5, 16)))


@pytest.mark.slow
def test_connection_keeps_what_it_negotiated(rig, it):
    rig.set_parameters(selective_repeat=0)
    it.lose(14)
    it.a.run(it.request(SHORT))
    assert it.asked_again() == {14}


@pytest.mark.slow
@pytest.mark.parametrize("lost", [[], [2047, 2048]], ids=["clean", "lossy"])
def test_flow_runs_on_into_the_next_generation(rig, request_, lost):
    # With this size, a segment lies across the end of the generation.
    it = Transfer(request_, rig.tid_pair(segment=60 * MTU))
    it.lose(*lost)
    it.a.run(request_(9 * MIB))
    asks = it.first_asks()
    assert [p.at for p in asks] == list(range(0, 9 * MIB // MTU, 60))
    assert {(p.flow_qp & 0xffffff, p.flow_psn - p.at) for p in asks} == {
        (asks[0].flow_qp, asks[0].flow_psn)}
    assert set(lost) <= it.asked_again()


@pytest.mark.slow
def test_busy_flow_still_syncs_for_a_waiter(rig, request_):
    rig.set_parameters(tid_segment_size=SEGMENT)
    holders, (busy, waiter) = exhaust(rig, "flow", 2)
    holders.pop().destroy()
    it = Transfer(request_, (busy, busy.peer) if request_ is read else (busy.peer, busy))
    window = 6 if request_ is read else 4
    rig.fault(rig.node2, "hold", dir="rx", opcode=it.ask, count=window)
    it.a.post(request_(9 * MIB))
    rig.await_hits(rig.node2, window)
    waiter.post(read(SMALL))
    wait_until(lambda: rig.node1.tid_usage()["flow_waiters"] == 1, "the waiter")
    rig.release(rig.node2)
    for qp in waiter, it.a:
        qp.finish()
    rig.clear_faults()
    for qp in holders:
        qp.finish()
    asks = rig.in_order(it.first_asks(), waiter.packets())
    # A generation has room for 31 of the 36 segments.
    assert [p.qpn for p in asks] == [busy.peer.qpn] * 31 + [waiter.peer.qpn] + [busy.peer.qpn] * 5


@pytest.mark.slow
def test_full_reorder_buffer_falls_back_to_going_back(rig, request_):
    """Each QP has 1023 packets behind its gap, and the device has room for 1792."""
    both = [Transfer(request_, rig.tid_pair(segment=MIB, timeout=LONG_TIMEOUT)) for _ in range(2)]
    for it in both:
        it.sender.fault("hold", it.data, at=0)
        it.a.post(request_(4 * MIB))
    host = both[0].owner.host
    host.await_counter("drop_tid_sequence", 2 * 1023 - 1792)
    wait_until(lambda: sum(len(it.first_asks()) for it in both) > 8, "a restart")
    assert not host.counter("tid_placed_bytes")
    rig.clear_faults()
    for it in both:
        it.a.finish()
    assert host.counter("tid_placed_bytes") == 8 * MIB


@pytest.mark.parametrize("ending", slow_except(["error", "reset", "destroy", "deregister"],
                                               "deregister"))
def test_buffered_packets_end_with_their_qp_or_mr(rig, it, ending):
    owner = it.owner
    target = owner.host.register(owner.host.buffer(SHORT))
    it.sender.fault("hold", it.data, at=2)
    it.a.post(it.into(target)[0])
    it.await_arrival(16)
    {"error": lambda: owner.modify("ERR"), "reset": lambda: owner.modify("RESET"),
     "destroy": owner.destroy, "deregister": lambda: owner.host.deregister(target)}[ending]()
    assert owner.host.tid_usage() == NOTHING_IN_USE
    owner.host.await_counter("drop_tid_sequence", 13)
    target.overwrite()
    rig.clear_faults()
    if ending == "deregister":
        it.a.fail("LOC_PROT_ERR" if it.request is read else "REM_ACCESS_ERR")
        if it.request is write:
            owner.raises("QP_ACCESS_ERR")
    elif ending == "error":
        owner.flushes()
    rig.barrier()
    assert owner.host.counter("tid_placed_packets") == 2
    rig.pair()[0].run(it.request(SHORT))


@pytest.mark.slow
def test_repeat_count_beyond_the_limit_is_refused(it):
    it.owner.fault("drop", it.ask, count=1)
    it.a.post(it.request(SHORT))
    ask, = it.owner.await_packets(it.ask)
    it.owner.inject(ask.repeating(MOST_REPEATED + 1))
    it.a.fail("REM_INV_REQ_ERR" if it.request is read else "BAD_RESP_ERR")
    if it.request is read:
        it.b.raises("QP_REQ_ERR")
    assert not it.sent()


@pytest.mark.slow
def test_repeat_count_beyond_the_segment_sends_only_the_segment(rig, request_):
    it = Transfer(request_, rig.tid_pair(segment=SHORT))
    rig.fault(it.owner.host, "hold", dir="rx", opcode=it.data)
    rig.fault(it.owner.host, "hold", dir="rx", opcode="TID_WRITE_DATA_LAST")
    it.a.post(request_(2 * SHORT))
    it.await_arrival(32)
    it.owner.inject(it.first_asks()[0].repeating(MOST_REPEATED))
    it.sender.await_packets(it.data, 48)
    rig.clear_faults()
    it.a.finish()
    assert it.sent() == [*range(32), *range(16)]


@pytest.mark.slow
def test_probe_does_not_overtake_a_response_that_waits_for_send_space(rig):
    busy = [rig.tid_pair(segment=2 * MIB)[0] for _ in range(2)]
    a, b = rig.tid_pair(max_rd_atomic=1)
    rig.fault(b.host, "hold", dir="rx", opcode="TID_READ_REQ")
    for qp in busy:
        qp.post(read(6 * MIB))
    rig.await_hits(b.host, 6)
    a.post(read(SHORT), read(SHORT))
    request, = a.await_packets("TID_READ_REQ")
    a.inject(request.repeating(16))
    rig.await_hits(b.host, 8)
    with rig.frozen(a.host):
        b.host.node.qom_set("fault-clear", True)
        b.host.await_counter("duplicate_requests", 1)
    for qp in a, *busy:
        qp.finish()
    assert b.host.counter("send_waits") and not b.host.counter("tid_repeated_packets")


@pytest.mark.slow
def test_probe_does_not_overtake_the_grant_that_it_arrives_with(rig):
    it = Transfer(write, rig.tid_pair())
    rig.fault(it.a.host, "hold", dir="rx", opcode=it.ask)
    it.a.post(write(SHORT))
    grant, = it.b.await_packets(it.ask)
    it.b.inject(grant.repeating(16))
    rig.await_hits(it.a.host, 2)
    rig.clear_faults()
    it.a.finish()
    assert it.sent() == list(range(16))
