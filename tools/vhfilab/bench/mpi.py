# SPDX-License-Identifier: GPL-2.0-only
"""Two ranks of Open MPI over UCX. A job is slow to start, so each gives a sample for both rows."""

import re
from pathlib import Path
from typing import NamedTuple

from ..errors import LabError
from ..lab.products import TOOLS
from ..lab.state import Lab
from .contenders import SOFT_ROCE, TID_ON, Contender, tid_bytes
from .figures import Figure, Row, Trial, interleave
from .host import host_output
from .plan import MIB, MTU, Plan, size_name
from .stock import Options

SMALL, LARGE = 8, MIB

_STUCK_SECONDS = 120


class Rows(NamedTuple):
    pingpong: Row
    allreduce: Row


class Timing(NamedTuple):
    """What mpi_rank.py measured at one priority."""

    trip_seconds: float
    trips: int
    reduction_seconds: float
    reductions: int

    @property
    def least_packets(self) -> int:
        """Whatever the algorithm, each rank sends a whole vector's worth in an all-reduce."""
        return self.trips + self.reductions * LARGE // MTU


def rows(lab: Lab, plan: Plan) -> Rows:
    ours, theirs = trials = [_trial(lab, it, plan.seconds) for it in (TID_ON, SOFT_ROCE)]
    interleave(trials, plan.rounds)
    trips, reductions = map(list, zip(ours.figures, theirs.figures))
    for figure, baseline in trips, reductions:
        figure.baseline = baseline
    return Rows(Row(f"MPI ping-pong, {size_name(SMALL)}, half a round trip", trips),
                Row(f"MPI all-reduce, {size_name(LARGE)}, two ranks", reductions))


def _trial(lab: Lab, contender: Contender, seconds: float) -> Trial:
    trip, reduction = Figure(contender.name, "us"), Figure(contender.name, "us")
    # A polling rank can delay Soft-RoCE's kernel threads, so it gets the better of two priorities.
    choices = [Options(), Options(idle_priority=True)][:2 if contender is SOFT_ROCE else 1]

    def run() -> list[float]:
        contender.prepare(lab)
        command = _mpirun(lab, contender.device)
        trip.details["command"] = reduction.details["command"] = " ".join(command)
        placed = tid_bytes(lab)
        timings = _job(lab, contender, command, seconds, choices)
        reduction.note_tid(tid_bytes(lab) - placed,
                           2 * LARGE * sum(it.reductions for it in timings))
        return [_best(trip, choices, [it.trip_seconds / 2 for it in timings]),
                _best(reduction, choices, [it.reduction_seconds for it in timings])]

    return Trial([trip, reduction], run)


def _mpirun(lab: Lab, device: str) -> list[str]:
    # UCX's usual handshake over UD times out on Soft-RoCE. `aux` allows TCP for that alone.
    return ["mpirun", "--host", ",".join(node.name for node in lab.nodes()), "--mca", "pml", "ucx",
            "-x", f"UCX_NET_DEVICES={device}:1,eth0", "-x", "UCX_TLS=rc_verbs,tcp:aux,self"]


def _job(lab: Lab, contender: Contender, mpirun: list[str], seconds: float,
         choices: list[Options]) -> list[Timing]:
    nodes, source = lab.nodes(), Path(__file__).with_name("mpi_rank.py").read_text()
    before = [contender.packets(node).sent for node in nodes]
    priorities = ["idle" if it.idle_priority else "normal" for it in choices]
    output = host_output(TOOLS / "vhfi", "exec", nodes[0].name, "--", *mpirun,
                         "python3", "-c", source, str(seconds), str(SMALL), str(LARGE), *priorities,
                         lab=lab, timeout=_STUCK_SECONDS)
    timings = [Timing(float(a), int(b), float(c), int(d))
               for a, b, c, d in re.findall(r"^timed (\S+) (\d+) (\S+) (\d+)$", output, re.M)]
    if len(timings) != len(choices):
        raise LabError("the MPI job printed no result")
    needed = sum(it.least_packets for it in timings)
    if any(contender.packets(node).sent - sent < needed for node, sent in zip(nodes, before)):
        raise LabError(f"the messages did not go through {contender.device}")
    return timings


def _best(figure: Figure, choices: list[Options], seconds: list[float]) -> float:
    tried = {str(options): 1e6 * time for options, time in zip(choices, seconds)}
    if len(tried) > 1:
        figure.details["tried"] = tried
        figure.remark = min(tried, key=tried.__getitem__)
    return min(tried.values())
