# SPDX-License-Identifier: GPL-2.0-only
"""`--timeout`: ending a command that takes too long, and saying what went wrong meanwhile."""

import argparse
import os
import signal
from contextlib import contextmanager
from typing import Iterator

from ..errors import TimeLimit
from ..explain import report as explain
from ..lab.state import Lab
from ..output import say, writer
from ..values import duration

STATUS = 124  # as of timeout(1)


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timeout", type=duration, metavar="TIME",
                        help=f"after TIME, such as 30 or 5m: explain, end CMD, exit with {STATUS}")


@contextmanager
def enforced(lab: Lab, seconds: float | None) -> Iterator[None]:
    """The block ends as it would for SIGTERM."""
    def expire(*_: object) -> None:
        # This comes first, since ending one half of a program makes the other half fail.
        try:
            say(f"the command has not finished within {seconds:g} s")
            writer(2)(os.fsencode(f"{explain.run(lab, since=seconds)}\n"))
        finally:
            raise TimeLimit(signal.SIGTERM)

    if seconds:
        signal.signal(signal.SIGALRM, expire)
        signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
