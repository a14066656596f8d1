# SPDX-License-Identifier: GPL-2.0-only
"""Pairs the events that send packets with those that receive or drop them."""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Iterator, NamedTuple

from .event import Event

OUTPUT, INPUT, DROP = "vhfi_output_ibhdr", "vhfi_input_ibhdr", "vhfi_packet_drop"
PSNS = 1 << 31
_TID_MTU = 4096

_POSITION = re.compile(r"_(FIRST|MIDDLE|LAST|ONLY).*")
_BUCKET = 256


def psn_of(event: Event) -> int | None:
    """The PSN as the verbs count it. TID data has a flow's PSN in its BTH."""
    for name in "psn", "verbs_psn", "bth_psn":
        if name in event.fields:
            return event.get(name)
    return None


def tid_packets(event: Event) -> int:
    """How many packets the data of a TID request or segment takes."""
    return -(-event.number("length") // _TID_MTU)


def destination_qpn(event: Event) -> int:
    if event.name != OUTPUT:
        return event.number("qpn")
    return event.number("verbs_qp" if "verbs_qp" in event.fields else "dest_qpn")


def family(event: Event) -> str:
    """What the opcodes of one message's packets have in common."""
    return _POSITION.sub("", event.fields.get("op", ""))


class Stream(NamedTuple):
    """Packets that keep their order, unless a fault rule changes it."""

    slid: int
    dlid: int
    qpn: int

    @classmethod
    def of(cls, event: Event) -> "Stream":
        return cls(event.number("slid"), event.number("dlid"), destination_qpn(event))


class Arrival(NamedTuple):
    offset: int  # in the run
    event: Event
    certain: bool  # that no earlier run sent the same packet


@dataclass
class Run:
    """The packets that one event sends."""

    order: int
    event: Event
    psn: int
    count: int
    arrivals: list[Arrival] = field(default_factory=list)
    drops: dict[int, Event] = field(default_factory=dict)

    def offset(self, psn: int) -> int:
        return (psn - self.psn) % PSNS


class _Matcher:
    def __init__(self, runs: list[Run]) -> None:
        self._index: dict[tuple[Stream, str, int], list[Run]] = defaultdict(list)
        self._reached: dict[Stream, tuple[int, int, str]] = {}
        for run in runs:
            for bucket in {(run.psn + offset) % PSNS // _BUCKET
                           for offset in [*range(0, run.count, _BUCKET), run.count - 1]}:
                self._index[Stream.of(run.event), family(run.event), bucket].append(run)

    def add(self, event: Event) -> None:
        psn, stream = psn_of(event) or 0, Stream.of(event)
        runs = [run for run in self._index.get((stream, family(event), psn // _BUCKET), [])
                if run.offset(psn) < run.count]
        if not runs:
            return
        if runs[0].event.node == event.node:
            run = runs[max(bisect_left(runs, event.time, key=lambda it: it.event.time) - 1, 0)]
        else:
            run = self._next_in_stream(stream, runs, psn, event)
        run.arrivals.append(Arrival(run.offset(psn), event, run is runs[0]))
        if event.name == DROP:
            run.drops.setdefault(run.offset(psn), event)

    def _next_in_stream(self, stream: Stream, runs: list[Run], psn: int, event: Event) -> Run:
        """Uses only the order of events on each node, since the clocks depend on the answer."""
        order, offset, name = self._reached.get(stream, (-1, 0, ""))
        for run in runs:
            place = run.order, run.offset(psn)
            # A packet that the driver drops has two events.
            if (place == (order, offset) and name != event.name
                    or place > (order, offset) and place[1] not in run.drops):
                self._reached[stream] = *place, event.name
                return run
        return runs[0]


def match(events: list[Event]) -> list[Run]:
    runs = [Run(order, event, psn_of(event) or 0, min(max(event.number("packets"), 1), 1 << 16))
            for order, event in enumerate(events) if event.name == OUTPUT]
    matcher = _Matcher(runs)
    senders = {run.event.number("slid"): run.event.node for run in runs}
    # What the sender dropped cannot be what arrived, so those events go first.
    for event in sorted((event for event in events if event.name in (INPUT, DROP)),
                        key=lambda it: senders.get(it.number("slid")) != it.node):
        matcher.add(event)
    return runs


def causes(events: list[Event]) -> Iterator[tuple[Event, Event]]:
    """Events on two nodes of which the first caused the second, the surest pairs first."""
    runs = match(events)
    for certain in True, False:
        for run in runs:
            for arrival in run.arrivals:
                if arrival.certain == certain and arrival.event.node != run.event.node:
                    yield run.event, arrival.event
