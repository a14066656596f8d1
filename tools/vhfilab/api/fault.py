# SPDX-License-Identifier: GPL-2.0-only
"""A fault rule that is in force."""

from ..control import qmp
from ..control.node import Node


def rules_of(node: Node) -> list[tuple[str, int]]:
    """Return each rule in its canonical form, with its hits."""
    lines = (line.split(" hits=") for line in qmp.qom_get(node, "fault-list").splitlines())
    return [(rule, int(hits)) for rule, hits in lines]


class Fault:
    """One rule, or several that ';' separates. Leaving `with` removes them."""

    def __init__(self, node: Node, text: str) -> None:
        self._node = node
        earlier = len(rules_of(node))
        qmp.qom_set(node, "fault-add", text)
        listed = [rule for rule, _ in rules_of(node)]
        # Each of our rules, and how many equal ones come before it
        self._rules = [(rule, listed[:index].count(rule))
                       for index, rule in enumerate(listed) if index >= earlier]
        self._hits = 0

    def __enter__(self) -> "Fault":
        return self

    def __exit__(self, *_: object) -> None:
        if self._node.pid():
            self.remove()

    @property
    def hits(self) -> int:
        """How many packets it has hit. After the removal, that stays as it was."""
        if present := self._present():
            self._hits = sum(hits for _, hits in present)
        return self._hits

    def remove(self) -> None:
        """Packets that it holds stay held, until Node.release_packets()."""
        self._hits = self.hits
        for rule, _ in self._present():
            qmp.qom_set(self._node, "fault-remove", rule)
        self._rules = []

    def _present(self) -> list[tuple[str, int]]:
        listed = rules_of(self._node) if self._rules else []
        return [each for rule, place in self._rules
                for each in [other for other in listed if other[0] == rule][place:][:1]]
