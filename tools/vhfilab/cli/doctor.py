# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi doctor`: what the host lacks, and how to supply it. It changes nothing but the cache."""

import os
import platform
import pwd
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, NamedTuple

from ..errors import LabError
from ..lab import machine
from ..lab.products import TOOLS
from ..lab.state import Lab, default_directory

_BUILD = TOOLS / "build"
_FIRST_BUILD_GIB = 4
_CONTAINER = ("run vhfi in an x86-64 Debian 12 container or virtual machine, such as "
              "'podman run -it --cap-add SYS_ADMIN --device /dev/kvm debian:12'; "
              "leave out --device if there is no KVM")


class Finding(NamedTuple):
    text: str
    fix: str | None = None  # None if all is well


def examine() -> list[Finding]:
    system = _system()
    return [system] if system.fix else [system, _packages(), *_cache(), _lab(), _accelerator()]


def as_text(findings: list[Finding]) -> str:
    return "\n".join(f"missing  {text}\n         fix: {fix}" if fix else f"ok       {text}"
                     for text, fix in findings)


def _run(*argv: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          errors="replace")


def _library(script: str) -> subprocess.CompletedProcess[str]:
    """Run shell code with tools/build/lib.sh loaded, to get the same answer as a build would."""
    return _run("bash", "-c", f'. "$0"; {script}', _BUILD / "lib.sh")


def _system() -> Finding:
    release = platform.freedesktop_os_release()
    name = f"{release['PRETTY_NAME']} on {platform.machine()}"
    if (release["ID"], release.get("VERSION_ID"), platform.machine()) != ("debian", "12", "x86_64"):
        return Finding(f"Debian 12 on x86_64, from whose archive vhfi builds; this is {name}",
                       _CONTAINER)
    return Finding(name)


def _packages() -> Finding:
    missing = " ".join(_run(_BUILD / "packages.sh", "--missing", "demo").stdout.split())
    if missing:
        return Finding(f"host packages: {missing}",
                       f"sudo apt-get install --no-install-recommends {missing}")
    return Finding("host packages")


def _cache() -> Iterator[Finding]:
    asked = _library('printf %s "$cache"')
    if asked.returncode:
        cause, _, fix = asked.stderr.strip().removeprefix("vhfi: ").rpartition(": ")
        yield Finding(f"a cache: {cause}", fix)
        return
    cache = Path(asked.stdout)
    first_build = not any(cache.glob("image/*.ext4"))
    free = shutil.disk_usage(cache).free / 2**30
    if first_build and free < _FIRST_BUILD_GIB:
        yield Finding(f"{_FIRST_BUILD_GIB} GiB for the first build: {cache} has {free:.1f} GiB",
                      "make room, or set XDG_CACHE_HOME to another place")
    else:
        yield Finding(f"the cache, {cache}, with {free:.0f} GiB free")
    if _library("debian_sources deb").stdout:
        yield Finding("apt's lists of Debian's main archive")
    else:
        yield Finding("apt's lists of Debian's main archive",
                      "name bookworm main in apt's sources, and run 'sudo apt-get update'")
    if first_build and os.geteuid():
        yield from _namespaces()


def _namespaces() -> Iterator[Finding]:
    """Without root, the guests' disk is made in a user namespace."""
    user = pwd.getpwuid(os.geteuid()).pw_name
    for file, option in (Path("/etc/subuid"), "subuids"), (Path("/etc/subgid"), "subgids"):
        ranges = file.read_text().splitlines() if file.exists() else []
        listed = any(line.startswith(f"{user}:") for line in ranges)
        yield Finding(f"a range for {user} in {file}",
                      None if listed else f"sudo usermod --add-{option} 1000000-1065535 {user}")
    refused = _run("unshare", "--user", "true").returncode
    yield Finding("user namespaces, to make the guests' disk",
                  "allow them (sudo sysctl kernel.unprivileged_userns_clone=1, or the container's "
                  "options), or run vhfi as root" if refused else None)


def _lab() -> Finding:
    fix = "set VHFI_LAB to a directory of your own"
    try:
        directory = Lab(default_directory()).directory
    except (LabError, OSError) as error:
        return Finding(f"a place for the lab: {error}", fix)
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    usable = nearest.is_dir() and os.access(nearest, os.W_OK)
    return Finding(f"a place for the lab, {directory}", None if usable else fix)


def _accelerator() -> Finding:
    if machine.kvm_works():
        return Finding("KVM")
    if Path("/dev/kvm").exists() and not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return Finding("emulation; joining the group kvm may make the guests faster")
    return Finding("emulation, as this host has no KVM")
