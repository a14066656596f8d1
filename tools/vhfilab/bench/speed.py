# SPDX-License-Identifier: GPL-2.0-only
"""The rows that perftest and MPI measure. They share one lab."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Sequence

from ..lab import products
from ..lab.hostrun import temporary_lab
from ..lab.state import Lab
from . import contenders, mpi
from .contenders import LOSS_PERCENT, SOFT_ROCE, STOCK_PROVIDER, TID_ON, Contender
from .figures import Figure, Row, Trial, compare, interleave
from .host import host_output
from .plan import KIB, MIB, MTU, Plan, size_name
from .runner import Runner
from .stock import Test
from .tuning import Tuner

MEMCPY = "host memcpy"
MANY_QPS = 256

_READ = "ib_read_bw"
_MEMCPY_SECONDS = 0.1
# A run that is too slow to repeat is timed for longer.
_SLOW_RUN_FACTOR = 3


class Speed:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._tuner = Tuner(plan.candidates)
        self._stack = ExitStack()
        self._lab: Lab | None = None
        self._comparisons: dict[Test, list[Figure]] = {}

    def close(self) -> None:
        """Takes the lab down. The next row that needs one boots another."""
        self._lab = None
        self._stack.close()

    def comparison(self, tool: str, size: int) -> Row:
        test = Test(tool, size)
        return Row(_title(test), self._comparison(test))

    def sizes(self) -> Row:
        figures: list[Figure] = []
        for size in self._plan.sizes:
            named = {figure: replace(figure, name=f"{size_name(size)}, {figure.name}",
                                     details={**figure.details, "series": figure.name,
                                              "bytes": size})
                     for figure in self._comparison(Test(_READ, size))}
            for figure in named.values():
                figure.baseline = figure.baseline and named[figure.baseline]
            figures += named.values()
        return Row(f"{_READ} against size", figures)

    def loss(self, tool: str) -> Row:
        test = Test(tool, MIB)
        runners = [self._runner(contender, test, lossy=True) for contender in contenders.ALL]
        figures = interleave([_lossy_trial(it) for it in runners], self._plan.rounds)
        compare([runner.figure for runner in runners], runners[-1].figure)
        return Row(f"{_title(test)}, {LOSS_PERCENT}% loss each way",
                   sorted(figures, key=lambda figure: figure.unit != "MiB/s"))

    def qps(self) -> Row:
        size = self._plan.many_qps_size
        one = self._runner(TID_ON, Test(_READ, size), name="1 QP")
        many = self._runner(TID_ON, Test(_READ, size, MANY_QPS), name=f"{MANY_QPS} QPs", slow=True)
        # Each QP has a buffer of its own, so the host's caches matter too.
        copies = [self._memcpy(bytes_, f"{MEMCPY}, {size_name(bytes_)}")
                  for bytes_ in (size, size * MANY_QPS)]
        self._interleave_slow([one.trial(), *copies], [many.trial()])
        small, large = (trial.figures[0] for trial in copies)
        many.figure.baseline, large.baseline = one.figure, small
        return Row(f"{_title(one.test)}, many QPs", [one.figure, many.figure, small, large])

    def switch(self) -> Row:
        test = Test(_READ, MIB)
        with temporary_lab(self._plan.settings._replace(switch=True)) as lab:
            return Row(f"{_title(test)}, through the switch",
                       self._beside(lab, test, "cable", "switch"))

    def vfio_user(self) -> Row:
        served = self._plan.settings._replace(attach="vfio-user")
        tests = [Test(_READ, MIB), Test("ib_write_bw", MIB), Test("ib_send_bw", 64 * KIB),
                 Test(_READ, 64), Test("ib_read_lat", 2)]
        with temporary_lab(served) as lab:
            return Row("over vfio-user", [
                figure for test in tests for figure in self._beside(
                    lab, test, f"{_title(test)}, built in", f"{_title(test)}, vfio-user")])

    def _beside(self, lab: Lab, test: Test, usual_name: str, name: str) -> list[Figure]:
        """Compare another lab with the usual one."""
        usual = self._runner(TID_ON, test, name=usual_name)
        other = Runner(lab, TID_ON, test, self._plan.seconds)
        other.figure.name, other.figure.baseline = name, usual.figure
        return interleave([usual.trial(), other.trial()], self._plan.rounds)

    def large(self) -> Row:
        sizes = self._plan.large_sizes
        reads = [_time_per_byte(self._runner(TID_ON, Test(_READ, size), name=size_name(size),
                                             slow=size != sizes[0]).trial()) for size in sizes]
        copies = [_time_per_byte(self._memcpy(size, f"{MEMCPY}, {size_name(size)}"))
                  for size in sizes]
        self._interleave_slow([reads[0], *copies], reads[1:])
        for trials in reads, copies:
            compare([trial.figures[0] for trial in trials], trials[0].figures[0])
        return Row(f"{_READ}, time for each byte of large messages",
                   [trial.figures[0] for trial in reads + copies])

    @cached_property
    def mpi_rows(self) -> mpi.Rows:
        return mpi.rows(self._shared_lab(), self._plan)

    def _shared_lab(self) -> Lab:
        self._lab = self._lab or self._stack.enter_context(temporary_lab(self._plan.settings))
        return self._lab

    def _comparison(self, test: Test) -> list[Figure]:
        if test not in self._comparisons:
            bulk = test.size >= MTU
            # Turning TID RDMA off changes nothing for SENDs and short messages.
            compared = contenders.ALL if bulk and "send" not in test.tool else [TID_ON, SOFT_ROCE]
            if not bulk and self._plan.settings.has_own_provider:
                compared = [TID_ON, STOCK_PROVIDER, SOFT_ROCE]
            trials = [self._runner(contender, test).trial() for contender in compared]
            copy = [self._memcpy(test.size, MEMCPY)] if bulk else []
            self._comparisons[test] = interleave(trials + copy, self._plan.rounds)
            compare([trial.figures[0] for trial in trials], trials[-1].figures[0])
        return self._comparisons[test]

    def _runner(self, contender: Contender, test: Test, name: str = "", lossy: bool = False,
                slow: bool = False) -> Runner:
        seconds = self._plan.seconds * (_SLOW_RUN_FACTOR if slow else 1)
        runner = Runner(self._shared_lab(), contender, test, seconds, lossy)
        runner.figure.name = name or contender.name
        if contender is SOFT_ROCE:
            self._tuner.tune(runner)
        elif lossy:
            runner.figure.remark = str(runner.options)
        return runner

    def _interleave_slow(self, quick: Sequence[Trial], slow: Sequence[Trial]) -> None:
        interleave([*quick, *slow], self._plan.slow_rounds)
        interleave(quick, self._plan.rounds - self._plan.slow_rounds)

    @cached_property
    def _memcpy_program(self) -> Path:
        return products.product("memcpy")

    def _memcpy(self, size: int, name: str) -> Trial:
        argv = self._memcpy_program, str(size), str(_MEMCPY_SECONDS)
        return Trial([Figure(name, "MiB/s")],
                     lambda: [float(host_output(*argv, timeout=60)) / MIB])


def _title(test: Test) -> str:
    return f"{test.tool}, {size_name(test.size)}"


def _time_per_byte(trial: Trial) -> Trial:
    trial.figures[0].unit = "ps/byte"
    return Trial(trial.figures, lambda: [1e12 / MIB / trial.run()[0]])


def _lossy_trial(runner: Runner) -> Trial:
    sent = Figure(f"{runner.figure.name}: packets sent", "x needed")
    lost = Figure(f"{runner.figure.name}: packets lost", "%")

    def run() -> list[float]:
        report, packets = runner.run()
        needed = report.messages * runner.test.size // MTU
        sent.remark = f"{packets.sent:,} for {needed:,} in the last run"
        return [runner.value(report), packets.sent / needed, 100 * packets.lost / packets.sent]

    return Trial([runner.figure, sent, lost], run)
