# SPDX-License-Identifier: GPL-2.0
"""What reaches a limit of docs/hardware.md works, and one more is refused."""

import errno
import re
from dataclasses import replace

import pytest

from harness.host import PARAMETERS
from harness.limits import LIMITS
from harness.load import assert_traffic_works
from harness.queue_pair import QueuePair, shared_receive_queue
from harness.verbs import MIB, MTU
from harness.verbs_shell import refused
from harness.wire import NO_CREDIT_LIMIT
from harness.work import read, send, write

FIRST_MULTICAST_LID = 0xc100


def test_device_reports_the_documented_limits(lab):
    text = lab.node1.run("ibv_devinfo", "-v").stdout
    reported = {name: int(value, 0) for name, value in re.findall(r"(max_\w+):\s+(\w+)", text)}
    documented = {name: value for name, value in LIMITS.items() if name.startswith("max_")
                  and name != "max_rd_atomic"}
    assert {name: reported[name] for name in documented} == documented


SIZES = {
    "max_qp_wr": lambda rig, size: QueuePair(rig, rig.node1, 0, depth=size, sges=1),
    "max_sge": lambda rig, size: QueuePair(rig, rig.node1, 0, sges=size),
    "max_srq_wr": lambda rig, size: shared_receive_queue(rig.node1, depth=size, sges=1),
    "max_srq_sge": lambda rig, size: shared_receive_queue(rig.node1, sges=size),
    "max_cqe": lambda rig, size: rig.node1.create_cq(size),
}


@pytest.mark.parametrize("name", SIZES)
def test_queue_sizes(rig, name):
    SIZES[name](rig, LIMITS[name])
    with refused():
        SIZES[name](rig, LIMITS[name] + 1)


@pytest.mark.parametrize("kind", ["cq", "srq", "qp"])
def test_queue_whose_answer_cannot_be_written_is_refused(rig, kind):
    with refused(errno.EFAULT):
        rig.node1.numbers("bad_response", kind, rig.node1.cq)
    assert_traffic_works(rig)


def test_resize_with_no_room_for_its_answer_is_refused(rig):
    with refused():
        rig.node1.numbers("bad_response", "resize", rig.node1.cq)
    assert_traffic_works(rig)


@pytest.mark.parametrize("name", ["max_rd_atomic", "timeout", "retry_cnt", "rnr_retry",
                                  "min_rnr_timer", "pkey_index"])
def test_qp_attributes(rig, name):
    a, b = rig.pair()
    a.modify("SQD")
    with refused():
        a.modify("SQD", **{name: LIMITS[name] + 1})
    a.modify("SQD", **{name: LIMITS[name]})
    assert a.query()[name] == LIMITS[name]


def test_reads_that_a_responder_takes(rig):
    limit = LIMITS["max_qp_rd_atom"]
    rig.set_parameters(tid_rdma=0)
    a, b = rig.pair(max_rd_atomic=limit)
    b.modify("SQD")
    with refused():
        b.modify("SQD", max_dest_rd_atomic=limit + 1)
    b.modify("SQD", max_dest_rd_atomic=limit)
    b.modify("RTS")
    assert b.query()["max_dest_rd_atomic"] == limit

    # The requests arrive together, and all the others wait while the first is answered.
    a.fault("hold", count=limit)
    a.post(read(8 * MIB), *(read() for _ in range(limit - 1)))
    rig.await_hits(a.host, limit)
    rig.release(a.host)
    a.finish()
    requests, responses = a.packets(), b.wire()
    assert [packet.opcode for packet in requests] == ["READ_REQUEST"] * limit

    # The responder still has every one of them, in case its response was lost.
    rig.forget_traffic()
    a.inject(*requests)
    b.await_packets("READ_RESPONSE_ONLY", limit - 1)
    assert b.wire() == responses
    rig.barrier()


def test_request_beyond_the_qps_own_sizes(rig):
    a, b = rig.pair(depth=4, sges=2)
    a.fault("hold")
    with refused():
        a.post(write([a.host.buffer(8) for _ in range(3)]))
    a.outstanding.clear()
    a.post(*(write() for _ in range(4)))
    with refused(errno.ENOMEM):
        a.post(write())
    a.outstanding.pop()
    for _ in range(4):
        a.receive()
    with refused(errno.ENOMEM):
        a.receive()
        rig.flush()
    rig.clear_faults()
    a.finish()


def message(host, size):
    """Return SGEs that add up to `size`. They overlap, and their data is not checked."""
    piece = 64 * MIB
    addr, _ = host.numbers("map", piece + 1)
    lkey, *_ = host.numbers("register", addr, piece + 1, 0)
    span = replace(host.buffer(0), addr=addr, size=piece, lkey=lkey)
    count, extra = divmod(size, piece)
    return [span] * (count - 1) + [replace(span, size=piece + extra)]


def test_longest_message_and_refusals_cost_no_credit(rig):
    a, b = rig.mute_pair(sges=LIMITS["max_sge"])
    too_long = message(a.host, LIMITS["max_msg_sz"] + 1)
    for _ in range(3):
        with refused():
            a.post(send(too_long), receives=False)
    a.outstanding.clear()

    a.post(*(send() for _ in range(8)), receives=False)
    b.inject(b.craft("ACKNOWLEDGE", 0, syndrome=2, msn=1))
    rig.barrier()
    assert a.wire() == [f"SEND_ONLY {at}" for at in range(4)]
    b.inject(b.craft("ACKNOWLEDGE", 3, syndrome=NO_CREDIT_LIMIT, msn=4))
    a.await_packets("SEND", 8)
    b.inject(b.craft("ACKNOWLEDGE", 7, syndrome=NO_CREDIT_LIMIT, msn=8))
    a.finish_undelivered()

    a.post(send([too_long[0]] * len(too_long)), receives=False)
    assert a.await_packets("SEND_FIRST")[0].size == MTU
    a.modify("ERR")
    a.flushes()


def test_multicast_groups_and_their_members(rig):
    host = rig.node1
    first, *others, extra = (QueuePair(rig, host, 0, kind="UD", depth=1)
                             for _ in range(LIMITS["max_mcast_qp_attach"] + 1))
    for qp in first, *others, extra:
        qp.connect(qp, "INIT")
    members = [(qp.id, FIRST_MULTICAST_LID) for qp in others]
    members += [(first.id, FIRST_MULTICAST_LID + n) for n in range(LIMITS["max_mcast_grp"])]
    for member in members:
        host.shell.tell("attach", *member)
    rig.flush()
    for lid in FIRST_MULTICAST_LID, FIRST_MULTICAST_LID - 1:
        with refused(errno.ENOMEM):
            host.ask("attach", extra.id, lid)
    for member in members:
        host.shell.tell("detach", *member)


def test_segment_size(rig):
    limit = LIMITS["tid_segment_size"]
    a, b = rig.tid_pair(segment=limit)
    a.run(read(limit + MTU))
    assert [request.length for request in a.packets()] == [limit, MTU]
    with refused():
        rig.node1.put(f"{PARAMETERS}/tid_segment_size", limit + MTU)
    assert f"at most {limit}" in rig.node1.kernel_log()
