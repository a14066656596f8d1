# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark's own labs, and programs of the host that run against them."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from .. import boot
from ..errors import LabError, Timeout
from ..lab import Lab


@contextmanager
def booted(*options: str) -> Iterator[Lab]:
    """A new lab with these options of `up`. Its logs stay if a node failed."""
    from .. import arguments  # which imports the benchmark for its options

    settings = arguments.settings(arguments.parse(["up", *options]))
    lab = Lab(Path(tempfile.mkdtemp(prefix="vhfi-bench-")))
    keep_logs = False
    try:
        try:
            boot.up(lab, settings, ends_with_us=True)
        except LabError:
            keep_logs = any(lab.directory.glob("*.log"))
            raise
        yield lab
    finally:
        keep_logs |= not all(process.pid() for process in lab.processes())
        lab.clear()
        if not keep_logs:
            shutil.rmtree(lab.directory)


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
