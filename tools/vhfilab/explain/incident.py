# SPDX-License-Identifier: GPL-2.0-only
"""One thing that went wrong."""

from dataclasses import dataclass
from typing import NamedTuple

from .records import Entry


class Finding(NamedTuple):
    cause: str
    why: str
    fix: str


@dataclass
class Incident:
    """`entry` is what the record has of it, such as a request's error or its latest retry.

    Some incidents need no other entry to be explained. Those come with their `finding`, and with a
    `headline` to which the time can be added.
    """

    outcome: str
    entry: Entry
    retries: int = 0
    headline: str = ""
    finding: Finding | None = None
    # Every retry was a selective repeat.
    selective: bool = False
    # The packet that a selective repeat made up for, which need not be the last that it asked for.
    lost_psn: int | None = None

    @property
    def psn(self) -> int:
        return self.entry["last_psn"] if self.lost_psn is None else self.lost_psn
