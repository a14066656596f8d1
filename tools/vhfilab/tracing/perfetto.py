# SPDX-License-Identifier: GPL-2.0-only
"""The timeline in the JSON trace format that Perfetto opens."""

import json
from typing import Iterator, TextIO

from . import packets
from .event import Event
from .selection import ends_request

Record = dict[str, object]
# QPNs have 24 bits, so no QP has this track.
_NO_QP = 1 << 24


def write(file: TextIO, events: list[Event]) -> None:
    """Each node is a process and each QP a thread."""
    pids = {node: pid for pid, node in enumerate(sorted({event.node for event in events}), 1)}

    def record(phase: str, event: Event, name: str, **more: object) -> Record:
        qpn = event.get("qpn")
        # Perfetto treats tid 0 as the idle task and merges equal tids, so include the pid.
        track = pids[event.node] << 25 | (_NO_QP if qpn is None else qpn)
        return {"ph": phase, "name": name, "cat": "vhfi", "ts": event.time / 1000,
                "pid": pids[event.node], "tid": track, **more}

    def records() -> Iterator[Record]:
        for event in {(event.node, event.get("qpn")): event for event in events}.values():
            track = f"qpn {event.fields['qpn']}" if "qpn" in event.fields else "other events"
            yield record("M", event, "process_name", args={"name": event.node})
            yield record("M", event, "thread_name", args={"name": track})
        for event in events:
            # Flow arrows attach only to slices, so each event is a slice of 1 ns.
            yield record("X", event, event.name, dur=0.001,
                         args={**event.fields, "task": event.task, "text": event.text})
        for number, (post, end) in enumerate(_requests(events)):
            name = f"qpn {post.fields.get('qpn')} request"
            yield record("b", post, name, id=number, args=post.fields)
            yield record("e", end, name, id=number)
        for number, (sent, arrived) in enumerate(packets.causes(packets.match(events))):
            yield record("s", sent, "packet", id=number)
            yield record("f", arrived, "packet", id=number, bp="e")

    json.dump({"displayTimeUnit": "ns", "traceEvents": list(records())}, file)


def _requests(events: list[Event]) -> Iterator[tuple[Event, Event]]:
    posts: dict[tuple[str, int | None, int | None], Event] = {}
    for event in events:
        key = event.node, event.get("qpn"), event.get("cid")
        if event.name == "vhfi_post_send":
            posts[key] = event
        elif ends_request(event) and key in posts:
            yield posts.pop(key), event
