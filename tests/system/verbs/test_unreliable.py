# SPDX-License-Identifier: GPL-2.0
"""UC and UD."""

from dataclasses import replace

import pytest

from harness.memory import literal
from harness.queue_pair import QKEY, shared_receive_queue
from harness.verbs import GRH_SIZE, MTU, PATH_MTU
from harness.verbs_shell import refused
from harness.work import fetch_add, read, send, write


@pytest.mark.parametrize("options", [*(dict(mtu=mtu) for mtu in PATH_MTU), dict(grh=True),
                                     dict(loopback=True)], ids=str)
def test_uc_sends_and_writes_without_acknowledgements(rig, options):
    a, b = rig.pair(kind="UC", **options)
    size = 2 * a.settings["mtu"] + 1
    a.run(send(0), send(size, imm=1), write(size), write(8, imm=2))
    assert a.wire() == [
        "UC_SEND_ONLY 0", "UC_SEND_FIRST 1", "UC_SEND_MIDDLE 2", "UC_SEND_LAST_IMM 3",
        "UC_WRITE_FIRST 4", "UC_WRITE_MIDDLE 5", "UC_WRITE_LAST 6", "UC_WRITE_ONLY_IMM 7"]
    assert not b.wire()


@pytest.mark.parametrize("lost", ["UC_SEND_FIRST", "UC_SEND_MIDDLE", "UC_SEND_LAST"])
def test_uc_loses_a_whole_message_and_reuses_its_receive(rig, lost):
    a, b = rig.pair(kind="UC")
    a.fault("drop", lost, count=1)
    b.receive(3 * MTU)
    a.post(send(3 * MTU), send(3 * MTU), receives=False)
    a.finish_undelivered(1)
    a.finish()
    a.assert_quiet()
    assert rig.hits(a.host) == [1]


def test_uc_write_with_a_bad_key_is_dropped(rig):
    a, b = rig.pair(kind="UC")
    a.post(write(2 * MTU, remote=replace(b.host.buffer(2 * MTU), rkey=0xfedc0000)), write())
    a.finish_undelivered(1)
    a.finish()
    assert (b.state, b.host.counter("drop_access")) == ("RTS", 1)


@pytest.mark.parametrize("kind", ["UC", "UD"])
def test_message_without_a_receive_is_dropped(rig, kind):
    a, b = rig.pair(kind=kind)
    a.post(send(), receives=False)
    a.finish_undelivered()
    a.assert_quiet()
    assert b.host.counter("drop_no_receive") == 1
    a.run(send())


@pytest.mark.parametrize("kind, request_", [("UC", read), ("UC", fetch_add),
                                            ("UD", lambda: send(MTU + 1))])
def test_post_refuses_what_the_transport_cannot_carry(rig, kind, request_):
    a, b = rig.pair(kind=kind)
    with refused():
        a.post(request_())


@pytest.mark.parametrize("options", [{}, dict(grh=True), dict(loopback=True)], ids=str)
def test_ud_length_counts_the_grh_with_and_without_immediate_data(rig, options):
    a, b = rig.pair(kind="UD", **options)
    a.run(send(64), send(64, imm=0xabcdef01), send(0), send(MTU), send(1))
    assert [found.byte_len for found in b.host.completions if found.qpn == b.qpn
            and found.opcode >= 128] == [104, 104, 40, MTU + 40, 41]
    assert a.wire()[:2] == ["UD_SEND_ONLY 0", "UD_SEND_ONLY_IMM 1"]
    assert {(p.qkey, p.src_qp) for p in a.packets()} == {(QKEY, a.qpn)}


def test_ud_receive_begins_with_the_grh(rig):
    a, b = rig.pair(kind="UD", grh=True)
    room, = b.receive(GRH_SIZE + 64).spans
    a.run(send(64), receives=False)
    assert room[:GRH_SIZE].peek() == a.packets()[0].grh


def test_ud_checks_the_q_key(rig):
    a, b = rig.pair(kind="UD")
    b.receive(GRH_SIZE + 64)
    a.post(send(qkey=QKEY + 1), receives=False)
    a.finish_undelivered()
    a.assert_quiet()
    assert b.host.counter("drop_qkey") == 1
    a.run(send(), receives=False)


def test_ud_controlled_q_key_stands_for_the_qps_own(rig):
    a, b = rig.pair(kind="UD")
    a.run(send(qkey=0x80000001))
    assert a.packets()[0].qkey == QKEY


@pytest.mark.parametrize("kind", ["RC", "UC", "UD"])
def test_p_key_must_name_the_same_partition(rig, kind):
    a, b = rig.pair(kind=kind)
    header = GRH_SIZE * (kind == "UD")
    room, = b.receive(header + 4).spans
    packet = a.craft({"RC": "SEND_ONLY", "UC": "UC_SEND_ONLY", "UD": "UD_SEND_ONLY"}[kind], 0,
                     qkey=QKEY, src_qp=a.qpn)
    a.inject(packet.changed(pkey=0xfffe, payload=b"ours"[::-1]),
             packet.changed(pkey=0x7fff, payload=b"ours"))
    b.next_receive()
    room[:header].allow_any()
    room[header:].expect(literal(b"ours"))
    assert b.host.counter("drop_pkey") == 1


def test_ud_message_larger_than_the_receive(rig):
    a, b = rig.pair(kind="UD")
    b.receive(GRH_SIZE + 63)
    a.post(send(64), receives=False)
    a.finish_undelivered()
    b.next_receive("LOC_LEN_ERR")
    assert b.host.counter("drop_length") == 1


def test_ud_takes_receives_from_an_srq(rig):
    a, b = rig.pair(kind="UD", responder=dict(srq=shared_receive_queue(rig.node2)))
    a.run(send(100), send(MTU, imm=3))
    assert not b.receives.posted
