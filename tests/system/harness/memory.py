# SPDX-License-Identifier: GPL-2.0
"""Guest memory, and a model of what every byte of it should be.

The model of a block is a list of runs, (size, source). A source is a position
in the verbs shell's data stream, literal bytes, or None if any contents are allowed.
"""

import itertools
from dataclasses import dataclass, replace

GUARD = 256
_positions = itertools.count(1 << 32, 1 << 32)


def _cut(runs, start, stop):
    """The runs that cover bytes start to stop."""
    part = []
    for size, source in runs:
        low, high = max(start, 0), min(stop, size)
        if low < high:
            if isinstance(source, bytes):
                source = source[low:high]
            elif source is not None:
                source += low
            part.append((high - low, source))
        start, stop = start - size, stop - size
    return part


def literal(data):
    return [(len(data), data)]


def contents(spans):
    return [run for span in spans for run in span.runs]


def scatter(runs, spans):
    """Update the model: the device has written `runs` to these spans, from their start."""
    left = sum(size for size, _ in runs)
    start = 0
    for span in spans:
        size = min(span.size, left)
        span[:size].expect(_cut(runs, start, start + size))
        start, left = start + size, left - size
    assert not left, "the data does not fit"


class Block:
    """A buffer and the guard bytes on either side of it."""

    def __init__(self, host, addr, size):
        self.host = host
        self.addr = addr - GUARD
        self.size = size + 2 * GUARD
        self.runs = [(self.size, next(_positions))]
        host.shell.tell("fill", self.addr, *self.runs[0])

    def check(self):
        """Queue the comparison of guest memory with the model."""
        addr = self.addr
        for size, source in self.runs:
            if isinstance(source, bytes):
                assert self.host.ask("peek", addr, size) == source.hex()
            elif source is not None:
                self.host.shell.tell("check", addr, size, source)
            addr += size


@dataclass(frozen=True)
class Span:
    """Part of a block, with the keys that a work request should use."""

    block: Block
    addr: int
    size: int
    lkey: int
    rkey: int
    mr: int

    def __getitem__(self, part):
        start, stop, _ = part.indices(self.size)
        return replace(self, addr=self.addr + start, size=stop - start)

    @property
    def runs(self):
        start = self.addr - self.block.addr
        return _cut(self.block.runs, start, start + self.size)

    def expect(self, runs):
        """Change the model only."""
        block, start = self.block, self.addr - self.block.addr
        assert sum(size for size, _ in runs) == self.size
        block.runs = (_cut(block.runs, 0, start) + runs
                      + _cut(block.runs, start + self.size, block.size))
        block.host.changed.add(block)

    def store(self, runs):
        """Change both the guest's memory and the model."""
        self.expect(runs)
        addr = self.addr
        for size, source in runs:
            if isinstance(source, bytes):
                self.block.host.shell.tell("poke", addr, *source)
            else:
                self.block.host.shell.tell("fill", addr, size, source)
            addr += size

    def overwrite(self):
        """Fill the span with new unique data, so that any later write to it is detected."""
        self.store([(self.size, next(_positions))])

    def allow_any(self):
        """Accept any contents, as after a transfer that was cut short."""
        self.expect([(self.size, None)])

    def peek(self):
        return bytes.fromhex(self.block.host.ask("peek", self.addr, self.size))

    @property
    def value(self):
        """What the model holds in the target of an atomic operation."""
        return int.from_bytes(b"".join(source for _, source in self.runs), "little")
