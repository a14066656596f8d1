# SPDX-License-Identifier: GPL-2.0
"""Mixed traffic with faults and threads on parallel CPUs, for 30 minutes or VHFI_SOAK_MINUTES.

Selective repeat is on in the odd rounds, and off in the even ones.
"""

import itertools
import os
import re
import time
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from harness.lab import wait_until
from harness.load import SEED
from harness.rig import Rig
from harness.teardown import ENDINGS, interrupt
from harness.threads import busy_threads
from harness.traffic import Traffic
from harness.verbs import KIB, MIB, PAGE
from harness.work import read, send, write

# With this QP timeout, eight tries take eight seconds.
TIMEOUT = 16
HIGHEST_RATES = dict(drop=0.01, corrupt=0.005, duplicate=0.02, reorder=0.02, delay=0.005)
PATHS = [{}, {}, {}, dict(max_rd_atomic=2), dict(mtu=2048, grh=True), dict(loopback=True)]
REPORT_SECONDS = 60
COUNTERS = ["rx_bytes", "tid_placed_bytes", "drop_fault", "retries", "timeouts",
            "tid_repeated_packets", "rx_joined"]


def add_faults(rig, random):
    for host in rig.hosts:
        for action in random.sample(list(HIGHEST_RATES), random.randrange(4)):
            rig.fault(host, action, dir="tx", seed=random.randrange(1, 1 << 30),
                      rate=f"{random.uniform(0.1, 1) * HIGHEST_RATES[action]:.6f}")


def long_request(random, qp):
    kind = random.choice([read, read, write, write, send])
    size = random.randrange(64 * KIB, MIB if kind is send else 3 * MIB)
    local = [qp.host.buffer(size, random.randrange(PAGE))]
    if kind is send:
        return send(local)
    return kind(local, remote=qp.peer.host.buffer(size, random.randrange(PAGE)))


def pull_cable(rig, node):
    node.qom_set("plugged", False)
    node.qom_set("plugged", True)
    for host in rig.hosts:
        wait_until(lambda: ("PORT_ACTIVE", 0) in host.events(1), f"{host}'s link")


def pause(rig, node):
    node.pause()
    node.resume()


def one_round(rig, random):
    """Returns how many requests succeeded, each with every byte checked."""
    interrupt(rig, random, random.choice(list(ENDINGS)), random.choice([read, write]),
              random.choice(["requester", "responder"]))
    rig.set_parameters(tid_segment_size=random.choice([16 * KIB, 256 * KIB, 2 * MIB]))
    qps = [qp for path in random.sample(PATHS, 3)
           for qp in rig.pair(timeout=TIMEOUT, psn=random.getrandbits(24), **path)]
    add_faults(rig, random)
    for qp in qps:
        qp.post(long_request(random, qp), long_request(random, qp))
    if random.random() < 0.2:
        random.choice([pull_cable, pause])(rig, random.choice(rig.hosts).node)
    Traffic(random.random()).run(rig, qps, 30)
    return len(qps) * (2 + 30)


def kib(text, field):
    return int(re.search(rf"{field}:\s+(\d+) kB", text)[1])


def memory_use(rig):
    return "; ".join(
        f"{host}: QEMU's RSS {kib(Path(f'/proc/{host.node.pid()}/status').read_text(), 'VmRSS')}"
        f" KiB, slab {kib(host.get('/proc/meminfo'), 'Slab')} KiB" for host in rig.hosts)


@pytest.mark.release
def test_soak(request, spare_lab, guest_programs):
    spare_lab.vhfi("up", "--cpus", 2, "--share", guest_programs, timeout=None)
    rig = Rig(spare_lab)
    seconds = 60 * float(os.environ.get("VHFI_SOAK_MINUTES") or 30)
    totals = Counter()
    start, reports = time.monotonic(), 0
    try:
        for number in itertools.count(1):
            random = Random(f"{SEED} {number}")
            with rig.scenario(request.session):
                rig.set_parameters(selective_repeat=number % 2)
                with busy_threads(spare_lab.nodes, random):
                    totals["requests"] += one_round(rig, random)
                totals["kills"] += len(rig.hosts)
                for host in rig.hosts:
                    totals.update({name: host.counter(name) for name in COUNTERS})
            elapsed = time.monotonic() - start
            if elapsed >= min(reports * REPORT_SECONDS, seconds):
                reports = elapsed // REPORT_SECONDS + 1
                print(f"\n{elapsed:.0f} s, round {number}: {dict(totals)}\n  {memory_use(rig)}",
                      flush=True)
            if elapsed >= seconds:
                break
    finally:
        rig.stop()
    assert totals["tid_placed_bytes"]
