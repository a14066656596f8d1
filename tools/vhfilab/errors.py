# SPDX-License-Identifier: GPL-2.0-only
"""The exceptions that end a command."""

import shlex
import subprocess


class LabError(Exception):
    """A failure that one line explains to the user."""


class UsageError(LabError):
    """The command line is invalid."""


class Timeout(LabError):
    """A guest or its QEMU did not answer in time."""


class Died(LabError):
    """A node's QEMU has ended."""


class Rebooted(LabError):
    """A guest rebooted while a command ran in it."""


class CommandFailed(subprocess.CalledProcessError):
    """A program in a guest has exited with a status other than 0."""

    def __str__(self) -> str:
        return (f"{shlex.join(self.cmd)} exited with {self.returncode}\n"
                f"{self.stdout}{self.stderr}").rstrip()


class Stopped(BaseException):
    """A signal asked the command to clean up and end."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


class TimeLimit(Stopped):
    """The time of --timeout has passed."""
