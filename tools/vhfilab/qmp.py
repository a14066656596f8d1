# SPDX-License-Identifier: GPL-2.0-only
"""The device's run-time properties, through QEMU's monitor."""

import json
import socket
from typing import Any

from .errors import LabError, Timeout
from .node import Node

_DEVICE = "/machine/peripheral/vhfi"
_ANSWER_SECONDS = 30


def request(connection: socket.socket, command: str, **arguments: object) -> Any:
    """Run one command on a new connection, about the device."""
    arguments["path"] = _DEVICE
    messages = [{"execute": "qmp_capabilities"},
                {"execute": command, "arguments": arguments, "id": 1}]
    with connection, connection.makefile("rb") as replies:
        replies.readline()
        connection.sendall("".join(map(json.dumps, messages)).encode())
        for reply in map(json.loads, replies):
            if "error" in reply:
                raise LabError(reply["error"]["desc"])
            if "id" in reply:
                return reply["return"]
    raise ConnectionResetError


def _ask(node: Node, timeout: float, command: str, **arguments: object) -> Any:
    connection = node.connect("qmp")
    connection.settimeout(timeout)
    try:
        return request(connection, command, **arguments)
    except TimeoutError as error:
        raise Timeout(f"{node.name}'s QEMU does not answer") from error
    except ConnectionError as error:
        raise node.died() from error


def qom_get(node: Node, name: str, timeout: float = _ANSWER_SECONDS) -> Any:
    return _ask(node, timeout, "qom-get", property=name)


def qom_set(node: Node, name: str, value: object) -> None:
    _ask(node, _ANSWER_SECONDS, "qom-set", property=name, value=value)
