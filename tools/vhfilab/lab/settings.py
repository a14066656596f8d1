# SPDX-License-Identifier: GPL-2.0-only
"""A lab's settings. They are saved while the lab is up, so that `restart` can reuse them."""

import json
import platform
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

from ..control.adapter import Adapter
from ..control.node import Node
from ..words import adapter_name

DEFAULT_KERNEL = "6.12"
STOCK_KERNELS = (DEFAULT_KERNEL, "6.1", "latest")
NAMED_KERNELS = (*STOCK_KERNELS, "debug")
DISTROS = ("debian12", "debian13")
ATTACHMENTS = ("builtin", "vfio-user")
PROVIDERS = ("vhfi", "stock")
DEFAULT_MEMORY_MIB = 1024
BOOT_SECONDS = 120
# Time limits are multiplied by this for a kernel that may have debugging checks on.
DEBUG_SLOWDOWN = 5
# The products that come with an installation. Those of a bundle include a whole guest.
PREBUILT = Path(__file__).resolve().parents[3] / "prebuilt"
IN_BUNDLE = (PREBUILT / "image-debian13").exists()


def default_distro() -> str:
    """Debian 12 hosts get guests like themselves, unless that would make a bundle build."""
    with suppress(OSError):
        host = platform.freedesktop_os_release()
        if (host["ID"], host.get("VERSION_ID")) == ("debian", "12") and not IN_BUNDLE:
            return "debian12"
    return "debian13"


class Fault(NamedTuple):
    node: int | None  # None for every adapter of every node
    rule: str
    unit: int = 0


class Parameter(NamedTuple):
    node: int | None  # None for every node
    name: str
    value: str


class Settings(NamedTuple):
    nodes: int = 2
    switch: bool = False
    sm: bool = False
    cpus: int = 1
    share: Path | None = None
    faults: Sequence[Fault] = ()
    capture: Path | None = None
    snaplen: int | None = None
    boot_timeout: int = BOOT_SECONDS
    kernel: str = DEFAULT_KERNEL  # one of NAMED_KERNELS, or a tree's absolute path
    memory_mib: int = DEFAULT_MEMORY_MIB
    iommu: bool = False
    gdb: bool = False
    parameters: Sequence[Parameter] = ()
    packages: Sequence[str] = ()
    distro: str = default_distro()
    root: Path | None = None  # has no links in it
    provider: str | None = None  # None for the default
    adapters: int = 1  # in each node
    topology: str | None = None  # the file's text, which may change while the lab is up
    link_rate: int | None = None  # bits a second
    capture_at: str | None = None  # the name of an adapter, or None for all
    attach: str = "builtin"

    @property
    def adapter_names(self) -> list[str]:
        return [adapter_name(f"node{number}", unit) for number in range(1, self.nodes + 1)
                for unit in range(self.adapters)]

    def adapters_of(self, node: Node) -> list[Adapter]:
        return [Adapter(node, unit) for unit in range(self.adapters)]

    def rules_for(self, number: int, unit: int) -> list[str]:
        return [fault.rule for fault in self.faults
                if fault.node is None or (fault.node, fault.unit) == (number, unit)]

    @property
    def has_own_provider(self) -> bool:
        """vhfi's provider is built for Debian 13's libibverbs, and is the default with that."""
        return self.provider != "stock" and self.distro == "debian13" and not self.root

    @property
    def cabled(self) -> bool:
        return self.switch or self.nodes > 1

    @property
    def kernel_options(self) -> list[str]:
        """The kernel configuration options that these settings need, beyond the usual ones."""
        needs = [(self.cpus > 1, ["SMP"]), (self.iommu, ["INTEL_IOMMU"]),
                 (self.share or self.root, ["9P_FS", "NET_9P_VIRTIO"]),
                 (self.root, ["OVERLAY_FS"]), (self.sm, ["INFINIBAND_IPOIB"])]
        return [option for wanted, options in needs if wanted for option in options]

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(self._asdict(), default=str))

    @staticmethod
    def load(file: Path) -> "Settings":
        saved = json.loads(file.read_text())
        saved["faults"] = [Fault(*fault) for fault in saved["faults"]]
        saved["parameters"] = [Parameter(*parameter) for parameter in saved["parameters"]]
        for name in "share", "capture", "root":
            saved[name] = saved.get(name) and Path(saved[name])
        return Settings(**saved)


def slowdown(kernel: str) -> int:
    return 1 if kernel in STOCK_KERNELS else DEBUG_SLOWDOWN
