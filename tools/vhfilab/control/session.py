# SPDX-License-Identifier: GPL-2.0-only
"""A command in a guest, run through the agent."""

import math
import os
import select
import signal
import socket
import struct
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from typing import NamedTuple, Sequence

from ..errors import LabError, Rebooted, Timeout
from ..output import Sink
from . import frames, ports
from .node import Node

Window = tuple[int, int]

_PANIC_POLL_SECONDS = 0.5


class Result(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes


class Entry(NamedTuple):
    """Marks a command as the user's: it sees the host's files afresh, and enters any --root."""
    directory: str = ""  # empty without --root
    environment: Sequence[str] = ()


class Session:
    """Runs argv in a guest, on a terminal if `window` is given. Leaving `with` kills it."""

    def __init__(self, node: Node, argv: Sequence[str], timeout: float = math.inf,
                 window: Window = (0, 0), entry: Entry | None = None,
                 port_timeout: float = math.inf) -> None:
        self._node = node
        self._overdue = f"{argv[0]} did not finish on {node.name} within {timeout:.0f} s"
        self._deadline = time.monotonic() + timeout
        self._nonce = os.urandom(8)
        self._outbox: deque[bytes] = deque()
        self._sending = threading.Lock()

        self._start = self._nonce + struct.pack("<HH", *window) + _strings(*argv)
        self._entry = self._nonce + _strings(entry.directory, *entry.environment) if entry else b""
        if len(self._start) + len(self._entry) > frames.FRAME_MAX:
            raise LabError("the command line is too long")
        self._port, self._socket = ports.take(node, time.monotonic() + min(timeout, port_timeout))
        self._send_start()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.signal(signal.SIGKILL)
        # shutdown() wakes a thread that is blocked in wait(), and close() alone does not.
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        self._port.close()

    def signal(self, number: int) -> None:
        self._send(frames.SIGNAL, bytes([number]))

    def resize(self, window: Window) -> None:
        self._send(frames.RESIZE, struct.pack("<HH", *window))

    def wait(self, stdin: int | None, stdout: Sink, stderr: Sink) -> int:
        """Relay the streams until the command exits, and return its status."""
        decoder = frames.Decoder()
        started = wants_input = False
        while True:
            ready = self._select(stdin if wants_input else None)
            if stdin is not None and stdin in ready:
                wants_input = False
                self._send(frames.INPUT, _read_input(stdin))
            if self._socket.fileno() not in ready:
                continue
            for kind, payload in decoder.feed(self._receive()):
                if not started:
                    started = wants_input = self._confirms_start(kind, payload)
                    if started and stdin is None:
                        self._send(frames.INPUT, b"")
                elif kind == frames.FRESH:
                    raise Rebooted(f"{self._node.name} rebooted while the command ran")
                elif kind == frames.TAKEN:
                    wants_input = True
                elif kind == frames.STDOUT:
                    stdout(payload)
                elif kind == frames.STDERR:
                    stderr(payload)
                elif kind == frames.EXIT:
                    return payload[0]

    def collect(self, stdin: int | None = None) -> Result:
        stdout, stderr = bytearray(), bytearray()
        status = self.wait(stdin, stdout.extend, stderr.extend)
        return Result(status, bytes(stdout), bytes(stderr))

    def _send_start(self) -> None:
        if self._entry:
            self._send(frames.ENTRY, self._entry)
        self._send(frames.START, self._start)

    def _confirms_start(self, kind: bytes, payload: bytes) -> bool:
        if kind == frames.FRESH:
            # The agent has just started, so our START may have been lost in a reboot.
            self._send_start()
        return (kind, payload) == (frames.STARTED, self._nonce)

    def _select(self, stdin: int | None) -> list[int]:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise Timeout(self._overdue)
        watched = [self._socket.fileno()] + ([] if stdin is None else [stdin])
        ready = select.select(watched, [], [], min(left, _PANIC_POLL_SECONDS))[0]
        if not ready:
            self._node.stop_if_panicked()
        return ready

    def _receive(self) -> bytes:
        with suppress(ConnectionError):
            if data := self._socket.recv(4 * frames.DATA_MAX):
                return data
        raise self._node.died()

    def _send(self, kind: bytes, payload: bytes) -> None:
        # A signal handler must not wait for the lock. So frames are queued, and whoever holds
        # the lock sends them all.
        self._outbox.append(frames.encode(kind, payload))
        while self._outbox and self._sending.acquire(blocking=False):
            try:
                # If QEMU has died, wait() reports it.
                with suppress(OSError, IndexError):
                    self._socket.sendall(self._outbox.popleft())
            finally:
                self._sending.release()


def _strings(*words: str) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def _read_input(fd: int) -> bytes:
    try:
        return os.read(fd, frames.DATA_MAX)
    except OSError:
        # Reading fails in a background job and under nohup. Treat that as end of file.
        return b""


def with_variable(assignment: str, argv: Sequence[str]) -> list[str]:
    """Return argv with NAME=VALUE in its environment. Of a --root, only sh can be relied on."""
    return ["sh", "-c", 'export "$1"; shift; exec "$@"', "vhfi", assignment, *argv]


def line_buffered(argv: Sequence[str]) -> list[str]:
    """Return argv such that each line shows as it is printed. A --root may have no stdbuf."""
    # AddressSanitizer would refuse to run behind the library that stdbuf preloads.
    return ["sh", "-c", 'export ASAN_OPTIONS="verify_asan_link_order=0:$ASAN_OPTIONS"; '
            'command -v stdbuf >/dev/null && exec stdbuf -oL "$@"; exec "$@"', "vhfi", *argv]


def outputs_of(nodes: Sequence[Node], *argv: str, timeout: float = 60) -> list[str]:
    """Run one of our own commands, which is expected to succeed, on several nodes at once."""
    with ExitStack() as stack:
        sessions = [stack.enter_context(Session(node, argv, timeout)) for node in nodes]
        outputs = []
        for node, session in zip(nodes, sessions):
            result = session.collect()
            if result.status:
                reason = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise LabError(f"{argv[0]} failed on {node.name}: {reason}")
            outputs.append(result.stdout.decode(errors="replace"))
    return outputs


def output_of(node: Node, *argv: str, timeout: float = 60) -> str:
    return outputs_of([node], *argv, timeout=timeout)[0]
