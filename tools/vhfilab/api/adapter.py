# SPDX-License-Identifier: GPL-2.0-only
"""One adapter of a guest."""

from ..control import adapter as control
from .fault import Fault, rules_of


class Adapter:
    """Lab.adapter() gives one. A Node is also its own first adapter."""

    def __init__(self, adapter: control.Adapter) -> None:
        self._adapter = adapter
        self.name = adapter.name

    def __repr__(self) -> str:
        return self.name

    def fault(self, rule: str) -> Fault:
        """Add a rule, which is in force when this returns."""
        return Fault(self._adapter, rule)

    def faults(self) -> list[tuple[str, int]]:
        """Return each rule, with its hits."""
        return rules_of(self._adapter)

    def clear_faults(self) -> None:
        self._adapter.set("fault-clear", True)

    def release_packets(self) -> None:
        self._adapter.set("fault-release", True)

    def pull_cable(self) -> None:
        self._adapter.set("plugged", False)

    def plug_cable(self) -> None:
        self._adapter.set("plugged", True)

    def packets_sent(self) -> dict[str, int]:
        """Return how many packets of each opcode the adapter has sent."""
        lines = self._adapter.get("opcode-stats").splitlines()
        return {opcode: int(count) for opcode, count in map(str.split, lines)}
