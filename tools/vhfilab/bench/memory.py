# SPDX-License-Identifier: GPL-2.0-only
"""How much memory a QEMU and a guest's kernel use, in KiB."""

import re
import subprocess
from pathlib import Path
from typing import Iterator, NamedTuple

from ..control.node import Node
from ..control.process import Process
from ..control.session import output_of
from ..errors import LabError
from ..lab import machine, products

# Prints what kernel_use() needs.
SNAPSHOT = "echo 1 >/proc/sys/vm/stat_refresh; cat /proc/meminfo /proc/zoneinfo"

_PAGE_KIB = 4
_NOT_THE_KERNELS = ("MemFree", "Buffers", "Cached", "AnonPages", "PageTables", "SReclaimable")
# Only the guest's RAM and the buffer of translated code are mappings of this size or more.
_GUEST_MAPPING_KIB = 256 << 10


class Mapping(NamedTuple):
    permissions: str
    name: str
    size: int
    resident: int


def kernel_use(snapshot: str) -> int:
    fields = {name: int(kib) for name, kib in re.findall(r"^(\w+): +(\d+) kB", snapshot, re.M)}
    # MemFree leaves out the free pages that each CPU keeps, which can be many MiB.
    kept = sum(map(int, re.findall(r"^ +count: +(\d+)", snapshot, re.M))) * _PAGE_KIB
    return fields["MemTotal"] - sum(fields[name] for name in _NOT_THE_KERNELS) - kept


def of_kernel(node: Node) -> int:
    return kernel_use(output_of(node, "sh", "-ec", SNAPSHOT))


def pid_of(process: Process) -> int:
    if pid := process.pid():
        return pid
    raise process.died()


def peak_of(process: Process) -> int:
    status = Path(f"/proc/{pid_of(process)}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0])


def of_cable(node: Node) -> int:
    """Return the full size of the cable's rings, although its two ends share them."""
    return sum(it.size for it in _mappings(pid_of(node)) if _is_cable(it))


def of_qemu(pid: int) -> int:
    """Return QEMU's resident memory, less the guest's RAM, translated code and the cable."""
    return sum(it.resident for it in _mappings(pid) if it.size < _GUEST_MAPPING_KIB
               and it.permissions != "rwxp" and not _is_cable(it))


def of_device_at_rest() -> int:
    """Compare two paused QEMUs without a guest, one with the device and one without."""
    bare = [*machine.bare_command(products.qemu()), "-m", "1G", "-S", "-qmp", "stdio"]
    return _of_paused([*bare, "-device", "vhfi"]) - _of_paused(bare)


def _of_paused(argv: list[str]) -> int:
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        try:
            assert qemu.stdin and qemu.stdout
            # QEMU answers a command only once its devices exist.
            qemu.stdin.write(b'{"execute": "qmp_capabilities"}')
            qemu.stdin.flush()
            if not any(b'"return"' in line for line in qemu.stdout):
                raise LabError("QEMU did not start")
            return of_qemu(qemu.pid)
        finally:
            qemu.kill()


def _is_cable(mapping: Mapping) -> bool:
    return "vhfi-cable" in mapping.name


def _mappings(pid: int) -> Iterator[Mapping]:
    pattern = r"^\w+-\w+ (\S+) \S+ \S+ \d+ *([^\n]*)\nSize: +(\d+).*?^Rss: +(\d+)"
    smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
    for permissions, name, size, resident in re.findall(pattern, smaps, re.M | re.S):
        yield Mapping(permissions, name, int(size), int(resident))
