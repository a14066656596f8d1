# SPDX-License-Identifier: GPL-2.0-only
"""The control socket of the switch or of a vfio-user server. docs/device.md has the requests."""

import socket

from ..errors import LabError, Timeout
from .process import Process

SWITCH_SOCKET = "control.sock"
_ANSWER_SECONDS = 15
_MAX_REPLY = 1 << 20


def ask(process: Process, request: str, name: str = SWITCH_SOCKET,
        timeout: float = _ANSWER_SECONDS) -> str:
    with process.connect(name, timeout, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(timeout)
        try:
            connection.send(request.encode(errors="surrogateescape"))
            reply = connection.recv(_MAX_REPLY).decode(errors="replace")
        except TimeoutError as error:
            raise Timeout(f"the {process.title} does not answer") from error
        except ConnectionError as error:
            raise process.died() from error
        except OSError as error:
            raise LabError(f"cannot ask the {process.title}: {error.strerror}") from error
    status, _, text = reply.partition("\n")
    if status != "ok":
        raise LabError(text.strip()) if status else process.died()
    return text
