# SPDX-License-Identifier: GPL-2.0
"""Ways to end one side of a transfer, and what must hold afterwards.

Each function in ENDINGS only queues commands for the verbs shell, so that the buffer can be
overwritten within microseconds. It returns whether the device must also have stopped reading
that side's buffer.
"""

from harness.load import CQ_SIZE, SEGMENT, Transfer, to_error
from harness.queue_pair import QueuePair
from harness.verbs import KIB, State
from harness.verbs_shell import WAIT_MS
from harness.work import write

_LONGEST_RUN_US = 5000


def _await_flush(transfer, qp):
    if qp is transfer.qp:
        qp.host.shell.tell("drain", transfer.id, WAIT_MS)
    return qp is transfer.qp


def _destroy_loop(transfer, qp):
    """Stop polling the requester's loop, for an ending that produces no completions."""
    if qp is transfer.qp:
        qp.host.shell.tell("destroy", transfer.id)
        transfer.id = None


def _error(transfer, qp):
    to_error(qp)
    return _await_flush(transfer, qp)


def _reset(transfer, qp):
    _destroy_loop(transfer, qp)
    qp.host.shell.tell("modify", qp.id, "qp_state", State.RESET)
    transfer.connected.remove(qp)
    return qp is transfer.qp


def _destroy(transfer, qp):
    _destroy_loop(transfer, qp)
    qp.host.shell.tell("destroy", qp.id)
    transfer.connected.remove(qp)
    return qp is transfer.qp


def _deregister(transfer, qp):
    qp.host.shell.tell("destroy", transfer.buffers[qp].mr)
    return True


def _overflow(transfer, qp):
    """Another QP fills the CQ with flushed requests, and this one's next completion is fatal."""
    filler = QueuePair(qp.rig, qp.host, 0, kind="UC", cq=qp.cq, depth=2 * CQ_SIZE)
    nothing = transfer.buffers[qp][:0]
    filler.connect(filler, "INIT")
    to_error(filler)
    _destroy_loop(transfer, qp)
    for each, count in (filler, CQ_SIZE + 1), (qp, 1):
        for _ in range(count):
            qp.host.shell.tell("stage", *write([], remote=nothing).words())
        qp.host.shell.tell("post", each.id)
    while ("QP_FATAL", qp.qpn) not in (events := qp.host.events(1)):
        assert events, "the QP outlived its CQ"
    return False


ENDINGS = {"error": _error, "reset": _reset, "destroy": _destroy, "deregister": _deregister,
           "overflow": _overflow}


def _close(transfer, *other_statuses):
    """Flush both QPs. The shell checks that each request completes once, and in order."""
    for qp in transfer.connected:
        to_error(qp)
    if transfer.id:
        assert transfer.drain().status in (
            "SUCCESS", "WR_FLUSH_ERR", "REM_ACCESS_ERR", *other_statuses)


def interrupt(rig, random, ending, request, side):
    """End one side of a new transfer. The rig's faults are cleared afterwards."""
    rig.set_parameters(tid_segment_size=SEGMENT)
    transfer = Transfer(rig, request, random, reverse=random.random() < 0.5)
    qp = transfer.qp if side == "requester" else transfer.qp.peer
    if random.random() < 0.5:
        # Data is then certain to arrive after the end.
        transfer.sender.fault("delay", ms=random.randint(1, 4))
    assert not transfer.outcome(random.randint(1, 3)).failed
    qp.host.shell.tell("poll_loops", random.randrange(_LONGEST_RUN_US))
    reading_ended = ENDINGS[ending](transfer, qp)
    # After this, a late write to the target or a late read of the source fails the comparison.
    if reading_ended or qp is not transfer.sender:
        transfer.buffers[qp].overwrite()
    rig.clear_faults()
    rig.barrier()
    _close(transfer, *["LOC_PROT_ERR"] * ((ending, side) == ("deregister", "requester")))
    rig.barrier()
    for span in transfer.buffers.values():
        span.block.host.changed.add(span.block)
    rig.verify()
    for host in rig.hosts:
        assert {name for name, _ in host.events()} <= {"CQ_ERR", "QP_FATAL", "QP_ACCESS_ERR"}


def abandon_a_tid_write(rig, **options):
    """Start a TID WRITE and send no data. Return the responder once its grant has expired."""
    a, b = rig.pair(**options)
    a.modify("RESET")
    target = b.host.buffer(64 * KIB)
    # The OPFN word offers the shortest timeout.
    a.inject(a.craft("OPFN_REQUEST", 0, word=1 << 32 | 6 << 10 | 4 << 4 | 1),
             a.craft("TID_WRITE_REQ", 0, qp=0x800000, verbs_qp=b.qpn, vaddr=target.addr,
                     rkey=target.rkey, length=target.size))
    b.raises("QP_FATAL")
    return b
