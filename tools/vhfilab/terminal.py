# SPDX-License-Identifier: GPL-2.0-only
"""Joins a guest's command to this process's standard streams."""

import os
import select
import signal
import termios
import tty

from .node import Node
from .session import Session, Sink, Window


def writer(fd: int) -> Sink:
    def write(data: bytes) -> None:
        while data:
            select.select([], [fd], [])
            data = data[os.write(fd, data):]
    return write


def execute(node: Node, argv: list[str]) -> int:
    """The first Ctrl-C is the command's to handle; the second kills it."""
    with Session(node, argv) as session:
        def interrupt(number: int, _: object) -> None:
            signal.signal(signal.SIGINT, previous)
            session.signal(number)

        previous = signal.signal(signal.SIGINT, interrupt)
        # A background job gets no input, where it would otherwise be stopped.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        return session.wait(0, writer(1), writer(2))


def shell(node: Node) -> int:
    if not os.isatty(0):
        return execute(node, ["bash", "-l"])
    argv = ["env", f"TERM={os.environ.get('TERM', 'dumb')}", "bash", "-l"]
    settings = termios.tcgetattr(0)
    with Session(node, argv, window=_window()) as session:
        signal.signal(signal.SIGWINCH, lambda *_: session.resize(_window()))
        try:
            tty.setraw(0, termios.TCSANOW)
            return session.wait(0, writer(1), writer(2))
        finally:
            termios.tcsetattr(0, termios.TCSADRAIN, settings)


def _window() -> Window:
    size = os.get_terminal_size(0)
    return size.lines or 24, size.columns or 80
