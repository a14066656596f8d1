# SPDX-License-Identifier: GPL-2.0-only
"""A process that a lab keeps running: a node's QEMU, a vfio-user server or the switch."""

import ctypes
import fcntl
import math
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import BinaryIO, Callable

from ..errors import LabError, Timeout

POLL_SECONDS = 0.02
_EXIT_SECONDS = 5
_CONNECT_SECONDS = 30
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_SYS_PIDFD_SEND_SIGNAL = 424
_SYS_PIDFD_OPEN = 434


class Process:
    def __init__(self, directory: Path, name: str, log: str, title: str = "") -> None:
        self.name = name
        self.title = title or name
        self.log = directory / log
        self.sockets = directory / "sockets"
        self.pid_file = self.sockets / f"{name}.pid"

    def start(self, argv: list[str], in_child: Callable[[], None]) -> None:
        """Start the process. It inherits a lock on its pid file, and holds that until it exits."""
        with self.pid_file.open("wb") as pid_file, self.log.open("wb") as log:
            def prepare() -> None:
                os.write(pid_file.fileno(), b"%d\n" % os.getpid())
                in_child()

            fcntl.flock(pid_file, fcntl.LOCK_EX)
            subprocess.Popen(argv, cwd=self.sockets, stdin=subprocess.DEVNULL, stdout=log,
                             stderr=log, pass_fds=[pid_file.fileno()], preexec_fn=prepare,
                             start_new_session=True, env=_environment())

    def await_ready(self, timeout: float) -> None:
        """The switch and the server print a line once they listen."""
        deadline = time.monotonic() + timeout
        while b"ready" not in self.log.read_bytes().splitlines():
            if not self.pid() or time.monotonic() > deadline:
                said = self.log.read_text(errors="replace").splitlines()[-1:]
                raise LabError(f"{': '.join([f'the {self.title} did not start', *said])}; "
                               f"see {self.log}")
            time.sleep(POLL_SECONDS)

    def pid(self) -> int | None:
        """Return None if the process has ended. Pids are reused, so this goes by the lock."""
        try:
            with self.pid_file.open("rb") as pid_file:
                if try_lock(pid_file, fcntl.LOCK_SH):
                    return None
                return int(pid_file.read() or 0) or None
        except FileNotFoundError:
            return None

    def died(self) -> LabError:
        return LabError(f"the {self.title} has stopped; see {self.log}")

    def connect(self, name: str, timeout: float = _CONNECT_SECONDS,
                kind: int = socket.SOCK_STREAM) -> socket.socket:
        """Connect to the socket of that name, on which the process listens."""
        connection = socket.socket(socket.AF_UNIX, kind)
        # With settimeout(), connect() would fail at once on a full backlog. This makes it wait.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO,
                              struct.pack("ll", math.ceil(min(timeout, _CONNECT_SECONDS)), 0))
        directory = os.open(self.sockets, os.O_PATH)
        try:
            # The real path may be longer than a socket address can hold.
            connection.connect(f"/proc/self/fd/{directory}/{name}")
        except OSError as error:
            connection.close()
            if isinstance(error, BlockingIOError):
                raise Timeout(f"{self.name} does not answer") from error
            raise self.died() from error
        finally:
            os.close(directory)
        return connection

    def stop(self) -> None:
        pid = self.pid()
        if pid is None:
            return
        try:
            with open(pidfd_open(pid)) as process:
                for number in signal.SIGTERM, signal.SIGKILL:
                    if self.pid() != pid:
                        return
                    pidfd_send_signal(process.fileno(), number)
                    pidfd_send_signal(process.fileno(), signal.SIGCONT)
                    if select.select([process], [], [], _EXIT_SECONDS)[0]:
                        return
        except ProcessLookupError:
            return
        raise LabError(f"{self.name} (pid {pid}) does not end")


def _environment() -> dict[str, str]:
    """QEMU keeps a guest's writes in TMPDIR, but takes /var/tmp for /tmp. Some roots lack that."""
    if os.access("/var/tmp", os.W_OK):
        return dict(os.environ)
    return {**os.environ, "TMPDIR": f"{tempfile.gettempdir()}/."}


def _syscall(*words: int) -> int:
    """A Python that was built for old kernels too, as conda's is, lacks the pidfd functions."""
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, words))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def pidfd_open(pid: int) -> int:
    return _syscall(_SYS_PIDFD_OPEN, pid, 0)


def pidfd_send_signal(pidfd: int, number: int) -> None:
    _syscall(_SYS_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def become_subreaper() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
