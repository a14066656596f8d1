# SPDX-License-Identifier: GPL-2.0-only
"""Running the scripts in tools/build. A product is the cached file or directory that one makes."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import LabError
from .settings import PREBUILT, STOCK_KERNELS, Settings

TOOLS = Path(__file__).resolve().parents[2]
BASH = Path("/bin/bash")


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

    @property
    def server(self) -> Path:
        return self.qemu.with_name("vhfi-vfio-user")


def build(settings: Settings) -> Products:
    # The kernel comes first, so that an unsuitable tree is refused before any long build.
    linux = product("kernel", settings.kernel, *settings.kernel_options)
    return Products(qemu=qemu(settings.attach),
                    kernel=linux / ("vmlinux" if settings.kernel in STOCK_KERNELS else "bzImage"),
                    modules=linux / "modules.ext4", image=product("image", settings.distro),
                    initrd=product("initrd", settings.kernel),
                    switch=product("switch") / "vhfi-switch")


def qemu(attach: str = "builtin") -> Path:
    return product("qemu" if attach == "builtin" else attach) / "qemu-system-x86_64"


def module_parameters(kernel: str) -> list[str]:
    return (product("module", kernel) / "parameters").read_text().split()


def product(name: str, *arguments: str) -> Path:
    """Look where finish_if_prebuilt in lib.sh does, so that a bundle needs no shell or cache."""
    shipped = (PREBUILT if name in ("qemu", "switch")
               else PREBUILT / "-".join([name, *arguments[:1]]))
    return shipped.resolve() if shipped.exists() else _run_script(name, arguments)


def _run_script(name: str, arguments: tuple[str, ...]) -> Path:
    if not BASH.exists():
        raise LabError(f"the {name} must be built, which needs bash and the other tools in "
                       f"{TOOLS.parent / 'docs' / 'installing.md'}")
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
