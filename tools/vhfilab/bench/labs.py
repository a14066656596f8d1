# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark's own labs, and programs of the host that run against them."""

import os
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from ..errors import LabError, Timeout
from ..hostrun import temporary_lab
from ..lab import Lab


def booted(*options: str) -> AbstractContextManager[Lab]:
    """A new lab with these options of `up`."""
    from .. import arguments  # which imports the benchmark for its options

    return temporary_lab(arguments.settings(arguments.parse(["up", *options])))


def host_output(*argv: str | Path, timeout: float, lab: Lab | None = None) -> str:
    environment = {**os.environ, "VHFI_LAB": str(lab.directory)} if lab else None
    try:
        result = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, timeout=timeout,
                                capture_output=True, text=True, errors="replace")
    except subprocess.TimeoutExpired as error:
        raise Timeout(f"stuck: no result within {timeout:.0f} s") from error
    if result.returncode:
        raise LabError(f"exit status {result.returncode}: {_complaint(result.stderr)}")
    return result.stdout


def _complaint(errors: str) -> str:
    # perftest says of every software device that it has no inline data.
    lines = [line.strip() for line in errors.splitlines() if "inline feature" not in line]
    return "; ".join([line for line in lines if line.strip("-")][:2])
