# SPDX-License-Identifier: GPL-2.0-only
"""A contender's runs of one perftest test."""

import random
from contextlib import nullcontext, suppress
from typing import NamedTuple

from ..lab.state import Lab
from . import stock
from .contenders import Contender, Packets, tid_bytes
from .figures import Figure, Trial
from .plan import MIB, MTU, Pace
from .stock import CalibrationFailed, Options, Report, Test

# Under loss, vhfi gets the same short retry timeout that tuning offers Soft-RoCE.
_LOSSY_OPTIONS = Options("-u 12")
_CLOCK_ATTEMPTS = 5
_GUESSED_COST_OF_LOSS = 4


class Outcome(NamedTuple):
    report: Report
    packets: Packets  # at the end that sends the data; counted only under loss


class Runner:
    def __init__(self, lab: Lab, contender: Contender, test: Test, seconds: float,
                 lossy: bool = False) -> None:
        self.contender, self.test, self.lossy = contender, test, lossy
        self.options = _LOSSY_OPTIONS if lossy else Options()
        self.figure = Figure(contender.name, "us" if test.tool.endswith("_lat")
                             else "MiB/s" if test.size >= MTU else "messages/s")
        self._lab = lab
        self._seeds = random.Random(0)
        guess = min(contender.messages_per_second, contender.mib_per_second * MIB / test.size)
        self._pace = Pace(seconds, guess / test.qps / (_GUESSED_COST_OF_LOSS if lossy else 1),
                          stock.LEAST_ITERATIONS, stock.MOST_ITERATIONS)

    def trial(self) -> Trial:
        return Trial([self.figure], lambda: [self.value(self.run().report)])

    def value(self, report: Report) -> float:
        if report.microseconds is not None:
            return report.microseconds
        return report.per_second * (self.test.size / MIB if self.test.size >= MTU else 1)

    def run(self) -> Outcome:
        self.contender.prepare(self._lab)
        with self.contender.losing(self._lab, self._seeds) if self.lossy else nullcontext():
            return self._pace.run(self._run_with_good_clock)

    def _run_with_good_clock(self, iterations: int) -> tuple[float, Outcome]:
        """Retry only a failed clock calibration, which is the host's fault and not the device's."""
        for _ in range(_CLOCK_ATTEMPTS - 1):
            with suppress(CalibrationFailed):
                return self._run_once(iterations)
        return self._run_once(iterations)

    def _run_once(self, iterations: int) -> tuple[float, Outcome]:
        command = [*self.contender.launcher,
                   *self.test.command(self.contender.device, self.options, iterations)]
        self.figure.details["command"] = " ".join(command)
        placed, before = tid_bytes(self._lab), self._packets()
        report = self.test.run(self._lab, command)
        placed, after = tid_bytes(self._lab) - placed, self._packets()
        self.figure.note_tid(placed, iterations * self.test.qps * self.test.size)
        return (report.per_second / self.test.qps,
                Outcome(report, Packets(after.sent - before.sent, after.lost - before.lost)))

    def _packets(self) -> Packets:
        server, client = self._lab.nodes()
        sender = server if "read" in self.test.tool else client
        return self.contender.packets(sender) if self.lossy else Packets(0, 0)
