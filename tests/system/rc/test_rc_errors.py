# SPDX-License-Identifier: GPL-2.0
"""Requests that fail, and packets that are ignored."""

from dataclasses import replace

import pytest

from harness.memory import literal
from harness.verbs import ALL_ACCESS, KIB, MTU, REMOTE_ACCESS, Access
from harness.verbs_shell import refused
from harness.wire import NO_CREDIT_LIMIT
from harness.work import compare_swap, fetch_add, read, send, write

OPERATIONS = {
    "write": (write, Access.REMOTE_WRITE),
    "read": (read, Access.REMOTE_READ),
    "tid_read": (lambda: read(64 * KIB), Access.REMOTE_READ),
    "atomic": (fetch_add, Access.REMOTE_ATOMIC),
}
FLAWS = {
    "key": lambda span, _: replace(span, rkey=span.rkey ^ 0x100),
    "key_zero": lambda span, _: replace(span, rkey=0),
    "range": lambda span, _: replace(span, addr=span.addr + 8),
    "permission": lambda span, needed: span.block.host.register(span, ALL_ACCESS & ~needed),
}


def assert_refused(a, b, status, syndrome, counter, at=0):
    a.fail(status, *["WR_FLUSH_ERR"] * (len(a.outstanding) - 1))
    assert b.wire("NAK") == [f"NAK({syndrome:#x}) {at}"]
    assert (a.state, b.state) == ("ERR", "ERR")
    assert b.host.counter(f"{counter}_naks_sent") == 1
    assert a.host.counter(f"{counter}_naks_received") == 1


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_bad_remote_key_is_an_access_error(rig, operation, flaw):
    a, b = rig.pair()
    make, needed = OPERATIONS[operation]
    work, = a.prepare(make())
    work.remote = FLAWS[flaw](b.host.register(work.remote), needed)
    a.post(work, write())
    assert_refused(a, b, "REM_ACCESS_ERR", 0x62, "access")
    b.raises("QP_ACCESS_ERR")


@pytest.mark.parametrize("operation", OPERATIONS)
def test_missing_qp_access_flag_is_an_invalid_request(rig, operation):
    make, needed = OPERATIONS[operation]
    a, b = rig.pair(access=REMOTE_ACCESS & ~needed)
    a.post(make())
    assert_refused(a, b, "REM_INV_REQ_ERR", 0x61, "invalid")
    b.raises("QP_REQ_ERR")


def test_empty_transfers_need_no_key(rig):
    a, b = rig.pair()
    nowhere = replace(b.host.buffer(0), addr=0, rkey=0)
    a.run(write(0, remote=nowhere), read(0, remote=nowhere))
    assert b.wire()[-1] == "READ_RESPONSE_ONLY 1"


def test_fatal_nak_follows_the_responses_that_are_due(rig):
    rig.set_parameters(tid_rdma=0)
    a, b = rig.pair()
    a.post(read(600 * MTU), write(remote=replace(b.host.buffer(64), rkey=0xfedc0000)))
    a.finish(1)
    assert_refused(a, b, "REM_ACCESS_ERR", 0x62, "access", at=600)
    b.raises("QP_ACCESS_ERR")


@pytest.mark.parametrize("loopback", [False, True])
def test_send_larger_than_the_receive(rig, loopback):
    a, b = rig.pair(loopback=loopback)
    b.receive(MTU).spans[0].allow_any()
    a.post(send(2 * MTU), receives=False)
    assert_refused(a, b, "REM_INV_REQ_ERR", 0x61, "invalid", at=1)
    b.next_receive("LOC_LEN_ERR")


@pytest.mark.parametrize("atomic", [fetch_add, compare_swap])
def test_misaligned_atomic(rig, atomic):
    a, b = rig.pair()
    a.post(atomic(remote=b.host.word(1000, offset=4)))
    assert_refused(a, b, "REM_INV_REQ_ERR", 0x61, "invalid")
    b.raises("QP_REQ_ERR")


@pytest.mark.parametrize("opcode, size", [
    ("SEND_MIDDLE", MTU), ("WRITE_MIDDLE", MTU), ("SEND_LAST", 8), ("WRITE_LAST", 8)])
def test_message_without_a_first_packet(rig, opcode, size):
    a, b = rig.pair()
    a.fault("drop", "WRITE_ONLY")
    a.post(write())
    a.inject(a.craft(opcode, 0, payload=bytes(size)))
    assert_refused(a, b, "REM_INV_REQ_ERR", 0x61, "invalid")
    b.raises("QP_REQ_ERR")


@pytest.mark.parametrize("opcode, size", [("SEND_FIRST", MTU), ("SEND_MIDDLE", MTU - 4),
                                          ("WRITE_LAST", 8)])
def test_send_that_goes_on_wrongly_fails_its_receive(rig, opcode, size):
    b, a = rig.mute_pair()
    b.receive(4 * MTU).spans[0][:MTU].expect(literal(bytes(MTU)))
    a.inject(a.craft("SEND_FIRST", 0, payload=bytes(MTU)), a.craft(opcode, 1, payload=bytes(size)))
    b.next_receive("LOC_QP_OP_ERR")
    b.await_packets("NAK")
    assert b.wire() == ["NAK(0x61) 1"]


@pytest.mark.parametrize("size", [60, 68])
def test_write_must_carry_the_length_it_announces(rig, size):
    b, a = rig.mute_pair()
    target = b.host.buffer(64)
    a.inject(a.craft("WRITE_ONLY", 0, vaddr=target.addr, rkey=target.rkey, length=64,
                     payload=bytes(size)))
    b.raises("QP_REQ_ERR")
    b.await_packets("NAK")
    assert b.wire() == ["NAK(0x61) 0"]


def test_bad_key_in_a_receive_is_an_operational_error(rig):
    a, b = rig.pair()
    b.receive([replace(b.host.buffer(64), lkey=0xfedc0000)])
    a.post(send(), receives=False)
    assert_refused(a, b, "REM_OP_ERR", 0x63, "operation")
    b.next_receive("LOC_PROT_ERR")


def test_deregistering_the_target_stops_a_write(rig):
    a, b = rig.pair()
    target = b.host.register(b.host.buffer(3 * MTU))
    a.fault("hold", nth=2, count=2)
    work = a.post(write(3 * MTU, remote=target))
    rig.barrier()
    b.host.deregister(target)
    rig.release(a.host)
    assert_refused(a, b, "REM_ACCESS_ERR", 0x62, "access", at=1)
    b.raises("QP_ACCESS_ERR")
    target[:MTU].expect(work.local[0][:MTU].runs)


@pytest.mark.parametrize("size", [60, 68])
def test_read_response_of_the_wrong_length(rig, size):
    a, b = rig.mute_pair()
    a.post(read(64))
    b.inject(b.craft("READ_RESPONSE_ONLY", 0, msn=1, payload=bytes(size)))
    a.fail("LOC_LEN_ERR")
    assert a.state == "ERR"


def test_read_response_to_a_write(rig):
    a, b = rig.mute_pair()
    a.post(write(64))
    b.inject(b.craft("READ_RESPONSE_ONLY", 0, msn=1, payload=bytes(64)))
    a.fail("LOC_QP_OP_ERR")
    assert a.state == "ERR"


def test_bad_local_key_fails_its_request_in_order_and_sends_nothing(rig):
    a, b = rig.pair()
    a.post(write(), write([replace(a.host.buffer(64), lkey=0xfedc0000)]), write())
    a.finish(1)
    a.fail("LOC_PROT_ERR", "WR_FLUSH_ERR")
    assert (a.wire(), a.state) == (["WRITE_ONLY 0"], "ERR")


@pytest.mark.parametrize("request_", [read, fetch_add])
def test_post_refuses_reads_when_max_rd_atomic_is_zero(rig, request_):
    a, b = rig.pair(max_rd_atomic=0)
    with refused():
        a.post(request_())


def test_max_rd_atomic_above_16_is_refused(rig):
    a, b = rig.pair(responder=dict(state="RTR"))
    with refused():
        b.modify("RTS", sq_psn=0, timeout=0, retry_cnt=7, rnr_retry=7, max_rd_atomic=17)
    assert b.state == "RTR"


@pytest.mark.parametrize("flaw, counter", [
    (dict(slid=7), "drop_slid"),
    (dict(pkey=0x8001), "drop_pkey"),
    (dict(pkey=0), "drop_pkey"),
    (dict(qp=0x7fff00), "drop_no_qp"),
    (dict(dlid=7), "drop_dlid"),
    (dict(opcode="RESERVED"), "drop_opcode"),
    (dict(opcode="UC_SEND_ONLY"), "drop_opcode"),
    (dict(grh=bytes.fromhex("6000000000181b01") + bytes(32)), "drop_grh"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_foreign_packet_is_counted_and_ignored(rig, flaw, counter):
    a, b = rig.pair()
    b.receive()
    a.inject(a.craft("SEND_ONLY", 0, ack_request=True, payload=bytes(8)).changed(**flaw))
    a.assert_quiet()
    assert (b.wire(), b.host.counter(counter)) == ([], 1)
    a.run(send(), receives=False)


@pytest.mark.parametrize("part", [slice(0, 0), slice(23, 24), slice(39, 40)],
                         ids=["missing", "source", "destination"])
def test_global_route_header_must_match_the_path(rig, part):
    a, b = rig.pair(grh=True)
    a.run(write(0))
    grh = bytearray(a.packets()[0].grh if part.stop else b"")
    grh[part] = bytes(byte ^ 0x80 for byte in grh[part])
    a.inject(a.craft("WRITE_ONLY", 1, ack_request=True, grh=bytes(grh)))
    a.assert_quiet()
    assert (b.wire(), b.host.counter("drop_grh")) == (["ACK 0"], 1)


def test_corrupt_packet_is_counted_and_ignored(rig):
    a, b = rig.pair()
    a.fault("corrupt")
    a.post(send())
    a.assert_quiet()
    assert (b.wire(), b.host.counter("drop_icrc")) == ([], 1)


def test_qp_in_init_ignores_packets(rig):
    a, b = rig.mute_pair()
    a.post(send())
    a.assert_quiet()
    assert (b.wire(), b.host.counter("drop_qp_state")) == ([], 1)


def test_ack_beyond_the_last_psn_is_ignored(rig):
    a, b = rig.mute_pair()
    a.post(write())
    b.inject(b.craft("ACKNOWLEDGE", 1, syndrome=NO_CREDIT_LIMIT, msn=2))
    a.assert_quiet()
    assert (a.wire(), a.host.counter("drop_response")) == (["WRITE_ONLY 0"], 1)
    b.inject(b.craft("ACKNOWLEDGE", 0, syndrome=NO_CREDIT_LIMIT, msn=1))
    a.finish_undelivered()
