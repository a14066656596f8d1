# SPDX-License-Identifier: GPL-2.0
"""TID READ with nothing lost: segments, limits, interlocks and refused requests."""

import pytest

from harness.rig import SEGMENT
from harness.verbs import KIB, MIB, MTU, PAGE
from harness.wire import LAST_SEGMENT, SUPPRESS
from harness.work import fetch_add, read, send

ENTRY_PAGES = 0x7ff


def segment_ends(qp):
    return [p for p in qp.packets("TID_READ_RESP") if not p.kdeth & SUPPRESS]


@pytest.mark.parametrize("offset", [0, 8, PAGE - 1])
def test_segment_is_placed_with_one_header_and_no_copy(rig, offset):
    a, b = rig.tid_pair()
    work = a.run(read([a.host.buffer(SEGMENT, offset)], remote=b.host.buffer(SEGMENT, 1234)))
    request, = a.packets()
    assert (a.wire(), b.wire()) == (["TID_READ_REQ 0"], ["TID_READ_RESP 0-63"])
    assert (request.vaddr, request.length) == (work.remote.addr, SEGMENT)
    assert int.from_bytes(request.payload, "little") & ENTRY_PAGES == 64
    assert [(p.psn - request.flow_psn, p.offset, p.qp) for p in b.packets()] == [
        (n, n * MTU, request.flow_qp & 0xffffff) for n in range(64)]
    assert [p.at for p in segment_ends(b)] == [63]
    assert [a.host.counter(name) for name in (
        "rx_headers", "tid_headers", "rx_copied_bytes", "tid_placed_bytes")] == [1, 1, 0, SEGMENT]


def test_long_read_is_cut_into_segments_and_is_one_message(rig):
    a, b = rig.tid_pair()
    a.run(read(MIB + PAGE), send())
    requests = a.packets("TID")
    assert [(p.at, p.flow_psn & 0x7ff, p.length) for p in requests] == [
        (0, 0, SEGMENT), (64, 64, SEGMENT), (128, 128, SEGMENT), (192, 192, SEGMENT),
        (256, 256, PAGE)]
    assert [bool(p.flow_qp & LAST_SEGMENT) for p in requests] == [False] * 4 + [True]
    # The three messages are the READ that negotiated, this one and the SEND.
    assert (b.wire()[-1], b.packets()[-1].msn) == ("ACK 257", 3)


def test_packets_span_the_pieces_of_a_scattered_buffer(rig):
    a, b = rig.tid_pair(sges=32)
    sizes = [1, 3, MTU, 2 * MTU + 1, 40001] * 6 + [7, 2]
    a.run(read([a.host.buffer(size, offset=size * 37 % PAGE) for size in sizes]))
    whole, rest = divmod(sum(sizes), MTU)
    assert [p.size for p in b.packets()] == [MTU] * whole + [rest]
    assert b.packets()[-1].pad == -rest % 4 != 0
    assert [p.length for p in a.packets()] == [SEGMENT, sum(sizes) - SEGMENT]
    assert a.host.counter("rx_copied_bytes") == 0


@pytest.mark.parametrize("max_rd_atomic, limit", [(16, 6), (2, 2)])
def test_segments_in_flight_are_bounded(rig, max_rd_atomic, limit):
    a, b = rig.tid_pair(max_rd_atomic=max_rd_atomic)
    a.fault("hold")
    a.post(read(4 * MIB))
    rig.barrier()
    assert len(a.packets()) == limit
    rig.clear_faults()
    a.finish()
    assert rig.most_outstanding(a.packets(), segment_ends(b)) == limit


@pytest.mark.usefixtures("go_back_n")
def test_sequence_numbers_restart_at_a_sync_point(rig):
    a, b = rig.tid_pair()
    a.run(read(8 * MIB))
    *earlier, last = a.packets()
    assert [p.flow_psn - earlier[0].flow_psn for p in earlier] == list(range(0, 31 * 64, 64))
    assert last.flow_psn & 0x7ff == earlier[0].flow_psn & 0x7ff == 0
    assert (last.flow_qp & 0xffffff, last.flow_psn) != (earlier[0].flow_qp, earlier[0].flow_psn)
    assert rig.in_order([last], segment_ends(b)).index(last) == 31


@pytest.mark.parametrize("earlier, response", [(read, "READ_RESPONSE_ONLY"),
                                               (fetch_add, "ATOMIC_ACKNOWLEDGE")])
def test_tid_read_waits_for_ordinary_responses(rig, earlier, response):
    a, b = rig.tid_pair()
    b.fault("hold", response)
    a.post(earlier(), read(SEGMENT))
    rig.await_hits(b.host, 1)
    rig.barrier()
    assert not a.wire("TID")
    rig.release(b.host)
    a.finish()
    assert a.wire("TID") == ["TID_READ_REQ 1"]


def test_ordinary_read_follows_a_tid_read_at_once(rig):
    a, b = rig.tid_pair()
    a.fault("hold")
    a.post(read(SEGMENT), read())
    rig.await_hits(a.host, 2)
    rig.clear_faults()
    a.finish()
    assert b.wire() == ["TID_READ_RESP 0-63", "READ_RESPONSE_ONLY 64"]


def test_credits_keep_step_with_segmented_reads(rig):
    a, b = rig.tid_pair(segment=16 * KIB)
    for _ in range(5):
        a.run(read(128 * KIB), send(), send())
    assert b.packets()[-1].msn == 1 + 5 * 3


def entry(request, pages):
    word = int.from_bytes(request.payload, "little") & ~ENTRY_PAGES | pages
    return word.to_bytes(4, "little")


FLAWS = {
    "no_pages": lambda request: dict(payload=entry(request, 0)),
    "too_few_pages": lambda request: dict(payload=entry(request, 63)),
    "no_entry": lambda request: dict(payload=b""),
    "two_entries": lambda request: dict(payload=entry(request, 32) * 2),
    "no_length": lambda request: dict(length=0),
    "longer_than_a_segment": lambda request: dict(length=SEGMENT + PAGE,
                                                  payload=entry(request, 65)),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_malformed_request_is_refused(rig, flaw):
    a, b = rig.tid_pair()
    a.fault("drop", "TID_READ_REQ", count=1)
    a.post(read(SEGMENT))
    request, = a.await_packets("TID")
    a.inject(request.changed(**FLAWS[flaw](request)))
    a.fail("REM_INV_REQ_ERR")
    b.raises("QP_REQ_ERR")
    assert b.wire() == ["NAK(0x61) 0"]
