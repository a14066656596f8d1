# SPDX-License-Identifier: GPL-2.0
"""A QP that checks its own completions and data, and finds its packets in the capture."""

import socket
import time
from collections import deque

from harness.host import DEBUGFS
from harness.lab import wait_until
from harness.memory import contents, scatter
from harness.verbs import GRH_SIZE, MTU, PATH_MTU, REMOTE_ACCESS, QpType, State, WcFlag, WcOpcode
from harness.wire import PSN_MASK, Packet, describe, is_response
from harness.work import Receive, sge_words

QKEY = 0x11223344
# The most that a loaded host is expected to delay a guest's timers
_SCHEDULING_SECONDS = 5
# Timeout 0 never fires, so a scenario that needs no timer cannot be upset by one.
_DEFAULTS = dict(mtu=MTU, grh=False, access=REMOTE_ACCESS, timeout=0, retry_cnt=7, rnr_retry=7,
                 min_rnr_timer=14, max_rd_atomic=16)


class ReceiveQueue:
    def __init__(self, host, id):
        self.host = host
        self.id = id
        self.posted = deque()

    def post(self, room):
        """`room` is a size, or a list of spans."""
        receive = Receive([self.host.buffer(room)] if isinstance(room, int) else room)
        self.posted.append(receive)
        self.host.expect_completion(receive.id, self)
        self.host.shell.tell("receive", self.id, receive.id, *sge_words(receive.spans))
        return receive


def shared_receive_queue(host, depth=64, sges=2):
    return ReceiveQueue(host, *host.numbers("srq", depth, sges))


class QueuePair:
    def __init__(self, rig, host, psn, kind="RC", depth=64, sges=4, srq=None, cq=None, **settings):
        assert settings.keys() <= _DEFAULTS.keys()
        self.rig, self.host, self.psn, self.kind = rig, host, psn, kind
        self.settings = {**_DEFAULTS, **settings}
        self.cq = cq or host.cq
        self.qpn, self.id = host.numbers("qp", QpType[kind], self.cq, srq.id if srq else 0,
                                         depth, sges)
        self.receives = srq or ReceiveQueue(host, self.id)
        self.outstanding = deque()
        self.peer = None

    # States

    def _tell_modify(self, **attributes):
        self.host.shell.tell("modify", self.id,
                             *(word for pair in attributes.items() for word in pair))

    def modify(self, state, **attributes):
        self.rig.flush()
        self._tell_modify(qp_state=State[state], **attributes)
        self.rig.flush()
        if state == "RESET":
            self.outstanding.clear()
            self.receives.posted.clear()

    def connect(self, peer, state="RTS"):
        """Move the QP from RESET as far as `state`."""
        self.peer, given = peer, self.settings
        guid = peer.host.guid if given["grh"] else 0
        init, rtr, rts = dict(port_num=1, pkey_index=0), {}, dict(sq_psn=self.psn)
        if self.kind == "UD":
            init.update(qkey=QKEY)
            self._ah, = self.host.numbers("ah", peer.host.lid, guid)
        else:
            init.update(qp_access_flags=given["access"])
            rtr.update(path_mtu=PATH_MTU[given["mtu"]], dest_qp_num=peer.qpn, rq_psn=peer.psn,
                       dlid=peer.host.lid, dguid=guid)
        if self.kind == "RC":
            rtr.update(max_dest_rd_atomic=16, min_rnr_timer=given["min_rnr_timer"])
            rts.update((name, given[name])
                       for name in ("timeout", "retry_cnt", "rnr_retry", "max_rd_atomic"))
        for step, attributes in (State.INIT, init), (State.RTR, rtr), (State.RTS, rts):
            if step <= State[state]:
                self._tell_modify(qp_state=step, **attributes)

    def query(self):
        words = self.host.ask("query", self.id).split()
        return dict(zip(words[::2], map(int, words[1::2])))

    @property
    def state(self):
        return State(self.query()["qp_state"]).name

    def destroy(self):
        self.host.ask("destroy", self.id)

    def debugfs(self):
        lines = self.host.get(f"{DEBUGFS}/qps").splitlines()
        line, = (line for line in lines if line and int(line.split()[1], 16) == self.qpn)
        return line

    def raises(self, *names):
        """Check that the node's next asynchronous events are these, for this QP."""
        assert self.host.events(len(names)) == [(name, self.qpn) for name in names]

    # Work

    def receive(self, room=64):
        return self.receives.post(room)

    def prepare(self, *works, receives=True):
        """Give the requests their buffers, and the peer a receive for each that takes one."""
        for work in works:
            work.allocate(self.host, self.peer.host)
            if receives and work.takes_receive:
                self.peer.receive(work.size * work.is_send + GRH_SIZE * (self.kind == "UD"))
        return works

    def queue(self, *works):
        """Post prepared requests as one list, with the node's next batch of commands."""
        for work in works:
            target = self.kind == "UD" and (self._ah, self.peer.qpn, work.qkey or QKEY)
            self.host.expect_completion(work.id, self)
            self.host.shell.tell("stage", *work.words(target))
        self.host.shell.tell("post", self.id)
        self.outstanding += works

    def post(self, *works, receives=True):
        """Post one list, and return its first request."""
        self.prepare(*works, receives=receives)
        self.rig.flush()
        self.queue(*works)
        self.rig.flush()
        return works[0]

    def _succeeded(self, count):
        works = [self.outstanding.popleft()
                 for _ in range(len(self.outstanding) if count is None else count)]
        for work in filter(lambda work: work.signaled, works):
            found, = self.host.take(self.cq, self, 1)
            assert (found.id, found.status.name) == (work.id, "SUCCESS"), work
            assert (found.opcode, found.qpn) == (work.completes_as, self.qpn)
            if work.is_atomic or work.completes_as == WcOpcode.RDMA_READ:
                assert found.byte_len == work.size
        return works

    def account(self, count=None):
        """As finish(), but leave the comparison of memory for later."""
        for work in self._succeeded(count):
            work.take_effect()
            if work.takes_receive:
                self.peer.received(work)

    def finish(self, count=None):
        """Check that the oldest requests, by default all, succeed in order with the right data."""
        self.account(count)
        if self.kind == "UC":
            self.rig.barrier()
        self.rig.verify()

    def finish_undelivered(self, count=None):
        """Check that the oldest requests succeed, without expecting their data to arrive."""
        self._succeeded(count)

    def run(self, *works, **options):
        self.post(*works, **options)
        self.finish()
        return works[0]

    def fail(self, *statuses):
        """Check that the oldest requests, signaled or not, complete with these statuses."""
        works = [self.outstanding.popleft() for _ in statuses]
        found = self.host.take(self.cq, self, len(statuses))
        assert ([(each.id, each.status.name) for each in found]
                == [(work.id, status) for work, status in zip(works, statuses)])

    def flushes(self):
        self.fail(*["WR_FLUSH_ERR"] * len(self.outstanding))

    def gives_up(self):
        """Check that the oldest request runs out of retries as soon as the QP's attributes say."""
        start = time.monotonic()
        self.fail("RETRY_EXC_ERR")
        longest_try = 4 * 4.096e-6 * 2**self.settings["timeout"]
        assert time.monotonic() - start < (
            longest_try * (self.settings["retry_cnt"] + 1) + _SCHEDULING_SECONDS)
        self.flushes()
        assert self.state == "ERR"

    def next_receive(self, status="SUCCESS"):
        """Wait for the oldest receive to complete, and return it with its completion."""
        receive = self.receives.posted.popleft()
        found, = self.host.take(self.cq, self.receives, 1)
        assert (found.id, found.status.name, found.qpn) == (receive.id, status, self.qpn)
        return receive, found

    def received(self, work):
        receive, found = self.next_receive()
        spans, flags, size = receive.spans, 0, work.size
        if self.kind == "UD":
            assert (found.src_qp, found.slid) == (self.peer.qpn, self.peer.host.lid)
            spans[0][:GRH_SIZE].allow_any()
            spans, size = [spans[0][GRH_SIZE:], *spans[1:]], size + GRH_SIZE
            flags |= WcFlag.GRH * self.peer.settings["grh"]
        if work.imm is not None:
            flags |= WcFlag.WITH_IMM
            assert socket.ntohl(found.imm) == work.imm
        if work.invalidate:
            flags |= self.host.with_inv
            assert found.imm == work.invalidate
        opcode = WcOpcode.RECV if work.is_send else WcOpcode.RECV_RDMA_WITH_IMM
        assert (found.opcode, found.byte_len, found.flags) == (opcode, size, flags)
        if work.is_send:
            scatter(contents(work.local), spans)

    def assert_quiet(self):
        """Check that neither node has a new completion once all packets have been processed."""
        self.rig.barrier()
        assert not self.host.unclaimed() + self.peer.host.unclaimed()

    # Packets. Their PSNs count from the first PSN of the QP that made the request.

    def _first_psn(self, opcode):
        return (self.peer if is_response(opcode) else self).psn + self.rig.psn_offset

    def packets(self, opcode=""):
        """Return the packets that this QP has sent whose opcode or label contains `opcode`."""
        route = self.host.lid, self.peer.host.lid, self.peer.qpn
        sent = [packet for packet in self.rig.capture.packets()
                if (packet.slid, packet.dlid, packet.qpn) == route
                and opcode in f"{packet.opcode} {packet.label}"]
        for packet in sent:
            half = PSN_MASK // 2
            packet.at = (packet.ib_psn - self._first_psn(packet.opcode) + half & PSN_MASK) - half
        return sent

    def wire(self, opcode=""):
        return describe(self.packets(opcode))

    def await_packets(self, opcode, count=1):
        wait_until(lambda: len(self.packets(opcode)) >= count, f"{count} of {opcode}")
        return self.packets(opcode)

    def fault(self, action, opcode=None, at=None, **matches):
        """Add a fault rule for the packets that this QP sends. `at` needs an opcode."""
        if opcode:
            matches["opcode"] = opcode
        if at is not None:
            matches["psn"] = self._first_psn(opcode) + at & PSN_MASK
        self.rig.fault(self.host, action, dir="tx", qpn=self.peer.qpn, **matches)

    def craft(self, opcode, at, **fields):
        """Build a packet that appears to come from this QP."""
        usual = dict(slid=self.host.lid, dlid=self.peer.host.lid, qp=self.peer.qpn,
                     psn=self._first_psn(opcode) + at & PSN_MASK)
        return Packet.make(opcode, **{**usual, **fields})

    def inject(self, *packets):
        self.rig.flush()
        self.host.node.qom_set("inject", ";".join(packet.encode().hex() for packet in packets))
