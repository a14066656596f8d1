# SPDX-License-Identifier: GPL-2.0-only
"""Joins a guest's command to this process's standard streams."""

import os
import signal
import termios
import tty

from ..output import writer
from .node import Node
from .session import Entry, Session, Window, with_variable

# The host's directory may have no bash, and a login shell would reset the user's PATH.
_HOST_SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"]


def execute(node: Node, argv: list[str], entry: Entry | None) -> int:
    """Run argv in the node. The first Ctrl-C is passed on to it, and the second kills it."""
    with Session(node, argv, entry=entry) as session:
        def interrupt(number: int, _: object) -> None:
            signal.signal(signal.SIGINT, previous)
            session.signal(number)

        previous = signal.signal(signal.SIGINT, interrupt)
        # In a background job, make reading the terminal fail instead of stopping us.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        return session.wait(0, writer(1), writer(2))


def shell(node: Node, entry: Entry | None) -> int:
    argv = _HOST_SHELL if entry and entry.directory else ["bash", "-l"]
    if not os.isatty(0):
        return execute(node, argv, entry)
    argv = with_variable(f"TERM={os.environ.get('TERM', 'dumb')}", argv)
    settings = termios.tcgetattr(0)
    with Session(node, argv, window=_window(), entry=entry) as session:
        signal.signal(signal.SIGWINCH, lambda *_: session.resize(_window()))
        try:
            tty.setraw(0, termios.TCSANOW)
            return session.wait(0, writer(1), writer(2))
        finally:
            termios.tcsetattr(0, termios.TCSADRAIN, settings)


def _window() -> Window:
    size = os.get_terminal_size(0)
    return size.lines or 24, size.columns or 80
