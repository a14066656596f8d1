# SPDX-License-Identifier: GPL-2.0
"""TID WRITE: grants, interlocks, recovery, resource waits and refusals."""

import pytest

from harness.host import NOTHING_IN_USE
from harness.rig import LONG_TIMEOUT, SEGMENT, SHORT_TIMEOUT
from harness.teardown import abandon_a_tid_write
from harness.tid_exhaustion import exhaust
from harness.verbs import ALL_ACCESS, KIB, MIB, MTU, Access
from harness.wire import SEQUENCE_NAK, SUPPRESS
from harness.work import fetch_add, read, send, write

SMALL = 64 * KIB
DATA = "TID_WRITE_DATA"
LAST = "TID_WRITE_DATA_LAST"


def grants(qp):
    return [p.at for p in qp.packets("TID_WRITE_RESP")]


def test_write_is_granted_by_segments_and_placed_with_no_copy(rig):
    a, b = rig.tid_pair()
    work = a.run(write([a.host.buffer(2 * MIB, 5)], remote=b.host.buffer(2 * MIB, 1234)), send())
    assert a.wire() == ["TID_WRITE_REQ 0", f"{DATA} 0-510", f"{LAST} 511", "SEND_ONLY 512"]
    assert (a.packets()[0].vaddr, a.packets()[0].length) == (work.remote.addr, 2 * MIB)
    assert grants(b) == list(range(0, 512, 64))
    first = b.packets("TID_WRITE_RESP")[0]
    for packet in a.packets(DATA):
        ends_segment = packet.at % 64 == 63
        assert (packet.psn - first.flow_psn, packet.offset) == (packet.at, packet.at % 64 * MTU)
        assert (not packet.kdeth & SUPPRESS, packet.ack_request) == (ends_segment, ends_segment)
    # The three messages are the READ that negotiated, this one and the SEND.
    assert (b.wire()[-2:], b.packets()[-1].msn) == (["TID_ACK 511", "ACK 512"], 3)
    assert [b.host.counter(name) for name in (
        "tid_headers", "tid_placed_bytes", "rx_copied_bytes")] == [8, 2 * MIB, 64]


def test_first_write_negotiates_and_takes_the_tid_path(rig):
    a, b = rig.pair(responder=dict(state="RTR"))
    a.run(write(SMALL))
    assert a.wire() == ["OPFN_REQUEST", "TID_WRITE_REQ 0", f"{DATA} 0-14", f"{LAST} 15"]
    assert b.wire() == ["OPFN_REPLY", "TID_WRITE_RESP 0", "TID_ACK 15"]
    b.raises("COMM_EST")


def test_writes_that_do_not_qualify_stay_ordinary(rig):
    a, b = rig.tid_pair()
    a.run(write(SMALL - 1), write(SMALL, imm=1))
    assert not a.wire("TID")
    assert a.host.counter("tid_write_fallbacks") == 1


def test_eight_writes_and_four_segments_are_open_at_most(rig):
    a, b = rig.tid_pair()
    b.fault("hold", "TID_WRITE_RESP")
    a.post(*(write(SMALL) for _ in range(12)))
    rig.await_hits(b.host, 4)
    rig.barrier()
    assert (len(a.packets()), grants(b)) == (8, [0, 16, 32, 48])
    rig.clear_faults()
    a.finish()


@pytest.mark.parametrize("later", [send, write, read, fetch_add])
def test_later_request_waits_for_the_final_ack(rig, later):
    a, b = rig.tid_pair()
    b.fault("hold", "TID_ACK")
    a.post(write(SMALL), later())
    rig.await_hits(b.host, 1)
    a.assert_quiet()
    assert a.wire()[-1] == f"{LAST} 15"
    rig.clear_faults()
    a.finish()


@pytest.mark.parametrize("size", [64, SEGMENT], ids=["ordinary", "tid"])
def test_write_waits_for_earlier_reads(rig, size):
    a, b = rig.tid_pair()
    b.fault("hold", count=64)
    a.post(read(size), write(SMALL))
    rig.await_hits(b.host, -(-size // MTU))
    rig.barrier()
    assert not a.wire("TID_WRITE")
    rig.clear_faults()
    a.finish()


def test_request_that_overtakes_the_data_is_executed_after_it(rig):
    a, b = rig.tid_pair()
    a.fault("hold", LAST)
    a.post(write(SMALL), send())
    rig.await_hits(a.host, 1)
    a.inject(a.craft("SEND_ONLY", 16, ack_request=True, payload=bytes(64)))
    a.assert_quiet()
    assert b.host.counter("drop_sequence") == 1
    assert not b.wire("NAK") and all(p.at < 15 for p in b.packets())
    b.fault("drop", "ACKNOWLEDGE", count=1)
    rig.release(a.host)
    b.await_packets("NAK")
    b.inject(b.craft("ACKNOWLEDGE", 15, msn=2))
    a.finish()


@pytest.mark.parametrize("at", [0, 1, 30, 63])
@pytest.mark.usefixtures("go_back_n")
def test_responder_grants_again_from_the_lost_packet(rig, at):
    a, b = rig.tid_pair()
    a.fault("drop", DATA, at=at, count=1)
    a.run(write(2 * SEGMENT))
    first, _, again, _ = found = b.packets("TID_WRITE_RESP")
    assert grants(b) == [0, 64, at, 64]
    assert [p.syndrome == SEQUENCE_NAK for p in found] == [False, False, True, False]
    assert (again.flow_psn - first.flow_psn, again.offset, again.payload) == (
        at, at * MTU, first.payload)
    assert a.wire()[-2:] == [f"{DATA} {at}-126", f"{LAST} 127"]
    assert (a.host.counter("retries"), b.host.counter("tid_gaps")) == (1, 1)
    assert (b.host.counter("tid_placed_bytes"), b.host.counter("rx_copied_bytes")) == (
        2 * SEGMENT, 0)


@pytest.mark.usefixtures("either_recovery")
def test_grants_that_arrive_out_of_order_need_no_timeout(rig):
    a, b = rig.tid_pair()
    b.fault("drop", "TID_WRITE_RESP", count=3)
    a.post(write(3 * SEGMENT))
    b.inject(*reversed(b.await_packets("TID_WRITE_RESP", 3)))
    a.finish()


def test_ack_owed_by_a_failed_responder_claims_only_what_arrived(rig):
    a, b = rig.tid_pair()
    a.fault("drop", LAST)
    work = a.post(write(SMALL))
    b.host.await_counter("tid_placed_packets", 15)
    b.modify("ERR")
    assert f"r_psn {a.psn + 15:#x} " in b.debugfs()
    b.destroy()
    a.assert_quiet()
    assert b.wire() == ["TID_WRITE_RESP 0", "TID_ACK 14"]
    work.remote[:15 * MTU].expect(work.local[0][:15 * MTU].runs)


def test_lost_last_packet_is_granted_again_after_a_timeout(rig):
    a, b = rig.tid_pair(timeout=LONG_TIMEOUT)
    a.fault("drop", LAST, count=1)
    a.run(write(SMALL))
    assert a.wire()[3:] == ["TID_WRITE_REQ 0", f"{LAST} 15"]
    assert b.wire() == ["TID_WRITE_RESP 0", "TID_ACK 14", "TID_WRITE_RESP 15", "TID_ACK 15"]


def test_duplicate_request_earns_the_final_ack_and_writes_nothing(rig):
    a, b = rig.tid_pair(timeout=LONG_TIMEOUT)
    b.fault("drop", "TID_ACK", count=1)
    a.run(write(SMALL))
    assert a.wire()[3:] == ["TID_WRITE_REQ 0"]
    assert b.wire() == ["TID_WRITE_RESP 0", "TID_ACK 15", "TID_ACK 15"]


def test_nak_for_a_lost_request_waits_for_the_data_before_it(rig):
    a, b = rig.tid_pair()
    a.fault("drop", "TID_WRITE_REQ", at=16, count=1)
    a.fault("hold", LAST, count=1)
    a.post(write(SMALL), write(SMALL), write(SMALL))
    rig.await_hits(a.host, 1, 1)
    a.assert_quiet()
    assert not b.wire("NAK")
    rig.release(a.host)
    a.finish()
    assert b.wire("NAK") == ["NAK(0x60) 16"]


@pytest.mark.slow
@pytest.mark.usefixtures("either_recovery")
def test_retries_run_out_when_one_packet_never_arrives(rig):
    a, b = rig.tid_pair(timeout=SHORT_TIMEOUT)
    a.fault("drop", DATA, at=5)
    work = a.post(write(SMALL))
    a.gives_up()
    work.remote[:5 * MTU].expect(work.local[0][:5 * MTU].runs)
    b.modify("ERR")
    assert b.host.tid_usage() == NOTHING_IN_USE


@pytest.mark.slow
@pytest.mark.parametrize("resource", ["flow", "slot"])
def test_write_with_nothing_to_grant_waits_and_spends_no_retry(rig, resource):
    holders, _ = exhaust(rig, resource, 0)
    b, a = rig.pair(timeout=LONG_TIMEOUT, retry_cnt=0, rnr_retry=0)
    a.post(write(SMALL))
    assert [p.at for p in b.await_packets("NAK(0x3", 3)[:3]] == [0, 0, 0]
    assert not grants(b)
    rig.release(rig.node1)
    for qp in a, *holders:
        qp.finish()
    assert [a.host.counter(name) for name in ("timeouts", "retries")] == [0, 0]
    assert b.host.counter(f"tid_{resource}_waits") == 1


def test_silent_requester_loses_its_grants(rig):
    b = abandon_a_tid_write(rig)
    assert (grants(b), b.state, b.host.tid_usage()) == ([0], "ERR", NOTHING_IN_USE)
    assert b.host.counter("tid_write_expiries") == 1


def test_refusal_waits_for_the_write_before_it(rig):
    a, b = rig.tid_pair()
    forbidden = b.host.register(b.host.buffer(SMALL), ALL_ACCESS & ~Access.REMOTE_WRITE)
    a.post(write(SEGMENT), write(SMALL, remote=forbidden), write(SMALL))
    a.finish(1)
    a.fail("REM_ACCESS_ERR", "WR_FLUSH_ERR")
    b.raises("QP_ACCESS_ERR")
    assert (grants(b), b.wire("NAK")) == ([0], ["NAK(0x62) 64"])


def test_qp_without_write_access_refuses(rig):
    a, b = rig.tid_pair(responder=dict(access=Access.REMOTE_READ))
    a.post(write(SMALL))
    a.fail("REM_INV_REQ_ERR")
    b.raises("QP_REQ_ERR")


@pytest.mark.parametrize("flaw", [dict(length=0), dict(length=2**31 + 1), dict(payload=bytes(4))],
                         ids=["empty", "too_long", "payload"])
def test_malformed_request_is_refused(rig, flaw):
    a, b = rig.tid_pair()
    a.fault("drop", "TID_WRITE_REQ", count=1)
    a.post(write(SMALL))
    request, = a.await_packets("TID")
    a.inject(request.changed(**flaw))
    a.fail("REM_INV_REQ_ERR")
    b.raises("QP_REQ_ERR")


@pytest.mark.parametrize("flaw", [dict(payload=b""), dict(payload=bytes(4)), dict(flow_qp=2)],
                         ids=["no_entry", "empty_entry", "no_flow"])
def test_malformed_grant_fails_the_write(rig, flaw):
    a, b = rig.tid_pair()
    b.fault("drop", "TID_WRITE_RESP", count=1)
    a.post(write(SMALL))
    grant, = b.await_packets("TID")
    b.inject(grant.changed(**flaw))
    a.fail("BAD_RESP_ERR")
    assert not a.wire(DATA)


def test_grant_for_a_send_moves_no_data(rig):
    a, b = rig.tid_pair()
    a.run(write(SMALL))
    b.fault("hold", "ACKNOWLEDGE", count=1)
    a.post(send())
    rig.await_hits(b.host, 1)
    grant, = b.packets("TID_WRITE_RESP")
    b.inject(grant, grant.changed(psn=grant.psn + 16))
    a.host.await_counter("drop_response", 2)
    rig.release(b.host)
    a.finish()
    assert len(a.packets(DATA)) == 16


@pytest.mark.parametrize("ending", ["error", "reset", "destroy", "deregister"])
def test_nothing_is_written_after_the_responder_has_ended(rig, ending):
    a, b = rig.tid_pair()
    target = b.host.register(b.host.buffer(SMALL))
    a.fault("hold", nth=4, count=14)
    a.post(write(SMALL, remote=target))
    rig.await_hits(a.host, 14)
    b.host.await_counter("tid_placed_packets", 2)
    {"error": lambda: b.modify("ERR"), "reset": lambda: b.modify("RESET"), "destroy": b.destroy,
     "deregister": lambda: b.host.deregister(target)}[ending]()
    assert b.host.tid_usage() == NOTHING_IN_USE
    target.overwrite()
    rig.release(a.host)
    b.host.await_counter("drop_tid_generation", 14)
    if ending == "deregister":
        a.fail("REM_ACCESS_ERR")
        b.raises("QP_ACCESS_ERR")
    rig.verify()
