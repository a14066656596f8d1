# SPDX-License-Identifier: GPL-2.0-only
"""Running the command once, and sorting the run by how it ended."""

import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from ..api.fault import Fault
from ..api.lab import Lab
from ..errors import LabError, TimeLimit
from ..explain import records
from ..explain.records import Process
from ..lab import hostrun, state
from ..lab.supervisor import Watch
from .points import Point

OUTCOMES = ("succeeded", "failed", "crashed", "hung", "leaked")
POINT_VARIABLE = "VHFI_SWEEP_POINT"

_CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL,
            signal.SIGTRAP, signal.SIGSYS, signal.SIGPIPE}
_OBJECTS = ("qp", "srq", "cq", "mr", "pd")
_INCIDENTS = 3
_OUTPUT_BYTES = 4096
# The clean run has this long after its command to show which of its processes stay.
_LINGER_SECONDS = 2
# Retries put the time limit off, but only to this many times itself.
_MAX_EXTENSION = 10


@dataclass
class Run:
    point: Point | None
    outcome: str = "succeeded"
    detail: str = ""
    status: int | None = None
    seconds: float = 0
    # Whether the point's packet was sent. The count of some, such as ACKs, varies from run to run.
    reached: bool = False
    output: str = ""
    explanation: str = ""
    leaks: Counter[str] = field(default_factory=Counter)
    stayed: int = 0

    @property
    def is_bad(self) -> bool:
        return self.outcome not in ("succeeded", "failed")


class _Deadline:
    """A QP that still retries will give up by itself, so each lost packet starts the time anew."""

    def __init__(self, seconds: float, fault: Fault | None) -> None:
        self._seconds = seconds
        self._fault = fault
        self._hits = 0
        self._start = self._latest = time.monotonic()

    def has_passed(self) -> bool:
        now = time.monotonic()
        if self._fault and (hits := self._fault.hits) != self._hits:
            self._hits, self._latest = hits, now
        return now > min(self._latest + self._seconds, self._start + _MAX_EXTENSION * self._seconds)


class Runner:
    """What the clean run leaves behind, in objects or processes, is not held against the others."""

    def __init__(self, lab: Lab, argv: list[str]) -> None:
        self._lab = lab
        self._state = state.Lab(lab.directory)
        self._argv = argv
        self._clean = Run(None)
        self._seen: set[tuple[str, int]] = set()

    def run(self, point: Point | None, seconds: float) -> Run:
        run, began = Run(point), time.monotonic()
        try:
            with self._lab.isolated():
                self._seen |= set(map(_key, self._processes()))
                fault = point and self._lab.adapter(point.node).fault(point.rule)
                self._execute(run, _Deadline(seconds, fault), seconds)
                run.reached = bool(fault and fault.hits)
        except LabError as error:
            if all(node.pid() for node in self._state.nodes()):
                raise
            run.outcome, run.detail = "crashed", str(error)
        run.seconds = run.seconds or time.monotonic() - began
        if not point:
            self._clean = run
        return run

    def _processes(self) -> list[Process]:
        """Return those that have opened an adapter in this run."""
        known = records.collect(self._state.adapters())
        for node, trouble in known.unread.items():
            raise LabError(f"{node} {trouble}")
        return [process for process in known.processes if _key(process) not in self._seen]

    def _execute(self, run: Run, deadline: _Deadline, seconds: float) -> None:
        def watch() -> None:
            if deadline.has_passed():
                # Judge first, since ending one half of a program makes the other half fail.
                self._judge(run, self._processes(), f"it did not end within {seconds:g} s")
                raise TimeLimit(signal.SIGTERM)

        began = time.monotonic()
        with tempfile.TemporaryFile() as output:
            with suppress(TimeLimit):
                run.status = hostrun.run_in(self._state, self._argv, True, output, watch,
                                            {POINT_VARIABLE: str(run.point or "none")})
                run.seconds = time.monotonic() - began
                self._await_guests(run, watch)
            output.seek(max(output.seek(0, 2) - _OUTPUT_BYTES, 0))
            run.output = output.read().decode(errors="replace")

    def _await_guests(self, run: Run, watch: Watch) -> None:
        """The command may have left its server to end by itself."""
        lingered = time.monotonic() + _LINGER_SECONDS
        while True:
            processes = self._processes()
            run.stayed = sum(process.entry["open"] for process in processes)
            if run.stayed <= self._clean.stayed or not run.point and time.monotonic() > lingered:
                return self._judge(run, processes, "")
            watch()

    def _judge(self, run: Run, processes: list[Process], overdue: str) -> None:
        crashes = [f"{process} on {process.node} died of {signal.Signals(number).name}"
                   for process in processes if (number := process.entry["signal"]) in _CRASHES]
        if run.status and run.status - 128 in _CRASHES:
            crashes.append(f"the command ended with {signal.Signals(run.status - 128).name}")
        # A process that is killed has no chance to clean up.
        exited = [process for process in processes if not process.entry["signal"]]
        run.leaks = Counter({kind: sum(process.entry[f"left_{kind}"] for process in exited)
                             for kind in _OBJECTS})
        if crashes:
            run.outcome, run.detail = "crashed", crashes[0]
        elif overdue:
            running = [f"; {process} on {process.node} still ran" for process in processes
                       if process.entry["open"]]
            run.outcome, run.detail = "hung", overdue + "".join(dict.fromkeys(running))
        elif run.point and (extra := run.leaks - self._clean.leaks):
            culprits = [f"{process} on {process.node}" for process in exited
                        if any(process.entry[f"left_{kind}"] for kind in extra)]
            objects = ", ".join(f"{count} {kind.upper()}" for kind, count in extra.items())
            run.outcome, run.detail = "leaked", f"{' and '.join(culprits)} left {objects}"
        elif run.status:
            run.outcome, run.detail = "failed", f"it exited with {run.status}"
        if run.is_bad or run.status and not run.point:
            run.explanation = str(self._lab.explain(last=_INCIDENTS))


def _key(process: Process) -> tuple[str, int]:
    return process.node, process.entry["id"]
