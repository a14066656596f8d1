# SPDX-License-Identifier: GPL-2.0-only
"""How much a benchmark measures, and how long each of its runs lasts."""

from typing import Callable, NamedTuple, TypeVar

from ..lab.settings import Settings, default_distro

KIB = 1 << 10
MIB = 1 << 20
MTU = 4096

T = TypeVar("T")


class Plan(NamedTuple):
    rounds: int
    slow_rounds: int  # for runs whose buffers take perftest long to fill
    seconds: float  # how long the timed part of a run should last
    candidates: int  # how many sets of options Soft-RoCE tries for each kind of test
    sizes: tuple[int, ...]
    large_sizes: tuple[int, ...]
    many_qps_size: int
    idle_seconds: float
    growth_seconds: int
    distro: str = default_distro()
    provider: str | None = None

    @property
    def settings(self) -> Settings:
        return Settings(distro=self.distro, provider=self.provider)


ORDINARY = Plan(rounds=3, slow_rounds=1, seconds=1, candidates=4,
                sizes=(4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB),
                large_sizes=(8 * MIB, 32 * MIB, 256 * MIB), many_qps_size=MIB,
                idle_seconds=4, growth_seconds=600)
SHORT = Plan(rounds=3, slow_rounds=1, seconds=0.5, candidates=2,
             sizes=(4 * KIB, 64 * KIB, MIB),
             large_sizes=(8 * MIB, 32 * MIB), many_qps_size=64 * KIB,
             idle_seconds=2, growth_seconds=60)


def size_name(size: int) -> str:
    unit, name = (MIB, "MiB") if size >= MIB else (KIB, "KiB") if size >= KIB else (1, "B")
    return f"{size // unit} {name}"


class Pace:
    """Chooses iteration counts to fill a given time, since speeds differ a hundredfold."""

    def __init__(self, seconds: float, guessed_rate: float, least: int, most: int) -> None:
        self._seconds, self._rate, self._least, self._most = seconds, guessed_rate, least, most

    def count(self) -> int:
        return max(self._least, min(self._most, round(self._seconds * self._rate)))

    def run(self, work: Callable[[int], tuple[float, T]]) -> T:
        """Call work(count), which returns its rate and its result, and return the result.

        If the run was much too short, discard it and run again with a larger count.
        """
        while True:
            count = self.count()
            self._rate, result = work(count)
            if self.count() <= 3 * count:
                return result
