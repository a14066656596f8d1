# SPDX-License-Identifier: GPL-2.0-only
"""Reading the error logs (the `record` files) of the drivers and devices, on the host's clock."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ..control import adapter, qmp
from ..control.node import Node
from ..control.session import Session
from ..errors import LabError, Timeout

_PSN_MODULUS = 1 << 31  # as in include/vhfi/psn.h
_ANSWER_SECONDS = 15
_READ_RECORD_AND_LID = f"exec cat {adapter.DEBUGFS}/record {adapter.SYSFS}/ports/1/lid"


def psn_diff(a: int, b: int) -> int:
    return (a - b + _PSN_MODULUS // 2) % _PSN_MODULUS - _PSN_MODULUS // 2


@dataclass
class Entry:
    """One line of a record. Indexing gives a field as a number, and word() as it was written."""

    node: str
    fields: dict[str, str]
    first: float
    last: float

    def __getitem__(self, name: str) -> int:
        return int(self.fields[name], 0)

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def word(self, name: str) -> str:
        return self.fields.get(name, "")

    @property
    def flow(self) -> tuple[int, int, int]:
        """A dropped packet's source LID, destination LID and destination QPN."""
        return self["slid"], self["dlid" if "event" in self else "lid"], self["qpn"]

    @property
    def action(self) -> str:
        """The action of the fault rule that hit the packet, or "" if none did."""
        return self.word("rule").partition(",")[0]

    @property
    def is_response(self) -> bool:
        return any(part in self.word("op") for part in ("_RESP", "ACK", "REPLY"))


@dataclass
class Records:
    """The entries of every node's records, read at one moment."""

    now: float = 0
    entries: list[Entry] = field(default_factory=list)
    lids: dict[str, int] = field(default_factory=dict)
    # The nodes whose driver's record could not be read, each with the reason.
    unread: dict[str, str] = field(default_factory=dict)

    def of_kind(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.word("kind") in kinds]

    def add_driver(self, node: str, text: str, read_at: float) -> None:
        for fields in map(_pairs, text.splitlines()):
            first, last = (read_at - int(fields[f"{end}_age_us"]) / 1e6
                           for end in ("first", "last"))
            self.entries.append(Entry(node, fields, first, last))

    def add_device(self, node: str, text: str) -> None:
        """Add a device's record. Its drops and rule hits get the fields of a driver's drops."""
        for fields in map(_pairs, text.splitlines()):
            if "count" not in fields:
                fields["kind"] = "link"
            elif "qpn" in fields:
                cause = "fault" if "rule" in fields else fields["event"].removeprefix("drop_")
                fields.update(kind="drop", cause=cause, op=fields["opcode"])
            self.entries.append(Entry(node, fields, int(fields["time_us"]) / 1e6,
                                      int(fields["last_time_us"]) / 1e6))


def _pairs(line: str) -> dict[str, str]:
    words = line.split()
    return dict(zip(words[::2], words[1::2]))


def _ask_driver(node: Node, records: Records) -> None:
    chunks: list[tuple[float, bytes]] = []
    with Session(node, ["sh", "-c", _READ_RECORD_AND_LID], _ANSWER_SECONDS) as session:
        status = session.wait(None, lambda data: chunks.append((time.monotonic(), data)),
                              lambda _: None)
    if status:
        records.unread[node.name] = "has no vhfi driver loaded"
        return
    text, _, lid = b"".join(data for _, data in chunks).decode().rstrip().rpartition("\n")
    records.lids[node.name] = int(lid, 0)
    # The driver computed the entries' ages just before the first byte arrived here.
    records.add_driver(node.name, text, chunks[0][0])


def _ask(node: Node, records: Records) -> None:
    try:
        records.add_device(node.name, qmp.qom_get(node, "record", _ANSWER_SECONDS))
        _ask_driver(node, records)
    except Timeout:
        records.unread[node.name] = "does not answer"
    except LabError:
        if node.pid() and qmp.has_adapter(node):
            raise
        records.unread[node.name] = "has no adapter" if node.pid() else "has stopped"


def collect(nodes: list[Node]) -> Records:
    records = Records()
    # Ask all nodes at once, so that the timeouts of hung nodes do not add up.
    with ThreadPoolExecutor(len(nodes)) as pool:
        list(pool.map(lambda node: _ask(node, records), nodes))
    records.now = time.monotonic()
    return records
