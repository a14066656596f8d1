# SPDX-License-Identifier: GPL-2.0
"""TID READ with lost, late, repeated and forged packets."""

import pytest

from harness.lab import wait_until
from harness.rig import LONG_TIMEOUT, SEGMENT, SHORT_TIMEOUT
from harness.verbs import KIB, MIB, MTU
from harness.wire import SUPPRESS
from harness.work import read, send, write

TID_DROPS = ["drop_tid_generation", "drop_tid_duplicate", "drop_tid_sequence", "drop_tid_slot"]


def tid_drops(host):
    return sum(map(host.counter, TID_DROPS))


def assert_resumed(a, b, work, at):
    """The READ went on from packet `at`, in the same generation and slots."""
    first = a.packets("TID")[0]
    resumed = next(p for p in a.packets("TID")[1:] if p.at == at and p.time > b.packets()[at].time)
    place = at * MTU % SEGMENT
    assert (resumed.vaddr - work.remote.addr, resumed.length, resumed.offset) == (
        at * MTU, SEGMENT - place, place)
    for packet in b.packets("TID"):
        assert (packet.psn - first.flow_psn, packet.offset) == (
            packet.at, packet.at * MTU % SEGMENT)
        assert bool(packet.kdeth & SUPPRESS) == (packet.at % 64 != 63)
    assert a.host.counter("tid_placed_bytes") == work.size
    assert a.host.counter("rx_copied_bytes") == 0


def test_lost_request_is_revealed_by_the_next(rig):
    a, b = rig.tid_pair()
    a.fault("drop", "TID_READ_REQ", count=1)
    a.run(read(2 * SEGMENT))
    assert b.wire() == ["NAK(0x60) 0", "TID_READ_RESP 0-127"]
    sent = [p.encode() for p in a.packets()]
    assert sent[2:] == sent[:2]


def test_lost_lone_request_is_resent_after_one_timeout(rig):
    a, b = rig.tid_pair(timeout=LONG_TIMEOUT)
    a.fault("drop", "TID_READ_REQ", count=1)
    a.run(read(SEGMENT))
    sent = [p.encode() for p in a.packets()]
    assert sent == sent[:1] * (1 + a.host.counter("timeouts"))
    assert len(sent) >= 2


@pytest.mark.parametrize("at", [0, 1, 30, 62])
@pytest.mark.usefixtures("go_back_n")
def test_read_resumes_at_the_lost_response(rig, at):
    """This is the QP's first READ, so nothing is left over from an earlier one."""
    rig.set_parameters(tid_segment_size=SEGMENT)
    a, b = rig.pair()
    b.fault("drop", "TID_READ_RESP", at=at, count=1)
    work = a.run(read(SEGMENT))
    assert a.wire() == ["OPFN_REQUEST", "TID_READ_REQ 0", f"TID_READ_REQ {at}"]
    assert_resumed(a, b, work, at)
    assert [a.host.counter(name) for name in ("tid_gaps", "retries", "tid_headers")] == [1, 1, 2]


@pytest.mark.usefixtures("go_back_n")
def test_lost_end_of_a_segment_is_revealed_by_the_next(rig):
    a, b = rig.tid_pair()
    b.fault("drop", "TID_READ_RESP", at=63, count=1)
    work = a.run(read(2 * SEGMENT))
    assert a.wire() == [f"TID_READ_REQ {at}" for at in (0, 64, 63, 64)]
    assert_resumed(a, b, work, 63)


def test_lost_last_response_is_revealed_by_a_later_ack(rig):
    a, b = rig.tid_pair()
    b.fault("drop", "TID_READ_RESP", at=63, count=1)
    work = a.run(read(SEGMENT), write())
    assert a.wire()[:3] == ["TID_READ_REQ 0", "WRITE_ONLY 64", "TID_READ_REQ 63"]
    assert_resumed(a, b, work, 63)


@pytest.mark.slow
def test_lost_last_response_costs_at_most_two_timeouts(rig):
    a, b = rig.tid_pair(timeout=LONG_TIMEOUT, retry_cnt=2)
    b.fault("drop", "TID_READ_RESP", at=63, count=1)
    work = a.run(read(SEGMENT))
    assert set(a.wire()[1:]) == {"TID_READ_REQ 63"}
    assert a.host.counter("timeouts") in (1, 2)
    assert_resumed(a, b, work, 63)


@pytest.mark.usefixtures("go_back_n")
def test_early_loss_in_a_long_read_costs_one_retry(rig):
    a, b = rig.tid_pair()
    b.fault("drop", "TID_READ_RESP", at=2, count=1)
    work = a.run(read(4 * MIB))
    assert (a.host.counter("retries"), a.host.counter("tid_gaps")) == (1, 1)
    assert_resumed(a, b, work, 2)


@pytest.mark.usefixtures("go_back_n")
def test_nothing_behind_a_gap_counts_as_received(rig):
    a, b = rig.tid_pair(segment=32 * KIB)
    b.fault("drop", "TID_READ_RESP", at=2, count=1)
    rig.fault(a.host, "hold", dir="rx", opcode="TID_READ_RESP", count=23)
    a.fault("hold", nth=4, count=3)
    work = a.post(read(96 * KIB))
    rig.await_hits(a.host, 23, 0)
    rig.release(a.host)
    a.host.await_counter("drop_tid_sequence", 20)
    a.assert_quiet()
    work.local[0][:2 * MTU].expect(work.remote[:2 * MTU].runs)
    rig.verify()
    assert a.host.counter("tid_segments") == 0
    rig.clear_faults()
    a.finish()
    assert a.host.counter("tid_segments") == 3


@pytest.mark.usefixtures("go_back_n")
def test_each_loss_after_progress_gets_fresh_retries(rig):
    a, b = rig.tid_pair(retry_cnt=1)
    for nth, at in enumerate((1, 3, 5), 1):
        b.fault("drop", "TID_READ_RESP", at=at, count=nth)
    a.run(read(8 * MTU))
    assert a.wire() == [f"TID_READ_REQ {at}" for at in (0, 1, 3, 5)]


@pytest.mark.usefixtures("go_back_n")
def test_gap_report_completes_earlier_requests(rig):
    a, b = rig.tid_pair()
    b.fault("drop", "ACKNOWLEDGE")
    b.fault("drop", "TID_READ_RESP", at=1, count=1)
    a.run(send(), read(SEGMENT))
    assert a.wire() == ["SEND_ONLY 0", "TID_READ_REQ 1", "TID_READ_REQ 1"]


@pytest.mark.slow
@pytest.mark.usefixtures("either_recovery")
def test_retries_run_out_when_one_packet_never_arrives(rig):
    a, b = rig.tid_pair(timeout=SHORT_TIMEOUT)
    b.fault("drop", "TID_READ_RESP", at=5)
    work = a.post(read(SEGMENT))
    a.fail("RETRY_EXC_ERR")
    assert a.host.tid_usage()["slots_used"] == a.host.tid_usage()["flows_used"] == 0
    work.local[0][:5 * MTU].expect(work.remote[:5 * MTU].runs)
    rig.barrier()


def test_duplicate_request_is_replayed_and_changes_nothing(rig):
    a, b = rig.tid_pair()
    work = a.run(read(SEGMENT))
    work.local[0].overwrite()
    a.inject(*a.packets())
    wait_until(lambda: tid_drops(a.host) == 64, "the replay to be dropped")
    a.assert_quiet()
    assert b.wire() == ["TID_READ_RESP 0-63"] * 2
    a.run(read(SEGMENT))
    assert [p.msn for p in b.packets() if p.at % 64 == 63] == [2, 2, 3]


def test_duplicate_request_with_another_length_is_ignored(rig):
    a, b = rig.tid_pair()
    a.run(read(SEGMENT))
    a.inject(a.packets()[0].changed(length=SEGMENT - MTU))
    a.assert_quiet()
    assert b.wire() == ["TID_READ_RESP 0-63"]
    assert (b.host.counter("drop_duplicate"), b.state) == (1, "RTS")


def test_duplicate_request_has_its_key_checked_again(rig):
    a, b = rig.tid_pair()
    source = b.host.register(b.host.buffer(SEGMENT))
    a.run(read(SEGMENT, remote=source))
    b.host.deregister(source)
    a.inject(*a.packets())
    a.assert_quiet()
    assert b.wire("TID") == ["TID_READ_RESP 0-63"]
    assert set(b.host.events()) <= {("QP_ACCESS_ERR", b.qpn)}


@pytest.mark.usefixtures("go_back_n")
def test_late_response_cannot_touch_a_finished_segment(rig):
    a, b = rig.tid_pair()
    b.fault("hold", "TID_READ_RESP", at=3, count=1)
    rig.fault(a.host, "hold", dir="rx", opcode="TID_READ_RESP", psn=a.psn + 127)
    work = a.post(read(2 * SEGMENT))
    a.host.await_counter("tid_placed_packets", 127)
    place = slice(3 * MTU, 4 * MTU)
    work.local[0].allow_any()
    work.local[0][place].overwrite()
    rig.barrier()
    before = tid_drops(a.host)
    rig.release(b.host)
    a.assert_quiet()
    rig.verify()
    assert (tid_drops(a.host) - before, a.state) == (1, "RTS")
    work.local[0][place].store(work.remote[place].runs)
    rig.clear_faults()
    a.finish()


def test_late_response_cannot_land_in_a_reused_slot(rig):
    a, b = rig.tid_pair()
    b.fault("hold", "TID_READ_RESP", at=0, count=1)
    a.run(read(SEGMENT)).local[0].overwrite()
    # These take every slot, so one of them has the slot that the held packet names.
    others = [rig.pair()[0] for _ in range(8)]
    rig.fault(a.host, "hold", dir="tx", opcode="TID_READ_REQ")
    for other in others:
        other.post(*(read(16 * KIB) for _ in range(16)))
    rig.await_hits(a.host, 128)
    before = tid_drops(a.host)
    rig.release(b.host)
    a.assert_quiet()
    a.host.changed.update(a.host.blocks)
    rig.verify()
    assert (tid_drops(a.host) - before, a.state) == (1, "RTS")
    rig.clear_faults()
    for other in others:
        other.finish()


def test_duplicate_response_after_the_last_request_is_dropped(rig):
    a, b = rig.tid_pair()
    a.run(read(SEGMENT)).local[0].overwrite()
    b.inject(*(p.changed(payload=bytes(MTU)) for p in (b.packets()[0], b.packets()[-1])))
    a.assert_quiet()
    assert tid_drops(a.host) == 2
    a.run(read(SEGMENT))


FORGERIES = {
    "slid": (lambda p: dict(slid=7), "drop_tid_slot"),
    "slot": (lambda p: dict(kdeth=p.kdeth ^ 1 << 16), "drop_tid_slot"),
    "offset": (lambda p: dict(kdeth=p.kdeth + 64), "drop_tid_slot"),
    "length": (lambda p: dict(payload=bytes(MTU - 4)), "drop_tid_slot"),
    "generation": (lambda p: dict(psn=p.psn ^ 1 << 11), "drop_tid_generation"),
}


@pytest.mark.parametrize("field", FORGERIES)
def test_response_that_does_not_fit_its_slot_is_dropped(rig, field):
    a, b = rig.tid_pair()
    forge, counter = FORGERIES[field]
    b.fault("hold", count=4)
    work = a.post(read(16 * KIB))
    rig.await_hits(b.host, 4)
    genuine = b.packets()[0].changed(payload=bytes(MTU))
    b.inject(genuine.changed(**forge(genuine)))
    a.assert_quiet()
    a.host.changed.add(work.local[0].block)
    rig.verify()
    assert a.host.counter(counter) == 1
    rig.release(b.host)
    a.finish()
