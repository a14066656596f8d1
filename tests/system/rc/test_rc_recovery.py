# SPDX-License-Identifier: GPL-2.0
"""How RC gets over lost, repeated and early packets, and when it gives up."""

import pytest

from harness.rig import LONG_TIMEOUT, SHORT_TIMEOUT
from harness.verbs import MTU
from harness.wire import NO_CREDIT_LIMIT, SEQUENCE_NAK
from harness.work import compare_swap, fetch_add, read, send, write


@pytest.mark.parametrize("invalidate", [False, True])
def test_send_resumes_at_the_lost_packet(rig, in_kernel, invalidate):
    if invalidate:
        in_kernel(rig.node2)
    a, b = rig.pair()
    options = dict(invalidate=b.host.register(b.host.buffer(8)).rkey) if invalidate else {}
    last = "SEND_LAST_INV 7" if invalidate else "SEND_LAST 7"
    a.fault("drop", "SEND_MIDDLE", at=2, count=1)
    a.run(send(8 * MTU, **options))
    assert a.wire() == ["SEND_FIRST 0", "SEND_MIDDLE 1-6", last, "SEND_MIDDLE 2-6", last]
    assert b.wire() == ["NAK(0x60) 2", "ACK 7"]
    assert (b.host.counter("seq_naks_sent"), b.host.counter("drop_sequence")) == (1, 5)
    assert (a.host.counter("seq_naks_received"), a.host.counter("retries")) == (1, 1)


def test_lost_ack_is_recovered_by_a_single_probe(rig):
    a, b = rig.pair(timeout=LONG_TIMEOUT)
    b.fault("drop", "ACKNOWLEDGE", count=1)
    a.run(send(3 * MTU))
    probes = a.packets()[3:]
    assert {(p.opcode, p.at, p.ack_request) for p in probes} == {("SEND_FIRST", 0, True)}
    assert len(probes) == a.host.counter("timeouts")
    assert b.wire()[:2] == ["ACK 2", "ACK 2"]
    assert {p.msn for p in b.packets()} == {1}


def test_retries_run_out_when_nothing_arrives(rig):
    a, b = rig.pair(timeout=10, retry_cnt=3)
    a.fault("drop")
    a.receive()
    a.post(write(signaled=False), write(), read())
    a.fail("RETRY_EXC_ERR", "WR_FLUSH_ERR", "WR_FLUSH_ERR")
    a.next_receive("WR_FLUSH_ERR")
    assert a.wire().count("WRITE_ONLY 0") == 4
    assert (a.state, b.state) == ("ERR", "RTS")
    assert [a.host.counter(name) for name in ("timeouts", "retry_exceeded")] == [4, 1]


def test_progress_reloads_the_retries(rig):
    a, b = rig.pair(retry_cnt=1)
    for at in 1, 5, 9:
        a.fault("drop", "WRITE_MIDDLE", at=at, count=1)
    for _ in range(3):
        a.run(write(4 * MTU))
    assert a.host.counter("retries") == 3


def test_rnr_retries_run_out(rig):
    a, b = rig.pair(rnr_retry=2, min_rnr_timer=14)
    a.post(send(), receives=False)
    a.fail("RNR_RETRY_EXC_ERR")
    assert b.wire() == ["NAK(0x2e) 0"] * 3
    assert a.wire() == ["SEND_ONLY 0"] * 3
    for nak, resend in zip(b.packets(), a.packets()[1:]):
        assert resend.time - nak.time >= 1.28e-3
    assert (a.state, b.state) == ("ERR", "RTS")
    assert [a.host.counter("rnr_naks_received"), a.host.counter("rnr_retry_exceeded"),
            b.host.counter("rnr_naks_sent")] == [3, 1, 3]


@pytest.mark.parametrize("work, refused", [
    (lambda: send(3 * MTU), 0), (lambda: write(3 * MTU, imm=9), 2), (lambda: write(8, imm=9), 0),
], ids=["send", "long_write_imm", "short_write_imm"])
def test_rnr_retry_7_waits_for_a_receive(rig, work, refused):
    a, b = rig.pair(rnr_retry=7, min_rnr_timer=18)
    a.post(work(), receives=False)
    b.await_packets("NAK", 20)
    b.receive(3 * MTU)
    b.receive(3 * MTU)
    a.finish()
    a.assert_quiet()
    assert set(b.wire("NAK")) == {f"NAK(0x32) {refused}"}


def test_second_send_does_not_take_an_unposted_receive(rig):
    a, b = rig.pair(depth=384, min_rnr_timer=18)
    b.receive()
    a.post(send(), send(), receives=False)
    a.finish(1)
    b.await_packets("NAK")
    a.assert_quiet()
    b.receive()
    a.finish()
    assert set(b.wire("NAK")) == {"NAK(0x32) 1"}


def test_retry_timer_is_off_during_an_rnr_delay(rig):
    a, b = rig.pair(timeout=16, rnr_retry=2, min_rnr_timer=0)
    a.post(send(), receives=False)
    nak = b.await_packets("NAK")[0]
    b.receive()
    a.finish()
    assert nak.label == "NAK(0x20)"
    assert min(p.time for p in a.packets() if p.time > nak.time) - nak.time >= 0.65536


def test_read_asks_again_for_the_remainder(rig):
    rig.set_parameters(tid_rdma=0)
    a, b = rig.pair()
    b.fault("drop", "READ_RESPONSE_MIDDLE", at=2, count=1)
    work = a.run(read(5 * MTU))
    assert [(p.at, p.vaddr - work.remote.addr, p.length) for p in a.packets()] == [
        (0, 0, 5 * MTU), (2, 2 * MTU, 3 * MTU)]
    assert b.wire()[-3:] == [
        "READ_RESPONSE_FIRST 2", "READ_RESPONSE_MIDDLE 3", "READ_RESPONSE_LAST 4"]
    assert a.host.counter("retries") == 1


def test_read_is_resumed_twice(rig):
    rig.set_parameters(tid_rdma=0)
    a, b = rig.pair(timeout=LONG_TIMEOUT)
    b.fault("drop", "READ_RESPONSE_MIDDLE", at=3, count=1)
    b.fault("drop", "READ_RESPONSE_LAST", nth=2)
    work = a.run(read(8 * MTU))
    assert sorted({(p.at, p.vaddr - work.remote.addr, p.length) for p in a.packets()}) == [
        (0, 0, 8 * MTU), (3, 3 * MTU, 5 * MTU), (7, 7 * MTU, MTU)]
    assert b.wire()[-1] == "READ_RESPONSE_ONLY 7"


def test_ack_does_not_complete_past_a_read(rig):
    a, b = rig.pair()
    b.fault("drop", "READ_RESPONSE_ONLY", count=1)
    a.fault("hold", nth=3, count=2)
    a.post(read(), send())
    rig.await_hits(a.host, 2)
    rig.barrier()
    assert not a.host.unclaimed()
    assert a.host.counter("implicit_naks") == 1
    rig.release(a.host)
    a.finish()
    assert a.wire() == ["READ_REQUEST 0", "SEND_ONLY 1"] * 2


def test_late_ack_completes_only_what_precedes_a_lost_read(rig):
    a, b = rig.mute_pair()
    first, middle, last = write(), read(), write()
    a.post(first, middle, last)
    a.await_packets("", 3)
    b.inject(b.craft("ACKNOWLEDGE", 2, syndrome=NO_CREDIT_LIMIT, msn=3))
    a.finish_undelivered(1)
    a.assert_quiet()
    assert a.wire()[3:] == ["READ_REQUEST 1", "WRITE_ONLY 2"]
    b.inject(b.craft("READ_RESPONSE_ONLY", 1, msn=2, payload=middle.remote.peek()),
             b.craft("ACKNOWLEDGE", 2, msn=3))
    a.finish(1)
    a.finish_undelivered()


def test_read_replay_keeps_the_responders_place_in_a_write(rig):
    b, a = rig.mute_pair()
    source, target = b.host.buffer(3 * MTU), b.host.buffer(3 * MTU)
    data = a.host.buffer(3 * MTU)
    request = a.craft("READ_REQUEST", 0, vaddr=source.addr, rkey=source.rkey, length=3 * MTU)
    parts = [data[at * MTU:(at + 1) * MTU].peek() for at in range(3)]
    a.inject(request, a.craft("WRITE_FIRST", 3, vaddr=target.addr, rkey=target.rkey,
                              length=3 * MTU, payload=parts[0]))
    b.await_packets("READ_RESPONSE_LAST")
    a.inject(request, a.craft("WRITE_MIDDLE", 4, payload=parts[1]),
             a.craft("WRITE_LAST", 5, payload=parts[2], ack_request=True))
    b.await_packets("ACK")
    assert b.wire() == [
        "READ_RESPONSE_FIRST 0", "READ_RESPONSE_MIDDLE 1", "READ_RESPONSE_LAST 2"] * 2 + ["ACK 5"]
    target.expect(data.runs)


@pytest.mark.parametrize("atomic", [fetch_add, compare_swap])
def test_repeated_atomic_replays_its_result(rig, atomic):
    a, b = rig.pair(timeout=SHORT_TIMEOUT)
    b.fault("drop", "ATOMIC_ACKNOWLEDGE", count=1)
    a.run(atomic())
    assert len(b.packets()) >= 2
    assert {(p.opcode, p.original, p.msn) for p in b.packets()} == {
        ("ATOMIC_ACKNOWLEDGE", 1000, 1)}


@pytest.mark.parametrize("request_", [send, write])
def test_duplicate_is_acknowledged_and_not_executed(rig, request_):
    a, b = rig.pair()
    work = a.run(request_(8), write(0))
    if work.remote:
        work.remote.overwrite()
    b.receive()
    duplicate = a.packets()[0]
    rig.forget_traffic()
    a.inject(duplicate.changed(ack_request=False), duplicate)
    a.assert_quiet()
    assert [(p.label, p.at, p.msn) for p in b.packets()] == [("ACK", 1, 2)]
    assert b.host.counter("drop_duplicate") == 1


def test_duplicate_read_must_match_the_original(rig):
    a, b = rig.pair()
    a.run(read(2 * MTU))
    request, = a.packets()
    rig.forget_traffic()
    a.inject(request.changed(length=MTU), request.changed(length=3 * MTU))
    a.assert_quiet()
    assert not b.wire()
    assert b.host.counter("drop_duplicate") == 2


def test_one_gap_earns_one_nak(rig):
    b, a = rig.mute_pair()

    def empty_write(at):
        return a.craft("WRITE_ONLY", at, ack_request=True)

    for at in 1, 2, 3, 0, 2:
        a.inject(empty_write(at))
        rig.barrier()
    assert b.wire() == ["NAK(0x60) 0", "ACK 0", "NAK(0x60) 1"]


def test_nak_acknowledges_what_precedes_it(rig):
    a, b = rig.mute_pair()
    a.post(write(), write(), write())
    a.await_packets("", 3)
    b.inject(b.craft("ACKNOWLEDGE", 2, syndrome=SEQUENCE_NAK, msn=2))
    a.finish_undelivered(2)
    a.assert_quiet()
    assert a.wire()[3:] == ["WRITE_ONLY 2"]
