# SPDX-License-Identifier: GPL-2.0-only
"""One node's recording as events, with times in nanoseconds of that node's TSC."""

import re
import time

from .event import LOST, Event
from .recorder import Recorder

# Every guest's TSC runs at the host's rate, so the nodes' clocks cannot drift apart.
CLOCK = "x86-tsc"

_EVENT = re.compile(r" *(.*?) +\[(\d+)\] +(\d+): (\S+?):? +(.*)")
_LOST = re.compile(r"CPU:(\d+) \[LOST (\d+) EVENTS\]")


class Reader:
    """Parses the lines of a recorder that was started with CLOCK."""

    def __init__(self, recorder: Recorder, mhz: float) -> None:
        self.name = recorder.name
        self.recorder = recorder
        # Every event before this time has been read.
        self.read_until = 0
        self._mhz = mhz
        self._lost: list[re.Match[str]] = []

    def clock_bounds(self) -> tuple[int, int]:
        """Return the least and the most by which the host's clock can be ahead of the node's."""
        before = time.monotonic_ns()
        now = self._nanoseconds(self.recorder.now())
        return before - now, time.monotonic_ns() - now

    def read(self) -> tuple[list[Event], bool]:
        """Return the next events, and whether more are waiting."""
        now = self._nanoseconds(self.recorder.now())
        lines, more = self.recorder.read()
        events = [event for line in lines for event in self._parse(line.decode(errors="replace"))]
        self.read_until = events[-1].time if more and events else now
        return events, more

    def _parse(self, line: str) -> list[Event]:
        if lost := _LOST.fullmatch(line):
            self._lost.append(lost)
        if not (match := _EVENT.fullmatch(line)):
            return []
        task, cpu, ticks, name, text = match.groups()
        at = self._nanoseconds(ticks)
        # The kernel's "LOST" line has no timestamp, so give it that of the next event.
        losses, self._lost = self._lost, []
        return [*(Event(at, self.name, int(loss[1]), "", LOST, f"count {loss[2]}")
                  for loss in losses), Event(at, self.name, int(cpu), task, name, text.strip())]

    def _nanoseconds(self, ticks: str) -> int:
        return int(int(ticks) * 1000 / self._mhz)
