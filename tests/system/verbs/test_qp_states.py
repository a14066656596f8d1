# SPDX-License-Identifier: GPL-2.0
"""QP states, shared receive queues, path migration and their events."""

import pytest

from harness.lab import wait_until
from harness.queue_pair import QueuePair, shared_receive_queue
from harness.rig import SHORT_TIMEOUT
from harness.verbs import KIB, MIB, MTU, Migration, State
from harness.verbs_shell import refused
from harness.wire import NO_CREDIT_LIMIT
from harness.work import fetch_add, read, send, write


def test_first_request_in_rtr_establishes_communication(rig):
    a, b = rig.pair(responder=dict(state="RTR"))
    a.run(send(), read(), fetch_add())
    b.raises("COMM_EST")


def test_sqd_finishes_what_has_started_and_holds_the_rest(rig):
    a, b = rig.pair()
    b.fault("hold", "ACKNOWLEDGE", count=1)
    a.post(write())
    rig.await_hits(b.host, 1)
    a.modify("SQD", en_sqd_async_notify=1)
    a.post(send())
    assert (a.query()["sq_draining"], a.host.events()) == (1, [])
    rig.release(b.host)
    a.finish(1)
    a.raises("SQ_DRAINED")
    a.assert_quiet()
    assert (a.query()["sq_draining"], a.wire()) == (0, ["WRITE_ONLY 0"])
    a.modify("RTS")
    a.finish()


def test_idle_qp_drains_at_once_and_still_responds(rig):
    a, b = rig.pair()
    b.modify("SQD", en_sqd_async_notify=1)
    b.raises("SQ_DRAINED")
    a.run(send(), read(), read(64 * KIB), fetch_add())
    assert (b.state, b.host.counter("tid_segments_served")) == ("SQD", 1)


@pytest.mark.parametrize("request_, lost", [(write, "WRITE_MIDDLE"), (read, "TID_READ_RESP")])
def test_sqd_still_recovers_a_loss(rig, request_, lost):
    a, b = rig.tid_pair()
    sender = a if request_ is write else b
    sender.fault("drop", lost, at=2, count=1)
    rig.fault(sender.peer.host, "hold", dir="rx", qpn=sender.peer.qpn)
    a.post(request_(8 * MTU))
    rig.await_hits(sender.peer.host, 7)
    a.modify("SQD", en_sqd_async_notify=1)
    rig.clear_faults()
    a.finish()
    a.raises("SQ_DRAINED")


@pytest.mark.parametrize("kind", ["RC", "UC", "UD"])
def test_error_state_flushes_old_and_new_work(rig, kind):
    a, b = rig.pair(kind=kind)
    a.receive()
    a.modify("SQD")
    a.post(send(), send(signaled=False))
    a.modify("ERR")
    a.post(send())
    a.flushes()
    a.next_receive("WR_FLUSH_ERR")
    assert not a.wire()


@pytest.mark.parametrize("tid_rdma", [0, 1])
@pytest.mark.parametrize("kind", ["RC", "UC", "UD"])
def test_reset_qp_can_be_used_again(rig, kind, tid_rdma):
    rig.set_parameters(tid_rdma=tid_rdma)
    QueuePair(rig, rig.node1, 0, kind=kind).modify("RESET")
    a, b = rig.pair(kind=kind)
    a.run(send())
    for qp in a, b:
        qp.modify("RESET")
        qp.connect(qp.peer)
    a.run(send())
    assert [p.at for p in a.packets()] == [0, 0]


def test_qps_that_wait_for_send_space_flush(rig):
    rig.set_parameters(tid_rdma=0)
    senders = [rig.pair()[0] for _ in range(24)]
    source, target = [rig.node1.buffer(MIB)], rig.node2.buffer(MIB)
    target.allow_any()
    with rig.frozen(rig.node2):
        for a in senders:
            a.queue(write(source, remote=target), write(source, remote=target))
        assert rig.node1.counter("send_waits")
        for a in senders:
            a.modify("ERR")
    for a in senders:
        a.flushes()
        a.destroy()
    rig.barrier()


def test_false_current_state_is_refused(rig):
    qp = QueuePair(rig, rig.node1, 0)
    with refused():
        qp.modify("RTS", cur_qp_state=State.RTS)
    assert qp.state == "RESET"


def test_srq_serves_its_qps_in_order_of_arrival(rig):
    srq = shared_receive_queue(rig.node2)
    first, second = (rig.pair(responder=dict(srq=srq))[0] for _ in range(2))
    for size in 100, 2 * MTU, 0, 7:
        srq.post(size)
    first.run(send(100), receives=False)
    second.run(send(MTU + 1), write(imm=5), receives=False)
    first.run(send(7), receives=False)
    assert {p.syndrome for p in first.peer.packets()} == {NO_CREDIT_LIMIT}


def test_sends_to_an_srq_do_not_wait_for_credits(rig):
    a, b = rig.pair(responder=dict(srq=shared_receive_queue(rig.node2)))
    a.run(send())
    b.fault("hold")
    a.post(*(send() for _ in range(6)))
    a.await_packets("SEND", 7)
    rig.clear_faults()
    a.finish()


def test_empty_srq_gives_rnr_naks(rig):
    a, b = rig.pair(responder=dict(srq=shared_receive_queue(rig.node2)))
    a.post(send(), receives=False)
    assert b.await_packets("NAK")[0].label == "NAK(0x2e)"
    b.receive()
    a.finish()


def test_srq_reports_its_limit_once(rig):
    srq = shared_receive_queue(rig.node2)
    a, b = rig.pair(responder=dict(srq=srq))
    for _ in range(4):
        b.receive()
    b.host.ask("srq_limit", srq.id, 3)
    for events in [], [("SRQ_LIMIT_REACHED", 0)], []:
        a.run(send(), receives=False)
        assert b.host.events(len(events)) == events


def assert_resize_refused(srq, depth):
    with refused():
        srq.host.ask("srq_resize", srq.id, depth)


@pytest.mark.parametrize("depth", [3, 4, 500])
def test_resized_srq_keeps_its_receives_in_order(rig, depth):
    srq = shared_receive_queue(rig.node2, depth=4)
    a, _ = rig.pair(responder=dict(srq=srq))
    # The next three then wrap around the ring's end.
    a.run(send(), send(), send())
    sizes = [100, 2 * MTU, 7]
    for size in sizes:
        srq.post(size)
    assert_resize_refused(srq, len(sizes) - 1)
    srq.host.ask("srq_resize", srq.id, depth)
    for size in range(len(sizes), depth):
        srq.post(size)
        sizes.append(size)
    for size in sizes[:8]:
        a.run(send(size), receives=False)


def test_srq_does_not_shrink_below_its_limit(rig):
    srq = shared_receive_queue(rig.node2)
    srq.host.ask("srq_limit", srq.id, 10)
    assert_resize_refused(srq, 9)
    srq.host.ask("srq_resize", srq.id, 10)


def test_srq_resizes_while_messages_arrive(rig):
    srq = shared_receive_queue(rig.node2)
    a, _ = rig.pair(responder=dict(srq=srq))
    # The first resize is certain to come in the middle of a message.
    a.fault("hold", "SEND_LAST", count=1)
    a.post(send(2 * MTU))
    rig.await_hits(a.host, 1)
    rig.barrier()
    srq.host.ask("srq_resize", srq.id, 100)
    rig.clear_faults()
    a.finish()

    a.post(*(send(16 * MTU) for _ in range(60)))
    for depth in range(64, 128):
        srq.host.shell.tell("srq_resize", srq.id, depth)
    a.finish()


def test_qp_on_an_srq_reports_its_last_receive_when_told_to_fail(rig):
    a, b = rig.pair(responder=dict(srq=shared_receive_queue(rig.node2)))
    b.receive()
    b.modify("ERR")
    b.raises("QP_LAST_WQE_REACHED")
    a.assert_quiet()


def test_qp_on_an_srq_reports_its_last_receive_when_a_request_fails(rig):
    a, b = rig.pair(timeout=1, retry_cnt=0, srq=shared_receive_queue(rig.node1),
                    responder=dict(state="INIT", srq=None))
    a.post(write())
    a.fail("RETRY_EXC_ERR")
    a.raises("QP_LAST_WQE_REACHED")


def assert_overflowed(qp):
    """rdmavt raises CQ_ERR again for each flushed request that finds the CQ dead."""
    wait_until(lambda: qp.state == "ERR", "the QP to fail")
    qp.rig.barrier()
    events = qp.host.events(2)
    assert set(events) == {("CQ_ERR", 0), ("QP_FATAL", qp.qpn)}
    assert events.count(("QP_FATAL", qp.qpn)) == 1


def test_send_completion_that_overflows_its_cq_is_fatal(rig):
    a, b = rig.pair(cq=rig.node1.create_cq(2), responder=dict(cq=None))
    a.post(*(write(0) for _ in range(8)))
    assert_overflowed(a)
    a.finish(2)


def test_receive_completion_that_overflows_its_cq_is_fatal(rig):
    a, b = rig.pair(responder=dict(cq=rig.node2.create_cq(2)))
    works = [send(0, signaled=False) for _ in range(8)]
    a.post(*works)
    assert_overflowed(b)
    for work in works[:2]:
        b.received(work)


def armed_pair(rig, alt_grh=False, **options):
    """The alternate path differs in its service level."""
    pair = rig.pair(**options)
    for qp in pair:
        qp.modify("RTS", alt_dlid=qp.peer.host.lid, alt_dguid=qp.peer.host.guid if alt_grh else 0,
                  alt_sl=3, alt_timeout=SHORT_TIMEOUT, path_mig_state=Migration.REARM)
    pair[0].run(write(0))
    assert [qp.query()["path_mig_state"] for qp in pair] == [Migration.ARMED] * 2
    return pair


def assert_migrated(qp):
    qp.raises("PATH_MIG")
    attributes = qp.query()
    assert (attributes["path_mig_state"], attributes["sl"]) == (Migration.MIGRATED, 3)
    assert (qp.packets()[-1].sl, qp.packets()[-1].migrated) == (3, True)


@pytest.mark.slow
def test_armed_path_takes_over_when_retries_run_out(rig):
    a, b = armed_pair(rig, timeout=SHORT_TIMEOUT)
    a.fault("drop", "SEND_ONLY", count=8)
    a.run(send())
    a.run(read(64 * KIB))
    assert [(p.sl, p.migrated) for p in a.packets("SEND")][:9] == [(0, False)] * 8 + [(3, True)]
    assert_migrated(a)
    assert_migrated(b)
    assert a.host.counter("path_migrations") == 1


def test_migration_on_request_moves_the_peer_too(rig):
    a, b = armed_pair(rig)
    a.modify("RTS", path_mig_state=Migration.MIGRATED)
    a.run(send())
    assert_migrated(a)
    assert_migrated(b)


@pytest.mark.parametrize("grh", [False, True])
def test_migration_between_paths_with_and_without_a_grh_keeps_the_gid(rig, grh):
    """A missing GID reference breaks the last pair. debug_leaks.py finds an extra one."""
    a, b = armed_pair(rig, grh=grh, alt_grh=not grh)
    a.modify("RTS", path_mig_state=Migration.MIGRATED)
    a.run(send())
    for qp in a, b:
        assert_migrated(qp)
        qp.destroy()
    for qp in rig.pair(grh=True):
        qp.run(send())


def test_arming_needs_an_alternate_path(rig):
    """The alternate path of an earlier connection does not count."""
    a, b = rig.pair()
    a.modify("RTS", alt_dlid=b.host.lid, alt_dguid=b.host.guid)
    a.modify("RESET")
    a.connect(b)
    with refused():
        a.modify("RTS", path_mig_state=Migration.REARM)
    a.modify("RTS", alt_dlid=b.host.lid)
    a.modify("RTS", path_mig_state=Migration.REARM)
    assert a.query()["path_mig_state"] == Migration.REARM
