# SPDX-License-Identifier: GPL-2.0-only
"""A root disk with more of Debian's packages.

A guest installs them on a copy of the usual disk, so their scripts never run on the host.
"""

import fcntl
import shutil
import subprocess
from pathlib import Path

from ..control.node import Node
from ..control.process import die_with_parent
from ..control.session import Session
from ..errors import LabError
from ..output import say
from . import products, startup
from .settings import Settings
from .state import Lab

# policy-rc.d stops packages from starting their services. fsfreeze leaves the disk consistent.
_INSTALL = """
exec 2>&1
printf '#!/bin/sh\\nexit 101\\n' | install /dev/stdin /usr/sbin/policy-rc.d
DEBIAN_FRONTEND=noninteractive apt-get install -y -o APT::Sandbox::User=root \
    -o Dpkg::Use-Pty=false -o Dpkg::Options::=--force-unsafe-io /share/*.deb
rm /usr/sbin/policy-rc.d
fsfreeze --freeze /
"""


def image(settings: Settings) -> Path:
    directory = products.product("debs", settings.distro, *settings.packages)
    disk = directory / "root.ext4"
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if disk.exists():
            return disk
        if not any((directory / "debs").iterdir()):
            return products.product("image", settings.distro)
        say(f"installing {' '.join(settings.packages)} on a copy of the guests' disk (once)")
        draft = directory / "draft.ext4"
        try:
            _install(directory, draft, settings.distro)
            draft.rename(disk)
        finally:
            draft.unlink(missing_ok=True)
    shutil.rmtree(directory / "debs")
    return disk


def _install(directory: Path, disk: Path, distro: str) -> None:
    settings = Settings(nodes=1, share=directory / "debs", distro=distro)
    built = products.build(settings)
    copy = subprocess.run(["cp", "--sparse=always", "--no-preserve=mode", built.image, disk])
    if copy.returncode:
        raise products.BuildFailed
    lab = Lab(directory / "lab")
    lab.create()
    lab.clear()
    node = Node(lab.directory, 1)
    log = directory / "install.log"
    try:
        lab.sockets.mkdir(mode=0o700)
        startup.start([node], settings, built._replace(image=disk, image_is_writable=True),
                      die_with_parent)
        with log.open("wb", buffering=0) as output, \
                Session(node, ["sh", "-ec", _INSTALL]) as session:
            if session.wait(None, output.write, output.write):
                raise LabError(f"the packages did not install; see {log}")
    finally:
        lab.clear()
