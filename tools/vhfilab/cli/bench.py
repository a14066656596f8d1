# SPDX-License-Identifier: GPL-2.0-only
"""The options of `vhfi bench`, and where its results go."""

import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing
from pathlib import Path

from ..bench import plot, report, suite
from ..bench.figures import Row
from ..bench.plan import ORDINARY, SHORT, Plan
from ..errors import LabError
from ..lab.options import add_system, check_provider
from ..output import writer
from ..values import number_up_to, path

_MAX_ROUNDS = 100


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--short", action="store_true", help="fewer rows and shorter runs: under three minutes")
    add("--only", type=_names, action="extend", metavar="NAME,...",
        help=f"measure these rows: {', '.join(suite.NAMES)}")
    add("--rounds", type=number_up_to(_MAX_ROUNDS), metavar="N",
        help=f"runs for each figure (default {ORDINARY.rounds}, "
             f"and {ORDINARY.slow_rounds} of the slowest)")
    add_system(parser)
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--output", type=path, metavar="DIR",
        help="also write bench.txt, bench.json and bandwidth.svg there")


def run(given: Namespace) -> int:
    plan = SHORT if given.short else ORDINARY
    plan = plan._replace(distro=given.distro, provider=given.provider)
    check_provider(plan.settings)
    if given.rounds:
        plan = plan._replace(rounds=given.rounds, slow_rounds=given.rounds)
    names = given.only or (suite.SHORT_NAMES if given.short else suite.ORDINARY_NAMES)
    if given.output:
        _check_writable(given.output)

    host = report.Host.this()
    rows: dict[str, Row] = {}
    with closing(suite.measure(plan, names)) as measured:
        for name, row in measured:
            heading = "" if rows else report.heading(host)
            rows[name] = row
            # Save after every row, so that an interrupted benchmark keeps its results.
            if given.output:
                _save(given.output, host, plan, rows)
            if not given.json:
                writer(1)((heading + report.table(name, row)).encode())
    if given.json:
        writer(1)(report.as_json(host, plan, rows).encode())
    return 1 if any(row.failed() for row in rows.values()) else 0


def _names(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split()
    for name in names or [""]:
        if name not in suite.NAMES:
            raise ArgumentTypeError(f"no row {name!r}; choose from {', '.join(suite.NAMES)}")
    return names


def _check_writable(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        reason = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise LabError(f"--output: cannot write in {str(directory)!r}: {reason}") from error


def _save(directory: Path, host: report.Host, plan: Plan, rows: dict[str, Row]) -> None:
    tables = "".join(report.table(name, row) for name, row in rows.items())
    (directory / "bench.txt").write_text(report.heading(host) + tables)
    (directory / "bench.json").write_text(report.as_json(host, plan, rows))
    if "sizes" in rows and (picture := plot.svg(rows["sizes"], str(host))):
        (directory / "bandwidth.svg").write_text(picture)
