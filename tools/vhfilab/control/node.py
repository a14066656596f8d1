# SPDX-License-Identifier: GPL-2.0-only
"""One guest, as the host sees it: its files, sockets and QEMU process."""

import os
from contextlib import suppress
from pathlib import Path

from ..errors import Died, LabError
from .process import Process

_PANIC = b"---[ end Kernel panic"
_PANIC_TAIL_BYTES = 4096


class Node(Process):
    def __init__(self, directory: Path, number: int) -> None:
        super().__init__(directory, f"node{number}", f"node{number}.qemu.log")
        self.number = number
        self.console_log = directory / f"{self.name}.console.log"

    def socket_name(self, purpose: str) -> str:
        return f"{self.name}.{purpose}.sock"

    def died(self) -> LabError:
        return Died(f"{self.name} has stopped; see {self.console_log} and {self.log}")

    def stop_if_panicked(self) -> None:
        """Stop QEMU and raise if the console shows a panic, after which a guest spins for ever."""
        with suppress(FileNotFoundError), self.console_log.open("rb") as console:
            console.seek(max(console.seek(0, os.SEEK_END) - _PANIC_TAIL_BYTES, 0))
            if _PANIC in console.read():
                self.stop()
                raise LabError(f"{self.name} has stopped with a kernel panic; "
                               f"see {self.console_log}")
