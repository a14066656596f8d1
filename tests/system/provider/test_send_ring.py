# SPDX-License-Identifier: GPL-2.0
"""The ring that vhfi's provider shares with the driver."""

import errno
import json
import os
import struct

import pytest

from harness.lab import Lab
from harness.load import SEED
from harness.queue_pair import shared_receive_queue
from harness.stock import counters, growth
from harness.tiers import slow_except
from harness.verbs import MIB, SendFlag, Status, WrOpcode
from harness.verbs_shell import refused
from harness.work import read, send, write

pytestmark = pytest.mark.provider

# From include/vhfi/abi.h, for a QP with four SGEs
FIRST_ENTRY, ENTRY_SIZE = 64, 128
INLINE, REG_MR = 8, 0x20
RACING_POSTS = 1_000_000
NOISY_QPS = 60
DOORBELL = "vhfi_tx/vhfi_ring_doorbell"


def put_in_ring(qp, index, work, opcode, flags=SendFlag.SIGNALED, count=0):
    """Write an entry and the head behind the provider's back. The QP must be its node's newest."""
    ring = max(qp.host.mappings(), key=lambda mapping: mapping.offset).start
    qp.host.ask("poke", ring + FIRST_ENTRY + index * ENTRY_SIZE,
                *struct.pack("<QBBH", work.id, opcode, flags, count))
    qp.host.ask("poke", ring, index + 1)
    qp.host.expect_completion(work.id, qp)
    qp.outstanding.append(work)


def test_only_an_idle_qp_needs_a_doorbell(rig):
    a, b = rig.pair()
    a.host.start_trace(DOORBELL)
    b.fault("hold")
    for request in write, read, send:
        a.post(request())
    assert [event.qpn for event in a.host.trace()] == [a.qpn]
    rig.clear_faults()
    a.finish()
    a.run(write())
    assert a.host.counter("doorbells") == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["UC", "UD"])
def test_an_unreliable_qp_is_busy_until_the_device_has_sent_its_requests(rig, kind):
    _, clog = rig.pair(kind="UC", mtu=256)
    _, b = rig.pair(kind=kind)
    filling, = clog.prepare(write(16 * MIB))
    filling.remote.allow_any()
    works = b.prepare(*(send(0) for _ in range(3)), receives=False)
    with rig.frozen(rig.node1):
        clog.queue(filling)
        b.host.await_counter("send_waits", 1)
        # The kernel would answer a second read of a counter in the same jiffy from its cache.
        b.host.start_trace(DOORBELL)
        for work in works:
            b.queue(work)
        assert [event.qpn for event in b.host.trace()] == [b.qpn]
    clog.finish_undelivered()
    b.finish_undelivered()
    rig.barrier()


def test_a_post_is_found_although_no_response_comes(rig):
    a, b = rig.pair()
    b.fault("hold")
    a.post(write())
    a.host.await_counter("interrupts", 1)
    put_in_ring(a, 1, *a.prepare(write(0)), WrOpcode.RDMA_WRITE)
    a.await_packets("WRITE_ONLY", 2)
    rig.clear_faults()
    a.finish()


BAD_ENTRIES = {
    "opcode": dict(opcode=200),
    "kernel_opcode": dict(opcode=REG_MR),
    "flags": dict(opcode=WrOpcode.SEND, flags=0x80),
    "sges": dict(opcode=WrOpcode.SEND, count=5),
    "inline": dict(opcode=WrOpcode.SEND, flags=INLINE, count=1),
    "short_atomic": dict(opcode=WrOpcode.ATOMIC_FETCH_AND_ADD),
}


@pytest.mark.parametrize("name", slow_except(BAD_ENTRIES, "kernel_opcode"))
def test_a_bad_entry_fails_in_its_turn_and_is_explained(lab, rig, name):
    a, b = rig.pair()
    b.fault("hold")
    a.post(write())
    put_in_ring(a, 1, send(), **BAD_ENTRIES[name])
    put_in_ring(a, 2, send(), WrOpcode.SEND)
    rig.clear_faults()
    a.finish(1)
    a.fail("LOC_QP_OP_ERR", "WR_FLUSH_ERR")
    assert (a.wire(), a.state) == (["WRITE_ONLY 0"], "ERR")
    assert json.loads(lab.vhfi("explain", "--json").stdout)["incidents"][0]["cause"] == "bad_entry"


def test_receives_are_refused_in_reset_and_beside_an_srq(rig):
    a, b = rig.pair(responder=dict(srq=shared_receive_queue(rig.node2)))
    a.modify("RESET")
    for qp in a, b:
        with refused(errno.EINVAL):
            qp.host.ask("receive", qp.id, 1)


@pytest.mark.slow
def test_misuse_of_the_builders_is_refused(lab):
    lab.node1.run("/share/send_ring", "misuse")


@pytest.fixture(scope="module")
def two_cpus(request, tmp_path_factory):
    """A node whose interrupt and program run in parallel. The debug kernel's lab has such."""
    if os.environ.get("VHFI_TEST_LAB"):
        yield request.getfixturevalue("lab").node1
        return
    request.getfixturevalue("built")
    lab = Lab(tmp_path_factory.mktemp("two-cpus"))
    with lab.booted("--nodes", 1, "--cpus", 2, "--share",
                    request.getfixturevalue("guest_programs")):
        yield lab.node1


@pytest.mark.slow
def test_a_second_thread_that_rewrites_the_ring_harms_nothing_else(two_cpus):
    counts = two_cpus.run("/share/send_ring", "noise", SEED, NOISY_QPS, timeout=600).stdout.split()
    seen = {status.name for status, count in zip(Status, counts) if int(count)}
    assert seen >= {"SUCCESS", "LOC_QP_OP_ERR", "LOC_PROT_ERR", "WR_FLUSH_ERR"}


@pytest.mark.parametrize("posts", [pytest.param(RACING_POSTS // 10, marks=pytest.mark.slow),
                                   pytest.param(RACING_POSTS, marks=pytest.mark.release)])
def test_no_wake_up_is_lost(two_cpus, posts):
    """The interrupt goes to CPU 0, and the program runs on CPU 1."""
    two_cpus.sh("""echo 1 >/proc/irq/$(sed -n '/vhfi/s/^ *\\([0-9]*\\):.*/\\1/p' /proc/interrupts
                   )/smp_affinity""")
    before = counters(two_cpus)
    two_cpus.run("taskset", 2, "/share/send_ring", "race", SEED, posts, timeout=900)
    # Each racing post follows one to an idle QP, and both outcomes of the race must be common.
    found_idle = growth(two_cpus, before)["doorbells"] - posts
    print(f"{found_idle} of {posts} posts found their QP idle")
    assert posts // 100 < found_idle < posts - posts // 100
