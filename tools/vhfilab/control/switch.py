# SPDX-License-Identifier: GPL-2.0-only
"""The switch's control socket. docs/switch.md has its requests."""

import socket

from ..errors import LabError, Timeout
from .process import Process

_ANSWER_SECONDS = 15
_MAX_REPLY = 1 << 20


def ask(switch: Process, request: str) -> str:
    with switch.connect("control.sock", _ANSWER_SECONDS, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        try:
            connection.send(request.encode())
            status, _, text = connection.recv(_MAX_REPLY).decode().partition("\n")
        except TimeoutError as error:
            raise Timeout("the switch does not answer") from error
        except ConnectionError as error:
            raise switch.died() from error
    if status != "ok":
        raise LabError(f"the switch: {text.strip()}") if status else switch.died()
    return text
