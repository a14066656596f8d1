# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi explain`: why the latest requests failed or were retried, as text or JSON."""

import json
import math
import time
from typing import Any

from ..lab.state import Lab
from . import incidents, records
from .incidents import Incident
from .records import Entry, Records

_TRIGGERS = dict(timeout="a timeout", sequence_nak="a sequence NAK", rnr_nak="an RNR NAK",
                 implicit_nak="a missing response", tid_gap="a gap in its data")


def run(lab: Lab, name: str | None = None, last: int = 1, since: float | None = None,
        as_json: bool = False) -> str:
    node = None if name is None else lab.node(name).name
    # The cause is usually in another node's record, so all are read.
    start = time.monotonic() - (since or math.inf)
    found = report(records.collect(lab.select(None)), node, last, start)
    return json.dumps(found, indent=2) if as_json else as_text(found)


def report(known: Records, node: str | None, last: int, start: float = -math.inf) -> dict[str, Any]:
    found = [incident for incident in incidents.find(known)
             if incident.entry.last >= start
             and (node is None or node in incidents.nodes_of(known, incident))]
    return dict(incidents=[_describe(known, incident) for incident in found[:last]],
                older=len(found[last:]), unread=dict(sorted(known.unread.items())))


def as_text(found: dict[str, Any]) -> str:
    parts = [f"{each['summary']}\n  Why: {each['why']}\n  Fix: {each['fix']}"
             for each in found["incidents"]]
    notes = [f"{node} {state}, so its record is missing."
             for node, state in found["unread"].items()]
    if not parts:
        notes.insert(0, "Nothing to explain: no request is on record as failed or retried.")
    if found["older"]:
        notes.append(f"The record has {found['older']} older; --last N shows more.")
    return "\n\n".join(filter(None, [*parts, "\n".join(notes)]))


def _describe(known: Records, incident: Incident) -> dict[str, Any]:
    entry = incident.entry
    age = max(known.now - entry.last, 0)
    numbers = ("qpn", "remote_qpn", "pid", "cq_id", "cid", "wr_id", "length")
    return dict(
        node=entry.node, outcome=incident.outcome, age_seconds=round(age, 3),
        request=_verb(entry) or None, status=_status(entry),
        **{name: entry[name] if name in entry else None for name in numbers},
        psn=incident.psn, retries=incident.retries, summary=_summary(known, incident, age),
        **incidents.diagnose(known, incident)._asdict())


def _verb(entry: Entry) -> str:
    """Return the opcode that the program posted, whether or not TID RDMA carried it."""
    return entry.word("verb").replace("TID_", "RDMA_")


def _status(entry: Entry) -> str | None:
    """Return the completion status. Only a request's entry has one."""
    return entry.fields.get("status") if "cid" in entry else None


def _summary(known: Records, incident: Incident, age: float) -> str:
    entry = incident.entry
    when = f"{age:.1f} s ago" if age < 120 else f"{age / 60:.0f} min ago"
    if incident.outcome == "dropped":
        slid, dlid, qpn = entry.flow
        # The record does not say whether a held packet has been released since.
        fate = "was held back" if entry.action == "hold" else "did not get through"
        return (f"{entry.node}: a packet from {_name(known, slid)} to QP {qpn:#x} on "
                f"{_name(known, dlid)} {fate}, {when}.\n"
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
        fate += f" {retries}, the last {when} on {trigger}"
    peer = ("" if entry.word("type") == "UD"
            else f" to QP {entry.word('remote_qpn')} on {_name(known, entry['dlid'])}")
    return (f"{entry.node}: {_verb(entry)} of {entry['length']} bytes {fate}.\n"
            f"  QP {entry.word('qpn')}{peer}, PSN {incident.psn:#x}; wr_id {entry.word('wr_id')}, "
            f"pid {entry['pid']}, cq.id {entry['cq_id']}, cid {entry['cid']}")


def _name(known: Records, lid: int) -> str:
    return next((node for node, its in known.lids.items() if its == lid), f"LID {lid}")
