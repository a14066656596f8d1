# SPDX-License-Identifier: GPL-2.0
"""A seeded stream of malformed and misordered packets, into QPs that have work under way."""

from random import Random

import pytest

from harness.bad_peer import INJECTED_SL, SMALL_MTU, BadPeer
from harness.host import NOTHING_IN_USE
from harness.load import REPEATS, SEED, assert_traffic_works, to_error
from harness.tiers import slow_except
from harness.verbs import MTU
from harness.work import compare_swap, fetch_add, read, send, write

PATHS = [dict(mtu=MTU)] * 7 + [dict(mtu=SMALL_MTU, kind=kind) for kind in ["RC"] * 5 + ["UC", "UD"]]
EXCHANGES = 7
WINDOW = 4 * MTU
TID_THRESHOLD = 1000


def requests(random, qp, windows):
    """All requests use one buffer on each node, whose contents are not checked."""
    own, theirs = windows[qp.host], windows[qp.peer.host]

    def transfer(kind, size, **options):
        return kind([own[-size:]], remote=theirs[-size:], **options)

    works = [send([own[:random.randrange(SMALL_MTU)]])]
    if qp.kind != "UD":
        size = 2 * SMALL_MTU + 1
        works += [send([own[:size]], imm=1), transfer(write, size), transfer(write, 8, imm=2)]
    if qp.kind == "RC":
        works += [transfer(read, size)]
        works += [atomic(local=[own[:8]], remote=theirs) for atomic in (fetch_add, compare_swap)]
    if qp.settings["mtu"] == MTU:
        works = random.sample(works, 2) + [transfer(kind, size) for kind in (read, write)
                                           for size in (TID_THRESHOLD, MTU + 1)]
    return random.sample(works, min(len(works), 3))


def inject(host, packets):
    if packets:
        host.node.qom_set("inject", ";".join(packet.hex() for packet in packets))


def start_work(rig, random):
    """Post work on many QPs. Their packets are captured and dropped, for BadPeer to relay."""
    windows = {host: host.register(host.buffer(WINDOW)) for host in rig.hosts}
    qps = [qp for path in PATHS for qp in rig.pair(psn=0x700000, min_rnr_timer=20, **path)]
    for qp in qps:
        windows[qp.host].allow_any()
        qp.fault("drop")
        for _ in range(random.randrange(1, 4)):
            qp.receive([windows[qp.host]])
    for qp in qps:
        qp.post(*requests(random, qp, windows), receives=False)
    return qps


def sent_since_last_call(rig, qps, seen):
    rig.barrier()
    ours = {(qp.host.lid, qp.peer.qpn) for qp in qps}
    new = rig.capture.packets()[len(seen):]
    seen += new
    return [p for p in new if p.sl != INJECTED_SL and (p.slid, p.qpn) in ours]


def assert_each_request_completes_once(qp):
    to_error(qp)
    found = qp.host.take(qp.cq, qp, len(qp.outstanding))
    assert [each.id for each in found] == [work.id for work in qp.outstanding]
    found = qp.host.take(qp.cq, qp.receives, len(qp.receives.posted))
    assert [each.id for each in found] == [receive.id for receive in qp.receives.posted]


@pytest.mark.parametrize("share", slow_except([0.03, 0.1, 0.4] * REPEATS, 0.1))
def test_stream_of_bad_packets_harms_nothing_else(request, rig, share):
    random = Random(f"{SEED} {request.node.name}")
    bad_peer = BadPeer(random, valid_keys={host.buffer(0).rkey for host in rig.hosts})
    rig.set_parameters(tid_segment_size=random.choice([MTU, 2 * MTU]), tid_threshold=TID_THRESHOLD,
                       tid_write_threshold=TID_THRESHOLD)
    qps = start_work(rig, random)
    seen, genuine = [], {host: [] for host in rig.hosts}
    for _ in range(EXCHANGES):
        packets = sent_since_last_call(rig, qps, seen)
        for host in rig.hosts:
            own = [packet for packet in packets if packet.slid == host.lid]
            genuine[host] += own
            inject(host, bad_peer.relay(own, share))
    for host, packets in genuine.items():
        inject(host, bad_peer.every_opcode(packets))
        inject(host, [bad_peer.garbage(random.choice(packets)) for _ in range(100)])
    rig.barrier()
    for qp in qps:
        assert_each_request_completes_once(qp)
    rig.clear_faults()
    rig.barrier()
    for host in rig.hosts:
        host.events()
        assert host.tid_usage() == NOTHING_IN_USE
        assert all(map(host.counter, ["drop_header", "drop_opcode", "drop_malformed"]))
    assert sum(host.counter("tid_placed_packets") for host in rig.hosts)
    assert_traffic_works(rig)
