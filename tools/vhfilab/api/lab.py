# SPDX-License-Identifier: GPL-2.0-only
"""A lab: guests with adapters."""

import os
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

from ..control.session import output_of
from ..errors import LabError
from ..explain import queues, records, report
from ..explain.report import Explanation
from ..lab import cables, hostrun, startup, state
from ..lab.options import parse
from ..lab.products import BuildFailed
from ..lab.settings import Settings
from ..tracing.presets import DEFAULT_BUFFER_KIB, DEFAULT_PRESET
from .adapter import Adapter
from .node import Node
from .program import Program
from .trace import Trace

_Path = str | os.PathLike[str]


class Lab:
    """Entering `with` builds what is missing and boots. Leaving it takes the lab down.

    The keywords are the options of `vhfi up`, and `options` takes any others as words. Without
    `directory`, the lab's state is in a temporary one.
    """

    def __init__(self, nodes: int = 2, *, sm: bool = False, switch: bool = False,
                 strict: bool = False, cpus: int | None = None, memory: str | None = None,
                 distro: str | None = None, provider: str | None = None,
                 kernel: _Path | None = None, share: _Path | None = None, root: _Path | None = None,
                 capture: _Path | None = None, adapters: int | None = None,
                 topology: _Path | None = None, link_rate: str | int | None = None,
                 options: Sequence[str] = (),
                 directory: _Path | None = None) -> None:
        flags = dict(sm=sm, switch=switch, strict=strict)
        values = dict(nodes=nodes, cpus=cpus, memory=memory, distro=distro, provider=provider,
                      kernel=kernel, share=share, root=root, capture=capture, adapters=adapters,
                      topology=topology, link_rate=link_rate)
        self._settings: Settings | None = parse([
            *(f"--{name}" for name, given in flags.items() if given),
            *(f"--{name.replace('_', '-')}={value}" for name, value in values.items()
              if value is not None),
            *options])
        self._directory = None if directory is None else Path(directory).absolute()
        self._stack = ExitStack()
        self._running: set[Program] = set()

    @classmethod
    def attach(cls, directory: _Path | None = None) -> "Lab":
        """Return a lab that is up already, by default that of `vhfi`. `with` leaves it up."""
        lab = cls(directory=directory or state.default_directory())
        lab._settings = None
        return lab

    def __enter__(self) -> "Lab":
        if self._settings:
            given = self._directory
            try:
                self._directory = self._stack.enter_context(
                    hostrun.temporary_lab(self._settings, given)).directory
            except BuildFailed:
                raise LabError("a build has failed, and standard error says why") from None
            self._stack.callback(setattr, self, "_directory", given)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def directory(self) -> Path:
        """With this as VHFI_LAB, the `vhfi` command acts on the lab."""
        if not self._directory:
            raise LabError("the lab is up only within its `with` block")
        return self._directory

    @property
    def nodes(self) -> list[Node]:
        return [Node(self._state, node, self._running) for node in self._state.select(None)]

    def node(self, which: int | str) -> Node:
        """Return a node by its number, which begins at 1, or by its name."""
        name = which if isinstance(which, str) else f"node{which}"
        return Node(self._state, self._state.node(name), self._running)

    def adapters(self, name: str | None = None) -> list[Adapter]:
        """Return all of the lab's, or all of a node's, or one such as "node2/1"."""
        return list(map(Adapter, self._state.adapters(name)))

    def adapter(self, name: str) -> Adapter:
        return self.adapters(name)[0]

    def pull_cable(self, end: str) -> None:
        """Either end names a cable: an adapter, or a switch's port such as "spine1/3"."""
        cables.set_plugged(self._state, end, False)

    def plug_cable(self, end: str) -> None:
        cables.set_plugged(self._state, end, True)

    def trace(self, *events: str, buffer_kib: int = DEFAULT_BUFFER_KIB) -> Trace:
        """Each of `events` is a preset, a trace system or an event, as in `vhfi trace`."""
        return Trace(self._state.adapters(), events or [DEFAULT_PRESET], buffer_kib)

    def explain(self, node: str | None = None, *, last: int = 1,
                since: float | None = None) -> Explanation:
        return report.run(self._state, node, last, since)

    def qps(self, node: str | None = None) -> dict[str, Any]:
        """Return what `vhfi qps --json` prints."""
        return queues.report(self._state, node)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """The block begins with empty records, and the rules and cables that the lab booted with.

        After it, the processes that have started meanwhile are killed, and those are restored.
        """
        nodes = self._state.select(None)
        self._restore_ports()
        moments = records.clear(self._state)
        earlier = self._running.copy()
        try:
            yield
        finally:
            # These go first, since they may hold all the ports that a node has for commands.
            for program in self._running.copy() - earlier:
                program.kill()
            for node, moment in zip(nodes, moments):
                if node.pid():
                    output_of(node, "vhfi-reset", *moment.split())
            if all(node.pid() for node in nodes):
                self._restore_ports()

    @property
    def _state(self) -> state.Lab:
        return state.Lab(self.directory)

    def _restore_ports(self) -> None:
        settings = self._state.settings()
        adapters = [adapter for adapter in self._state.adapters() if adapter.is_present()]
        pulled = [adapter for adapter in adapters if settings.cabled and not adapter.get("plugged")]
        for adapter in adapters:
            adapter.set("fault-clear", True)
            for rule in settings.rules_for(adapter.node.number, adapter.unit):
                adapter.set("fault-add", rule)
        cables.plug_between_switches(self._state)
        for adapter in pulled:
            adapter.set("plugged", True)
        for adapter in adapters if pulled else []:
            startup.await_link(adapter, settings, time.monotonic())
