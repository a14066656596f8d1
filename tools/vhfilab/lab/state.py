# SPDX-License-Identifier: GPL-2.0-only
"""A lab's state directory."""

import fcntl
import os
import re
import signal
import stat
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from ..control import qmp
from ..control.node import Node
from ..control.process import Process
from ..errors import LabError
from ..output import say
from ..words import plain

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def default_directory() -> Path:
    if named := os.environ.get("VHFI_LAB"):
        return Path(named)
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(runtime, "vhfi")
    return Path(tempfile.gettempdir(), f"vhfi-{os.geteuid()}")


def node_number(name: str, count: int) -> int:
    match = re.fullmatch(r"node([0-9]{1,9})", plain(name))
    if not match or not 1 <= int(match[1]) <= count:
        names = ", ".join(f"node{number}" for number in range(1, count + 1))
        raise LabError(f"there is no node {name!r}; the lab has {names}")
    return int(match[1])


class Lab:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.sockets = self.directory / "sockets"
        self.settings_file = self.sockets / "settings.json"
        self.switch = Process(self.directory, "switch", "switch.log")
        if directory.exists() and not directory.is_dir():
            raise LabError(f"the lab's place {str(directory)!r} is not a directory")
        if directory.exists() and directory.stat().st_uid != os.geteuid():
            raise LabError(f"the lab's directory {str(directory)!r} belongs to another user")

    def nodes(self) -> list[Node]:
        """Return the nodes that `up` started, including any that have died since."""
        nodes: list[Node] = []
        while (node := Node(self.directory, len(nodes) + 1)).pid_file.exists():
            nodes.append(node)
        return nodes

    def has_switch(self) -> bool:
        return self.switch.pid_file.exists()

    def processes(self) -> list[Process]:
        return [self.switch, *self.nodes()] if self.has_switch() else [*self.nodes()]

    def is_up(self) -> bool:
        return any(process.pid() for process in self.processes())

    def select(self, name: str | None) -> list[Node]:
        """Return the node of that name, or every node if the name is None."""
        nodes = self.nodes()
        if not nodes:
            raise LabError(f"no lab is up in {self.directory}; start one with 'vhfi up'")
        return nodes if name is None else [nodes[node_number(name, len(nodes)) - 1]]

    def node(self, name: str) -> Node:
        return self.select(name)[0]

    def create(self) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A directory that holds the user's own files keeps its mode.
        if not any(self.directory.iterdir()):
            self.directory.chmod(0o700)
        if self.directory.stat().st_mode & stat.S_IWOTH:
            raise LabError(f"anyone can write to {self.directory}; set VHFI_LAB to a private place")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock that serialises `up`, `restart` and `down`."""
        fd = os.open(self.directory, os.O_RDONLY)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX)
            yield
        finally:
            os.close(fd)

    def report_capture_errors(self) -> None:
        for node in self.nodes():
            # A QEMU that hangs must not hold up `status` or `down`.
            with suppress(LabError):
                if message := qmp.qom_get(node, "capture-error", timeout=3):
                    say(f"{node.name}: {message}")

    def down(self) -> None:
        if self.directory.exists():
            with self.locked():
                try:
                    self.report_capture_errors()
                finally:
                    self.clear()

    def has_gone_down(self) -> bool:
        """Wait for a `down` that is under way, and return whether the lab has gone."""
        with suppress(FileNotFoundError), self.locked():
            return not self.nodes()
        return True

    def remove_logs(self) -> None:
        """Remove an earlier lab's logs. The directory may hold the user's own files too."""
        for path in self.directory.iterdir():
            if re.fullmatch(r"(node[0-9]+\.(console|qemu)|switch)\.log", path.name):
                path.unlink()

    def clear(self) -> None:
        """End the processes and remove all files but the logs, with Ctrl-C blocked meanwhile."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            for process in self.processes():
                process.stop()
            for path in self.switch.pid_file, self.settings_file:
                path.unlink(missing_ok=True)
            for pattern in "*.sock", "node*.lock", "node*.pid":
                for path in self.sockets.glob(pattern):
                    path.unlink()
            with suppress(OSError):
                self.sockets.rmdir()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
