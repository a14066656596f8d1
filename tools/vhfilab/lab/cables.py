# SPDX-License-Identifier: GPL-2.0-only
"""Pulling and plugging any cable of a lab. One with a guest at an end is pulled at that end."""

from ..control import request
from . import fabric
from .fabric import Fabric
from .state import Lab
from .topology import Port


def set_plugged(lab: Lab, name: str, plugged: bool) -> None:
    built = fabric.of(lab.settings())
    port = built.find_port(name)
    for end in port, port.device.cables.get(port.number, port):
        if built.is_guest(end.device):
            lab.adapter(end.device.id).set("plugged", plugged)
            return
    _ask(lab, port, plugged)


def pulled_between_switches(lab: Lab, built: Fabric) -> list[tuple[Port, Port]]:
    """Return the pulled cables that have no guest at either end."""
    inner = [cable for cable in built.cables()
             if not any(built.is_guest(end.device) for end in cable)]
    pulled = request.ask(lab.switch, "pulled").splitlines() if inner else []
    return [(near, far) for near, far in inner if _key(near) in pulled]


def plug_between_switches(lab: Lab) -> None:
    for near, _ in pulled_between_switches(lab, fabric.of(lab.settings())):
        _ask(lab, near, True)


def _key(port: Port) -> str:
    return f"{port.device.guid:x} {port.number}"


def _ask(lab: Lab, port: Port, plugged: bool) -> None:
    request.ask(lab.switch, f"{'plug' if plugged else 'pull'} {_key(port)}")
