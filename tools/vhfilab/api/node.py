# SPDX-License-Identifier: GPL-2.0-only
"""One guest of a lab."""

import os
import subprocess
from typing import Sequence

from ..control import adapter
from ..control import node as control
from ..control.session import Entry, Session, line_buffered
from ..explain import report
from ..lab import entry, state
from ..output import Sink
from .adapter import Adapter
from .program import Program

Argv = Sequence[str | int | os.PathLike[str]]

_PORT_SECONDS = 60


class Node(Adapter):
    """Lab.node() gives one."""

    def __init__(self, lab: state.Lab, node: control.Node, running: set[Program]) -> None:
        super().__init__(adapter.Adapter(node))
        self._running = running
        self._lab = lab
        self._node = node
        self.number = node.number
        self.console_log = node.console_log

    def run(self, argv: Argv, *, input: str | bytes = b"", timeout: float | None = None,
            check: bool = True) -> "subprocess.CompletedProcess[str]":
        """Run a program as root. With `check`, a status other than 0 raises CommandFailed."""
        with self._launch(argv, input) as program:
            return program.wait(timeout, check)

    def start(self, argv: Argv, *, ready: str | None = None, timeout: float | None = 60,
              input: str | bytes = b"", output: tuple[Sink, Sink] | None = None) -> Program:
        """Start a program, and wait until it has printed `ready`.

        `output` has two functions that take the bytes of its two streams, which are then not kept.
        """
        if ready and output:
            raise TypeError("ready needs the output to be kept, so it cannot go with output")
        program = self._launch(argv, input, by_lines=True, output=output)
        try:
            if ready:
                program.wait_for(ready, timeout)
        except BaseException:
            program.kill()
            raise
        return program

    def _entry(self) -> Entry | None:
        return entry.of(self._lab)

    def _launch(self, argv: Argv, input: str | bytes, by_lines: bool = False,
                output: tuple[Sink, Sink] | None = None) -> Program:
        if isinstance(argv, (str, bytes)) or not argv:
            raise TypeError(f"a command is a list of words, such as ['ls', '-l'], and not {argv!r}")
        words = [str(word) if isinstance(word, int) else os.fspath(word) for word in argv]
        session = Session(self._node, line_buffered(words) if by_lines else words,
                          entry=self._entry(), port_timeout=_PORT_SECONDS)
        program = Program(session, words, lambda: report.run(self._lab),
                          input.encode() if isinstance(input, str) else input, output)
        self._running.add(program)
        program.finished.add_done_callback(lambda _: self._running.discard(program))
        return program
