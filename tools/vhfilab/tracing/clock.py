# SPDX-License-Identifier: GPL-2.0-only
"""A common clock for nodes whose own clocks run at one rate, from different starts."""

import itertools
import math

HOST = "host"


class Clock:
    """Estimates each node's offset, which is added to its times, from bounds on the offsets."""

    def __init__(self, nodes: list[str]) -> None:
        self._nodes = nodes
        self._clocks = [HOST, *nodes]
        # _least[a, b] is a lower bound on offset(b) - offset(a), direct or through other clocks.
        self._least = {(a, b): 0 if a == b else -math.inf
                       for a in self._clocks for b in self._clocks}

    def require(self, a: str, b: str, least: int) -> None:
        """Require offset(b) - offset(a) >= least, unless that contradicts earlier bounds."""
        known = self._least
        if least <= known[a, b] or least + known[b, a] > 0:
            return
        for x, y in itertools.product(self._clocks, repeat=2):
            known[x, y] = max(known[x, y], known[x, a] + least + known[b, y])

    def offsets(self) -> dict[str, int]:
        """Return the offsets midway between the lowest and highest that meet every bound."""
        first = self._nodes[0]
        return {node: int(self._least[first, node] - self._least[node, first]) // 2
                for node in self._nodes}
