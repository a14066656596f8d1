# SPDX-License-Identifier: GPL-2.0
"""Trace events, counters and debugfs."""

import json
import re
from collections import defaultdict

import pytest

from harness.rig import LONG_TIMEOUT, SEGMENT
from harness.verbs import KIB, MIB, MTU
from harness.work import read, send, write

WAIT_DMA_DESC = 0x1000
WAIT_TID_SPACE = 0x10000000


def names(events, qp, prefix="vhfi_"):
    return [event.name.removeprefix(prefix) for event in events
            if event.qpn == qp.qpn and event.name.startswith(prefix)]


def paired_sleeps(events):
    """Each QP's sleeps and wake-ups alternate for each reason. Returns the sleeps."""
    turns = defaultdict(list)
    for event in events:
        turns[event.qpn, event.value("flags")].append(event.name)
    for key, seen in turns.items():
        assert seen == ["vhfi_qpsleep", "vhfi_qpwakeup"] * (len(seen) // 2), key
    return [event for event in events if event.name == "vhfi_qpsleep"]


def test_trace_follows_a_read_through_its_stages(rig):
    rig.set_parameters(tid_segment_size=SEGMENT)
    a, b = rig.pair()
    for host in rig.hosts:
        host.start_trace("vhfi_rc", "vhfi_tid")
    a.run(read(SEGMENT))
    requester, responder = a.host.trace(), b.host.trace()
    assert names(requester, a, "vhfi_opfn_") == ["request", "reply"]
    assert names(requester, a, "vhfi_tid_read_") == [
        "start", "flow_alloc", "map", "request", "finish", "flow_free"]
    assert names(responder, b, "vhfi_opfn_") == ["respond"]
    assert names(responder, b, "vhfi_tid_read_") == ["accept", "respond"]
    assert names(requester, a, "vhfi_rc_") == ["completion", "ack_do"]
    ack, = (event for event in requester if event.name == "vhfi_rc_ack_do")
    assert re.search(r" aeth 0x\w+ psn 0x\w+ opcode 0x\w+ spsn 0x\w+ lpsn 0x\w+", ack.text)
    assert [ack.value(field) - a.psn for field in ("psn", "spsn", "lpsn")] == [63, 0, 63]


def test_trace_shows_a_selective_repeat_and_no_sync_point(rig):
    a, b = rig.tid_pair(timeout=LONG_TIMEOUT)
    a.host.start_trace("vhfi_rc", "vhfi_tid")
    b.fault("drop", "TID_READ_RESP", at=5, count=1)
    a.run(read(SEGMENT))
    events = a.host.trace()
    repeat, = (event for event in events if event.name == "vhfi_tid_read_repeat")
    assert (repeat.value("psn"), repeat.value("length")) == (a.psn + 5, MTU)
    seen = names(events, a)
    assert seen.index("tid_read_gap") < seen.index("tid_read_repeat")
    assert [seen.count(name) for name in (
        "rc_restart", "tid_read_resume", "rc_completion")] == [0, 0, 1]

    a.host.start_trace("vhfi_tid")
    a.run(read(8 * MIB))
    events = a.host.trace()
    assert len({event.value("generation") for event in events
                if event.name in ("vhfi_tid_read_flow_alloc", "vhfi_tid_read_flow_free")}) == 2
    assert "tid_read_sync" not in names(events, a)


def test_trace_shows_go_back_n_and_sync_points(rig):
    rig.set_parameters(selective_repeat=0)
    a, b = rig.tid_pair()
    a.host.start_trace("vhfi_rc", "vhfi_tid")
    b.fault("drop", "TID_READ_RESP", at=5, count=1)
    a.run(read(8 * MIB))
    seen = names(a.host.trace(), a)
    assert [seen.count(name) for name in (
        "tid_read_gap", "rc_restart", "tid_read_sync", "rc_completion")] == [1, 1, 1, 1]
    assert seen.index("tid_read_gap") < seen.index("tid_read_resume")


def test_trace_gives_each_fallback_its_own_reason(rig):
    rig.node1.start_trace("vhfi_tid/vhfi_tid_read_fallback")
    rig.pair()[0].run(read(KIB))
    rig.pair(mtu=1024)[0].run(read(64 * KIB))
    rig.pair(grh=True)[0].run(read(64 * KIB))
    for host in rig.node2, rig.node1:
        host.set_parameters(tid_rdma=0)
        rig.pair()[0].run(read(64 * KIB))
    reasons = [event.text.partition(" reason ")[2] for event in rig.node1.trace()]
    assert len(reasons) == len(set(reasons)) == 5


def test_trace_decodes_headers(rig):
    a, b = rig.tid_pair()
    a.host.start_trace("vhfi_ibhdrs")
    a.run(send())
    a.run(read(SEGMENT))
    events = a.host.trace()
    assert [event.name for event in events] == ["vhfi_output_ibhdr", "vhfi_input_ibhdr"] * 2
    for event, opcode in zip(events, ["SEND_ONLY", "ACKNOWLEDGE", "TID_READ_REQ", "TID_READ_RESP"]):
        assert opcode in event.text


def test_qps_sleep_for_send_space_and_wake(rig):
    senders = [rig.pair(timeout=LONG_TIMEOUT)[0] for _ in range(24)]
    source, target = [rig.node1.buffer(MIB)], rig.node2.buffer(MIB)
    rig.node1.start_trace("vhfi_tx/vhfi_qpsleep", "vhfi_tx/vhfi_qpwakeup")
    with rig.frozen(rig.node2):
        for a in senders:
            a.queue(write(source, remote=target))
        rig.flush()
    for a in senders:
        a.finish()
    sleeps = paired_sleeps(rig.node1.trace())
    assert {event.value("flags") for event in sleeps} == {WAIT_DMA_DESC}
    assert all("flags 0x1000 (WAIT_DMA_DESC) " in event.text for event in sleeps)
    assert len(sleeps) == rig.node1.counter("send_waits")


@pytest.mark.parametrize("count, depth, wait", [(36, 1, "WAIT_FLOW"), (10, 16, "WAIT_SLOT")])
def test_qps_sleep_for_tid_resources_and_wake(rig, count, depth, wait):
    readers = [rig.pair()[0] for _ in range(count)]
    rig.node1.start_trace("vhfi_tx/vhfi_qpsleep", "vhfi_tx/vhfi_qpwakeup")
    rig.fault(rig.node1, "hold", dir="tx", opcode="TID_READ_REQ")
    for a in readers:
        a.post(*(read(16 * KIB) for _ in range(depth)))
    rig.barrier()
    rig.clear_faults()
    for a in readers:
        a.finish()
    sleeps = [event for event in paired_sleeps(rig.node1.trace())
              if event.value("flags") == WAIT_TID_SPACE]
    assert {event.qpn for event in sleeps} >= {a.qpn for a in readers[-2:]}
    for event in sleeps:
        assert "(WAIT_TID_SPACE)" in event.text
        assert wait in re.search(r"ps_flags \w+ \((.*?)\)", event.text)[1]


def test_rdma_statistic_shows_every_counter(lab, rig):
    def statistics():
        shown, = json.loads(lab.node1.run("rdma", "-j", "statistic", "show", "link",
                                          "vhfi_0/1").stdout)
        return shown

    a, b = rig.pair()
    before = statistics()
    a.fault("drop", nth=2)
    a.run(write(4 * MTU))
    after = statistics()
    assert after.keys() >= rig.node1.totals().keys()
    expected = dict(drop_fault=1, seq_naks_received=1, retries=1, timeouts=0, tx_packets=7)
    assert {name: after[name] - before[name] for name in expected} == expected


def test_debugfs_shows_psns_and_tid_state(rig):
    def fields(qp):
        words = qp.debugfs().split()
        return dict(zip(words[::2], words[1::2]))

    a, b = rig.tid_pair()
    idle = fields(a)
    a.fault("hold")
    a.post(read(2 * SEGMENT))
    rig.await_hits(a.host, 2)
    busy = fields(a)
    assert (busy["state"], int(busy["remote_qpn"], 16)) == ("RTS", b.qpn)
    assert int(busy["s_next_psn"], 16) == a.psn + 128
    assert any(busy[name] != idle.get(name) for name in busy if "flow" in name)
    assert a.host.tid_usage() == dict(flows_used=1, flow_waiters=0, slots_used=2, slot_waiters=0)
    rig.clear_faults()
    a.finish()
    assert int(fields(a)["s_last_psn"], 16) == a.psn + 127
    assert int(fields(b)["r_psn"], 16) == a.psn + 128
