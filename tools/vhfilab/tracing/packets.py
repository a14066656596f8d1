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
# The device drops a second copy of TID data for one of these causes.
SECOND_COPIES = {"tid_duplicate", "tid_generation"}
_TID_DATA = {"TID_READ_RESP", "TID_WRITE_DATA"}
_TID_MTU = 4096

_POSITION = re.compile(r"_(FIRST|MIDDLE|LAST|ONLY).*")
_BUCKET = 256


def psn_of(event: Event) -> int | None:
    """Return the QP's PSN. For TID data that is not the BTH's PSN, which is the flow's."""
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
    """Return the opcode without its FIRST, MIDDLE, LAST or ONLY suffix."""
    return _POSITION.sub("", event.fields.get("op", ""))


class Stream(NamedTuple):
    """The packets from one port to one QP. They arrive in order, barring fault rules."""

    slid: int
    dlid: int
    qpn: int

    @classmethod
    def of(cls, event: Event) -> "Stream":
        return cls(event.number("slid"), event.number("dlid"), destination_qpn(event))


class Arrival(NamedTuple):
    offset: int  # among the descriptor's packets
    event: Event
    certain: bool  # no earlier descriptor sent the same packet


@dataclass
class Descriptor:
    """The consecutive packets of one send descriptor, which share one OUTPUT event."""

    order: int
    event: Event
    psn: int
    count: int
    arrivals: list[Arrival] = field(default_factory=list)
    drops: dict[int, Event] = field(default_factory=dict)

    def offset(self, psn: int) -> int:
        return (psn - self.psn) % PSNS


class _Matcher:
    def __init__(self, descs: list[Descriptor]) -> None:
        self._index: dict[tuple[Stream, str, int], list[Descriptor]] = defaultdict(list)
        self._reached: dict[Stream, tuple[int, int, str]] = {}
        for desc in descs:
            for bucket in {(desc.psn + offset) % PSNS // _BUCKET
                           for offset in [*range(0, desc.count, _BUCKET), desc.count - 1]}:
                self._index[Stream.of(desc.event), family(desc.event), bucket].append(desc)

    def add(self, event: Event) -> None:
        psn, stream = psn_of(event) or 0, Stream.of(event)
        descs = [desc for desc in self._index.get((stream, family(event), psn // _BUCKET), [])
                 if desc.offset(psn) < desc.count]
        if not descs:
            return
        if descs[0].event.node == event.node:
            desc = descs[max(bisect_left(descs, event.time, key=lambda it: it.event.time) - 1, 0)]
        else:
            desc = self._next_in_stream(stream, descs, psn, event)
        desc.arrivals.append(Arrival(desc.offset(psn), event, desc is descs[0]))
        if event.name == DROP:
            desc.drops.setdefault(desc.offset(psn), event)

    def _next_in_stream(self, stream: Stream, descs: list[Descriptor], psn: int,
                        event: Event) -> Descriptor:
        """Find the packet's descriptor by order alone, since the clocks are not yet aligned."""
        order, offset, name = self._reached.get(stream, (-1, 0, ""))
        if event.fields.get("cause") in SECOND_COPIES:
            # The first copy that got through was kept, and may yet be reported from the reorder
            # buffer. So this is a later copy, and the stream's place stays.
            for desc in [desc for desc in descs if desc.offset(psn) not in desc.drops][1:]:
                if (desc.order, desc.offset(psn)) > (order, offset):
                    return desc
        for desc in descs:
            place = desc.order, desc.offset(psn)
            # A packet that the driver drops has two events.
            if (place == (order, offset) and name != event.name
                    or place > (order, offset) and place[1] not in desc.drops):
                self._reached[stream] = *place, event.name
                return desc
        return descs[0]


def match(events: list[Event]) -> list[Descriptor]:
    descs = [Descriptor(order, event, psn_of(event) or 0,
                        min(max(event.number("packets"), 1), 1 << 16))
             for order, event in enumerate(events) if event.name == OUTPUT]
    matcher = _Matcher(descs)
    senders = {desc.event.number("slid"): desc.event.node for desc in descs}
    # Match the sender's own drops first, so that no arrival is matched to a dropped packet.
    for event in sorted((event for event in events if event.name in (INPUT, DROP)),
                        key=lambda it: senders.get(it.number("slid")) != it.node):
        matcher.add(event)
    return descs


def causes(descs: list[Descriptor]) -> Iterator[tuple[Event, Event]]:
    """Yield (send, arrival) pairs of events on two nodes, the unambiguous ones first."""
    for certain in True, False:
        for desc in descs:
            for arrival in desc.arrivals:
                if arrival.certain == certain and arrival.event.node != desc.event.node:
                    yield desc.event, arrival.event


def placements(descs: list[Descriptor]) -> Iterator[tuple[Event, Event]]:
    """Yield (send, report) pairs for TID data that has no event of its own at the receiver.

    A repeat is such data. The device places packets in the order of the flow's PSNs, so its next
    report in that order comes after the repeat was sent.
    """
    def flow_psn(event: Event) -> int:
        return event.number("bth_psn")

    data = [desc for desc in descs if family(desc.event) in _TID_DATA]
    reports: dict[Stream, list[Event]] = defaultdict(list)
    for event in sorted((arrival.event for desc in data for arrival in desc.arrivals
                         if arrival.event.name == INPUT), key=flow_psn):
        reports[Stream.of(event)].append(event)
    for sent in (desc.event for desc in data if not desc.arrivals):
        events = reports[Stream.of(sent)]
        if (index := bisect_left(events, flow_psn(sent), key=flow_psn)) < len(events):
            yield sent, events[index]
