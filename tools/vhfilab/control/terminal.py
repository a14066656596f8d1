# SPDX-License-Identifier: GPL-2.0-only
"""Joins a guest's command to this process's standard streams."""

import os
import signal
import termios
import tty

from ..output import writer
from .node import Node
from .session import Session, Window


def execute(node: Node, argv: list[str]) -> int:
    """Run argv in the node. The first Ctrl-C is passed on to it, and the second kills it."""
    with Session(node, argv) as session:
        def interrupt(number: int, _: object) -> None:
            signal.signal(signal.SIGINT, previous)
            session.signal(number)

        previous = signal.signal(signal.SIGINT, interrupt)
        # In a background job, make reading the terminal fail instead of stopping us.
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
