# SPDX-License-Identifier: GPL-2.0-only
"""A process that a lab keeps running: a node's QEMU, or the switch."""

import fcntl
import os
import select
import signal
import subprocess
from pathlib import Path
from typing import BinaryIO, Callable

from ..errors import LabError

_EXIT_SECONDS = 5


class Process:
    def __init__(self, directory: Path, name: str, log: str) -> None:
        self.name = name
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
                             start_new_session=True)

    def pid(self) -> int | None:
        """Return None if the process has ended. Pids are reused, so this goes by the lock."""
        try:
            with self.pid_file.open("rb") as pid_file:
                if try_lock(pid_file, fcntl.LOCK_SH):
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
        raise LabError(f"{self.name} (pid {pid}) does not end")


def try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
