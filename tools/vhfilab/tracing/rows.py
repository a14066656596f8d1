# SPDX-License-Identifier: GPL-2.0-only
"""The rows of a sequence diagram: arrows for packets, and notes for other events."""

import itertools
from collections import defaultdict
from enum import Enum, auto
from typing import Iterator, NamedTuple

from . import packets
from .event import LOST, Event
from .packets import PSNS, Descriptor, Stream


class Kind(Enum):
    PLAIN = auto()
    LOST = auto()
    DISCARDED = auto()
    RETRY = auto()
    DONE = auto()


class Row(NamedTuple):
    time: int
    node: str
    kind: Kind
    text: str
    target: str | None = None  # of an arrow; a note has none
    segment: int | None = None
    remark: str = ""


_NOTES = {
    "vhfi_post_send": (Kind.PLAIN, "post {verb}, {length} bytes, cid {cid}"),
    "vhfi_refused": (Kind.LOST, "{call} refused: {cause}"),
    "vhfi_mw_bind": (Kind.PLAIN, "bind rkey {rkey} to {mw_length} bytes"),
    "vhfi_local_inv": (Kind.PLAIN, "invalidate rkey {rkey}"),
    "vhfi_remote_inv": (Kind.PLAIN, "the peer invalidates rkey {rkey}"),
    "vhfi_tid_read_fallback": (Kind.PLAIN, "ordinary READ: {reason}"),
    "vhfi_tid_write_fallback": (Kind.PLAIN, "ordinary WRITE: {reason}"),
    "vhfi_tid_read_gap": (Kind.LOST, "gap: flow {flow} lacks seq {seq}"),
    "vhfi_tid_write_gap": (Kind.LOST, "gap: flow {flow} lacks seq {seq}"),
    "vhfi_tid_read_finish": (Kind.DONE, "{length} bytes in memory"),
    "vhfi_tid_write_finish": (Kind.DONE, "{length} bytes in memory"),
    "vhfi_tid_write_wait": (Kind.PLAIN, "cid {cid} waits: the peer has no slot"),
    "vhfi_tid_write_expire": (Kind.LOST, "no data from psn {spsn}: the QP fails"),
    "vhfi_qpsleep": (Kind.PLAIN, "qpn {qpn} sleeps"),
    "vhfi_qpwakeup": (Kind.PLAIN, "qpn {qpn} wakes"),
    "vhfi_rc_restart": (Kind.RETRY, "retry from psn {psn}: {trigger}"),
    "vhfi_wc_send": (Kind.DONE, "cid {cid} completes after {latency-us} µs"),
    "vhfi_wc_send_flush": (Kind.DISCARDED, "cid {cid} is flushed"),
    "vhfi_wc_send_err": (Kind.LOST, "cid {cid} fails: {status}"),
    "vhfi_wc_recv": (Kind.DONE, "receive of {totalbytes} bytes completes"),
    "vhfi_wc_recv_err": (Kind.LOST, "receive fails: {status}"),
    LOST: (Kind.LOST, "{count} events are missing"),
}
# Drops that follow from an earlier loss
_CONSEQUENCES = {"sequence", "duplicate", "response", "tid_sequence", *packets.SECOND_COPIES}


class RowBuilder:
    def __init__(self, events: list[Event]) -> None:
        self._events = events
        self._nodes = {event.get("slid" if event.name == packets.OUTPUT else "dlid"): event.node
                       for event in events if event.name.endswith("_ibhdr")}
        self._segments: list[tuple[int, int]] = []
        self._sent: dict[tuple[Stream, str], set[int]] = defaultdict(set)

    def rows(self) -> Iterator[Row]:
        descs = {desc.event: desc for desc in packets.match(self._events)}
        drawn = {event for desc in descs.values() for event in desc.drops.values()}
        for event in self._events:
            if event.name.startswith("vhfi_tid_") and event.name.endswith("_map"):
                self._segments.append((event.number("psn"), packets.tid_packets(event)))
            elif event in descs:
                yield from self._arrows(descs[event])
            elif event.name == packets.DROP and event not in drawn:
                yield _note(event, Kind.LOST, "{op} dropped: {cause}")
            elif event.name in _NOTES:
                segment = self._segment(event.number("psn")) if "slot" in event.fields else None
                yield _note(event, *_NOTES[event.name])._replace(segment=segment)

    def _segment(self, psn: int) -> int | None:
        for number, (first, count) in reversed(list(enumerate(self._segments, 1))):
            if (psn - first) % PSNS < count:
                return number
        return None

    def _arrows(self, desc: Descriptor) -> Iterator[Row]:
        """Yield an arrow for each stretch of packets that were alike lost, retried or neither."""
        event = desc.event
        opcode = packets.family(event) if desc.count > 1 else event.fields.get("op", "")
        # Only RC sends again, and an ACK can repeat a PSN without being a retry.
        reliable = not opcode.startswith(("UD_", "UC_"))
        answer = "ACK" in opcode and "ATOMIC" not in opcode
        sent = self._sent[Stream.of(event), packets.family(event)]
        # A grant that begins in mid-segment is a repeated one.
        regrant = opcode == "TID_WRITE_RESP" and event.number("offset") > 0
        in_segment = opcode.startswith("TID_") and opcode != "TID_WRITE_REQ"
        target = self._nodes.get(event.get("dlid"), f"LID {event.number('dlid')}")
        if answer and event.number("aeth") >> 29:
            opcode = "RNR NAK" if event.number("aeth") >> 29 == 1 else "NAK"

        def fate(offset: int) -> tuple[Kind, str]:
            if offset in desc.drops:
                cause = desc.drops[offset].fields.get("cause", "")
                if cause in _CONSEQUENCES:
                    return Kind.DISCARDED, f"discarded: {cause}"
                return Kind.LOST, f"lost: {cause}"
            if repeat := event.number("repeat"):
                return Kind.RETRY, f"repeat {repeat} {'packet' if repeat == 1 else 'packets'}"
            if regrant or (desc.psn + offset) % PSNS in sent and reliable and not answer:
                return Kind.RETRY, "retry"
            return Kind.PLAIN, ""

        for (kind, remark), group in itertools.groupby(range(desc.count), fate):
            psns = [(desc.psn + offset) % PSNS for offset in group]
            text = f"{opcode}  psn {psns[0]:#x}"
            if len(psns) > 1:
                text = f"{len(psns)} × {text}–{psns[-1]:#x}"
            segment = self._segment(psns[0]) if in_segment else None
            yield Row(event.time, event.node, kind, text, target, segment, remark)
        # A TID request covers the PSNs of its data, so that asking for the rest is a retry.
        covered = packets.tid_packets(event) if opcode.endswith("_REQ") else desc.count
        sent.update((desc.psn + offset) % PSNS for offset in range(min(covered, 1 << 16)))


def _note(event: Event, kind: Kind, template: str) -> Row:
    fields = defaultdict(lambda: "?", event.fields)
    return Row(event.time, event.node, kind, template.format_map(fields))
