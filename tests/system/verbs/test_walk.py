# SPDX-License-Identifier: GPL-2.0
"""A random walk over the verbs, which tests/guest/walk compares with its model."""

import os
import random
from collections import Counter

import pytest

from harness.host import COUNTERS
from harness.lab import KERNEL_TROUBLE

SEEDS = 1, 2
STEPS = 1200
RELEASE_MINUTES = 20
MESSAGES = ["SEND", "RECV", "inline"]
WRITES = ["RDMA_WRITE", "RECV_RDMA_WITH_IMM"]
FLUSHED, BAD_KEY = "Work Request Flushed Error", "local protection error"
OUTCOMES = {
    *(f"RC {name}" for name in [*MESSAGES, *WRITES, "RDMA_READ", "COMP_SWAP", "FETCH_ADD"]),
    *(f"UC {name}" for name in MESSAGES + WRITES),
    *(f"UD {name}" for name in MESSAGES),
    *(f"RC send: {status}" for status in [
        FLUSHED, BAD_KEY, "remote access error", "remote invalid request error",
        "remote operation error", "RNR retry counter exceeded"]),
    *(f"RC receive: {status}" for status in [FLUSHED, BAD_KEY, "local length error"]),
    "ERR to RESET", "RTS to RESET", "SQD to RTS", "SQE to RTS",
    "post_send EINVAL", "post_send ENOMEM", "post_recv ENOMEM", "modify_qp EINVAL",
    "reg_mr EINVAL", "dereg_mr ok", "destroy_qp ok", "receive from the SRQ", "request waits",
    "tid_reads", "tid_writes",
}


def tid_transfers(node):
    return Counter({name: int(node.run("cat", f"{COUNTERS}/{name}").stdout)
                    for name in ("tid_reads", "tid_writes")})


def walk(node, seed, count, unit):
    """Return how often each outcome was seen. A mismatch fails with the seed and the last steps."""
    before = tid_transfers(node)
    output = node.run("/share/walk", seed, count, unit).stdout
    lines = (line.split(maxsplit=1) for line in output.splitlines())
    return Counter({name: int(times) for times, name in lines}) + (tid_transfers(node) - before)


@pytest.mark.slow
def test_walk_agrees_with_the_model(lab):
    seen = sum((walk(lab.node1, seed, STEPS, "steps") for seed in SEEDS), Counter())
    assert sorted(OUTCOMES - set(seen)) == []


@pytest.mark.release
def test_long_walk_on_the_debug_kernel(spare_lab, guest_programs):
    """Each minute has a seed of its own, so that a mismatch takes little time to repeat."""
    first = int(os.environ.get("VHFI_WALK_SEED") or random.getrandbits(32))
    spare_lab.vhfi("up", "--kernel", "debug", "--nodes", 1, "--cpus", 2, "--memory", "2G",
                   "--share", guest_programs, timeout=None)
    node, seen = spare_lab.node1, Counter()
    for seed in range(first, first + RELEASE_MINUTES):
        print(f"seed {seed}")
        seen += walk(node, seed, 60, "seconds")
        log = node.run("dmesg").stdout
        assert not KERNEL_TROUBLE.search(log), log
    print(*(f"{times:9} {name}" for name, times in sorted(seen.items())), sep="\n")
    assert sorted(OUTCOMES - set(seen)) == []
