# SPDX-License-Identifier: GPL-2.0
"""A program writes into the rings that it shares with the kernel, and harms only itself."""

import pytest

from harness.load import assert_traffic_works
from harness.queue_pair import shared_receive_queue
from harness.verbs import PAGE
from harness.work import send

# Offsets in struct rvt_rwq, whose first entry follows the head and the tail
NUM_SGE_OFFSET = 16
SGES_OFFSET = 24
SGE_SIZE = 16


def rings(host):
    """The addresses of rdmavt's rings, whose offsets have 32 bits."""
    return {mapping.start for mapping in host.mappings() if mapping.offset < 1 << 32}


def pair_and_receive_ring(rig, shared, sges, **responder):
    before = rings(rig.node2)
    srq = shared_receive_queue(rig.node2, sges=sges) if shared else None
    a, b = rig.pair(responder=dict(srq=srq, sges=sges, **responder))
    ring, = rings(rig.node2) - before
    return a, b, ring


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("sges, claimed", [(1, 2), (4, 5), (4, 255)])
def test_receive_with_too_many_sges_takes_no_data(rig, shared, sges, claimed):
    a, b, ring = pair_and_receive_ring(rig, shared, sges)
    b.receive([b.host.buffer(64) for _ in range(sges)])
    sge = bytes.fromhex(b.host.ask("peek", ring + SGES_OFFSET, SGE_SIZE))
    for index in range(sges, min(claimed, PAGE // SGE_SIZE - 2)):
        b.host.shell.tell("poke", ring + SGES_OFFSET + index * SGE_SIZE, *sge)
    b.host.ask("poke", ring + NUM_SGE_OFFSET, claimed)
    a.post(send(), receives=False)
    a.fail("REM_INV_REQ_ERR")
    b.next_receive("LOC_LEN_ERR")
    b.raises(*["QP_LAST_WQE_REACHED"] * shared)


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_noise_in_a_receive_ring_and_its_cq(rig, shared, seed):
    before = rings(rig.node2)
    cq = rig.node2.create_cq(128)
    cq_ring, = rings(rig.node2) - before
    a, b, ring = pair_and_receive_ring(rig, shared, 4, cq=cq)
    for start in cq_ring, ring:
        b.host.ask("fill", start, PAGE, (seed + 1) * PAGE)
    a.post(send(), receives=False)
    completion, = a.host.take(a.cq, a, 1)
    assert completion.status.name in ("REM_INV_REQ_ERR", "REM_OP_ERR")
    assert b.state == "ERR"
    b.host.events()
    assert_traffic_works(rig)
