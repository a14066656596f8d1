# SPDX-License-Identifier: GPL-2.0-only
"""Reading what the drivers, devices, switches and rdma_cm have recorded, on the host's clock."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from ..control import request
from ..control.adapter import Adapter
from ..control.session import Session, outputs_of
from ..errors import LabError, Timeout
from ..lab import fabric
from ..lab.fabric import Fabric
from ..lab.state import Lab
from ..lab.topology import SWITCH, Port
from ..words import node_of

_PSN_MODULUS = 1 << 31  # as in include/vhfi/psn.h
_ANSWER_SECONDS = 15
# tools/guest/watch-cm.sh makes the trace, once rdma_cm is loaded.
_CM_TRACE = "/sys/kernel/tracing/instances/vhfi-cm/trace"
_UPTIME_AND_LID = re.compile(r"^([0-9.]+) [0-9.]+\n(0x[0-9a-f]+)$", re.M)
_CM_EVENT = re.compile(r"\( *([0-9]+|-+)\) \[[0-9]+\] \S+ +([0-9.]+): (\w+): (.*)")


def psn_add(psn: int, count: int) -> int:
    return (psn + count) % _PSN_MODULUS


def psn_diff(a: int, b: int) -> int:
    return (a - b + _PSN_MODULUS // 2) % _PSN_MODULUS - _PSN_MODULUS // 2


@dataclass
class Entry:
    """One line of a record. Indexing gives a field as a number, and word() as it was written.

    `node` is the name of an adapter, or of a switch's port.
    """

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
class Process:
    """One opening of an adapter. The kernel's own QPs and CQs belong to pid 0."""

    entry: Entry
    qps: list[Entry] = field(default_factory=list)
    cqs: list[Entry] = field(default_factory=list)

    @property
    def node(self) -> str:
        return self.entry.node

    @property
    def pid(self) -> int:
        return self.entry["pid"]

    @property
    def key(self) -> tuple[str, int]:
        """The same for all of a process's openings, of whichever adapter."""
        return node_of(self.node), self.pid

    def __str__(self) -> str:
        return f"{self.entry.word('name')} (pid {self.pid})" if self.pid else "the kernel"


@dataclass
class Records:
    """The entries of every node's records, read at one moment."""

    now: float = 0
    entries: list[Entry] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    lids: dict[str, int] = field(default_factory=dict)
    preset_lids: dict[str, int] = field(default_factory=dict)
    # The nodes whose driver's record could not be read, each with the reason.
    unread: dict[str, str] = field(default_factory=dict)

    def of_kind(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.word("kind") in kinds]

    def process(self, node: str, pid: int) -> Process | None:
        """Return the process's first opening of any adapter of the node."""
        found = [each for each in self.processes if each.key == (node_of(node), pid)]
        return min(found, key=lambda each: each.entry.first) if found else None

    def caller(self, node: str, pid: int) -> str:
        return str(self.process(node, pid) or f"pid {pid}")

    def node_with(self, lid: int) -> str:
        return next((node for node, its in self.lids.items() if its == lid), f"LID {lid}")

    def add_driver(self, node: str, text: str, read_at: float) -> None:
        for fields in map(_pairs, text.splitlines()):
            first, last = (read_at - int(fields.get(f"{end}_age_us", fields.get("age_us", 0))) / 1e6
                           for end in ("first", "last"))
            entry = Entry(node, fields, first, last)
            if fields["kind"] == "process":
                self.processes.append(owner := Process(entry))
            elif fields["kind"] in ("qp", "cq"):
                (owner.qps if fields["kind"] == "qp" else owner.cqs).append(entry)
            else:
                self.entries.append(entry)

    def add_cm(self, node: str, text: str, booted_at: float) -> None:
        """Add rdma_cm's trace. An event that it gives to a program has that name and a status."""
        for pid, seconds, name, rest in _CM_EVENT.findall(text):
            fields = dict(re.findall(r"([\w.]+)=(\S+)", rest), kind="cm", step=name,
                          pid=pid.strip("-") or "0")
            if given := re.search(r"(\w+) \([0-9]+/(-?[0-9]+)\)$", rest):
                fields.update(step=given[1], error=given[2])
            when = booted_at + float(seconds)
            self.entries.append(Entry(node, fields, when, when))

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

    def add_fabric(self, built: Fabric, text: str) -> None:
        """Add the switch's record. Each drop also names the device, and the cable's far end."""
        earlier = len(self.entries)
        self.add_device("", text)
        for entry in self.entries[earlier:]:
            port = Port(built.with_guid(entry["guid"]), entry["port"])
            far = port.device.cables.get(port.number)
            entry.node = built.port_name(port)
            entry.fields.update(device=built.name(port.device),
                                far=built.port_name(far) if far else "",
                                at_guest="1" if far and built.is_guest(far.device) else "0")
            if entry.word("cause") == "not_management" and port.device.kind == SWITCH:
                entry.fields["cause"] = "switch_lid"


def _pairs(line: str) -> dict[str, str]:
    words = line.split()
    return dict(zip(words[::2], words[1::2]))


def _ask_driver(adapter: Adapter, records: Records) -> None:
    # A node has one trace of rdma_cm, which is read with its first adapter.
    script = (f"{adapter.enter_debugfs}; set -- {'' if adapter.unit else _CM_TRACE}; "
              '[ -e "$1" ] || set --; '
              f"exec cat record processes /proc/uptime {adapter.sysfs}/ports/1/lid $1")
    chunks: list[tuple[float, bytes]] = []
    with Session(adapter.node, ["sh", "-c", script], _ANSWER_SECONDS) as session:
        status = session.wait(None, lambda data: chunks.append((time.monotonic(), data)),
                              lambda _: None)
    if status:
        records.unread[adapter.name] = "has no vhfi driver loaded"
        return
    driver, uptime, lid, cm = _UPTIME_AND_LID.split(
        b"".join(data for _, data in chunks).decode(errors="replace"), maxsplit=1)
    records.lids[adapter.name] = int(lid, 0)
    # The driver computed the entries' ages just before the first byte arrived here.
    records.add_driver(adapter.name, driver, chunks[0][0])
    records.add_cm(adapter.name, cm, chunks[0][0] - float(uptime))


def _ask(adapter: Adapter, records: Records) -> None:
    try:
        records.add_device(adapter.name, adapter.get("record", _ANSWER_SECONDS))
        _ask_driver(adapter, records)
    except Timeout:
        records.unread[adapter.name] = "does not answer"
    except LabError:
        if adapter.node.pid() and adapter.is_present():
            raise
        records.unread[adapter.name] = ("has stopped" if not adapter.node.pid() else
                                        "has lost its server" if adapter.has_server else
                                        "has no adapter")


def collect(adapters: list[Adapter]) -> Records:
    records = Records()
    # Ask all at once, so that the timeouts of hung nodes do not add up.
    with ThreadPoolExecutor(len(adapters)) as pool:
        list(pool.map(lambda adapter: _ask(adapter, records), adapters))
    records.now = time.monotonic()
    return records


def collect_with_fabric(lab: Lab) -> Records:
    records, built = collect(lab.adapters()), fabric.of(lab.settings())
    records.preset_lids = {name: guest.lids[1] for name, guest in built.guests.items()}
    try:
        records.add_fabric(built, request.ask(lab.switch, "record") if lab.has_switch() else "")
    except LabError:
        records.unread["switch"] = "does not answer" if lab.switch.pid() else "has stopped"
    return records


def clear(lab: Lab) -> list[str]:
    """Empty the records. Return for each node what `vhfi-reset` takes to mean this moment."""
    for adapter in filter(Adapter.is_present, lab.adapters()):
        adapter.set("record-clear", True)
    # A lab may have no switch, and one that has stopped has no record.
    with suppress(LabError):
        request.ask(lab.switch, "record-clear")
    return outputs_of(lab.select(None), "vhfi-reset")
