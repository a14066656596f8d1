# SPDX-License-Identifier: GPL-2.0-only
"""How the command fails."""

import sys


class LabError(Exception):
    """A failure that one line explains to the user."""


class Timeout(LabError):
    """A guest or its QEMU did not answer in time."""


class Rebooted(LabError):
    """A guest rebooted under a command, and has started again."""


class Stopped(BaseException):
    """A signal asked the command to clean up and end."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def say(message: object) -> None:
    print(f"vhfi: {message}", file=sys.stderr, flush=True)
