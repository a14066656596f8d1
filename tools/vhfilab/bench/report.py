# SPDX-License-Identifier: GPL-2.0-only
"""The results as a table and as JSON."""

import json
import os
import platform
import re
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from ..lab import machine
from .contenders import LOSS_PERCENT
from .figures import Figure, Row
from .plan import MTU, Plan

FORMAT_VERSION = 1

_COLUMNS = "  {:<32} {:>9} {:<11} {:>18} {:>4}  {}"


class Host(NamedTuple):
    processor: str
    cores: int
    kernel: str
    accelerator: str
    load_average: float

    @staticmethod
    def this() -> "Host":
        model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
        return Host(model[1] if model else platform.machine(), len(os.sched_getaffinity(0)),
                    platform.release(), "kvm" if machine.kvm_works() else "tcg",
                    round(os.getloadavg()[0], 2))

    def __str__(self) -> str:
        return (f"{self.processor}, {self.cores} cores, "
                f"{'KVM' if self.accelerator == 'kvm' else 'no KVM'}")


def heading(host: Host) -> str:
    columns = _COLUMNS.format("", "median", "", "lowest to highest", "runs", "ratio of medians")
    return f"{host}; load average {host.load_average} at the start\n\n{columns}\n"


def table(name: str, row: Row) -> str:
    return "".join(f"{line.rstrip()}\n" for line in [
        f"{name}: {row.title}", *(line for figure in row.figures for line in _lines(figure))])


def number(value: float) -> str:
    """Three digits or more, and no exponent."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def _lines(figure: Figure) -> list[str]:
    runs = len(figure.samples) + len(figure.failures)
    failures = [f"    {figure.failures.count(reason)} of {runs} runs failed: {reason}"
                for reason in dict.fromkeys(figure.failures)]
    if figure.median is None:
        return [_COLUMNS.format(figure.name, "failed", "", "", "", ""), *failures]
    spread = f"{number(min(figure.samples))} to {number(max(figure.samples))}"
    notes = [_ratio(figure), figure.remark and f"({figure.remark})"]
    return [_COLUMNS.format(figure.name, number(figure.median), figure.unit,
                            spread if len(figure.samples) > 1 else "", len(figure.samples),
                            " ".join(filter(None, notes))), *failures]


def _ratio(figure: Figure) -> str:
    if not figure.baseline or figure.ratio is None:
        return ""
    if figure.unit == "us" and 0 < figure.ratio < 1:
        return f"{number(1 / figure.ratio)} x lower than {figure.baseline.name}"
    return f"{number(figure.ratio)} x {figure.baseline.name}"


def as_json(host: Host, plan: Plan, rows: dict[str, Row]) -> str:
    return json.dumps({
        "format": "vhfi-bench",
        "version": FORMAT_VERSION,
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "host": host._asdict(),
        "method": {**plan._asdict(), "order": "interleaved", "statistic": "median",
                   "provider": "vhfi" if plan.settings.has_own_provider else "stock",
                   "path_mtu": MTU, "loss_percent": LOSS_PERCENT},
        "rows": [{"name": name, "title": row.title, "figures": list(map(_fields, row.figures))}
                 for name, row in rows.items()],
    }, indent=2) + "\n"


def _fields(figure: Figure) -> dict[str, object]:
    return {"name": figure.name, "unit": figure.unit, "median": figure.median,
            "lowest": min(figure.samples, default=None),
            "highest": max(figure.samples, default=None),
            "samples": figure.samples, "failures": figure.failures,
            "baseline": figure.baseline and figure.baseline.name, "ratio": figure.ratio,
            **figure.details}
