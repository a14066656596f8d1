# SPDX-License-Identifier: GPL-2.0
"""Programs that die, a driver that is unloaded, and races between CPUs."""

import pytest

from harness.host import DEBUGFS
from harness.lab import wait_until
from harness.load import await_nothing_in_use
from harness.rig import SHORT_TIMEOUT, Rig
from harness.traffic import Traffic
from harness.verbs import KIB, MIB, Status
from harness.work import read, send, write


@pytest.mark.slow
@pytest.mark.parametrize("tool, victim", [
    ("ib_read_bw", "node2"), ("ib_read_bw", "node1"), ("ib_write_bw", "node1")])
def test_killing_a_program_in_mid_transfer_leaves_nothing(lab, rig, tool, victim):
    perftest = lab.popen("perftest", "--", tool, "-s", MIB, "-q", 4, "-n", 10**6, "-N")
    rig.node2.await_counter("tid_segments" if tool == "ib_read_bw" else "tx_packets", 100)
    getattr(lab, victim).sh(f"kill -KILL $(pidof {tool})")
    assert perftest.wait(60) != 0
    for host in rig.hosts:
        await_nothing_in_use(host)
    for qp in rig.pair():
        qp.run(read(MIB), send())


def reload_driver(lab, rig, node, *parameters):
    rig.stop()
    node.sh(f"rmmod vhfi; test ! -e /sys/class/infiniband/vhfi_0; test ! -e {DEBUGFS};"
            f" modprobe vhfi {' '.join(parameters)}")
    wait_until(lambda: lab.vhfi("status").stdout.count("port ACTIVE") == 2, "the ports")
    rig.start()


@pytest.mark.slow
def test_driver_reloads_after_a_program_ends_with_reads_outstanding(lab, rig):
    a, b = rig.tid_pair(timeout=SHORT_TIMEOUT)
    b.fault("drop", "TID_READ_RESP", at=70)
    a.post(read(MIB), write(MIB))
    a.host.await_counter("tid_segments", 1)
    try:
        reload_driver(lab, rig, lab.node1, "tid_rdma=0")
        rig.clear_faults()
        a, b = rig.pair()
        a.run(read(MIB))
        assert a.wire() == ["READ_REQUEST 0"]
    finally:
        reload_driver(lab, rig, lab.node1)
    for qp in rig.pair():
        qp.run(read(MIB), send())
        assert qp.host.counter("tid_reads") == 1


def read_while_responses_are_reordered(rig):
    rig.set_parameters(tid_segment_size=32 * KIB)
    rig.fault(rig.node1, "reorder", dir="rx", opcode="TID_READ_RESP", rate=0.02, seed=6)
    a, b = rig.pair(timeout=SHORT_TIMEOUT, depth=200)
    works = a.prepare(*(read(64 * KIB) for _ in range(200)))
    rig.flush()
    for work in works:
        a.queue(work)
    a.finish()
    assert a.host.counter("tid_gaps")
    rig.clear_faults()


def fail_a_receiver_in_mid_message(rig, after):
    a, b = rig.pair(loopback=True, timeout=13)
    source, room = (a.host.register(a.host.buffer(MIB)) for _ in range(2))
    room.allow_any()
    count = 12
    for _ in range(count):
        b.receive([room])
    a.queue(*(send([source]) for _ in range(count)))
    received = b.host.take(b.cq, b.receives, after)
    b.modify("ERR")
    received += b.host.take(b.cq, b.receives, count - after)
    sent = a.host.take(a.cq, a, count)
    assert [found.id for found in sent] == [work.id for work in a.outstanding]
    assert [found.id for found in received] == [receive.id for receive in b.receives.posted]
    assert {found.status for found in received} <= {Status.SUCCESS, Status.WR_FLUSH_ERR}
    successes = [sum(found.status == Status.SUCCESS for found in side) for side in (sent, received)]
    assert successes[0] <= successes[1]
    for span in source, room:
        a.host.deregister(span)


@pytest.mark.slow
def test_two_cpus_post_while_packets_arrive(spare_lab, guest_programs, tmp_path, request):
    """One test for several races, because each lab takes long to boot."""
    spare_lab.vhfi("up", "--cpus", 2, "--share", guest_programs,
                   "--capture", tmp_path / "lab.pcap", "--snaplen", 96)
    rig = Rig(spare_lab)
    try:
        with rig.scenario(request.session):
            # The verbs shells get one CPU and the adapter's interrupts the other.
            for host in rig.hosts:
                host.node.sh(f"taskset -p 2 {host.pid}; for vector in /proc/irq/*/vhfi*; do"
                             " echo 1 >$vector/../smp_affinity; done")
            read_while_responses_are_reordered(rig)
            for after in range(4):
                fail_a_receiver_in_mid_message(rig, after)
            qps = rig.pair(timeout=SHORT_TIMEOUT) + rig.pair(timeout=SHORT_TIMEOUT)
            Traffic("two CPUs").run(rig, qps, 60)
    finally:
        rig.stop()
