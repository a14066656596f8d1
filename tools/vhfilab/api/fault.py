# SPDX-License-Identifier: GPL-2.0-only
"""A fault rule that is in force."""

from ..control.adapter import Adapter


def rules_of(adapter: Adapter) -> list[tuple[str, int]]:
    """Return each rule in its canonical form, with its hits."""
    lines = (line.split(" hits=") for line in adapter.get("fault-list").splitlines())
    return [(rule, int(hits)) for rule, hits in lines]


class Fault:
    """One rule, or several that ';' separates. Leaving `with` removes them."""

    def __init__(self, adapter: Adapter, text: str) -> None:
        self._adapter = adapter
        earlier = len(rules_of(adapter))
        adapter.set("fault-add", text)
        listed = [rule for rule, _ in rules_of(adapter)]
        # Each of our rules, and how many equal ones come before it
        self._rules = [(rule, listed[:index].count(rule))
                       for index, rule in enumerate(listed) if index >= earlier]
        self._hits = 0

    def __enter__(self) -> "Fault":
        return self

    def __exit__(self, *_: object) -> None:
        if self._adapter.node.pid():
            self.remove()

    @property
    def hits(self) -> int:
        """How many packets it has hit. After the removal, that stays as it was."""
        if present := self._present():
            self._hits = sum(hits for _, hits in present)
        return self._hits

    def remove(self) -> None:
        """Packets that it holds stay held, until Adapter.release_packets()."""
        self._hits = self.hits
        for rule, _ in self._present():
            self._adapter.set("fault-remove", rule)
        self._rules = []

    def _present(self) -> list[tuple[str, int]]:
        listed = rules_of(self._adapter) if self._rules else []
        return [each for rule, place in self._rules
                for each in [other for other in listed if other[0] == rule][place:][:1]]
