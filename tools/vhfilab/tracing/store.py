# SPDX-License-Identifier: GPL-2.0-only
"""A recording as a file: a line of JSON that names the format, then one for each event."""

import json
from pathlib import Path
from typing import Iterable, TextIO

from ..errors import LabError
from ..output import say
from .event import Event

_FORMAT = "vhfi-trace"
# Readers ignore keys that they do not know, so adding one needs no new version.
_VERSION = 1
_LINE_MAX = 1 << 20
_KEYS = {"time": int, "node": str, "cpu": int, "task": str, "name": str, "text": str}


def begin(file: TextIO, nodes: list[str]) -> None:
    print(json.dumps({"format": _FORMAT, "version": _VERSION, "nodes": nodes}), file=file)


def append(file: TextIO, events: Iterable[Event]) -> None:
    for event in events:
        print(json.dumps({key: getattr(event, key) for key in _KEYS}), file=file)
    file.flush()


def load(path: Path) -> tuple[list[str], list[Event]]:
    """Return the nodes' names and the events."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        # The limit keeps a large file of another kind out of memory.
        lines = ((number, line) for number, line in
                 enumerate(iter(lambda: file.readline(_LINE_MAX), ""), 1) if line.strip())
        nodes = _check_header(path, _record(next(lines, (0, ""))[1]))
        events = []
        for number, line in lines:
            record = _record(line)
            values = [record[key] for key, kind in _KEYS.items() if type(record.get(key)) is kind]
            if len(values) == len(_KEYS) and record["node"] in nodes:
                events.append(Event(*values))  # type: ignore[arg-type]
            elif (record and line.endswith("\n")) or any(lines):
                raise LabError(f"{path}: line {number} is damaged")
            else:
                say(f"{path}: the last event is cut short, and is left out")
    return nodes, events


def _record(line: str) -> dict[str, object]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _check_header(path: Path, header: dict[str, object]) -> list[str]:
    nodes = header.get("nodes")
    if header.get("format") == _FORMAT and header.get("version") != _VERSION:
        raise LabError(f"{path} has format version {header.get('version')!r}, "
                       f"and this vhfi reads version {_VERSION}")
    if header.get("format") != _FORMAT or not isinstance(nodes, list):
        raise LabError(f"{path} is not a recording of 'vhfi trace', which is JSON lines in UTF-8")
    return [str(node) for node in nodes]
