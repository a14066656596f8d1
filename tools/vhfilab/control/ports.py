# SPDX-License-Identifier: GPL-2.0-only
"""The agent's serial ports, each of which carries one command at a time.

A port is plugged in when it is first needed. Debian's QEMU 10.0 gives every virtio queue 1,024
entries, and Linux fills a port's with a page each.
"""

import fcntl
import os
import socket
import time
from contextlib import ExitStack
from typing import BinaryIO

from ..errors import Timeout
from . import qmp
from .node import Node
from .process import POLL_SECONDS, try_lock

PORTS = 30  # as in tools/guest/agent.c
NAMES = {number: f"port{number}" for number in range(1, PORTS + 1)}


def take(node: Node, deadline: float) -> tuple[BinaryIO, socket.socket]:
    """Lock a free port and connect to it. Closing the returned file frees the port."""
    while pid := node.pid():
        for number, name in NAMES.items():
            with ExitStack() as stack:
                lock = stack.enter_context((node.sockets / f"{node.name}.{name}.lock").open("a+b"))
                if not try_lock(lock, fcntl.LOCK_EX):
                    continue
                left = max(deadline - time.monotonic(), 1)
                # The file names the QEMU that has the port, so most commands need no monitor.
                if os.pread(lock.fileno(), 32, 0) != b"%d" % pid:
                    _plug(node, number, min(left, qmp.ANSWER_SECONDS))
                    lock.truncate(0)
                    os.write(lock.fileno(), b"%d" % pid)
                connection = node.connect(node.socket_name(name), left)
                stack.pop_all()
                return lock, connection
        if time.monotonic() > deadline:
            raise Timeout(f"{node.name} is already running {PORTS} commands")
        time.sleep(POLL_SECONDS)
    raise node.died()


def device(number: int) -> dict[str, object]:
    return dict(driver="virtserialport", id=NAMES[number], nr=number, chardev=NAMES[number])


def _plug(node: Node, number: int, timeout: float) -> None:
    if not qmp.has_device(node, NAMES[number], timeout):
        qmp.ask(node, "device_add", timeout, **device(number))
