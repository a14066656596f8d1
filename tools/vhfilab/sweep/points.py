# SPDX-License-Identifier: GPL-2.0-only
"""The points at which a connection could die: each packet that it sends."""

import argparse
import random
import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from ..api.lab import Lab
from ..words import plain


class Point(NamedTuple):
    """Counting within an opcode keeps a point in place, whatever else is sent meanwhile."""

    node: str
    opcode: str
    nth: int

    def __str__(self) -> str:
        return f"{self.node}:{self.opcode}:{self.nth}"

    @property
    def rule(self) -> str:
        return f"blackhole,dir=tx,opcode={self.opcode},nth={self.nth}"


def parse(text: str) -> Point:
    match = re.fullmatch(r"(node[0-9]+(?:/[0-9])?):(\w+):([1-9][0-9]{0,8})", plain(text), re.ASCII)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a point such as node2:SEND_ONLY:5")
    return Point(match[1], match[2].upper(), int(match[3]))


def counts(lab: Lab) -> dict[tuple[str, str], int]:
    """Return the packets so far, by adapter and opcode. Datagrams have no connection to lose."""
    return {(adapter.name, opcode): count for adapter in lab.adapters()
            for opcode, count in adapter.packets_sent().items() if not opcode.startswith("UD_")}


def choose(sent: dict[tuple[str, str], int], most: int, seed: int) -> list[Point]:
    """Take the first packet of each kind before any other, or one long message would get all."""
    chance = random.Random(seed)
    kinds = sorted(sent)
    chosen = [Point(*kind, 1) for kind in chance.sample(kinds, min(most, len(kinds)))]
    starts = [0, *accumulate(sent[kind] - 1 for kind in kinds)]
    for index in chance.sample(range(starts[-1]), min(most - len(chosen), starts[-1])):
        kind = bisect_right(starts, index) - 1
        chosen.append(Point(*kinds[kind], index - starts[kind] + 2))
    return sorted(chosen)
