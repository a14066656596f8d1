# SPDX-License-Identifier: GPL-2.0
"""What a scenario starts from: two nodes, their faults and the capture."""

import itertools
import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.host import NOTHING_IN_USE, Host
from harness.lab import KERNEL_TROUBLE, Lab, wait_until
from harness.queue_pair import QueuePair
from harness.verbs import KIB, Status
from harness.wire import Capture, is_response
from harness.work import read, write
from vhfilab.lab import state

# Values for a QP's `timeout`. The short one is about 80 ms, and eight tries of it outlast any
# pause of a loaded host. The long one, half a second, is for scenarios that count resends.
SHORT_TIMEOUT = 14
LONG_TIMEOUT = 17
SEGMENT = 256 * KIB
# Scenarios set their own thresholds, so that tuning the defaults changes none of them.
THRESHOLDS = dict(tid_threshold=16 * KIB, tid_write_threshold=64 * KIB)
# Enough for any packet's headers
SNAPLEN = 128


class Rig:
    def __init__(self, lab):
        # Processes that are started through `lab` itself end with each test.
        self._lab = Lab(lab.directory)
        self.capture = Capture(state.Lab(lab.directory).settings().capture or Path(os.devnull))
        self.hosts = []

    def start(self):
        """Start the verbs shells, unless they are running, and begin a scenario."""
        if not self.hosts or not all(host.shell.alive for host in self.hosts):
            self.stop()
            self.hosts = self.node1, self.node2 = [Host(node) for node in self._lab.nodes]
            self.node1.others, self.node2.others = [self.node2], [self.node1]
        self.psn_offset = 0
        self.queue_pairs = []
        self._barrier_pair = None
        for host in self.hosts:
            host.begin()
            host.set_parameters(**THRESHOLDS)
        self.capture.skip()

    def stop(self):
        for host in self.hosts:
            host.shell.close()
        self.hosts = []

    def check_leftovers(self):
        """Check every buffer, and that the test has consumed every completion and event."""
        unused = {receive.id for qp in self.queue_pairs for receive in qp.receives.posted}
        for host in self.hosts:
            assert not [found for found in host.unclaimed()
                        if found.status != Status.WR_FLUSH_ERR or found.id not in unused]
            assert not host.events()
            host.changed.update(host.blocks)
        self.verify()

    def clean(self):
        """Destroy the QPs before releasing held packets, so that nothing answers those."""
        for host in self.hosts:
            host.end()
        self.clear_faults()
        for host in self.hosts:
            assert host.tid_usage() == NOTHING_IN_USE
            log = host.kernel_log()
            assert not KERNEL_TROUBLE.search(log), f"{host}'s kernel complained:\n{log}"

    def flush(self):
        for host in self.hosts:
            host.shell.start()
        for host in self.hosts:
            host.shell.wait()

    def verify(self):
        """Compare the buffers whose models have changed, and their guards."""
        for host in self.hosts:
            while host.changed:
                host.changed.pop().check()
        self.flush()

    def set_parameters(self, **values):
        """Set module parameters on both nodes, until the scenario ends."""
        self.psn_offset = values.get("psn_offset", self.psn_offset)
        for host in self.hosts:
            host.set_parameters(**values)

    def pair(self, loopback=False, responder=None, psn=0x123456, **options):
        """Connect a QP on node1 to one on node2. `responder` overrides the second's options.

        Its key "state" leaves the second QP in an earlier state than RTS.
        """
        theirs = {**options, **(responder or {})}
        state = theirs.pop("state", "RTS")
        a = QueuePair(self, self.node1, psn, **options)
        b = QueuePair(self, self.node1 if loopback else self.node2, psn ^ 0x5a5a5a, **theirs)
        a.connect(b)
        b.connect(a, state)
        self.queue_pairs += a, b
        return a, b

    def mute_pair(self, **options):
        """Leave the second QP in INIT, where it ignores packets, so the test can inject its own."""
        return self.pair(responder=dict(state="INIT"), **options)

    def tid_pair(self, segment=SEGMENT, **options):
        """Connect a pair and negotiate TID RDMA. PSNs and counters then count from zero."""
        self.set_parameters(tid_segment_size=segment)
        a, b = self.pair(**options)
        a.run(read(16 * KIB))
        a.psn += 4
        self.forget_traffic()
        return a, b

    def forget_traffic(self):
        self.capture.skip()
        for host in self.hosts:
            host.zero_counters()

    def barrier(self):
        """Return once both nodes have processed every packet in flight.

        The cable keeps packets in order, so a round trip on another QP follows them. A
        second round trip follows the responses to those packets.
        """
        self._barrier_pair = self._barrier_pair or self.pair()
        for qp in self._barrier_pair:
            qp.post(write(0))
            qp.account()

    def in_order(self, *groups):
        """Merge lists of packets in the order of the capture."""
        chosen = {id(packet) for group in groups for packet in group}
        return [packet for packet in self.capture.packets() if id(packet) in chosen]

    def most_outstanding(self, requests, answers):
        """Return the largest number of requests that were unanswered at once on the wire."""
        return max(itertools.accumulate(-1 if is_response(packet.opcode) else 1
                                        for packet in self.in_order(requests, answers)))

    def fault(self, host, action, **matches):
        self.flush()
        host.node.qom_set("fault-add",
                          ",".join([action, *(f"{name}={it}" for name, it in matches.items())]))

    def hits(self, host):
        """Return the hit count of each of the node's fault rules."""
        return [int(line.rpartition("hits=")[2])
                for line in host.node.qom_get("fault-list").splitlines()]

    def await_hits(self, host, *hits):
        wait_until(lambda: self.hits(host) == list(hits), f"{host}'s rules to have {hits} hits")

    def release(self, host):
        """Let held packets go, and keep the rules."""
        self.flush()
        host.node.qom_set("fault-release", True)

    def clear_faults(self):
        """Remove all rules, and let held packets go."""
        self.flush()
        for host in self.hosts:
            host.node.qom_set("fault-clear", True)

    @contextmanager
    def frozen(self, host):
        """Stop a node's QEMU, so that the cable fills and its peer cannot send."""
        self.flush()
        pid = host.node.pid()
        os.kill(pid, signal.SIGSTOP)
        try:
            # The other threads run on until one of them has been scheduled to take the signal.
            wait_until(lambda: all("(stopped)" in status.read_text()
                                   for status in Path(f"/proc/{pid}/task").glob("*/status")),
                       f"{host} to stop")
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    @contextmanager
    def scenario(self, session):
        """Set up one test and check it afterwards. After a failure, restart the verbs shells."""
        failures = session.testsfailed
        self.start()
        for host in self.hosts:
            host.kernel_log()
        passed = False
        try:
            yield self
            if session.testsfailed == failures:
                self.check_leftovers()
                self.clean()
                passed = True
        finally:
            if not passed:
                self._abandon()

    def _abandon(self):
        for host in self.hosts:
            host.node.qom_set("fault-clear", True)
            with suppress(OSError, AssertionError, ValueError):
                host.end()
                print(f"{host}'s kernel log:\n{host.shell.ask('log')}".replace("\x1e", "\n"))
        self.stop()
