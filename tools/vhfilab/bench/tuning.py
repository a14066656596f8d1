# SPDX-License-Identifier: GPL-2.0-only
"""Searching for Soft-RoCE's fastest perftest options, which depend on the host."""

from ..errors import LabError
from .plan import MTU
from .runner import Runner
from .stock import Options

_DEFAULTS = Options()
_EVENTS = Options("-e")


def _at_idle_priority(*choices: str) -> list[Options]:
    return [Options(words, idle_priority=True) for words in choices]


_UNDER_LOSS = _at_idle_priority("-t 1 -u 12", "-t 1", "-t 2 -u 12")
# The likeliest come first, since a short benchmark tries only those.
CANDIDATES = {
    "ib_read_bw": [*_at_idle_priority("-t 4"), _DEFAULTS, *_at_idle_priority(""), _EVENTS],
    "ib_write_bw": [_DEFAULTS, *_at_idle_priority("", "-t 4")],
    "ib_send_bw": [_DEFAULTS, *_at_idle_priority("", "-t 8"), _EVENTS],
    "ib_read_lat": [_DEFAULTS, _EVENTS, *_at_idle_priority("")],
    "small ib_read_bw": [_DEFAULTS, *_at_idle_priority("", "-t 32 -o 16 -Q 16", "-t 512")],
    "small ib_send_bw": [_DEFAULTS, *_at_idle_priority("", "-t 32 -Q 16", "-t 512")],
    "lossy ib_read_bw": _UNDER_LOSS,
    "lossy ib_write_bw": _UNDER_LOSS,
}


class Tuner:
    def __init__(self, candidates: int) -> None:
        self._candidates = candidates
        self._best: dict[str, Options] = {}

    def tune(self, runner: Runner) -> None:
        """Give the runner its best options. Each kind of test is searched only once."""
        test = runner.test
        small = test.tool.endswith("_bw") and test.size <= MTU
        kind = ("lossy " if runner.lossy else "small " if small else "") + test.tool
        if kind not in self._best:
            self._best[kind] = _search(runner, CANDIDATES[kind][:self._candidates])
        runner.options = self._best[kind]
        runner.figure.remark = str(runner.options)


def _search(runner: Runner, candidates: list[Options]) -> Options:
    speeds = dict.fromkeys(candidates, 0.0)
    tried: dict[str, float | str] = {}
    for options in candidates:
        runner.options = options
        try:
            report = runner.run().report
        except LabError as error:
            tried[str(options)] = str(error)
        else:
            tried[str(options)] = runner.value(report)
            speeds[options] = 1 / report.microseconds if report.microseconds else report.per_second
    runner.figure.details["tried"] = tried
    return max(candidates, key=speeds.__getitem__)
