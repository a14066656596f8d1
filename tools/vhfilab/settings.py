# SPDX-License-Identifier: GPL-2.0-only
"""What a lab was asked to be. It is kept while the lab is up, for `restart`."""

import json
from pathlib import Path
from typing import NamedTuple


class Fault(NamedTuple):
    node: int | None  # None for every node
    rule: str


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

    @property
    def cabled(self) -> bool:
        return self.switch or self.nodes > 1

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(self._asdict(), default=str))

    @staticmethod
    def load(file: Path) -> "Settings":
        saved = json.loads(file.read_text())
        saved["faults"] = [Fault(*fault) for fault in saved["faults"]]
        for name in "share", "capture":
            saved[name] = saved[name] and Path(saved[name])
        return Settings(**saved)
