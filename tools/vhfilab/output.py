# SPDX-License-Identifier: GPL-2.0-only
"""Writing to standard output and standard error."""

import os
import select
import sys
from typing import Callable

Sink = Callable[[bytes], object]


def writer(fd: int) -> Sink:
    """Return a function that writes all its data to fd, even if fd is non-blocking."""
    def write(data: bytes) -> None:
        while data:
            select.select([], [fd], [])
            data = data[os.write(fd, data):]
    return write


def say(message: object) -> None:
    print(f"vhfi: {message}", file=sys.stderr, flush=True)
