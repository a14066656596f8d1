# SPDX-License-Identifier: GPL-2.0-only
"""What is measured, and the order in which the samples are taken."""

import statistics
from dataclasses import dataclass, field
from typing import Callable, NamedTuple, Sequence

from ..errors import LabError


@dataclass(eq=False)
class Figure:
    name: str
    unit: str
    samples: list[float] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    baseline: "Figure | None" = None
    remark: str = ""
    details: dict[str, object] = field(default_factory=dict)

    @property
    def median(self) -> float | None:
        return statistics.median(self.samples) if self.samples else None

    @property
    def ratio(self) -> float | None:
        if self.median is None or not self.baseline or not self.baseline.median:
            return None
        return self.median / self.baseline.median

    def note_tid(self, placed: int, moved: int) -> None:
        """Note what share of the latest run's bytes TID RDMA placed."""
        self.details["tid_share"] = placed / moved
        if placed:
            self.remark = f"{placed / moved:.0%} by TID"


class Row(NamedTuple):
    title: str
    figures: list[Figure]

    def failed(self) -> bool:
        return any(figure.failures for figure in self.figures)


class Trial(NamedTuple):
    """One run, which gives a sample for each of the figures."""

    figures: Sequence[Figure]
    run: Callable[[], Sequence[float]]

    def sample(self) -> None:
        try:
            values = self.run()
        except LabError as error:
            for figure in self.figures:
                figure.failures.append(str(error))
        else:
            for figure, value in zip(self.figures, values, strict=True):
                figure.samples.append(value)


def interleave(trials: Sequence[Trial], rounds: int) -> list[Figure]:
    """Run every trial once a round, rotating their order, and return their figures."""
    for first in range(rounds):
        for step in range(len(trials)):
            trials[(first + step) % len(trials)].sample()
    return [figure for trial in trials for figure in trial.figures]


def compare(figures: Sequence[Figure], baseline: Figure) -> None:
    for figure in figures:
        if figure is not baseline:
            figure.baseline = baseline
