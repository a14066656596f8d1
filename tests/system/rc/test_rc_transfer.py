# SPDX-License-Identifier: GPL-2.0
"""RC with nothing going wrong: the packets, PSNs and completions of each operation."""

import pytest

from harness.verbs import KIB, MTU, PAGE, PATH_MTU
from harness.wire import NO_CREDIT_LIMIT
from harness.work import compare_swap, fetch_add, read, send, write


def one_of_each(size):
    return [send(size), send(size, imm=0x01020304), write(size), write(size, imm=0xfffefdfc),
            read(size), fetch_add(), compare_swap()]


def test_send_is_cut_at_the_mtu(rig):
    a, b = rig.pair()
    a.run(send(0), send(MTU), send(MTU + 1))
    assert a.wire() == ["SEND_ONLY 0", "SEND_ONLY 1", "SEND_FIRST 2", "SEND_LAST 3"]
    assert [(p.size, p.pad, p.ack_request) for p in a.packets()] == [
        (0, 0, True), (MTU, 0, True), (MTU, 0, False), (1, 3, True)]
    assert (b.wire()[-1], b.packets()[-1].msn) == ("ACK 3", 3)


def test_long_write_asks_for_an_ack_every_16_packets(rig):
    rig.set_parameters(tid_rdma=0)
    a, b = rig.pair()
    b.receive()
    work = a.run(write(40 * MTU))
    assert a.wire() == ["WRITE_FIRST 0", "WRITE_MIDDLE 1-38", "WRITE_LAST 39"]
    first = a.packets()[0]
    assert (first.vaddr, first.rkey, first.length) == (
        work.remote.addr, work.remote.rkey, 40 * MTU)
    assert {p.size for p in a.packets()} == {MTU}
    assert [p.at for p in a.packets() if p.ack_request] == [16, 32, 39]
    assert (b.wire()[-1], b.packets()[-1].msn) == ("ACK 39", 1)
    a.assert_quiet()


def test_psn_counts_past_24_bits(rig):
    a, b = rig.pair(psn=0xfffffe)
    a.run(send(4 * MTU))
    assert [p.psn for p in a.packets()] == [0xfffffe, 0xffffff, 0x1000000, 0x1000001]


def test_psn_wraps_at_31_bits(rig):
    rig.set_parameters(psn_offset=0x7f000000)
    a, b = rig.pair(psn=0xfffffe)
    a.run(send(4 * MTU))
    assert [p.psn for p in a.packets()] == [0x7ffffffe, 0x7fffffff, 0, 1]
    a.run(*one_of_each(5000))


@pytest.mark.parametrize("request_, size, lost", [
    (write, 6 * MTU, "WRITE_MIDDLE"),
    (read, 4 * MTU - 1, "READ_RESPONSE_MIDDLE"),
    (read, 6 * MTU, "TID_READ_RESP"),
])
@pytest.mark.parametrize("at", [1, 2])
def test_recovery_works_across_the_psn_wrap(rig, request_, size, lost, at):
    rig.set_parameters(psn_offset=0x7f000000)
    a, b = rig.pair(psn=0xfffffe)
    sender = a if request_ is write else b
    sender.fault("drop", lost, at=at, count=1)
    a.run(request_(size), send())
    assert rig.hits(sender.host) == [1]


def test_read_reserves_a_psn_for_each_response(rig):
    a, b = rig.pair()
    work = a.run(read(10000), send())
    assert a.wire() == ["READ_REQUEST 0", "SEND_ONLY 3"]
    assert (a.packets()[0].vaddr, a.packets()[0].length) == (work.remote.addr, 10000)
    assert b.wire() == [
        "READ_RESPONSE_FIRST 0", "READ_RESPONSE_MIDDLE 1", "READ_RESPONSE_LAST 2", "ACK 3"]


def test_immediate_data_travels_in_the_last_packet(rig):
    a, b = rig.pair()
    a.run(send(0, imm=1), send(MTU + 1, imm=2), write(0, imm=3), write(MTU + 1, imm=4))
    assert [(p.opcode, p.imm) for p in a.packets("IMM")] == [
        ("SEND_ONLY_IMM", 1), ("SEND_LAST_IMM", 2), ("WRITE_ONLY_IMM", 3), ("WRITE_LAST_IMM", 4)]


def test_solicited_bit_marks_the_last_packet(rig):
    a, b = rig.pair()
    a.run(send(MTU + 1, solicited=True), send(), write(MTU + 1, imm=1, solicited=True))
    assert [p.at for p in a.packets() if p.solicited] == [1, 4]


def test_atomics_return_the_old_value(rig):
    a, b = rig.pair()
    word = b.host.word(2**64 - 2)
    a.run(fetch_add(5, remote=word), compare_swap(4, 8, remote=word),
          compare_swap(3, 2**63 + 9, remote=word))
    assert [p.original for p in b.packets("ATOMIC")] == [2**64 - 2, 3, 3]
    assert word.peek() == (2**63 + 9).to_bytes(8, "little")


@pytest.mark.parametrize("size, last", [(64, "SEND_ONLY_INV 0"), (MTU + 1, "SEND_LAST_INV 1")])
def test_send_with_invalidate_ends_access_by_that_key(rig, in_kernel, size, last):
    in_kernel(rig.node2)
    a, b = rig.pair()
    target = b.host.register(b.host.buffer(64))
    a.run(send(size, invalidate=target.rkey))
    assert a.wire()[-1] == last
    a.post(write(remote=target))
    a.fail("REM_ACCESS_ERR")
    b.raises("QP_ACCESS_ERR")


@pytest.mark.parametrize("owner", ["user", "kernel"])
def test_send_with_a_bad_invalidate_key_fails_at_both_ends(rig, in_kernel, owner):
    user_mr = rig.node2.register(rig.node2.buffer(64))
    reader, _ = rig.pair()
    if owner == "kernel":
        in_kernel(rig.node2)
    for key in 0xfedc0000, user_mr.rkey:
        a, b = rig.pair()
        a.post(send(invalidate=key))
        a.fail("REM_ACCESS_ERR")
        b.next_receive("LOC_ACCESS_ERR")
        assert (a.wire(), b.wire(), b.state) == (["SEND_ONLY_INV 0"], ["NAK(0x62) 0"], "ERR")
    reader.run(read(remote=user_mr))


def test_unsignaled_requests_give_no_completion(rig):
    a, b = rig.pair(depth=4)
    for _ in range(3):
        a.run(write(signaled=False), read(signaled=False), send(signaled=False), write())
    assert len(a.host.completions) == 3


@pytest.mark.parametrize("request_", [send, write])
def test_gather_gives_the_exact_concatenation(rig, request_):
    a, b = rig.pair(sges=32)
    for sizes in [1, 2, 3], [7, 1, 61, 13], [MTU - 1, 3, MTU + 5], [1] * 32, [333] * 32:
        a.run(request_([a.host.buffer(size, offset=PAGE - 1 - size // 2 % PAGE)
                        for size in sizes]))


def test_receive_scatters_and_leaves_the_rest_alone(rig):
    a, b = rig.pair()
    b.receive([b.host.buffer(size, offset=PAGE - 3) for size in (5, MTU, 7001, 99)])
    a.run(send(2 * MTU + 17), receives=False)


@pytest.mark.parametrize("mtu", PATH_MTU)
def test_every_mtu_carries_every_operation(rig, mtu):
    a, b = rig.pair(mtu=mtu)
    a.run(*one_of_each(3 * mtu + 1))
    assert [p.size for p in a.packets("SEND")] == [mtu, mtu, mtu, 1] * 2
    assert [p.size for p in b.packets("READ_RESPONSE")] == [mtu, mtu, mtu, 1]
    assert a.wire()[-1] == "COMPARE_SWAP 21"


def test_global_route_header_is_on_every_packet(rig):
    a, b = rig.pair(grh=True)
    a.run(*one_of_each(20 * KIB + 1))
    for qp in a, b:
        gids = b"".join((0xfe80 << 112 | host.guid).to_bytes(16, "big")
                        for host in (qp.host, qp.peer.host))
        assert {(p.grh[0] >> 4, p.grh[6], p.grh[8:]) for p in qp.packets()} == {(6, 0x1b, gids)}
    middle = a.packets("SEND_MIDDLE")[0]
    assert int.from_bytes(middle.grh[4:6], "big") == 12 + MTU + 4


def test_loopback_goes_through_the_device(rig):
    a, b = rig.pair(loopback=True)
    a.run(*one_of_each(MTU + 1))
    assert a.wire()[:2] == ["SEND_FIRST 0", "SEND_LAST 1"]
    assert b.wire()[-1] == "ATOMIC_ACKNOWLEDGE 11"


def test_sends_wait_for_credits(rig):
    a, b = rig.mute_pair()
    a.post(*(send() for _ in range(8)), receives=False)
    for code, started in (None, 1), (0, 2), (2, 4), (0, 4), (NO_CREDIT_LIMIT, 8):
        if code is not None:
            b.inject(b.craft("ACKNOWLEDGE", 0, syndrome=code, msn=1))
        a.await_packets("SEND", started)
        rig.barrier()
        assert a.wire() == [f"SEND_ONLY {at}" for at in range(started)]
    b.inject(b.craft("ACKNOWLEDGE", 7, syndrome=NO_CREDIT_LIMIT, msn=8))
    a.finish_undelivered()


@pytest.mark.parametrize("spare, code", [(0, 0), (1, 1), (5, 4), (6, 5), (33, 10)])
def test_ack_rounds_free_receives_down_to_a_credit_code(rig, spare, code):
    a, b = rig.pair()
    for _ in range(spare):
        b.receive()
    a.run(write())
    assert [p.syndrome for p in b.packets()] == [code]


def test_max_rd_atomic_bounds_reads_and_atomics(rig):
    a, b = rig.pair(max_rd_atomic=2)
    a.fault("hold")
    a.post(read(), fetch_add(), read(), read(), read())
    rig.barrier()
    assert a.wire() == ["READ_REQUEST 0", "FETCH_ADD 1"]
    rig.clear_faults()
    a.finish()
    assert rig.most_outstanding(a.packets(), b.packets()) == 2


@pytest.mark.parametrize("earlier, last", [
    (lambda: read(3 * MTU), "READ_RESPONSE_LAST"),
    (lambda: read(8 * MTU), "TID_READ_RESP"),
    (fetch_add, "ATOMIC_ACKNOWLEDGE"),
], ids=["read", "tid_read", "atomic"])
def test_fence_waits_for_the_last_response(rig, earlier, last):
    a, b = rig.pair()
    work = earlier()
    end = (work.size - 1) // MTU
    b.fault("hold", last, at=end)
    a.post(work, send(fence=True))
    rig.await_hits(b.host, 1)
    a.assert_quiet()
    assert not a.wire("SEND")
    rig.release(b.host)
    a.finish()
    assert a.wire("SEND") == [f"SEND_ONLY {end + 1}"]


def test_fenced_write_forwards_what_a_read_fetched(rig):
    a, b = rig.pair()
    relay = [a.host.buffer(64 * KIB)]
    a.run(read(relay), write(relay, fence=True))
    assert a.host.counter("tid_reads") == 1
