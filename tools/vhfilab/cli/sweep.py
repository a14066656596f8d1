# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi sweep`: its options, its progress and its exit status."""

import argparse
import math
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Callable

from ..api.lab import Lab
from ..errors import LabError, UsageError
from ..lab import hostrun, options
from ..lab.settings import slowdown
from ..output import say, writer
from ..sweep import points, report
from ..sweep.points import Point
from ..sweep.runs import Runner
from ..values import duration, number_up_to, path
from ..words import covered_by

_DEFAULT_POINTS = 50
_MIN_SECONDS = 10
_CLEAN_SECONDS = 600
_CLEAN_TIMES = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--points", type=number_up_to(100000), default=_DEFAULT_POINTS, metavar="N",
        help=f"try at most N points (default {_DEFAULT_POINTS})")
    add("--seed", type=number_up_to(2**32 - 1), default=1, metavar="N",
        help="choose the points with this seed (default 1)")
    add("--point", type=points.parse, action="append", default=[], metavar="NODE:OPCODE:N",
        help="try only this point; repeatable")
    add("--timeout", type=duration, metavar="TIME",
        help=f"a run has hung TIME after its last lost packet (default {_CLEAN_TIMES} times the "
             f"clean run's, and at least {_MIN_SECONDS} s)")
    add("--json", action="store_true", help="print JSON")
    add("--junit", type=path, metavar="FILE", help="also write JUnit XML to FILE")


def run(given: argparse.Namespace) -> int:
    settings = options.settings(given)
    hostrun.check_program(given.command[0])
    for point in given.point:
        covered_by(point.node, settings.adapter_names)
    if given.junit and (given.junit.is_dir() or not os.access(given.junit.parent, os.W_OK)):
        raise UsageError(f"--junit: cannot create the file {str(given.junit)!r}")
    with hostrun.temporary_lab(settings, hostrun.named_directory()) as booted:
        lab = Lab.attach(booted.directory)
        runner = Runner(lab, given.command)
        sent, seconds = _run_cleanly(lab, runner, given.timeout)
        limit = given.timeout or max(_MIN_SECONDS * slowdown(settings.kernel),
                                     math.ceil(_CLEAN_TIMES * seconds))
        chosen = given.point or points.choose(sent, given.points, given.seed)
        results = report.Results([], sum(sent.values()), given.seed, _repeater(given))
        try:
            for number, point in enumerate(chosen, 1):
                results.runs.append(latest := runner.run(point, limit))
                say(f"[{number}/{len(chosen)}] {point}: {report.verdict(latest)}")
                if not all(process.pid() for process in booted.processes()):
                    break
        finally:
            # A sweep that is interrupted still reports what it has found.
            _print(results, given.json, given.junit)
    return int(bool(results.counts["crashed"] or results.counts["hung"]))


def _run_cleanly(lab: Lab, runner: Runner,
                 timeout: float | None) -> tuple[dict[tuple[str, str], int], float]:
    """Return the packets that the command sends, and how long it takes."""
    before = points.counts(lab)
    clean = runner.run(None, timeout or _CLEAN_SECONDS)
    if clean.outcome != "succeeded":
        raise LabError(f"the command must succeed without a fault, but {clean.detail}\n"
                       f"{report.evidence(clean)}")
    sent = {kind: count - before.get(kind, 0) for kind, count in points.counts(lab).items()
            if count > before.get(kind, 0)}
    if not sent:
        raise LabError("the command sent nothing on an RC or UC QP. It runs on the host, and "
                       "reaches the nodes with 'vhfi exec' or 'vhfi perftest'")
    say(f"the clean run took {clean.seconds:.1f} s, and has {sum(sent.values())} points")
    return sent, clean.seconds


def _repeater(given: argparse.Namespace) -> Callable[[Point | None], str]:
    """Return what gives the command line for one point, with the same lab and time limit."""
    ours = argparse.ArgumentParser(allow_abbrev=False)
    add_options(ours)
    kept = ours.parse_known_args(given.words[1:])[1]
    if given.timeout:
        kept.append(f"--timeout={given.timeout:f}".rstrip("0").rstrip("."))
    program = "vhfi" if shutil.which("vhfi") == sys.argv[0] else sys.argv[0]
    return lambda point: shlex.join([program, "sweep", *kept, f"--point={point}", "--",
                                     *given.command])


def _print(results: report.Results, as_json: bool, junit: Path | None) -> None:
    if junit:
        junit.write_bytes(report.as_junit(results))
    writer(1)(os.fsencode((report.as_json if as_json else report.as_text)(results) + "\n"))
