# SPDX-License-Identifier: GPL-2.0
"""OPFN, and the choice between a TID READ and an ordinary one."""

import pytest

from harness.rig import SEGMENT, SHORT_TIMEOUT
from harness.verbs import KIB, MIB, Access
from harness.work import read, send, write

REFUSAL = 1


def parameters(word):
    return dict(prefix=word >> 48 & 0xff, segment=((word >> 37 & 0x7ff) + 1) * 4096,
                timeout=word >> 32 & 0x1f, jkey=word >> 16 & 0x3f, reads=word >> 10 & 0x3f,
                capability=word & 0xf)


def test_first_read_negotiates_and_takes_the_tid_path(rig):
    rig.set_parameters(tid_segment_size=SEGMENT)
    a, b = rig.pair(timeout=20)
    a.run(read(SEGMENT))
    assert a.wire() == ["OPFN_REQUEST", "TID_READ_REQ 0"]
    assert b.wire() == ["OPFN_REPLY", "TID_READ_RESP 0-63"]
    for qp in a, b:
        assert parameters(qp.packets()[0].word) == dict(
            prefix=0x80, segment=SEGMENT, timeout=20, jkey=32, reads=6, capability=1)
    assert b.packets()[-1].msn == 1


def test_negotiation_needs_no_send_slot_and_no_atomic_access(rig):
    a, b = rig.pair(depth=4, max_rd_atomic=1, access=Access.REMOTE_READ)
    a.run(*(read(16 * KIB) for _ in range(4)))
    assert a.wire() == ["OPFN_REQUEST", *(f"TID_READ_REQ {at}" for at in (0, 4, 8, 12))]


def test_other_traffic_does_not_negotiate(rig):
    a, b = rig.pair()
    a.run(send(64 * KIB), read(16 * KIB - 1))
    assert not a.wire("OPFN") + b.wire("OPFN")
    assert all(p.extended for p in a.packets() + b.packets())


def test_one_exchange_enables_both_directions(rig):
    a, b = rig.tid_pair()
    b.run(read(16 * KIB))
    assert b.wire() == ["TID_READ_REQ 0"]


def test_both_ends_may_start_at_once(rig):
    a, b = rig.pair()
    for qp in a, b:
        qp.fault("hold", "OPFN_REQUEST")
        qp.post(read(64 * KIB))
        rig.await_hits(qp.host, 1)
    rig.clear_faults()
    for qp in a, b:
        qp.finish()
        assert qp.host.counter("tid_reads") == 1


def test_responder_in_rtr_negotiates(rig):
    a, b = rig.pair(responder=dict(state="RTR"))
    a.run(read(64 * KIB))
    b.raises("COMM_EST")
    assert b.wire() == ["OPFN_REPLY", "TID_READ_RESP 0-15"]


@pytest.mark.parametrize("options", [dict(mtu=2048), dict(grh=True)], ids=str)
def test_unsuitable_path_does_not_negotiate(rig, options):
    a, b = rig.pair(**options)
    a.run(read(MIB))
    assert a.wire() == ["READ_REQUEST 0"]
    assert (a.host.counter("tid_reads"), a.host.counter("tid_read_fallbacks")) == (0, 1)


def test_requester_with_tid_rdma_off_reads_the_ordinary_way(rig):
    rig.node1.set_parameters(tid_rdma=0)
    a, b = rig.pair()
    a.run(read(MIB))
    assert (a.wire(), a.packets()[0].extended) == (["READ_REQUEST 0"], False)
    assert a.host.counter("rx_copied_bytes") == MIB


def test_responder_with_tid_rdma_off_refuses_once(rig):
    rig.node2.set_parameters(tid_rdma=0)
    a, b = rig.pair()
    a.run(read(MIB), read(MIB))
    assert a.wire() == ["OPFN_REQUEST", "READ_REQUEST 0", "READ_REQUEST 256"]
    assert b.packets()[0].word == REFUSAL


def test_threshold_chooses_the_path(rig):
    rig.set_parameters(tid_threshold=40000)
    a, b = rig.pair()
    a.run(read(39999), read(40000))
    assert a.wire("READ") == ["READ_REQUEST 0", "TID_READ_REQ 10"]


def test_responder_sets_the_segment_size(rig):
    rig.node1.set_parameters(tid_segment_size=MIB)
    rig.node2.set_parameters(tid_segment_size=64 * KIB)
    a, b = rig.pair()
    a.run(read(128 * KIB))
    assert [p.length for p in a.packets("TID")] == [64 * KIB] * 2


@pytest.mark.parametrize("lost", ["OPFN_REQUEST", "OPFN_REPLY"])
def test_lost_negotiation_is_repeated(rig, lost):
    a, b = rig.pair(timeout=SHORT_TIMEOUT)
    (a if lost == "OPFN_REQUEST" else b).fault("drop", lost, count=1)
    a.run(send(), send(), read(64 * KIB), send())
    b.run(read(64 * KIB))
    assert len(a.wire("OPFN_REQUEST")) >= 2
    assert not b.wire("OPFN_REQUEST")
    assert a.host.counter("tid_reads") == b.host.counter("tid_reads") == 1


def test_unanswered_negotiation_uses_up_the_reads_retries(rig):
    a, b = rig.mute_pair(timeout=10, retry_cnt=2)
    a.post(read(64 * KIB), write())
    a.fail("RETRY_EXC_ERR", "WR_FLUSH_ERR")
    assert a.wire() == ["OPFN_REQUEST"] * 3


def test_interrupted_negotiation_leaves_the_send_queue_whole(rig):
    a, b = rig.mute_pair(depth=4)
    for attempt in range(1, 11):
        a.post(*(read(16 * KIB) for _ in range(4)))
        a.await_packets("OPFN_REQUEST", attempt)
        a.modify("ERR")
        a.flushes()
        a.modify("RESET")
        a.connect(b)
    rig.barrier()
    b.modify("RESET")
    b.connect(a)
    a.run(*(read(16 * KIB) for _ in range(4)))
    assert (len(a.wire("OPFN")), len(a.wire("TID"))) == (11, 4)


def test_only_reset_forgets_the_result(rig):
    a, b = rig.tid_pair()
    a.modify("SQD")
    a.modify("RTS")
    a.run(read(16 * KIB))
    assert not a.wire("OPFN")
    for qp in a, b:
        qp.modify("RESET")
        qp.connect(qp.peer)
    a.run(read(16 * KIB))
    assert a.wire() == ["TID_READ_REQ 0", "OPFN_REQUEST", "TID_READ_REQ 0"]
