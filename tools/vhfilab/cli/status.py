# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi status`: the state of each node and of the switch."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..control import ethernet
from ..control.adapter import Adapter
from ..control.process import Process
from ..errors import LabError, Rebooted, Timeout
from ..lab import cables, fabric, startup
from ..lab.settings import slowdown
from ..lab.state import Lab

_ANSWER_SECONDS = 10


def report(lab: Lab) -> dict[str, Any]:
    nodes = lab.select(None)
    settings = lab.settings()
    timeout = _ANSWER_SECONDS * slowdown(settings.kernel)
    # Ask all at once, so that the timeouts of those that hang do not add up.
    with ThreadPoolExecutor(len(nodes)) as pool:
        probed = pool.map(lambda node: _probe(lab.adapters(node.name), timeout), nodes)
        switch = _probe_switch(lab.switch) if lab.has_switch() else None
        if switch:
            built = fabric.of(settings)
            pulled = (cables.pulled_between_switches(lab, built)
                      if switch["state"] == "running" else [])
            switch["pulled"] = [list(map(built.port_name, cable)) for cable in pulled]
        return dict(directory=str(lab.directory), kernel=settings.kernel, switch=switch,
                    link_rate=settings.link_rate, nodes=list(probed))


def not_running(found: dict[str, Any]) -> list[str]:
    """Return names. The switch comes first, since a node cannot restart without it."""
    parts = {"switch": found["switch"], **{node["name"]: node for node in found["nodes"]}}
    return [name for name, part in parts.items() if part and part["state"] != "running"]


def as_json(found: dict[str, Any]) -> str:
    return json.dumps(found, indent=2)


def as_text(found: dict[str, Any]) -> str:
    lines = []
    for node in found["nodes"]:
        lines.append(f"{node['name']}: {_describe(node)}")
        lines += [f"{adapter['name']}: {', '.join(_describe_port(adapter))}"
                  for adapter in node["adapters"][1:] if adapter["port"]]
    if found["switch"]:
        lines.append(f"switch: {_describe(found['switch'])}")
        lines += [f"{near}: cable to {far} pulled" for near, far in found["switch"]["pulled"]]
    return "\n".join(lines)


def _probe(adapters: list[Adapter], timeout: float) -> dict[str, Any]:
    """A node's own `port` and `cable` are those of its first adapter."""
    node, state = adapters[0].node, "running"
    probed: list[dict[str, Any]] = [dict(name=each.name, port=None, cable=None)
                                    for each in adapters]
    try:
        for adapter, found in zip(adapters, probed):
            found["port"] = startup.port_state(adapter, timeout)
            if adapter.is_present():
                found["cable"] = "plugged" if adapter.get("plugged") else "pulled"
    except (Timeout, Rebooted):
        state = "not answering"
    except LabError:
        state = "stopped"
    log = node.console_log
    for adapter in adapters:
        if node.pid() and adapter.has_server and not adapter.server.pid():
            state, log = "without its server", adapter.server.log
    return dict(name=node.name, state=state, pid=node.pid(), port=probed[0]["port"],
                cable=probed[0]["cable"], log=str(log), adapters=probed)


def _probe_switch(switch: Process) -> dict[str, Any]:
    try:
        state = "running" if ethernet.answers(switch, _ANSWER_SECONDS) else "not answering"
    except LabError:
        state = "stopped"
    return dict(state=state, pid=switch.pid(), log=str(switch.log))


def _describe_port(part: dict[str, Any]) -> list[str]:
    return ([f"port {part['port']}"] if part.get("port") else []) + (
        ["cable pulled"] if part.get("cable") == "pulled" else [])


def _describe(part: dict[str, Any]) -> str:
    words = [part["state"], *[f"pid {part['pid']}"] * bool(part["pid"]), *_describe_port(part)]
    return ", ".join(words) + ("" if part["state"] == "running" else f"; see {part['log']}")
