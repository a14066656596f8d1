# SPDX-License-Identifier: GPL-2.0-only
"""Running a command on the host, so that it and all that it starts can be ended.

vhfi cannot clean up after SIGKILL, so the command's parent is a process of its own: the supervisor.
It is a subreaper, and so stays the ancestor of daemons too. A process group would miss those, and
would take the command away from the terminal.

The two talk over a socket. The supervisor sends two bytes: the command's exit status, and an errno
if it could not start. vhfi sends single bytes: signals for the command, then _DETACH or _END. End
of file means that vhfi has died.
"""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import IO, Callable

from ..control.process import (POLL_SECONDS, become_subreaper, die_with_parent, pidfd_open,
                               pidfd_send_signal)
from ..errors import Stopped
from .products import TOOLS
from .state import STOP_SIGNALS, Lab

Watch = Callable[[], None]

_WATCH_SECONDS = 0.25
_DETACH, _END = b"\0", b"\xff"
_COMMAND_EXIT_SECONDS = 10
_OTHERS_EXIT_SECONDS = 2
_MAIN = f"import sys; sys.path.insert(0, {str(TOOLS)!r}); from {__name__} import main; main()"


def run(argv: list[str], environment: dict[str, str], owns_lab: bool,
        output: IO[bytes] | None = None, watch: Watch | None = None) -> int:
    """Return the command's status as a shell gives it.

    The command may restart parts of the lab in VHFI_LAB, and so become their ancestor. They are
    ended only if vhfi dies, and only with `owns_lab`.

    With `output`, both streams go there and the command has no input. `watch` is called every so
    often, and ends the command by raising Stopped.
    """
    ours, theirs = socket.socketpair()
    with theirs:
        supervisor = subprocess.Popen(
            [sys.executable, "-I", "-c", _MAIN, str(theirs.fileno()), f"{owns_lab:d}", *argv],
            env=environment, pass_fds=[theirs.fileno()], preexec_fn=_block_stop_signals,
            stdin=subprocess.DEVNULL if output else None, stdout=output, stderr=output)
    with supervisor, ours:
        last = _END
        try:
            while watch and not select.select([ours], [], [], _WATCH_SECONDS)[0]:
                watch()
            report = ours.recv(2)
            last = _DETACH
        except Stopped as stop:
            _send(ours, bytes([stop.number]))
            select.select([ours], [], [], _COMMAND_EXIT_SECONDS)
            raise
        finally:
            _send(ours, last)
    status, errno = report or (_shell_status(supervisor.returncode), 0)
    if errno:
        raise OSError(errno, os.strerror(errno), argv[0])
    return status


def main() -> None:
    fd, owns_lab, *argv = sys.argv[1:]
    vhfi = socket.socket(fileno=int(fd))
    lab = Lab(Path(os.environ["VHFI_LAB"]))
    become_subreaper()
    try:
        command = subprocess.Popen(argv, preexec_fn=_prepare_command)
    except OSError as error:
        assert error.errno
        _send(vhfi, bytes([0, error.errno]))
        return
    pidfd = pidfd_open(command.pid)
    # Leave vhfi's process group, to survive a SIGKILL to all of it.
    os.setpgid(0, 0)
    threading.Thread(target=_reap, args=[command.pid, vhfi], daemon=True).start()

    while (request := _receive(vhfi)) not in (_DETACH, _END, b""):
        with suppress(ProcessLookupError, PermissionError):
            pidfd_send_signal(pidfd, request[0])
            pidfd_send_signal(pidfd, signal.SIGCONT)
    if request != _DETACH:
        _end_descendants(lab if request == _END or not int(owns_lab) else None)


def _block_stop_signals() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)


def _prepare_command() -> None:
    die_with_parent()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def _send(connection: socket.socket, message: bytes) -> None:
    with suppress(ConnectionError):
        connection.send(message)


def _receive(connection: socket.socket) -> bytes:
    try:
        return connection.recv(1)
    except ConnectionError:
        return b""


def _shell_status(code: int) -> int:
    return code if code >= 0 else 128 - code


def _reap(command: int, vhfi: socket.socket) -> None:
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == command:
                _send(vhfi, bytes([_shell_status(os.waitstatus_to_exitcode(status)), 0]))


def _end_descendants(spared: Lab | None) -> None:
    def left() -> set[int]:
        return _descendants() - {part.pid() for part in (spared.processes() if spared else [])}

    _signal_all(left(), signal.SIGTERM, signal.SIGCONT)
    deadline = time.monotonic() + _OTHERS_EXIT_SECONDS
    while left() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    # Repeat, since a process can fork meanwhile. Give up on any that cannot be killed.
    deadline += _OTHERS_EXIT_SECONDS
    while (pids := left()) and time.monotonic() < deadline:
        _signal_all(pids, signal.SIGKILL)
        time.sleep(POLL_SECONDS)


def _signal_all(pids: set[int], *numbers: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            for number in numbers:
                os.kill(pid, number)


def _descendants() -> set[int]:
    children = defaultdict(list)
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            # The parent's pid is the second field after the name, which may hold any character.
            parent = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[1]
            children[int(parent)].append(int(pid))
    found = children.pop(os.getpid(), [])
    for descendant in found:
        found += children.pop(descendant, [])
    return set(found)
