# SPDX-License-Identifier: GPL-2.0-only
"""A sequence diagram as SVG. Rows are evenly spaced, and the margin has their times."""

import itertools
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..control.adapter import LAST_MANAGEMENT_QPN
from ..output import say
from .event import Event
from .rows import Kind, Row, RowBuilder

_MAX_ROWS = 500
_TOP, _ROW, _TIMES, _NOTES, _LANE = 62, 28, 70, 280, 570
_CHIP = 46
_INK, _FAINT = "#1f2328", "#6e7781"
_COLOURS = {Kind.PLAIN: _INK, Kind.LOST: "#cf222e", Kind.DISCARDED: _FAINT,
            Kind.RETRY: "#bc4c00", Kind.DONE: "#1a7f37"}
_SEGMENT_COLOURS = ["#cfe5ff", "#e9dcff", "#c9f0e4", "#fff1b8"]


def write(file: TextIO, events: list[Event]) -> None:
    # A subnet manager's sweeps would crowd out the user's packets.
    events = [event for event in events if not _is_management(event)] or events
    rows = list(itertools.islice(RowBuilder(events).rows(), _MAX_ROWS + 1))
    if len(rows) > _MAX_ROWS:
        say(f"the diagram has only the first {_MAX_ROWS} rows; choose a request with --cid")
    elif not rows:
        say("the diagram is empty: it needs the events of the preset rc or tid")
    root = _Diagram(rows[:_MAX_ROWS]).root
    indent(root)
    print(tostring(root, encoding="us-ascii").decode(), file=file)


def _is_management(event: Event) -> bool:
    return "qpn" in event.fields and event.number("qpn") <= LAST_MANAGEMENT_QPN


class _Diagram:
    def __init__(self, rows: list[Row]) -> None:
        nodes = dict.fromkeys(node for row in rows for node in (row.node, row.target) if node)
        self._x = {node: _TIMES + _NOTES + _LANE * index for index, node in enumerate(nodes)}
        last = max(self._x.values(), default=_TIMES + _NOTES)
        # Leave a right margin only if the last node has notes or there are loopback arrows.
        crowded = len(nodes) == 1 or any(not row.target and self._x[row.node] == last
                                         or row.target == row.node for row in rows)
        width = last + (_LANE if len(nodes) == 1 else _NOTES if crowded else 70)
        height = _TOP + _ROW * len(rows) + 8
        self.root = Element("svg", {
            "xmlns": "http://www.w3.org/2000/svg", "width": str(width), "height": str(height),
            "viewBox": f"0 0 {width} {height}", "font-family": "sans-serif", "font-size": "12"})
        self._add("rect", width=width, height=height, fill="white")
        self._text(_TIMES - 8, 31, "ms", _FAINT, "end")
        for node, x in self._x.items():
            self._add("line", x1=x, x2=x, y1=40, y2=height - 8, stroke="#afb8c1", stroke_width=2)
            self._add("rect", x=x - 48, y=12, width=96, height=28, rx=6, fill=_INK)
            self._text(x, 31, node, "white").set("font-weight", "bold")
        for index, row in enumerate(rows):
            y = _TOP + _ROW * index + 8
            self._text(_TIMES - 8, y + 4, f"{(row.time - rows[0].time) / 1e6:.3f}", _FAINT, "end")
            if row.target:
                self._arrow(row, y, self._x[row.node], self._x[row.target])
            else:
                self._note(row, y, self._x[row.node])

    def _add(self, tag: str, **attributes: object) -> Element:
        return SubElement(self.root, tag, {name.replace("_", "-"): str(value)
                                           for name, value in attributes.items()})

    def _text(self, x: int, y: int, text: str, colour: str, anchor: str = "middle") -> Element:
        element = self._add("text", x=x, y=y, fill=colour, text_anchor=anchor)
        # XML has no way to write most control characters.
        element.text = "".join(filter(str.isprintable, text))
        return element

    def _chip(self, x: int, y: int, segment: int) -> None:
        self._add("rect", x=x - _CHIP // 2, y=y - 8, width=_CHIP, height=16, rx=8,
                  fill=_SEGMENT_COLOURS[(segment - 1) % len(_SEGMENT_COLOURS)])
        self._text(x, y + 4, f"seg {segment}", _INK).set("font-size", "11")

    def _note(self, row: Row, y: int, x: int) -> None:
        side = -1 if x == min(self._x.values()) else 1
        self._add("circle", cx=x, cy=y, r=4, fill=_COLOURS[row.kind])
        x += side * 12
        if row.segment:
            self._chip(x + side * _CHIP // 2, y, row.segment)
            x += side * (_CHIP + 6)
        self._text(x, y + 4, row.text, _COLOURS[row.kind], "end" if side < 0 else "start")

    def _arrow(self, row: Row, y: int, start: int, end: int) -> None:
        colour = _COLOURS[row.kind]
        if start == end:
            # Draw a loopback arrow from the right of its node.
            start += _NOTES - 10 if len(self._x) > 1 else _LANE - 10
        way = 1 if end > start else -1
        tip = end - way * (36 if row.kind is Kind.LOST else 2)
        line = self._add("line", x1=start, x2=tip - way * 4, y1=y, y2=y, stroke=colour,
                         stroke_width=1.2 if row.kind in (Kind.PLAIN, Kind.DISCARDED) else 2)
        line.set("class", row.kind.name.lower())
        if row.kind is Kind.DISCARDED:
            line.set("stroke-dasharray", "5 4")
        if row.kind is Kind.LOST:
            self._add("path", d=f"M{tip - 6} {y - 6}l12 12m0 -12l-12 12", stroke=colour,
                      stroke_width=3)
        else:
            self._add("path", d=f"M{tip} {y}l{-way * 10} -4v8z", fill=colour)
        if row.segment:
            self._chip(start + way * (_CHIP // 2 + 6), y, row.segment)
        self._text((start + end) // 2, y - 6,
                   f"{row.text} ({row.remark})" if row.remark else row.text, colour)
