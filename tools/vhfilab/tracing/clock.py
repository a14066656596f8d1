# SPDX-License-Identifier: GPL-2.0-only
"""A common clock for nodes whose own clocks run at one rate, from different starts."""

import itertools
import math

HOST = "host"


class Clock:
    """Knows bounds on the offsets, which are what to add to each clock."""

    def __init__(self, nodes: list[str]) -> None:
        self._nodes = nodes
        self._clocks = [HOST, *nodes]
        # The least that b's offset exceeds a's by, counting bounds that follow from others
        self._least = {(a, b): 0 if a == b else -math.inf
                       for a in self._clocks for b in self._clocks}

    def require(self, a: str, b: str, least: int) -> None:
        """Add a bound, unless it contradicts the earlier ones, which are the surer."""
        known = self._least
        if least <= known[a, b] or least + known[b, a] > 0:
            return
        for x, y in itertools.product(self._clocks, repeat=2):
            known[x, y] = max(known[x, y], known[x, a] + least + known[b, y])

    def offsets(self) -> dict[str, int]:
        """The lowest offsets meet every bound, and so do the highest. These lie midway."""
        first = self._nodes[0]
        return {node: int(self._least[first, node] - self._least[node, first]) // 2
                for node in self._nodes}
