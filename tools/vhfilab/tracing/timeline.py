# SPDX-License-Identifier: GPL-2.0-only
"""The recordings on all nodes, merged in the order in which things happened."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Iterator

from ..control.adapter import Adapter
from ..errors import LabError
from ..output import say
from . import packets
from .clock import HOST, Clock
from .event import Event
from .reader import CLOCK, Reader
from .recorder import Recorder

_PROBES = 40
# A live event waits this long, in case the clocks turn out to put another before it.
_HOLD_NS = 100_000_000


class Timeline:
    """`adapters` has the lab's name for a node's name and the "[vhfi_1]" of its events."""

    def __init__(self, recorders: list[Recorder], adapters: dict[tuple[str, str], str]) -> None:
        self._adapters = adapters
        self.complete = True
        self._clock = Clock([recorder.name for recorder in recorders])
        self._pending: list[Event] = []
        self._origin: int | None = None
        self._latest = 0
        # Each node measures the same TSC rate slightly differently. Use the first node's for all,
        # or the difference would look like drift.
        mhz = [recorder.await_start() for recorder in recorders][0]
        self._readers = [Reader(recorder, mhz) for recorder in recorders]
        for reader in self._readers * _PROBES:
            least, most = reader.clock_bounds()
            self._clock.require(HOST, reader.name, least)
            self._clock.require(reader.name, HOST, -most)

    @property
    def alive(self) -> bool:
        return bool(self._readers)

    def poll(self) -> list[Event]:
        """Return the new events that no unread event can precede."""
        self._read(last=False)
        offsets = self._offsets()
        read_until = [reader.read_until + offsets[reader.name] for reader in self._readers]
        return self._release(offsets, min(read_until) - _HOLD_NS if read_until else None)

    def finish(self) -> list[Event]:
        """End the recording, and return the remaining events."""
        self._read(last=True)
        return self._release(self._offsets(), None)

    def _read(self, last: bool) -> None:
        def read(reader: Reader) -> None:
            try:
                if last:
                    reader.recorder.stop()
                more = True
                while more:
                    events, more = reader.read()
                    self._pending.extend(events)
                    more &= last
            except LabError as error:
                # Go on without this node. The others' events may explain its crash.
                say(error)
                self.complete = False
                self._readers.remove(reader)

        pool = ThreadPoolExecutor(len(self._readers) or 1)
        try:
            list(pool.map(read, list(self._readers)))
        finally:
            pool.shutdown(wait=False)

    def _offsets(self) -> dict[str, int]:
        descs = packets.match(self._pending)
        for sent, arrived in *packets.causes(descs), *packets.placements(descs):
            self._clock.require(sent.node, arrived.node, sent.time - arrived.time + 1)
        return self._clock.offsets()

    def _release(self, offsets: dict[str, int], until: int | None) -> list[Event]:
        def common(event: Event) -> int:
            return event.time + offsets[event.node]

        ready = sorted((event for event in self._pending
                        if until is None or common(event) < until), key=common)
        released = set(ready)
        self._pending = [event for event in self._pending if event not in released]
        for event in ready:
            if self._origin is None:
                self._origin = common(event)
            # Better offsets must not take a live timeline backwards.
            event.time = self._latest = max(self._latest, common(event) - self._origin)
            event.node = self._adapters.get((event.node, event.text.partition(" ")[0]), event.node)
        return ready


@contextmanager
def recording(adapters: list[Adapter], events: list[str], buffer_kib: int) -> Iterator[Timeline]:
    with ExitStack() as stack:
        recorders, names = [], {}
        for adapter in adapters:
            if not adapter.unit:
                recorders.append(Recorder(adapter.node, events, buffer_kib, CLOCK, overwrite=True))
                stack.callback(recorders[-1].close)
                continue
            # It may have no driver yet. The driver will then number it by its place.
            device = f"vhfi_{adapter.unit}"
            with suppress(LabError):
                device = adapter.name_in_guest()
            names[adapter.node.name, f"[{device}]"] = adapter.name
        yield Timeline(recorders, names)
