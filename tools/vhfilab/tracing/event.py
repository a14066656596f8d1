# SPDX-License-Identifier: GPL-2.0-only
"""One trace event, and the fields in its text."""

import re
from dataclasses import dataclass
from functools import cached_property

# A pseudo-event that marks a buffer overflow. Its field `count` is the number of events lost.
LOST = "events_lost"

_DECORATION = re.compile(r"^\[\S*\]|\([^)]*\)|\bkdeth\b")
_FIELD = re.compile(r"([a-z][\w.-]*)[ =](\S+)")


@dataclass(eq=False)
class Event:
    time: int  # nanoseconds
    node: str
    cpu: int
    task: str
    name: str
    text: str

    @cached_property
    def fields(self) -> dict[str, str]:
        return dict(_FIELD.findall(_DECORATION.sub("", self.text)))

    def __getattr__(self, name: str) -> int | str:
        """Return a field, as a number if it is one. `cq_id` is the text's `cq.id`."""
        for field in self.fields if "text" in self.__dict__ else ():
            if re.sub("[.-]", "_", field) == name:
                return self.fields[field] if (number := self.get(field)) is None else number
        raise AttributeError(f"the event has no field {name!r}")

    def get(self, field: str) -> int | None:
        try:
            return int(self.fields[field], 0)
        except (KeyError, ValueError):
            return None

    def number(self, field: str) -> int:
        return self.get(field) or 0

    def line(self) -> str:
        seconds, microseconds = divmod(self.time // 1000, 10**6)
        return f"{seconds:3}.{microseconds:06} {self.node} {self.name}: {self.text}"
