# SPDX-License-Identifier: GPL-2.0-only
"""Running the scripts in tools/build. A product is the cached file or directory that one makes."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

from .settings import DEFAULT_KERNEL, STOCK_KERNELS

TOOLS = Path(__file__).resolve().parents[2]


class BuildFailed(Exception):
    """A build script failed, and has printed its own error."""


class Products(NamedTuple):
    qemu: Path
    kernel: Path
    modules: Path
    image: Path
    initrd: Path
    switch: Path
    image_is_writable: bool = False


def build(kernel: str = DEFAULT_KERNEL, kernel_options: Sequence[str] = ()) -> Products:
    # The kernel comes first, so that an unsuitable tree is refused before any long build.
    linux = product("kernel", kernel, *kernel_options)
    return Products(qemu=product("qemu") / "qemu-system-x86_64",
                    kernel=linux / ("vmlinux" if kernel in STOCK_KERNELS else "bzImage"),
                    modules=linux / "modules.ext4", image=product("image"),
                    initrd=product("initrd", kernel), switch=product("switch") / "vhfi-switch")


def module_parameters(kernel: str) -> list[str]:
    module = product("module", kernel) / "vhfi.ko"
    described = subprocess.check_output(["/sbin/modinfo", "--null", "--field=parm", module])
    return sorted(entry.partition(":")[0] for entry in described.decode().split("\0") if entry)


def product(name: str, *arguments: str) -> Path:
    # The script gets its own session, so that killpg() can end everything that it started.
    with subprocess.Popen([TOOLS / "build" / f"{name}.sh", *arguments], stdin=subprocess.DEVNULL,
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
