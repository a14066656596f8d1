# SPDX-License-Identifier: GPL-2.0-only
"""One run of stock perftest, and what its report says."""

import math
import re
from typing import NamedTuple

from ..errors import LabError
from ..lab.products import TOOLS
from ..lab.state import Lab
from .host import host_output
from .plan import MIB, MTU

LEAST_ITERATIONS = 5
MOST_ITERATIONS = 5_000_000

_STUCK_SECONDS = 60
# perftest fills twice the message size for each QP, calling rand() for every byte.
_FILL_SECONDS_PER_MIB = 2


class CalibrationFailed(LabError):
    """perftest ran, but could not calibrate CPU cycles against time on a busy host."""


class Options(NamedTuple):
    words: str = ""
    idle_priority: bool = False  # so that polling delays no kernel thread

    def __str__(self) -> str:
        priority = "idle priority" if self.idle_priority else ""
        return ", ".join(filter(None, [self.words, priority])) or "defaults"


class Report(NamedTuple):
    messages: int
    per_second: float
    microseconds: float | None = None


class Test(NamedTuple):
    tool: str
    size: int
    qps: int = 1

    def command(self, device: str, options: Options, iterations: int) -> list[str]:
        argv = ["chrt", "--idle", "0"] if options.idle_priority else []
        argv += [self.tool, "-d", device, "-s", str(self.size), "-n", str(iterations),
                 "-m", str(MTU), "-F"]
        if self.tool.endswith("_bw"):
            # Finding the peak takes time that is quadratic in the iterations.
            argv += ["--noPeak", "-q", str(self.qps)]
        return argv + options.words.split()

    def run(self, lab: Lab, command: list[str]) -> Report:
        timeout = _STUCK_SECONDS + _FILL_SECONDS_PER_MIB * self.size * self.qps / MIB
        return self.parse(host_output(TOOLS / "vhfi", "perftest", "--", *command,
                                      lab=lab, timeout=timeout))

    def parse(self, output: str) -> Report:
        line = re.search(rf"^ *{self.size} +(\d+)((?:[ \t]+\S+){{3,}})", output, re.MULTILINE)
        if not line:
            raise LabError(f"{self.tool} printed no result")
        messages, values = int(line[1]), [float(word) for word in line[2].split()]
        if self.tool.endswith("_lat"):
            typical, mean = values[2:4]
            report = Report(messages, 1e6 / mean if mean else 0, typical)
        else:
            # Both are rounded, so take the one with more digits.
            mib, millions = values[1:3]
            report = Report(messages, mib * MIB / self.size if mib * 1e2 > millions * 1e6
                            else millions * 1e6)
        if not 0 < report.per_second < math.inf:
            raise CalibrationFailed("perftest could not calibrate its clock; the host is too busy")
        return report
