# SPDX-License-Identifier: GPL-2.0-only
"""A lab that lasts as long as one command on the host."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Iterator, Mapping

from ..errors import LabError
from . import boot, supervisor
from .products import TOOLS
from .settings import Settings
from .state import Lab, default_directory
from .supervisor import Watch


def named_directory() -> Path | None:
    return default_directory() if os.environ.get("VHFI_LAB") else None


@contextmanager
def temporary_lab(settings: Settings, directory: Path | None = None) -> Iterator[Lab]:
    """Boot a lab for a `with` block.

    Without `directory` it uses a temporary one, and removes that unless a node failed.
    """
    lab = Lab(directory or Path(tempfile.mkdtemp(prefix="vhfi-run-")))
    keep_logs = False
    try:
        try:
            boot.up(lab, settings, ends_with_us=True)
        except LabError:
            keep_logs = any(lab.directory.glob("*.log"))
            raise
        try:
            yield lab
        finally:
            try:
                keep_logs = not all(process.pid() for process in lab.processes())
            finally:
                lab.down()
    finally:
        if not directory and not keep_logs:
            shutil.rmtree(lab.directory)


def _path() -> str:
    return f"{TOOLS}{os.pathsep}{os.environ.get('PATH', os.defpath)}"


def check_program(name: str) -> None:
    if not shutil.which(name, path=_path()):
        raise LabError(f"{name}: no such program on the host")


def run_in(lab: Lab, argv: list[str], owns_lab: bool = False, output: IO[bytes] | None = None,
           watch: Watch | None = None, variables: Mapping[str, str] = {}) -> int:
    environment = {**os.environ, **variables, "VHFI_LAB": str(lab.directory), "PATH": _path()}
    return supervisor.run(argv, environment, owns_lab, output, watch)
