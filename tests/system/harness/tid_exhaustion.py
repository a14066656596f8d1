# SPDX-License-Identifier: GPL-2.0
"""QPs that use up node1's flows or slots, and hold them until the test releases packets."""

from harness.verbs import KIB
from harness.work import read

FLOWS = 32
SLOTS = 128
SMALL = 16 * KIB
# The number of QPs, and of READs on each, that it takes to use up a resource
HOLDERS = {"flow": (FLOWS, 1), "slot": (SLOTS // 16, 16)}


def negotiated(rig, count):
    requesters = [rig.pair()[0] for _ in range(count)]
    for a in requesters:
        a.post(read(SMALL))
    for a in requesters:
        a.finish()
    rig.forget_traffic()
    return requesters


def exhaust(rig, resource, waiting):
    """Return the QPs that hold all of the resource, and `waiting` idle QPs that have negotiated.

    The first READ of the first QP has an MR of its own.
    """
    count, depth = HOLDERS[resource]
    requesters = negotiated(rig, count + waiting)
    rig.fault(rig.node1, "hold", dir="tx", opcode="TID_READ_REQ", count=count * depth)
    for a in requesters[:count]:
        buffers = [a.host.buffer(SMALL) for _ in range(depth)]
        if a is requesters[0]:
            buffers[0] = a.host.register(buffers[0])
        a.post(*(read([buffer]) for buffer in buffers))
    rig.await_hits(rig.node1, count * depth)
    assert rig.node1.tid_usage()[f"{resource}s_used"] == count * depth
    return requesters[:count], requesters[count:]
