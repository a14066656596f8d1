# SPDX-License-Identifier: GPL-2.0-only
"""The trace events of a block of code."""

from contextlib import ExitStack
from typing import Sequence

from ..control.adapter import Adapter
from ..errors import LabError
from ..tracing.event import LOST, Event
from ..tracing.presets import PRESETS
from ..tracing.timeline import recording
from ..words import plain


class Trace:
    """Lab.trace() makes one. It records within `with`, and has its events after that."""

    def __init__(self, adapters: list[Adapter], events: Sequence[str], buffer_kib: int) -> None:
        self._adapters = adapters
        self._wanted = [each for name in events for each in PRESETS.get(plain(name), [name])]
        self._buffer_kib = buffer_kib
        self._stack = ExitStack()
        self._events: list[Event] | None = None

    def __enter__(self) -> "Trace":
        self._timeline = self._stack.enter_context(
            recording(self._adapters, list(dict.fromkeys(self._wanted)), self._buffer_kib))
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            if self._events is None:
                self._events = self._timeline.finish()

    def discard(self) -> None:
        """Stop recording, without the time that reading the events takes."""
        self._events = []
        self._stack.close()

    def __str__(self) -> str:
        return "\n".join(event.line() for event in self.events)

    @property
    def events(self) -> list[Event]:
        """Those of all the nodes, in the order in which they happened."""
        if self._events is None:
            raise LabError("a trace has its events only once its `with` block has ended")
        return self._events

    def all(self, name: str, **fields: object) -> list[Event]:
        """Return the events of that name that have these values, such as node="node2"."""
        if any(event.name == LOST for event in self.events):
            raise LabError("the trace has lost events; record fewer, or raise buffer_kib")
        return [event for event in self.events if event.name == name
                and all(getattr(event, field, None) == value for field, value in fields.items())]

    def one(self, name: str, **fields: object) -> Event:
        """The same, and there must be exactly one."""
        found = self.all(name, **fields)
        if len(found) != 1:
            raise AssertionError("\n".join([f"the trace has {len(found)} {name} events, not one",
                                            *(event.line() for event in found[:10])]))
        return found[0]
