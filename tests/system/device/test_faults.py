# SPDX-License-Identifier: GPL-2.0
"""`vhfi fault` and `vhfi cable`. Numbered datagrams show what a rule did, as nothing resends."""

import socket
import time

import pytest

from harness.rig import SHORT_TIMEOUT
from harness.verbs import GRH_SIZE, MIB
from harness.work import read, send, write

EVERY = list(range(8))


class Datagrams:
    def __init__(self, rig, count=len(EVERY)):
        self.rig, self.count = rig, count
        self.a, self.b = rig.pair(kind="UD", depth=4 * count)
        self.header = self.b.host.buffer(GRH_SIZE)
        self.header.allow_any()
        for _ in range(2 * count):
            self.b.receive([self.header])

    def send(self):
        self.a.post(*(send([], imm=number) for number in range(self.count)), receives=False)
        self.a.finish_undelivered()

    def arrivals(self, count=0):
        """Wait for `count` datagrams and any others in flight, and return their numbers."""
        found = self.b.host.take(self.b.cq, self.b.receives, count)
        self.rig.barrier()
        found += self.b.host.take(self.b.cq, self.b.receives, len(self.b.host.unclaimed()))
        assert all(each.status.name == "SUCCESS" for each in found)
        return [socket.ntohl(each.imm) for each in found]


def without(*numbers):
    return [number for number in EVERY if number not in numbers]


@pytest.mark.slow
@pytest.mark.parametrize("node, rule, arrivals, hits", [
    ("node1", "drop,qpn={qpn}", [], 8),
    ("node1", "drop,nth=3", without(2), 1),
    ("node1", "drop,count=2", without(0, 1), 2),
    ("node1", "drop,nth=3,count=2", without(2, 3), 2),
    ("node1", "drop,psn={psn}", without(5), 1),
    ("node1", "drop,qpn={other}", EVERY, 0),
    ("node1", "drop,opcode=UD_SEND_ONLY_IMM", [], 8),
    ("node1", "drop,opcode=0x65,dir=tx", [], 8),
    ("node1", "drop,opcode=UD_SEND_ONLY", EVERY, 0),
    ("node1", "drop,opcode=101,dir=rx", EVERY, 0),
    ("node2", "drop,opcode=101,dir=rx", [], 8),
    ("node2", "drop,opcode=101,dir=tx", EVERY, 0),
    ("node2", "drop,opcode=101,dir=both,rate=1", [], 8),
    ("node1", "corrupt,nth=2", without(1), 1),
    ("node2", "corrupt,nth=2", without(1), 1),
    ("node1", "duplicate,nth=7", [0, 1, 2, 3, 4, 5, 6, 6, 7], 1),
    ("node2", "duplicate,nth=7", [0, 1, 2, 3, 4, 5, 6, 6, 7], 1),
])
def test_rule_hits_what_it_names(lab, rig, node, rule, arrivals, hits):
    flow = Datagrams(rig)
    lab.vhfi("fault", "add", node,
             rule.format(qpn=flow.b.qpn, other=0x7fff00, psn=flow.a.psn + 5))
    flow.send()
    assert flow.arrivals(len(arrivals)) == arrivals
    assert rig.hits(getattr(rig, node)) == [hits]


def test_reorder_lets_the_next_packet_overtake(lab, rig):
    flow = Datagrams(rig)
    # Released together, the packets reach node2 back to back however slow node1 is.
    flow.a.fault("hold")
    lab.vhfi("fault", "add", "node2", "reorder,nth=3")
    flow.send()
    rig.release(rig.node1)
    assert flow.arrivals(8) == [0, 1, 3, 2, 4, 5, 6, 7]
    assert lab.vhfi("fault", "list", "node2").stdout == "node2: reorder,nth=3 hits=1\n"


def test_delay_keeps_a_packet_back_for_its_time(lab, rig):
    flow = Datagrams(rig)
    flow.a.fault("hold")
    lab.vhfi("fault", "add", "node2", "delay,ms=400,nth=3")
    flow.send()
    start = time.monotonic()
    rig.release(rig.node1)
    assert flow.arrivals(8) == [*without(2), 2]
    assert time.monotonic() - start >= 0.4


@pytest.mark.parametrize("command", ["release", "clear"])
def test_hold_keeps_packets_until_told(lab, rig, command):
    flow = Datagrams(rig)
    lab.vhfi("fault", "add", "node1", "hold,nth=3,count=2")
    flow.send()
    assert flow.arrivals(6) == without(2, 3)
    lab.vhfi("fault", command, "node1")
    assert flow.arrivals(2) == [2, 3]
    assert rig.hits(rig.node1) == ([2] if command == "release" else [])


def test_same_seed_makes_the_same_choices(lab, rig):
    def survivors(seed):
        flow = Datagrams(rig, 100)
        lab.vhfi("fault", "add", "node1", f"drop,opcode=UD_SEND_ONLY_IMM,rate=0.3,seed={seed}")
        flow.send()
        arrivals = flow.arrivals()
        assert rig.hits(rig.node1) == [100 - len(arrivals)]
        lab.vhfi("fault", "clear")
        return arrivals

    first = survivors(7)
    assert 50 < len(first) < 90
    assert survivors(8) != first == survivors(7)


@pytest.mark.slow
@pytest.mark.parametrize("rule, words", [
    ("explode", ["explode", "drop", "duplicate", "reorder", "delay", "corrupt", "hold"]),
    ("drop,colour=red", ["colour", "dir", "opcode", "qpn", "psn", "nth", "count", "rate", "seed"]),
    ("drop,dir=up", ["up", "tx", "rx", "both"]),
    ("drop,opcode=READ", ["'READ'", "TID_READ_RESP", "SEND_ONLY"]),
    ("drop,rate=1.5", ["1.5", "0 to 1"]),
    ("drop,nth=0", ["nth", "from 1"]),
    ("drop;explode", ["explode"]),
])
def test_bad_rule_is_explained_and_changes_nothing(lab, rule, words):
    lab.node1.qom_set("fault-add", "drop,nth=1000")
    result = lab.vhfi("fault", "add", "node1", rule, check=False)
    assert result.returncode != 0
    assert not [word for word in words if word not in result.stderr]
    assert lab.node1.qom_get("fault-list") == "drop,nth=1000 hits=0\n"


def switch_cable(lab, rig, action, node):
    lab.vhfi("cable", action, node)
    event, state = ("PORT_ERR", "DOWN") if action == "pull" else ("PORT_ACTIVE", "ACTIVE")
    for host in rig.hosts:
        assert (host.events(1), host.port_state) == ([(event, 0)], state)


@pytest.mark.slow
@pytest.mark.parametrize("node", ["node1", "node2"])
def test_transfer_resumes_when_the_cable_returns(lab, rig, node):
    # Eight tries of this take half a minute.
    a, b = rig.tid_pair(timeout=18)
    switch_cable(lab, rig, "pull", node)
    a.post(read(MIB), send())
    a.host.await_counter("drop_link_down", 1)
    switch_cable(lab, rig, "plug", node)
    a.finish()


@pytest.mark.slow
@pytest.mark.parametrize("request_", [write, read])
def test_pulled_cable_exhausts_the_retries(lab, rig, request_):
    a, b = rig.tid_pair(timeout=SHORT_TIMEOUT)
    switch_cable(lab, rig, "pull", "node2")
    a.post(request_(4 * MIB), send())
    a.gives_up()
    switch_cable(lab, rig, "plug", "node2")


@pytest.mark.slow
@pytest.mark.parametrize("request_", [write, read])
def test_frozen_peer_exhausts_the_retries(rig, request_):
    source, target = rig.node1.buffer(MIB), rig.node2.buffer(MIB)
    source.allow_any()
    target.allow_any()
    senders = [rig.tid_pair(timeout=SHORT_TIMEOUT)[0] for _ in range(8)]
    with rig.frozen(rig.node2):
        for a in senders:
            a.queue(request_([source], remote=target), write([], remote=target[:0]))
        for a in senders:
            a.gives_up()
    rig.barrier()
