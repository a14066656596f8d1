# SPDX-License-Identifier: GPL-2.0-only
"""Controlling a node's QEMU and its adapter through QMP."""

import json
import socket
import time
from contextlib import contextmanager
from typing import Any, Iterator, Mapping

from ..errors import LabError, Timeout
from .node import POLL_SECONDS, Node

ADAPTER_ID = "vhfi"

_DEVICES = "/machine/peripheral"
ADAPTER_PATH = f"{_DEVICES}/{ADAPTER_ID}"
_ANSWER_SECONDS = 30
_UNPLUG_SECONDS = 120


def request(connection: socket.socket, command: str, **arguments: object) -> Any:
    """Run one command on a new connection."""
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


def ask(node: Node, command: str, timeout: float = _ANSWER_SECONDS, /, **arguments: object) -> Any:
    connection = node.connect(node.socket_name("qmp"), timeout)
    connection.settimeout(timeout)
    try:
        return request(connection, command, **arguments)
    except TimeoutError as error:
        raise Timeout(f"{node.name}'s QEMU does not answer") from error
    except ConnectionError as error:
        raise node.died() from error


def qom_get(node: Node, name: str, timeout: float = _ANSWER_SECONDS) -> Any:
    return ask(node, "qom-get", timeout, path=ADAPTER_PATH, property=name)


def qom_set(node: Node, name: str, value: object) -> None:
    ask(node, "qom-set", path=ADAPTER_PATH, property=name, value=value)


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


def has_adapter(node: Node) -> bool:
    return any(child["name"] == ADAPTER_ID for child in ask(node, "qom-list", path=_DEVICES))


def unplug(node: Node, timeout: float = _UNPLUG_SECONDS) -> None:
    """Ask the guest to give the adapter up, and return once it is gone."""
    deadline = time.monotonic() + timeout
    ask(node, "device_del", id=ADAPTER_ID)
    while has_adapter(node):
        if time.monotonic() > deadline:
            raise Timeout(f"{node.name} did not release its adapter within {timeout:.0f} s")
        time.sleep(POLL_SECONDS)


def plug(node: Node, properties: Mapping[str, object]) -> None:
    """Hot-plug an adapter with the properties from machine.adapter(). Do not wait for its probe."""
    ask(node, "device_add", driver="vhfi", **properties)
