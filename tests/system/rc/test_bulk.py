# SPDX-License-Identifier: GPL-2.0
"""Large transfers, and many QPs at once."""

import pytest

from harness.rig import LONG_TIMEOUT
from harness.tiers import slow_except
from harness.verbs import KIB, MIB, MTU, PAGE
from harness.work import read, send, write

SEGMENT = MIB
THRESHOLD = 16 * KIB
SIZES = [0, 1, 2, 3, 4, 5, 63, MTU - 1, MTU, MTU + 1, THRESHOLD - 1, THRESHOLD, THRESHOLD + 1,
         64 * KIB, 256 * KIB + 1, SEGMENT - 1, SEGMENT, SEGMENT + 1, 8 * MIB + 3]
PATHS = pytest.mark.parametrize("tid_rdma", [1, 0], ids=["tid", "ordinary"])
ROUTES = pytest.mark.parametrize("loopback", slow_except([False, True], False),
                                 ids=["cable", "loopback"])


def assert_paths(host, sizes, tid_rdma):
    """TID payloads were placed and not copied, and each segment gave the driver one header."""
    placed = [size for size in sizes if tid_rdma and size >= THRESHOLD]
    segments = sum(-(-size // SEGMENT) for size in placed)
    expected = dict(tid_reads=len(placed), tid_segments=segments, tid_headers=segments,
                    tid_placed_bytes=sum(placed), rx_copied_bytes=sum(sizes) - sum(placed),
                    retries=0)
    assert {name: host.counter(name) for name in expected} == expected


@PATHS
@ROUTES
def test_reads_of_every_size_and_alignment(rig, tid_rdma, loopback):
    rig.set_parameters(tid_rdma=tid_rdma, tid_threshold=THRESHOLD, tid_segment_size=SEGMENT)
    a, b = rig.pair(loopback=loopback, sges=32)
    sizes = []
    for size in SIZES:
        works = [read([a.host.buffer(size, local)], remote=b.host.buffer(size, remote))
                 for local, remote in ((0, 0), (PAGE - 1, 1237))]
        for count in 3, 32:
            if count <= size <= 2 * MIB:
                cuts = [size * n * n // count**2 for n in range(count + 1)]
                works.append(read([a.host.buffer(stop - start, offset=stop * 7 % PAGE)
                                   for start, stop in zip(cuts, cuts[1:])]))
        a.run(*works)
        sizes += [size] * len(works)
    assert_paths(a.host, sizes, tid_rdma)


@pytest.mark.slow
@PATHS
@ROUTES
def test_read_of_64_mib(rig, tid_rdma, loopback):
    rig.set_parameters(tid_rdma=tid_rdma, tid_threshold=THRESHOLD, tid_segment_size=SEGMENT)
    a, b = rig.pair(loopback=loopback)
    a.run(read([a.host.buffer(64 * MIB, 5)], remote=b.host.buffer(64 * MIB, 2047)))
    assert_paths(a.host, [64 * MIB], tid_rdma)


@ROUTES
def test_tid_writes_of_every_size_and_alignment(rig, loopback):
    rig.set_parameters(tid_write_threshold=1, tid_segment_size=SEGMENT)
    a, b = rig.pair(loopback=loopback, sges=32)
    for size in SIZES:
        cuts = [size * n * n // 32**2 for n in range(33)]
        pieces = [a.host.buffer(stop - start, offset=stop * 7 % PAGE)
                  for start, stop in zip(cuts, cuts[1:]) if stop > start]
        a.run(write(size), write(pieces, remote=b.host.buffer(size, 1237)))
    segments = 2 * sum(-(-size // SEGMENT) for size in SIZES)
    expected = dict(tid_segments=segments, tid_headers=segments, rx_copied_bytes=0,
                    tid_placed_bytes=2 * sum(SIZES))
    assert {name: b.host.counter(name) for name in expected} == expected


@ROUTES
def test_large_sends_and_ordinary_writes(rig, loopback):
    rig.set_parameters(tid_rdma=0)
    a, b = rig.pair(loopback=loopback)
    a.run(*(request([a.host.buffer(4 * MIB + 1, 3)]) for request in (send, write)))
    assert a.host.counter("retries") == 0


@pytest.mark.slow
@pytest.mark.parametrize("request_", [read, write])
def test_256_qps_share_the_port_without_a_timeout(rig, request_):
    depth = 12
    senders = [rig.pair(timeout=LONG_TIMEOUT, depth=depth, sges=2)[0] for _ in range(256)]
    origin, destination = (rig.node2, rig.node1) if request_ is read else (rig.node1, rig.node2)
    source, shared = origin.buffer(MIB), destination.buffer(MIB)
    rig.flush()
    for _ in range(depth):
        for a in senders:
            local, remote = (shared, source) if request_ is read else (source, shared)
            a.queue(request_([local], remote=remote))
    rig.flush()
    for a in senders:
        a.account()
    rig.verify()
    order = [found.qpn for found in rig.node1.completions]
    last_to_begin = max(order.index(a.qpn) for a in senders)
    first_to_end = min(len(order) - 1 - order[::-1].index(a.qpn) for a in senders)
    assert last_to_begin < first_to_end
    assert [rig.node1.counter(name) for name in ("timeouts", "retries")] == [0, 0]
    assert destination.counter("tid_placed_bytes") == 256 * depth * MIB
