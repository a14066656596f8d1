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

from ..control.adapter import Adapter
from ..control.node import Node
from ..control.process import Process
from ..errors import LabError
from ..output import say
from ..words import covered_by, node_of
from .settings import Settings

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def default_directory() -> Path:
    if named := os.environ.get("VHFI_LAB"):
        return Path(named)
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(runtime, "vhfi")
    return Path(tempfile.gettempdir(), f"vhfi-{os.geteuid()}")


def node_number(name: str, count: int) -> int:
    node, = covered_by(name, [f"node{number}" for number in range(1, count + 1)])
    return int(node.removeprefix("node"))


class Lab:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.sockets = self.directory / "sockets"
        self.settings_file = self.sockets / "settings.json"
        self.wiring_file = self.sockets / "wiring"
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
        servers = [Process(self.directory, path.stem, f"{path.stem}.log")
                   for path in self.sockets.glob("node*.vhfi*.pid")]
        return [*[self.switch] * self.has_switch(), *self.nodes(), *servers]

    def is_up(self) -> bool:
        return any(process.pid() for process in self.processes())

    def select(self, name: str | None) -> list[Node]:
        """Return the node of that name, or every node if the name is None."""
        nodes = self.nodes()
        if not nodes:
            raise LabError(f"no lab is up in {self.directory}; start one with 'vhfi up'")
        if name and "/" in name and self.adapters(name):
            raise LabError(f"{name!r} is an adapter; give its node, {node_of(name).strip()}")
        return nodes if name is None else [nodes[node_number(name, len(nodes)) - 1]]

    def node(self, name: str) -> Node:
        return self.select(name)[0]

    def settings(self) -> Settings:
        self.select(None)
        return Settings.load(self.settings_file)

    def adapters(self, name: str | None = None) -> list[Adapter]:
        """Return the adapter of that name, or all of that node, or with None all of the lab."""
        settings = self.settings()
        found = {each.name: each for node in self.nodes() for each in settings.adapters_of(node)}
        return [found[each] for each in (found if name is None else covered_by(name, list(found)))]

    def adapter(self, name: str) -> Adapter:
        """A node's name stands for its first adapter."""
        return self.adapters(name)[0]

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
            with suppress(LabError, OSError):
                for adapter in self.adapters(node.name):
                    if message := adapter.get("capture-error", timeout=3):
                        say(f"{adapter.name}: {message}")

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
            if re.fullmatch(r"(node[0-9]+\.(console|qemu|vhfi[0-9]?)|switch)\.log", path.name):
                path.unlink()

    def clear(self) -> None:
        """End the processes and remove all files but the logs, with Ctrl-C blocked meanwhile."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            for process in self.processes():
                process.stop()
            for path in self.switch.pid_file, self.settings_file, self.wiring_file:
                path.unlink(missing_ok=True)
            for pattern in "*.sock", "node*.lock", "node*.pid":
                for path in self.sockets.glob(pattern):
                    path.unlink()
            with suppress(OSError):
                self.sockets.rmdir()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
