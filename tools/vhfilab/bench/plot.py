# SPDX-License-Identifier: GPL-2.0-only
"""Bandwidth against size as SVG. Both scales are logarithmic."""

import math
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .figures import Row
from .plan import size_name

_WIDTH, _HEIGHT = 760, 460
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 620, 72, 404
_INSET = 24
_LINE = 15
_INK, _FAINT, _GRID = "#1f2328", "#6e7781", "#d8dee4"
_COLOURS = ["#0969da", "#8250df", "#bc4c00", _FAINT]


class _Point(NamedTuple):
    size: int
    median: float
    lowest: float
    highest: float


def svg(row: Row, subtitle: str) -> str | None:
    """None if no run succeeded. A size at which every run failed has no point."""
    series: dict[str, list[_Point]] = {}
    for figure in row.figures:
        points = series.setdefault(str(figure.details.get("series")), [])
        if figure.median:
            points.append(_Point(int(str(figure.details["bytes"])), figure.median,
                                 min(figure.samples), max(figure.samples)))
    if not any(series.values()):
        return None
    root = _Plot(series, row.title, subtitle).root
    indent(root)
    return f"{tostring(root, encoding='us-ascii').decode()}\n"


class _Plot:
    def __init__(self, series: dict[str, list[_Point]], title: str, subtitle: str) -> None:
        points = [point for line in series.values() for point in line]
        self._sizes = sorted({point.size for point in points})
        self._lowest = math.floor(math.log10(min(point.lowest for point in points)))
        self._highest = math.floor(math.log10(max(point.highest for point in points))) + 1
        self.root = Element("svg", {
            "xmlns": "http://www.w3.org/2000/svg", "width": str(_WIDTH), "height": str(_HEIGHT),
            "viewBox": f"0 0 {_WIDTH} {_HEIGHT}", "font-family": "sans-serif", "font-size": "12"})
        self._add("rect", width=_WIDTH, height=_HEIGHT, fill="white")
        self._add("text", title, x=_LEFT, y=28, fill=_INK, font_size=16, font_weight="bold")
        self._add("text", f"{subtitle}. Medians; bars span the runs.", x=_LEFT, y=48, fill=_FAINT)
        self._axes()
        lines = [(name, line, colour)
                 for (name, line), colour in zip(series.items(), _COLOURS) if line]
        label_y = 0.0
        for name, line, colour in sorted(lines, key=lambda it: -it[1][-1].median):
            self._line(line, colour)
            label_y = max(label_y + _LINE, self._y(line[-1].median) + 4)
            self._add("text", name, x=_RIGHT + 8, y=label_y, fill=colour, font_weight="bold")

    def _x(self, size: int) -> float:
        span = math.log2(self._sizes[-1] / self._sizes[0]) or 1
        share = math.log2(size / self._sizes[0]) / span
        return round(_LEFT + _INSET + share * (_RIGHT - _LEFT - 2 * _INSET), 1)

    def _y(self, value: float) -> float:
        share = (math.log10(value) - self._lowest) / (self._highest - self._lowest)
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)

    def _axes(self) -> None:
        for power in range(self._lowest, self._highest + 1):
            y = self._y(10 ** power)
            self._add("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke=_GRID)
            self._add("text", f"{10 ** power:,}", x=_LEFT - 8, y=y + 4, fill=_INK,
                      text_anchor="end")
        for size in self._sizes:
            x = self._x(size)
            self._add("line", x1=x, x2=x, y1=_BOTTOM, y2=_BOTTOM + 5, stroke=_FAINT)
            self._add("text", size_name(size), x=x, y=_BOTTOM + 20, fill=_INK, text_anchor="middle")
        self._add("text", "message size", x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 42, fill=_FAINT,
                  text_anchor="middle")
        self._add("text", "MiB/s", fill=_FAINT, text_anchor="middle",
                  transform=f"translate(18 {(_TOP + _BOTTOM) / 2}) rotate(-90)")

    def _line(self, points: list[_Point], colour: str) -> None:
        self._add("polyline", fill="none", stroke=colour, stroke_width=2,
                  points=" ".join(f"{self._x(it.size)},{self._y(it.median)}" for it in points))
        for point in points:
            x, low, high = self._x(point.size), self._y(point.lowest), self._y(point.highest)
            self._add("path", stroke=colour, d=f"M{x} {low}V{high}m-4 0h8M{x} {low}m-4 0h8")
            self._add("circle", cx=x, cy=self._y(point.median), r=3, fill=colour)

    def _add(self, tag: str, text: str | None = None, **attributes: object) -> None:
        SubElement(self.root, tag, {name.replace("_", "-"): str(value)
                                    for name, value in attributes.items()}).text = text
