# SPDX-License-Identifier: GPL-2.0-only
"""What a guest boots from, as the build scripts make it."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

from .settings import DEFAULT_KERNEL, STOCK_KERNELS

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
    image_is_writable: bool = False


def build(kernel: str = DEFAULT_KERNEL, kernel_options: Sequence[str] = ()) -> Products:
    # First, because a user's tree may be refused.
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
    # In a session of its own, so that the whole build can be ended with us.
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
