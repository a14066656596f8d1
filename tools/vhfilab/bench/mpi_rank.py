# SPDX-License-Identifier: GPL-2.0-only
# mypy: ignore-errors
"""Runs in two guests under mpirun, as `python3 -c SOURCE SECONDS SMALL LARGE PRIORITY...`.

For each PRIORITY, `normal` or `idle`, it prints `timed` and two pairs: for a round trip of SMALL
bytes, and for an all-reduce of LARGE bytes. A pair is the seconds for one, and how many it made.
"""

import math
import os
import sys
import time
from array import array

from mpi4py.MPI import COMM_WORLD as world

SECONDS, SMALL, LARGE = float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
POLICIES = {"normal": os.SCHED_OTHER, "idle": os.SCHED_IDLE}
WORDS = LARGE // 8

rank = world.rank
terms = array("q", range(rank, rank + WORDS))
expected_sums = array("q", range(1, 2 * WORDS, 2))
sums = array("q", terms)


def check(good):
    if not good:
        print(f"rank {rank} got wrong data", file=sys.stderr, flush=True)
        world.Abort(1)


def round_trips(count):
    # Each hop adds one, so the last value vouches for every message.
    ball = array("q", bytes(SMALL))
    start = time.perf_counter()
    for _ in range(count):
        if rank:
            world.Recv(ball, 0)
        ball[0] += 1
        world.Send(ball, 1 - rank)
        if not rank:
            world.Recv(ball, 1)
    elapsed = time.perf_counter() - start
    check(ball[0] == 2 * count)
    return elapsed


def all_reduces(count):
    # The sums of an earlier batch must not pass the check.
    sums[:] = terms
    world.Barrier()
    start = time.perf_counter()
    for _ in range(count):
        world.Allreduce(terms, sums)
    elapsed = time.perf_counter() - start
    check(sums == expected_sums)
    return elapsed


def timed(batch):
    # The first one connects the ranks and registers the buffers.
    batch(1)
    count, made = 2, 1
    while True:
        world.Barrier()
        elapsed = world.bcast(batch(count))
        made += count
        if elapsed >= SECONDS / 2:
            return elapsed / count, made
        count = math.ceil(count * SECONDS / elapsed)


for priority in sys.argv[4:]:
    os.sched_setscheduler(0, POLICIES[priority], os.sched_param(0))
    results = *timed(round_trips), *timed(all_reduces)
    if not rank:
        print("timed", *results, flush=True)
