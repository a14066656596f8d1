# SPDX-License-Identifier: GPL-2.0-only
"""One guest, as the host sees it: its files, sockets and QEMU process."""

import fcntl
import os
import select
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path
from typing import BinaryIO, Callable

from .errors import LabError, Timeout

PORTS = 30  # as in tools/guest/agent.c
POLL_SECONDS = 0.02
_CONNECT_SECONDS = 30
_EXIT_SECONDS = 5


class Node:
    def __init__(self, directory: Path, number: int) -> None:
        self.number = number
        self.name = f"node{number}"
        self.console_log = directory / f"{self.name}.console.log"
        self.qemu_log = directory / f"{self.name}.qemu.log"
        self.sockets = directory / "sockets"
        self.pid_file = self.sockets / f"{self.name}.pid"

    def socket_name(self, purpose: str) -> str:
        return f"{self.name}.{purpose}.sock"

    def start(self, argv: list[str], in_child: Callable[[], None]) -> None:
        """Start QEMU. It inherits a lock on its pid file, and holds it for life."""
        with self.pid_file.open("wb") as pid_file, self.qemu_log.open("wb") as log:
            def prepare() -> None:
                os.write(pid_file.fileno(), b"%d\n" % os.getpid())
                in_child()

            fcntl.flock(pid_file, fcntl.LOCK_EX)
            subprocess.Popen(argv, cwd=self.sockets, stdin=subprocess.DEVNULL, stdout=log,
                             stderr=log, pass_fds=[pid_file.fileno()], preexec_fn=prepare,
                             start_new_session=True)

    def pid(self) -> int | None:
        """QEMU's pid. Only the lock shows that the number has not been reused."""
        try:
            with self.pid_file.open("rb") as pid_file:
                if _try_lock(pid_file, fcntl.LOCK_SH):
                    return None
                return int(pid_file.read() or 0) or None
        except FileNotFoundError:
            return None

    def stop(self) -> None:
        pid = self.pid()
        if pid is None:
            return
        try:
            with open(os.pidfd_open(pid)) as process:
                for number in signal.SIGTERM, signal.SIGKILL:
                    if self.pid() != pid:
                        return
                    signal.pidfd_send_signal(process.fileno(), number)
                    signal.pidfd_send_signal(process.fileno(), signal.SIGCONT)
                    if select.select([process], [], [], _EXIT_SECONDS)[0]:
                        return
        except ProcessLookupError:
            return
        raise LabError(f"{self.name}'s QEMU (pid {pid}) does not end")

    def died(self) -> LabError:
        return LabError(f"{self.name} has stopped; see {self.console_log} and {self.qemu_log}")

    def connect(self, purpose: str) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        # Python's own timeout would fail at once where a full backlog should wait.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO,
                              struct.pack("ll", _CONNECT_SECONDS, 0))
        directory = os.open(self.sockets, os.O_PATH)
        try:
            # The real path may be longer than a socket address can hold.
            connection.connect(f"/proc/self/fd/{directory}/{self.socket_name(purpose)}")
        except OSError as error:
            connection.close()
            if isinstance(error, BlockingIOError):
                raise Timeout(f"{self.name}'s QEMU does not answer") from error
            raise self.died() from error
        finally:
            os.close(directory)
        return connection

    def take_port(self, deadline: float) -> tuple[BinaryIO, socket.socket]:
        """A free agent port, which is ours until the returned file is closed."""
        while self.pid():
            for port in range(1, PORTS + 1):
                lock = (self.sockets / f"{self.name}.port{port}.lock").open("wb")
                if _try_lock(lock, fcntl.LOCK_EX):
                    return lock, self.connect(f"port{port}")
                lock.close()
            if time.monotonic() > deadline:
                raise Timeout(f"{self.name} is already running {PORTS} commands")
            time.sleep(POLL_SECONDS)
        raise self.died()


def _try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
