# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi explain`: the latest incidents, in the order that matters, as text or JSON."""

import math
import time
from dataclasses import dataclass
from typing import Any

from ..lab.state import Lab
from . import connections, records, refusals, requests, waits
from .incident import Incident
from .records import Entry, Records

# An incident of each of these outcomes comes after those of the others here in the same run.
_YIELDS_TO = dict(refused={"failed"}, warning={"failed"}, connection_failed={"failed", "refused"},
                  waiting={"failed", "refused", "connection_failed", "retrying", "dropped"})
_TRIGGERS = dict(timeout="a timeout", sequence_nak="a sequence NAK", rnr_nak="an RNR NAK",
                 implicit_nak="a missing response", tid_gap="a gap in its data",
                 selective_repeat="a gap in its data, by selective repeat")


@dataclass
class Explanation:
    """Its fields are the keys of `vhfi explain --json`, and str() gives that command's text."""

    incidents: list[dict[str, Any]]
    older: int
    unread: dict[str, str]

    def __str__(self) -> str:
        parts = [f"{each['summary']}\n  Why: {each['why']}\n  Fix: {each['fix']}"
                 for each in self.incidents]
        current = next((index for index, each in enumerate(self.incidents)
                        if not each["latest_run"]), None)
        if current is not None:
            parts.insert(current, "Before the latest run:" if current else
                         "The latest run has nothing to explain. Before it:")
        notes = [f"{node} {state}, so its record is missing."
                 for node, state in self.unread.items()]
        if not parts:
            notes.insert(0, "Nothing to explain: no request is on record as failed or retried, "
                         "and no call as refused.")
        if self.older:
            notes.append(f"The record has {self.older} older; --last N shows more.")
        return "\n\n".join(filter(None, [*parts, "\n".join(notes)]))


def run(lab: Lab, name: str | None = None, last: int = 1,
        since: float | None = None) -> Explanation:
    wanted = {adapter.name for adapter in lab.adapters(name)}
    start = time.monotonic() - (since or math.inf)
    # The cause is usually in another node's record, so all are read.
    known = records.collect_with_fabric(lab)
    found = [incident for incident in _in_order(known, [
                *requests.find(known), *refusals.find(known), *connections.find(known),
                *waits.find(lab, known)])
             if incident.entry.last >= start
             and (name is None or wanted & requests.nodes_of(known, incident))]
    return Explanation([_describe(known, incident) for incident in found[:last]],
                       len(found[last:]), dict(sorted(known.unread.items())))


def _in_order(known: Records, incidents: list[Incident]) -> list[Incident]:
    """Return the latest first, but none before one that may have led to it."""
    def rank(incident: Incident) -> tuple[float, int, float]:
        entry = incident.entry
        above = _YIELDS_TO.get(incident.outcome, set())
        process = known.process(entry.node, entry["pid"]) if above and "pid" in entry else None
        # The kernel has no runs.
        began = process.entry.first if process and process.pid else entry.first
        earliest = min((other.entry.last for other in incidents
                        if other.outcome in above and other.entry.last >= began), default=math.inf)
        return -min(entry.last, earliest), len(above), -entry.last

    return sorted(incidents, key=rank)


def _is_of_latest_run(known: Records, entry: Entry) -> bool:
    """A run begins when a new process uses an adapter. One that only queries it has no PD."""
    newcomers = {each.key for each in known.processes
                 if each.entry["has_pd"] and each.pid and each.entry.first > entry.last}
    return not newcomers - {each.key for each in known.processes if each.entry.first <= entry.last}


def _describe(known: Records, incident: Incident) -> dict[str, Any]:
    entry = incident.entry
    age = max(known.now - entry.last, 0)
    numbers = ("qpn", "remote_qpn", "pid", "cq_id", "cid", "wr_id", "length")
    refused = incident.outcome == "refused"
    return dict(
        node=entry.node, outcome=incident.outcome, age_seconds=round(age, 3),
        latest_run=_is_of_latest_run(known, entry),
        request=_verb(entry) or None, status=_status(entry),
        call=refusals.call_of(entry) if refused else None,
        field=entry.word("field") if refused and entry.word("field") != "none" else None,
        errno=refusals.errno_of(entry) if refused else None,
        **{name: entry[name] if name in entry else None for name in numbers},
        psn=None if incident.finding else incident.psn, retries=incident.retries,
        selective_repeat=incident.selective,
        summary=_summary(known, incident, age),
        **(incident.finding or requests.diagnose(known, incident))._asdict())


def _verb(entry: Entry) -> str:
    """Return the opcode that the program posted, whether or not TID RDMA carried it."""
    return entry.word("verb").replace("TID_", "RDMA_")


def _status(entry: Entry) -> str | None:
    """Return the completion status. Only a request's entry has one."""
    return entry.fields.get("status") if "cid" in entry else None


def _summary(known: Records, incident: Incident, age: float) -> str:
    entry = incident.entry
    when = f"{age:.1f} s ago" if age < 120 else f"{age / 60:.0f} min ago"
    if incident.headline:
        return f"{entry.node}: {incident.headline}{f' {when}' * (incident.outcome != 'waiting')}."
    if incident.outcome == "dropped":
        slid, dlid, qpn = entry.flow
        # The record does not say whether a held packet has been released since.
        fate = "was held back" if entry.action == "hold" else "did not get through"
        return (f"{entry.node}: a packet from {known.node_with(slid)} to QP {qpn:#x} on "
                f"{known.node_with(dlid)} {fate}, {when}.\n"
                "  Its sender has recorded no failure or retry.")
    if incident.outcome == "warning":
        return (f"{entry.node}: QP {entry.word('qpn')} of pid {entry['pid']} overran its send "
                f"queue {when}.")
    if "cid" not in entry:
        return f"{entry.node}: QP {entry.word('qpn')} of pid {entry['pid']} failed {when}."

    retries = f"{incident.retries} {'retry' if incident.retries == 1 else 'retries'}"
    if incident.outcome == "failed":
        fate = f"failed with {entry.word('status')} (status {entry['status_number']}) {when}"
        fate += f", after {retries}" if incident.retries else ""
    else:
        fate = "succeeded after" if incident.outcome == "recovered" else "has not completed after"
        trigger = _TRIGGERS.get(entry.word("trigger"), entry.word("trigger"))
        again = "sent" if incident.outcome == "recovered" else "asked for"
        # Probes add to the count of selective repeats, so it says little about the loss.
        fate += (f" selective repeat {when}: only what was missing was {again} again"
                 if incident.selective else f" {retries}, the last {when} on {trigger}")
    peer = ("" if entry.word("type") == "UD"
            else f" to QP {entry.word('remote_qpn')} on {known.node_with(entry['dlid'])}")
    return (f"{entry.node}: {_verb(entry)} of {entry['length']} bytes {fate}.\n"
            f"  QP {entry.word('qpn')}{peer}, PSN {incident.psn:#x}; wr_id {entry.word('wr_id')}, "
            f"pid {entry['pid']}, cq.id {entry['cq_id']}, cid {entry['cid']}")
