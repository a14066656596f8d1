# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi status --dot`: the fabric in Graphviz's language."""

from typing import Any

from ..lab.fabric import Fabric
from ..lab.topology import SWITCH, Port

_BROKEN = "color=red, style=dashed"


def as_dot(built: Fabric, status: dict[str, Any]) -> str:
    """Guests are filled, and what is down is dashed and red."""
    adapters = {each["name"]: each for node in status["nodes"] for each in node["adapters"]}
    down = {name for name, adapter in adapters.items() if adapter["port"] in (None, "DOWN")}
    down.update(name for cable in (status["switch"] or {}).get("pulled", []) for name in cable)
    lines = ["graph fabric {", "  ranksep=1", "  node [fontname=sans]",
             "  edge [fontname=sans, fontsize=8]"]
    for device in built.devices:
        node = ("shape=box" if device.kind == SWITCH
                else "color=gray, fontcolor=gray40" if not built.is_guest(device)
                else "style=filled, fillcolor=lightblue" if adapters[device.id]["port"]
                else _BROKEN)
        lines.append(f'  "{device.guid:x}" [label={_quoted(built.name(device))}, {node}]')
    # dot puts an edge's first end above its second, and a tree's adapters belong at the bottom.
    heights = _heights(built)
    for cable in built.cables():
        upper, lower = sorted(cable, key=lambda end: -heights.get(end.device.guid, 0))
        look = [f"{side}label={end.number}" for side, end in (("tail", upper), ("head", lower))
                if end.device.kind == SWITCH]
        look += [_BROKEN] * any(built.port_name(end) in down for end in cable)
        lines.append(f"  {_id(upper)} -- {_id(lower)} [{', '.join(look)}]")
    return "\n".join([*lines, "}"])


def _heights(built: Fabric) -> dict[int, int]:
    """Return each device's distance from the nearest adapter, by GUID."""
    waiting = [device for device in built.devices if device.kind != SWITCH]
    heights = {device.guid: 0 for device in waiting}
    for device in waiting:
        for far, _ in device.cables.values():
            if far.guid not in heights:
                heights[far.guid] = heights[device.guid] + 1
                waiting.append(far)
    return heights


def _id(port: Port) -> str:
    return f'"{port.device.guid:x}"'


def _quoted(text: str) -> str:
    """In a label, a backslash and an ampersand would each begin an escape."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
