# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi status`: the state of each node and of the switch."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..control import ethernet, qmp
from ..control.node import Node
from ..control.process import Process
from ..errors import LabError, Rebooted, Timeout
from ..lab import startup
from ..lab.settings import Settings, slowdown
from ..lab.state import Lab

_ANSWER_SECONDS = 10


def report(lab: Lab) -> dict[str, Any]:
    nodes = lab.select(None)
    kernel = Settings.load(lab.settings_file).kernel
    timeout = _ANSWER_SECONDS * slowdown(kernel)
    # Ask all at once, so that the timeouts of those that hang do not add up.
    with ThreadPoolExecutor(len(nodes)) as pool:
        probed = pool.map(lambda node: _probe(node, timeout), nodes)
        switch = _probe_switch(lab.switch) if lab.has_switch() else None
        return dict(directory=str(lab.directory), kernel=kernel, switch=switch, nodes=list(probed))


def not_running(found: dict[str, Any]) -> list[str]:
    """Return names. The switch comes first, since a node cannot restart without it."""
    parts = {"switch": found["switch"], **{node["name"]: node for node in found["nodes"]}}
    return [name for name, part in parts.items() if part and part["state"] != "running"]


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


def _probe_switch(switch: Process) -> dict[str, Any]:
    try:
        state = "running" if ethernet.answers(switch, _ANSWER_SECONDS) else "not answering"
    except LabError:
        state = "stopped"
    return dict(state=state, pid=switch.pid(), log=str(switch.log))


def _describe(part: dict[str, Any]) -> str:
    words = [part["state"]]
    words += [f"{name} {part[name]}" for name in ("pid", "port") if part.get(name)]
    if part.get("cable") == "pulled":
        words.append("cable pulled")
    return ", ".join(words) + ("" if part["state"] == "running" else f"; see {part['log']}")
