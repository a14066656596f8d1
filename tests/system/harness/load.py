# SPDX-License-Identifier: GPL-2.0
"""TID RDMA traffic that goes on until a test ends it."""

import os
from collections import namedtuple

from harness.host import DEBUGFS, NOTHING_IN_USE
from harness.lab import SLOWDOWN, wait_until
from harness.verbs import KIB, PAGE, State, Status
from harness.verbs_shell import WAIT_MS
from harness.work import read, write

# How often a test repeats each of its cases, and the seed of its random choices
REPEATS = int(os.environ.get("VHFI_TEST_REPEATS", 1))
SEED = os.environ.get("VHFI_TEST_SEED", "1")

CQ_SIZE = 16
_COPIES = 6
SEGMENT = 64 * KIB
# 36 pairs need more flows and slots than a port has. A debug kernel cannot post fast enough
# to use those up, and would spend all its time trying, so it gets only 2.
_BACKGROUND_PAIRS = 36 if SLOWDOWN == 1 else 2

Tally = namedtuple("Tally", "succeeded failed status")


def pair_for_loops(rig, **options):
    """Connect two QPs, each with its own CQ, which the verbs shell's loops require."""
    near = rig.node1
    far = near if options.get("loopback") else rig.node2
    return rig.pair(cq=near.create_cq(CQ_SIZE), responder=dict(cq=far.create_cq(CQ_SIZE)),
                    depth=CQ_SIZE, **options)


class Loop:
    """Copies `source` to `target` again and again, by READs or WRITEs that `qp` posts."""

    def __init__(self, qp, request, source, target, copies=_COPIES):
        self.qp, self.source, self.target = qp, source, target
        self.data = source.runs
        self.host = qp.host
        local, remote = (target, source) if request is read else (source, target)
        qp.rig.flush()
        self.host.shell.tell("stage", *request([local], remote=remote).words())
        self.id, = self.host.numbers("loop", qp.id, copies)

    def _tally(self, *words):
        succeeded, failed, status = self.host.numbers(*words, WAIT_MS)
        return Tally(succeeded, failed, Status(status).name)

    def outcome(self, count):
        """Return the totals after `count` more successes, or once a failed loop has drained."""
        return self._tally("await", self.id, count)

    def assert_running(self):
        """Check that requests posted after this call succeed."""
        tally = self.outcome(2 * _COPIES)
        assert not tally.failed, tally

    def drain(self):
        return self._tally("drain", self.id)

    def finish(self):
        tally = self.drain()
        assert tally.succeeded and not tally.failed, tally
        self.target.expect(self.data)


class Transfer(Loop):
    """A loop with its own QPs, buffers and MRs, and a random size.

    The constructor waits for the first copy. Later copies write the same bytes, so the
    target stays correct even if one of them is cut short.
    """

    def __init__(self, rig, request, random, reverse=False, **options):
        qp = pair_for_loops(rig, **options)[reverse]
        size = random.randrange(2 * SEGMENT, 6 * SEGMENT)
        near, far = (host.register(host.buffer(size, random.randrange(PAGE)))
                     for host in (qp.host, qp.peer.host))
        source, target = (far, near) if request is read else (near, far)
        super().__init__(qp, request, source, target)
        self.buffers = {qp: near, qp.peer: far}
        self.connected = [qp, qp.peer]
        self.sender = qp.peer if request is read else qp
        assert not self.outcome(1).failed
        target.expect(self.data)

    def assert_delivers(self):
        self.target.overwrite()
        self.assert_running()
        self.finish()
        self.qp.rig.verify()


class BackgroundTraffic:
    """Keeps so many READs and WRITEs posted that QPs on both nodes wait for flows and slots."""

    def __init__(self, rig, **options):
        self._rig = rig
        sources, targets = ({host: host.buffer(SEGMENT + 1) for host in rig.hosts}
                            for _ in range(2))
        for target in targets.values():
            target.allow_any()
        pairs = [pair_for_loops(rig, **options) for _ in range(_BACKGROUND_PAIRS)]
        self._loops = []
        for number, pair in enumerate(pairs):
            for qp in pair:
                origin, destination = (qp.host, qp.peer.host)[::1 if number % 2 else -1]
                self._loops.append(Loop(qp, write if number % 2 else read, sources[origin],
                                        targets[destination]))

    def finish(self):
        for loop in self._loops:
            loop.finish()
        self._rig.verify()

    def abandon(self, host):
        loops = [loop for loop in self._loops if loop.host is host]
        for loop in loops:
            to_error(loop.qp)
        for loop in loops:
            loop.drain()


def to_error(qp):
    """Queue the move to ERR without flushing, so that the next command follows it at once."""
    qp.host.shell.tell("modify", qp.id, "qp_state", State.ERR)


def await_nothing_in_use(host):
    wait_until(lambda: " type RC " not in host.get(f"{DEBUGFS}/qps"), f"{host}'s QPs to go")
    assert host.tid_usage() == NOTHING_IN_USE


def assert_traffic_works(rig, **options):
    """Check that TID READ and TID WRITE move the right bytes in each direction."""
    size = 4 * SEGMENT + 1
    for qp in rig.pair(**options):
        before = qp.host.counter("tid_placed_bytes")
        qp.run(read(size))
        qp.peer.run(write(size))
        assert qp.host.counter("tid_placed_bytes") - before == 2 * size


class Load:
    """Background traffic, plus a READ and a WRITE loop from each node whose data is checked."""

    def __init__(self, rig, random, timeout, background_timeout=0):
        self._rig = rig
        self.transfers = [Transfer(rig, request, random, reverse, timeout=timeout)
                          for request in (read, write) for reverse in (False, True)]
        self.background = BackgroundTraffic(rig, timeout=background_timeout)
        rig.verify()
        assert not random.choice(self.transfers).outcome(random.randint(1, 4)).failed

    def assert_ends_cleanly(self, host, statuses):
        """Check that the node's loops end with one of `statuses`, and that DMA then stops."""
        self.background.abandon(host)
        for transfer in self.transfers:
            qp, = (qp for qp in transfer.buffers if qp.host is host)
            if qp is transfer.qp:
                assert transfer.drain().status in statuses
            to_error(qp)
            transfer.buffers[qp].block.check()
            if qp is not transfer.sender:
                transfer.target.overwrite()
        host.shell.wait()
