# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi status`: the state of each node and of the switch."""

import json
from typing import Any

from ..control import qmp
from ..control.node import Node
from ..errors import LabError, Rebooted, Timeout
from ..lab import startup
from ..lab.settings import Settings, slowdown
from ..lab.state import Lab

_ANSWER_SECONDS = 10


def report(lab: Lab) -> dict[str, Any]:
    nodes = lab.select(None)
    kernel = Settings.load(lab.settings_file).kernel
    switch = None
    if lab.has_switch():
        pid = lab.switch.pid()
        switch = dict(state="running" if pid else "stopped", pid=pid, log=str(lab.switch.log))
    return dict(directory=str(lab.directory), kernel=kernel, switch=switch,
                nodes=[_probe(node, _ANSWER_SECONDS * slowdown(kernel)) for node in nodes])


def is_healthy(found: dict[str, Any]) -> bool:
    return all(part["state"] == "running" for part in [*found["nodes"], found["switch"]] if part)


def as_json(found: dict[str, Any]) -> str:
    return json.dumps(found, indent=2)


def as_text(found: dict[str, Any]) -> str:
    lines = [f"{node['name']}: {_describe(node)}" for node in found["nodes"]]
    if found["switch"]:
        lines.append(f"switch: {_describe(found['switch'])}")
    return "\n".join(lines)


def _probe(node: Node, timeout: float) -> dict[str, Any]:
    state, port, cable = "running", None, None
    try:
        port = startup.port_state(node, timeout)
        if qmp.has_adapter(node):
            cable = "plugged" if qmp.qom_get(node, "plugged") else "pulled"
    except (Timeout, Rebooted):
        state = "not answering"
    except LabError:
        state = "stopped"
    return dict(name=node.name, state=state, pid=node.pid(), port=port, cable=cable,
                log=str(node.console_log))


def _describe(part: dict[str, Any]) -> str:
    words = [part["state"]]
    words += [f"{name} {part[name]}" for name in ("pid", "port") if part.get(name)]
    if part.get("cable") == "pulled":
        words.append("cable pulled")
    return ", ".join(words) + ("" if part["state"] == "running" else f"; see {part['log']}")
