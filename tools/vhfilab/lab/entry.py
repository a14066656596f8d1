# SPDX-License-Identifier: GPL-2.0-only
"""Where the user's commands start in a node."""

import os
from contextlib import suppress
from pathlib import Path

from ..control.session import Entry
from .state import Lab

# These describe the host's login, and would be wrong in a guest.
_HOST_ONLY = {"USER", "LOGNAME", "HOSTNAME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS",
              "SSH_AUTH_SOCK", "DISPLAY", "WAYLAND_DISPLAY"}


def of(lab: Lab) -> Entry | None:
    """Return None if the lab's nodes see none of the host's files."""
    settings = lab.settings()
    if not settings.root:
        return Entry() if settings.share else None
    directory = Path("/")
    # The working directory may have been removed, or be outside the root.
    with suppress(FileNotFoundError, ValueError):
        directory /= Path.cwd().relative_to(settings.root)
    # The paths in the environment mean something only in the host's own root.
    inherited = os.environ if settings.root == Path("/") else {}
    return Entry(str(directory), [f"{name}={value}" for name, value in inherited.items()
                                  if name not in _HOST_ONLY])
