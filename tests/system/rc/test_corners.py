# SPDX-License-Identifier: GPL-2.0
"""Corners of the protocol where two features meet."""

import pytest

from harness.host import NOTHING_IN_USE
from harness.lab import wait_until
from harness.rig import LONG_TIMEOUT
from harness.verbs import KIB, MIB, MTU
from harness.work import read, send, write

READS = pytest.mark.parametrize("size", [2 * MTU, 64 * KIB], ids=["ordinary", "tid"])


def finished_read(rig, size):
    a, b = rig.tid_pair()
    source = b.host.register(b.host.buffer(size))
    a.run(read(size, remote=source)).local[0].overwrite()
    request, = a.packets()
    return a, b, source, request


@READS
@pytest.mark.parametrize("ending", ["invalidated", "deregistered"])
def test_repeated_read_with_a_dead_key_is_dropped_and_harmless(rig, in_kernel, size, ending):
    if ending == "invalidated":
        in_kernel(rig.node2)
    a, b, source, request = finished_read(rig, size)
    if ending == "invalidated":
        a.run(send(invalidate=source.rkey))
    else:
        b.host.deregister(source)
    rig.barrier()
    rig.forget_traffic()
    a.inject(request)
    a.assert_quiet()
    assert (b.wire(), b.host.counter("drop_duplicate"), b.state) == ([], 1, "RTS")
    a.run(read(size))


@READS
def test_key_may_die_while_a_repeated_read_waits_its_turn(rig, in_kernel, size):
    in_kernel(rig.node2)
    a, b, source, request = finished_read(rig, size)
    a.fault("drop", "SEND_ONLY_INV", count=1)
    a.post(send(0, invalidate=source.rkey))
    # They arrive together, so the SEND takes effect before the READ is answered.
    a.inject(request, *a.await_packets("SEND"))
    a.finish()
    a.assert_quiet()
    assert (b.wire("NAK"), b.state) == ([], "RTS")
    a.run(read(size))


def test_ack_that_is_owed_goes_out_as_the_qp_closes(rig):
    b, a = rig.pair(cq=rig.node1.create_cq(2), responder=dict(cq=None, state="INIT"))
    for _ in range(3):
        b.receive(0)
    # The second ACK waits for the end of the batch, but the third SEND overflows the CQ.
    a.inject(*(a.craft("SEND_ONLY", at, ack_request=True) for at in range(3)))
    wait_until(lambda: b.state == "ERR", "the QP to fail")
    rig.barrier()
    assert b.wire()[-1] == "ACK 1"
    assert ("QP_FATAL", b.qpn) in b.host.events(2)
    for _ in range(2):
        b.next_receive()


def test_rnr_wait_gives_up_the_tid_resources_of_later_reads(rig):
    a, b = rig.tid_pair(min_rnr_timer=26)
    b.fault("hold", count=1)
    a.post(send(), read(MIB), receives=False)
    rig.await_hits(b.host, 1)
    assert a.host.tid_usage()["slots_used"]
    rig.release(b.host)
    wait_until(lambda: a.host.tid_usage() == NOTHING_IN_USE, "the flow and its slots")
    b.receive()
    a.finish()


def test_read_that_stops_qualifying_forgets_its_negotiation(rig):
    a, b = rig.pair(timeout=LONG_TIMEOUT)
    a.fault("drop", "OPFN_REQUEST")
    a.post(read(64 * KIB))
    a.await_packets("OPFN_REQUEST")
    rig.node1.set_parameters(tid_rdma=0)
    a.run(write())
    assert a.wire("READ") == ["READ_REQUEST 0"]
    # If the first QP's OPFN timer were still running, it would expire before this QP's timer.
    rig.forget_traffic()
    later, _ = rig.mute_pair(timeout=LONG_TIMEOUT, retry_cnt=0)
    later.post(write())
    later.fail("RETRY_EXC_ERR")
    assert (a.host.counter("timeouts"), a.state) == (1, "RTS")
    a.run(read(64 * KIB))


@pytest.mark.parametrize("opcode", [0x04, 0x0e, 0x24, 0x64, 0xc1], ids=hex)
def test_packet_that_fits_a_slot_is_not_placed_without_a_tid_opcode(rig, opcode):
    a, b = rig.tid_pair()
    b.fault("hold", count=4)
    work = a.post(read(4 * MTU))
    rig.await_hits(b.host, 4)
    forged = bytearray(b.packets()[0].changed(payload=bytes(MTU)).encode())
    forged[8] = opcode
    b.host.node.qom_set("inject", forged.hex())
    a.assert_quiet()
    a.host.changed.add(work.local[0].block)
    rig.verify()
    assert (a.host.counter("tid_placed_packets"), a.host.counter("drop_no_qp")) == (0, 1)
    rig.release(b.host)
    a.finish()
