# SPDX-License-Identifier: GPL-2.0-only
"""Controlling a node's QEMU through QMP."""

import json
import os
import socket
from contextlib import contextmanager
from typing import Any, Iterator

from ..errors import LabError, Timeout
from .node import Node

ANSWER_SECONDS = 30
DEVICES = "/machine/peripheral"
# A monitor serves one client at a time, so users have another.
MONITOR = "monitor"


def request(connection: socket.socket, command: str, **arguments: object) -> Any:
    """Run one command on a new connection."""
    # QEMU can give us the reply to a client that was killed.
    ours = os.urandom(8).hex()
    messages = [{"execute": "qmp_capabilities"},
                {"execute": command, "arguments": arguments, "id": ours}]
    with connection, connection.makefile("rb") as replies:
        replies.readline()
        connection.sendall("".join(map(json.dumps, messages)).encode())
        for reply in map(json.loads, replies):
            if reply.get("id") != ours:
                continue
            if "error" in reply:
                raise LabError(reply["error"]["desc"])
            return reply["return"]
    raise ConnectionResetError


def ask(node: Node, command: str, timeout: float = ANSWER_SECONDS, /, **arguments: object) -> Any:
    connection = node.connect(node.socket_name(MONITOR), timeout)
    connection.settimeout(timeout)
    try:
        return request(connection, command, **arguments)
    except TimeoutError as error:
        raise Timeout(f"{node.name}'s QEMU does not answer") from error
    except ConnectionError as error:
        raise node.died() from error


def has_device(node: Node, device_id: str, timeout: float = ANSWER_SECONDS) -> bool:
    return any(child["name"] == device_id for child in ask(node, "qom-list", timeout, path=DEVICES))


def is_running(node: Node) -> bool:
    """Whether the guest's CPUs run. gdb pauses them, for one."""
    return bool(ask(node, "query-status")["running"])


@contextmanager
def paused(node: Node) -> Iterator[None]:
    was_running = is_running(node)
    try:
        ask(node, "stop")
        yield
    finally:
        if was_running:
            ask(node, "cont")
