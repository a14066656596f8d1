# SPDX-License-Identifier: GPL-2.0-only
"""The filters: by node, by connection, by CQ and by request."""

from typing import NamedTuple

from .event import LOST, Event
from .packets import DROP, OUTPUT, PSNS, destination_qpn, psn_of, tid_packets

QueuePair = tuple[str, int]
_SEQ_BITS = 11  # as in include/vhfi/psn.h


class Wanted(NamedTuple):
    """A number, on one node or on any."""

    node: str | None
    number: int

    def matches(self, node: str, number: int | None) -> bool:
        return number == self.number and self.node in (None, node)


def ends_request(event: Event) -> bool:
    return event.name.startswith("vhfi_wc_send") or event.name == "vhfi_rc_completion"


class Selection:
    """Filters batches of events, remembering connections and open requests between batches."""

    def __init__(self, nodes: list[str], qpn: Wanted | None, cq: Wanted | None,
                 cid: Wanted | None) -> None:
        self._nodes, self._qpn, self._cq, self._cid = nodes, qpn, cq, cid
        self._lids: dict[int | None, str] = {}
        self._peers: dict[QueuePair, QueuePair] = {}
        # The first PSN of each wanted request that is under way, and how many follow
        self._open: dict[QueuePair, tuple[int, int]] = {}
        # For each of those that is a TID WRITE, its vhfi_tid_write_map events
        self._segments: dict[QueuePair, list[Event]] = {}

    def apply(self, events: list[Event]) -> list[Event]:
        if self._qpn or self._cid:
            # A QP's first events precede the packet that shows its peer.
            for event in events:
                self._learn_lid(event)
            for event in reversed(events):
                self._learn_peer(event)
        return [event for event in events if self._keep(event) and event.node in self._nodes]

    def _learn_lid(self, event: Event) -> None:
        if event.name.endswith("_ibhdr"):
            self._lids[event.get("slid" if event.name == OUTPUT else "dlid")] = event.node

    def _learn_peer(self, event: Event) -> None:
        if event.name == OUTPUT and (node := self._lids.get(event.get("dlid"))):
            here, there = (event.node, event.number("qpn")), (node, destination_qpn(event))
            self._peers.update({here: there, there: here})

    def _ends(self, event: Event) -> list[QueuePair]:
        """Return the event's QP and that QP's peer."""
        if "qpn" not in event.fields:
            return []
        # A dropped packet is named by its destination, wherever it was dropped.
        node = self._lids.get(event.get("dlid"), event.node) if event.name == DROP else event.node
        here = node, event.number("qpn")
        return [here, self._peers.get(here, here)]

    def _keep(self, event: Event) -> bool:
        if event.name == LOST or not (self._qpn or self._cq or self._cid):
            return True
        self._learn_peer(event)
        ends = self._ends(event)
        if self._qpn and not any(self._qpn.matches(*end) for end in ends):
            return False
        in_cq = not self._cq or self._cq.matches(event.node, event.get("cq.id"))
        if not self._cid:
            return in_cq
        if not ends:
            return False
        if in_cq and self._cid.matches(event.node, event.get("cid")):
            self._follow(event, ends[0])
            return True
        return not event.get("cid") and any(self._belongs(event, end) for end in ends)

    def _follow(self, event: Event, qp: QueuePair) -> None:
        if ends_request(event):
            self._open.pop(qp, None)
            self._segments.pop(qp, None)
        elif "spsn" in event.fields and event.name != "vhfi_rc_ack_do":
            first = event.number("spsn")
            self._open[qp] = first, (event.number("lpsn") - first) % PSNS

    def _belongs(self, event: Event, requester: QueuePair) -> bool:
        if requester not in self._open:
            return False
        first, more = self._open[requester]
        segments = self._segments.setdefault(requester, [])
        if event.name == "vhfi_tid_write_gap":
            return any(_holds(segment, event) for segment in segments)
        psn = event.get("spsn") if event.name == "vhfi_tid_write_accept" else psn_of(event)
        if psn is not None and (psn - first) % PSNS > more:
            return False
        if event.name == "vhfi_tid_write_map":
            segments.append(event)
        return True


def _holds(segment: Event, gap: Event) -> bool:
    """Whether the gap is in the segment. A gap has a generation and a seq, but no PSN."""
    return 0 <= _flow_psn(gap) - _flow_psn(segment) < tid_packets(segment)


def _flow_psn(event: Event) -> int:
    """With selective repeat, a segment can run on into the next generation."""
    return event.number("generation") << _SEQ_BITS | event.number("seq")
