# SPDX-License-Identifier: GPL-2.0
"""What only kernel clients can do, through tests/guest/kernel."""

import json
from dataclasses import replace

import pytest

from harness.kernel_client import reg_mr, run_scenario
from harness.lab import wait_until
from harness.rig import LONG_TIMEOUT
from harness.tiers import slow_except
from harness.verbs import KIB, MTU
from harness.window import Window
from harness.work import local_inv, read, send, write

LONG = 64 * KIB
# More than the 512 that the cable holds
CLOGGING_PACKETS = 600


@pytest.fixture
def run_in_kernel(rig, client_module):
    return lambda scenario: run_scenario(rig.node1, scenario)


@pytest.mark.parametrize("tid_rdma", [1, 0])
def test_transfers_use_fast_registered_and_unregistered_memory(rig, run_in_kernel, tid_rdma):
    rig.set_parameters(tid_rdma=tid_rdma)
    run_in_kernel("transfers")
    assert rig.node1.counter("tid_placed_bytes") == 2 * 70003 * tid_rdma


@pytest.mark.parametrize("scenario", [
    "local_invalidate", "remote_invalidate", "stale_key", "remote_key_zero"])
def test_dead_key_gives_no_access(rig, run_in_kernel, scenario):
    run_in_kernel(scenario)
    assert rig.node1.counter("access_naks_sent") == 1


@pytest.mark.parametrize("lost", [None, "WRITE_MIDDLE", "TID_READ_RESP"])
@pytest.mark.usefixtures("go_back_n")
def test_local_operations_complete_in_order(rig, run_in_kernel, lost):
    if lost:
        rig.fault(rig.node1, "drop", dir="tx", opcode=lost, nth=1)
    run_in_kernel("local_operations_in_a_list")
    assert rig.node1.counter("retries") == bool(lost)
    assert rig.node1.counter("tid_reads") == 1


def test_inline_data_is_taken_by_the_post(run_in_kernel):
    run_in_kernel("inline_data")


def may_read(rig, span):
    """Return whether node1 can read node2's span, through a new pair of QPs."""
    a, b = rig.pair()
    work = a.post(read(span.size, remote=span))
    found, = a.host.take(a.cq, a, 1)
    if found.status.name == "SUCCESS":
        work.take_effect()
        rig.verify()
        return True
    assert found.status.name == "REM_ACCESS_ERR"
    b.raises("QP_ACCESS_ERR")
    return False


def discarded(host):
    counters = dict(line.split() for line in host.node.qom_get("counters").splitlines())
    return int(counters["drop_stalled"])


@pytest.mark.parametrize("tid_rdma", slow_except([0, 1], 1))
@pytest.mark.parametrize("opcode", [
    *slow_except(["LOCAL_INV", "SEND_WITH_INV"], "LOCAL_INV"),
    *(pytest.param(name, marks=[pytest.mark.slow, pytest.mark.provider])
      for name in ("LOCAL_INV of a window", "BIND_MW"))])
def test_invalidation_waits_for_the_read_responses_of_other_qps(rig, in_kernel, opcode, tid_rdma):
    _, clog = rig.pair(kind="UC", mtu=256)
    filling, = clog.prepare(write(256 * CLOGGING_PACKETS))
    filling.remote.allow_any()
    window_type = {"LOCAL_INV of a window": 2, "BIND_MW": 1}.get(opcode)
    if not window_type:
        in_kernel(rig.node2)
    owner, remote = rig.node2, opcode == "SEND_WITH_INV"
    rig.set_parameters(tid_rdma=tid_rdma)
    reader, server = rig.tid_pair()
    sender, invalidator = rig.pair(timeout=LONG_TIMEOUT)
    source, target = owner.buffer(LONG), reader.host.buffer(LONG)
    if window_type:
        window = Window(owner, window_type)
        source = window.open(server, source)
    granted, untouched, discards = source.peek(), target.peek(), discarded(owner)

    # The requests are kept from the owner until the cable is full.
    rig.fault(owner, "hold", dir="rx", qpn=server.qpn)
    reader.post(read([target], remote=source))
    rig.await_hits(owner, 1)
    assert bool(reader.packets("TID_READ_REQ")) == tid_rdma
    if remote:
        rig.fault(owner, "drop", dir="rx", qpn=invalidator.qpn)
        sender.post(send(0, invalidate=source.rkey))
        wait_until(lambda: rig.hits(owner)[1], "the SEND to be dropped")
        request = sender.packets()[0]
    owner.start_trace("vhfi_ibhdrs/vhfi_output_ibhdr")
    posted = []

    def packets_posted(qp):
        posted.extend(owner.trace())
        return sum(each.value("packets") for each in posted if each.qpn == qp.qpn)

    with rig.frozen(reader.host):
        clog.queue(filling)
        wait_until(lambda: packets_posted(clog) == CLOGGING_PACKETS, "the cable to be clogged")
        owner.node.qom_set("fault-clear", True)
        wait_until(lambda: packets_posted(server) == LONG // MTU, "the READ response")
        if remote:
            # The owner's port loops it back, past the send ring.
            invalidator.inject(request)
            wait_until(lambda: owner.unclaimed() or owner.counter("drop_sequence"), "the SEND")
        else:
            invalidator.post(window.bind(source[:0]) if window_type == 1 else local_inv(source))
        # The owner reuses the memory as soon as it sees the completion.
        too_early = False
        if owner.unclaimed():
            source.overwrite()
            rig.flush()
            too_early = discarded(owner) == discards
    (sender if remote else invalidator).account()
    source.overwrite()
    clog.finish_undelivered()
    reader.host.await_counter("rx_copied_bytes", 1)
    rig.barrier()

    arrived = target.peek()
    target.allow_any()
    if discarded(owner) == discards:
        reader.finish_undelivered()
        assert arrived == granted
    else:
        # The host was so slow that the device gave up on the cable, and the READ may never end.
        reader.modify("ERR")
        reader.host.take(reader.cq, reader, 1)
        for packet in (slice(at, at + MTU) for at in range(0, LONG, MTU)):
            assert arrived[packet] in (granted[packet], untouched[packet])
    assert not too_early


@pytest.mark.slow
def test_mr_that_was_never_registered_gives_no_access(rig, in_kernel):
    in_kernel(rig.node2)
    fresh = rig.node2.allocate_mr(rig.node2.buffer(LONG))
    for request in read, write:
        for size in 64, LONG:
            a, b = rig.tid_pair()
            a.post(request(size, remote=fresh))
            a.fail("REM_ACCESS_ERR")
            b.raises("QP_ACCESS_ERR")
    a, b = rig.pair()
    b.post(write([fresh]))
    b.fail("LOC_PROT_ERR")
    assert not b.packets()


@pytest.mark.parametrize("operation", [reg_mr, local_inv])
@pytest.mark.parametrize("obstacle", slow_except(["fenced_write", "own_fence", "SQD"],
                                                 "fenced_write"))
def test_local_operation_waits_its_turn(rig, in_kernel, operation, obstacle):
    in_kernel(rig.node2)
    a, b = rig.pair()
    valid = operation is local_inv
    span = b.host.buffer(64) if valid else b.host.allocate_mr(b.host.buffer(64))
    a.fault("hold", "READ_RESPONSE_ONLY")
    if obstacle == "SQD":
        b.modify("SQD")
        b.post(operation(span))
    elif obstacle == "own_fence":
        b.post(read(), operation(span, fence=True))
    else:
        b.post(read(), write(fence=True), operation(span))
    assert may_read(rig, span) == valid
    b.assert_quiet()
    if obstacle == "SQD":
        b.modify("RTS")
    rig.clear_faults()
    b.finish()
    assert may_read(rig, span) != valid


@pytest.mark.slow
def test_unsignaled_local_operations_act_and_give_no_completion(rig, in_kernel):
    in_kernel(rig.node2)
    a, b = rig.pair()
    span = b.host.allocate_mr(b.host.buffer(64))
    for operation in reg_mr, local_inv:
        b.run(operation(span, signaled=False))
        b.assert_quiet()
        assert may_read(rig, span) == (operation is reg_mr)
    b.run(reg_mr(span, signaled=False), write([span]), local_inv(span, signaled=False), write())
    b.assert_quiet()
    assert not may_read(rig, span)


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["first_request", "requests", "acks"])
def test_restart_does_not_repeat_local_operations(rig, in_kernel, lost):
    in_kernel(rig.node2)
    a, b = rig.pair(timeout=0 if lost == "first_request" else LONG_TIMEOUT)
    _, other = rig.pair()
    fresh, old = b.host.allocate_mr(b.host.buffer(64)), b.host.buffer(64)
    if lost == "first_request":
        b.fault("drop", count=1)
        a.fault("hold")
    else:
        (b if lost == "requests" else a).fault("drop")
    b.post(write(), reg_mr(fresh), write([fresh]), local_inv(old, signaled=False), write(),
           local_inv(b.host.buffer(64)))
    b.await_packets("WRITE", 3)
    # If the restart executed them again, it would undo these.
    other.run(local_inv(fresh), reg_mr(old))
    if lost != "first_request":
        b.host.await_counter("timeouts", 1)
    assert not b.host.unclaimed()
    rig.clear_faults()
    b.finish()
    assert b.host.counter("retries")
    assert (may_read(rig, fresh), may_read(rig, old)) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize("operation, wrong_bit, cause", [
    (local_inv, 1, "invalidate"), (reg_mr, 0x100, "registration")])
def test_local_operation_with_a_bad_key_fails_in_order(lab, rig, in_kernel, operation, wrong_bit,
                                                       cause):
    in_kernel(rig.node2)
    a, b = rig.pair()
    span = b.host.buffer(64)
    a.fault("hold")
    b.post(write(), operation(replace(span, rkey=span.rkey ^ wrong_bit), signaled=False),
           local_inv(span), write())
    b.assert_quiet()
    rig.clear_faults()
    b.finish(1)
    b.fail("MW_BIND_ERR", "WR_FLUSH_ERR", "WR_FLUSH_ERR")
    assert (b.wire(), b.state) == (["WRITE_ONLY 0"], "ERR")
    incident = json.loads(lab.vhfi("explain", "--json").stdout)["incidents"][0]
    assert [incident[key] for key in ("node", "qpn", "status", "cause")] == [
        "node2", b.qpn, "MW_BIND_ERR", cause]
    assert may_read(rig, span)


@pytest.mark.slow
@pytest.mark.parametrize("placed", [0, 3])
def test_tid_write_goes_on_if_its_key_is_valid_again(rig, in_kernel, placed, one_cpu):
    """The invalidation stops the WRITE's flow, so the responder has to grant a new one.

    A second CPU could check the key before it is registered again, and rightly fail the WRITE.
    """
    in_kernel(rig.node2)
    a, b = rig.tid_pair()
    _, other = rig.pair()
    target = b.host.register(b.host.buffer(LONG))
    a.fault("hold", nth=2 + placed, count=LONG // MTU - placed)
    a.post(write(LONG, remote=target))
    rig.await_hits(a.host, LONG // MTU - placed)
    other.run(local_inv(target), reg_mr(target))
    a.finish()
    rig.release(a.host)
    rig.barrier()
    assert b.host.counter("drop_tid_generation") == LONG // MTU - placed


def test_qp_event_handler_may_post(rig, in_kernel):
    in_kernel(rig.node2)
    a, b = rig.pair()
    too_small = b.host.buffer(63)
    b.host.post_on("QP_ACCESS_ERR", b, write())
    a.post(write(remote=too_small))
    a.fail("REM_ACCESS_ERR")
    b.raises("QP_ACCESS_ERR")
    b.flushes()


@pytest.mark.slow
def test_request_that_an_event_handler_posts_is_sent(rig, in_kernel):
    in_kernel(rig.node2)
    a, b = rig.pair()
    b.host.post_on("SQ_DRAINED", b, send())
    b.modify("SQD", en_sqd_async_notify=1)
    b.raises("SQ_DRAINED")
    b.modify("RTS")
    b.finish()


@pytest.mark.parametrize("event", slow_except(["CQ_ERR", "QP_FATAL"], "CQ_ERR"))
def test_handlers_of_a_cq_overflow_may_post(rig, in_kernel, event):
    in_kernel(rig.node2)
    a, b = rig.pair(responder=dict(cq=rig.node2.create_cq(1)))
    b.host.start_trace("vhfi_tx/vhfi_post_send")
    b.host.post_on(event, b, write(0))
    a.post(send(0), send(0))
    assert sorted(b.host.events(2)) == [("CQ_ERR", 0), ("QP_FATAL", b.qpn)]
    assert [each.qpn for each in b.host.trace()] == [b.qpn]
    a.modify("ERR")
    a.host.take(a.cq, a, 2)
