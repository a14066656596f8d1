# SPDX-License-Identifier: GPL-2.0-only
"""What a lab was asked to be. It is kept while the lab is up, for `restart`."""

import json
from pathlib import Path
from typing import NamedTuple, Sequence

DEFAULT_KERNEL = "6.12"
STOCK_KERNELS = (DEFAULT_KERNEL, "6.1")
NAMED_KERNELS = (*STOCK_KERNELS, "debug")
DEFAULT_MEMORY_MIB = 1024
BOOT_SECONDS = 120
# How much longer to wait for a kernel that may have debugging checks on.
DEBUG_SLOWDOWN = 5


class Fault(NamedTuple):
    node: int | None  # None for every node
    rule: str


class Parameter(NamedTuple):
    node: int | None  # None for every node
    name: str
    value: str


class Settings(NamedTuple):
    nodes: int
    switch: bool
    sm: bool
    cpus: int
    share: Path | None
    faults: list[Fault]
    capture: Path | None
    snaplen: int | None
    boot_timeout: int
    kernel: str = DEFAULT_KERNEL  # one of NAMED_KERNELS, or a tree's absolute path
    memory_mib: int = DEFAULT_MEMORY_MIB
    iommu: bool = False
    gdb: bool = False
    parameters: Sequence[Parameter] = ()
    packages: Sequence[str] = ()

    @property
    def cabled(self) -> bool:
        return self.switch or self.nodes > 1

    @property
    def kernel_options(self) -> list[str]:
        """What these settings need of a kernel's configuration, beyond what every lab does."""
        needs = [(self.cpus > 1, ["SMP"]), (self.iommu, ["INTEL_IOMMU"]),
                 (self.share, ["9P_FS", "NET_9P_VIRTIO"]), (self.sm, ["INFINIBAND_IPOIB"])]
        return [option for wanted, options in needs if wanted for option in options]

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(self._asdict(), default=str))

    @staticmethod
    def load(file: Path) -> "Settings":
        saved = json.loads(file.read_text())
        saved["faults"] = [Fault(*fault) for fault in saved["faults"]]
        saved["parameters"] = [Parameter(*parameter) for parameter in saved["parameters"]]
        for name in "share", "capture":
            saved[name] = saved[name] and Path(saved[name])
        return Settings(**saved)


def slowdown(kernel: str) -> int:
    return 1 if kernel in STOCK_KERNELS else DEBUG_SLOWDOWN
