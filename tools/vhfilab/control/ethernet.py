# SPDX-License-Identifier: GPL-2.0-only
"""The lab's Ethernet: QEMU stream netdevs, joined by the switch or to each other."""

import socket
from contextlib import suppress
from typing import Any

from ..errors import Timeout
from . import qmp
from .node import Node
from .process import Process

SOCKET = "ethernet.sock"
# The ids of the stream netdev, and of the hub's port that it is attached to.
STREAM_ID = "eth0"
UPLINK_ID = "uplink"


def answers(switch: Process, timeout: float) -> bool:
    """Join the switch's Ethernet and leave again. A switch that runs then hangs up too."""
    try:
        with switch.connect(SOCKET, timeout) as connection, suppress(ConnectionError):
            connection.settimeout(timeout)
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)
    except (Timeout, TimeoutError):
        return False
    return True


def reconnect(node: Node) -> None:
    """Connect a node to a new switch. A stream netdev connects only once, so it is replaced."""
    stream: dict[str, Any] = dict(addr=dict(type="unix", path=SOCKET), server=False)
    # Pausing discards the frames queued for the old switch, which would stall the NIC for ever.
    with qmp.paused(node):
        for name in UPLINK_ID, STREAM_ID:
            qmp.ask(node, "netdev_del", id=name)
        qmp.ask(node, "netdev_add", type="stream", id=STREAM_ID, **stream)
        qmp.ask(node, "netdev_add", type="hubport", id=UPLINK_ID, hubid=0, netdev=STREAM_ID)
