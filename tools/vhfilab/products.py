# SPDX-License-Identifier: GPL-2.0-only
"""What a guest boots from, as the build scripts make it."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TOOLS = Path(__file__).resolve().parent.parent


class BuildFailed(Exception):
    """The script has already said why."""


class Products(NamedTuple):
    qemu: Path
    kernel: Path
    modules: Path
    image: Path
    initrd: Path
    switch: Path


def build() -> Products:
    qemu, kernel, image, initrd, switch = map(
        _product, ["qemu", "kernel", "image", "initrd", "switch"])
    return Products(qemu / "qemu-system-x86_64", kernel / "vmlinux", kernel / "modules.ext4",
                    image, initrd, switch / "vhfi-switch")


def _product(name: str) -> Path:
    # In a session of its own, so that the whole build can be ended with us.
    with subprocess.Popen([TOOLS / "build" / f"{name}.sh"], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, start_new_session=True) as script:
        try:
            path = script.communicate()[0]
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGTERM)
            raise
    if script.returncode:
        raise BuildFailed
    return Path(os.fsdecode(path.rstrip(b"\n")))
