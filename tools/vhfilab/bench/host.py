# SPDX-License-Identifier: GPL-2.0-only
"""Running a program on the host, and turning its failure into a one-line error."""

import os
import subprocess
from pathlib import Path

from ..errors import LabError, Timeout
from ..lab.state import Lab


def host_output(*argv: str | Path, timeout: float, lab: Lab | None = None) -> str:
    environment = {**os.environ, "VHFI_LAB": str(lab.directory)} if lab else None
    try:
        result = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, timeout=timeout,
                                capture_output=True, text=True, errors="replace")
    except subprocess.TimeoutExpired as error:
        raise Timeout(f"stuck: no result within {timeout:.0f} s") from error
    if result.returncode:
        raise LabError(f"exit status {result.returncode}: {_error_summary(result.stderr)}")
    return result.stdout


def _error_summary(errors: str) -> str:
    # perftest says of every software device that it has no inline data.
    lines = [line.strip() for line in errors.splitlines() if "inline feature" not in line]
    return "; ".join([line for line in lines if line.strip("-")][:2])
