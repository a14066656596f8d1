# SPDX-License-Identifier: GPL-2.0-only
"""Where the events go: through the filters, to the terminal or to files."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from ..output import say, writer
from . import diagram, perfetto, store
from .event import LOST, Event
from .selection import Selection


class Files(NamedTuple):
    """The files to write. If there is none, the events are printed."""

    recording: Path | None
    perfetto: Path | None
    svg: Path | None


class Report:
    def __init__(self, nodes: list[str], selection: Selection, files: Files,
                 stack: ExitStack) -> None:
        """Open the files now, to fail early. Their contents stay until begin()."""
        self._nodes = nodes
        self._selection = selection
        self._paths = [path for path in files if path]
        self._store, self._perfetto, self._svg = (
            stack.enter_context(path.open("a", encoding="ascii")) if path else None
            for path in files)
        self._kept: list[Event] = []
        self._seen = self._shown = 0
        self._lost: Counter[str] = Counter()

    def begin(self) -> None:
        for path in self._paths:
            if path.is_file():
                path.write_bytes(b"")
        if self._store:
            store.begin(self._store, self._nodes)

    def add(self, events: list[Event]) -> None:
        self._seen += len(events)
        for event in events:
            if event.name == LOST:
                self._lost[event.node] += event.number("count")
        events = self._selection.apply(events)
        self._shown += len(events)
        if self._store:
            store.append(self._store, events)
        if self._perfetto or self._svg:
            self._kept += events
        if not self._paths:
            writer(1)("".join(f"{event.line()}\n" for event in events).encode(errors="replace"))

    def end(self) -> None:
        if self._perfetto:
            perfetto.write(self._perfetto, self._kept)
        if self._svg:
            diagram.write(self._svg, self._kept)
        for node, count in sorted(self._lost.items()):
            say(f"{node} lost {count} events; record fewer, or with a larger --buffer")
        if not self._shown:
            say(f"none of the {self._seen} events passes the filters" if self._seen
                else "there were no events")
