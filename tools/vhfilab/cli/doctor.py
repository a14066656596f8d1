# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi doctor`: what the host lacks, and how to supply it. It changes nothing but the cache."""

import os
import platform
import pwd
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Iterator, NamedTuple

from ..errors import LabError
from ..lab import machine
from ..lab.products import BASH, TOOLS
from ..lab.settings import IN_BUNDLE
from ..lab.state import Lab, default_directory

_BUILD = TOOLS / "build"
_ETC = Path("/etc")
_SYSCTL = Path("/proc/sys")
_FIRST_BUILD_GIB = 4
_SUBORDINATE_IDS = 65536
# Debian 13's archive is signed with the keys of both releases.
_ARCHIVE_KEYS = b"(12/bookworm)", b"(13/trixie)"
# The settings that restrict user namespaces: the value that does, and one that does not.
_RESTRICTIONS = [("user.max_user_namespaces", "0", "15000"),
                 ("kernel.unprivileged_userns_clone", "0", "1"),
                 ("kernel.apparmor_restrict_unprivileged_userns", "1", "0")]


class Finding(NamedTuple):
    text: str
    fix: str | None = None  # None if a lab can boot
    advice: str | None = None  # the fix for a fault that only some options meet


def examine() -> list[Finding]:
    system = _system()
    if system.fix:
        return [system]
    return [system, *(_bundle() if IN_BUNDLE else _building()), _lab(), _accelerator()]


def as_text(findings: list[Finding]) -> str:
    return "\n".join(f"{'missing' if fix else 'note':9}{text}\n         fix: {fix or advice}"
                     if fix or advice else f"ok       {text}" for text, fix, advice in findings)


def _run(*argv: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          errors="replace")


def _library(script: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """Run shell code with tools/build/lib.sh loaded, to get the same answer as a build would."""
    return _run(BASH, "-c", f'. "$0"; {script}', _BUILD / "lib.sh", *arguments)


def _archive(script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return _library(f'. "$scripts/archive.sh"; {script}', *arguments)


def _complaint(result: subprocess.CompletedProcess[str]) -> str:
    return result.stderr.strip().partition("\n")[0].removeprefix("vhfi: ")


def _system() -> Finding:
    name = platform.system()
    with suppress(OSError):
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    name += f" on {platform.machine()}"
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return Finding(f"Linux on x86_64; this is {name}", "run vhfi in a virtual machine of that")
    return Finding(f"{name}, with Python {platform.python_version()}")


def _bundle() -> Iterator[Finding]:
    yield Finding("the bundle's own guest; only --kernel, --distro and --package need a build")
    # Only a user who has installed the build tools wants to know what else a build lacks.
    if BASH.exists() and not _packages().fix:
        yield from (Finding(f"a build would lack {text}", advice=fix)
                    for text, fix, _ in _building() if fix)


def _building() -> Iterator[Finding]:
    packages, cache = _packages(), _cache()
    yield from (packages, cache)
    if os.geteuid():
        yield from (_subordinate_ids("subuid"), _subordinate_ids("subgid"))
    # The other checks run those packages' programs, as a build does.
    if not packages.fix and _library("").returncode == 0:
        yield _namespaces()
        yield from _mirror()


def _packages() -> Finding:
    missing, command = (" ".join(_run(_BUILD / "packages.sh", option, "run").stdout.split())
                        for option in ("--missing", "--command"))
    return Finding(f"host packages: {missing}", command) if missing else Finding("host packages")


def _cache() -> Finding:
    asked = _library('printf %s "$cache"')
    if asked.returncode:
        cause, _, fix = asked.stderr.strip().removeprefix("vhfi: ").rpartition(": ")
        return Finding(f"a cache: {cause}", fix)
    cache = Path(asked.stdout)
    first_build = not (any(cache.glob("root/*")) and any(cache.glob("image/*.ext4")))
    free = shutil.disk_usage(cache).free / 2**30
    if first_build and free < _FIRST_BUILD_GIB:
        return Finding(f"{_FIRST_BUILD_GIB} GiB for the first build: {cache} has {free:.1f} GiB",
                       "make room, or set XDG_CACHE_HOME to another place")
    return Finding(f"the cache, {cache}, with {free:.0f} GiB free")


def _subordinate_ids(kind: str) -> Finding:
    """Without root, mmdebstrap gives a new system's files to these ids."""
    try:
        user = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return Finding(f"a name for user {os.geteuid()}", "run vhfi as a user in /etc/passwd")
    file = _ETC / kind
    text = f"a range for {user} in {file}"
    unused = 100000
    for line in file.read_text().splitlines() if file.exists() else []:
        match line.strip().split(":"):
            case [owner, first, count] if first.isdecimal() and count.isdecimal():
                if owner == user and int(count) >= _SUBORDINATE_IDS:
                    return Finding(text)
                unused = max(unused, int(first) + int(count))
    return Finding(text, f"sudo usermod --add-{kind}s {unused}-{unused + _SUBORDINATE_IDS - 1} "
                         f"{user}")


def _namespaces() -> Finding:
    text = "namespaces, to enter the build root"
    tried = _library("bwrap --ro-bind / / --dev /dev --proc /proc true")
    if not tried.returncode:
        return Finding(text)
    return Finding(f"{text}: {_complaint(tried)}", _allow_namespaces())


def _allow_namespaces() -> str:
    lines = []
    for name, restricting, allowing in _RESTRICTIONS:
        with suppress(OSError):
            if _SYSCTL.joinpath(*name.split(".")).read_text().strip() == restricting:
                lines.append(f"{name}={allowing}")
    if lines:
        return (f"sudo sysctl -w {' '.join(lines)}, and put the same in a file in /etc/sysctl.d "
                "to keep it; this allows them to every program")
    return ("leave the chroot, or start the container with --privileged; "
            "or build a bundle elsewhere, which needs no namespaces")


def _mirror() -> Iterator[Finding]:
    fix = "set VHFI_MIRROR to the URL of a mirror's top directory, which has dists/, or unset it"
    asked = _archive('printf "%s\\n" "$keyring" "$users_mirror"; chosen_mirrors')
    if asked.returncode:
        yield Finding(f"a mirror: {_complaint(asked)}", fix if not asked.stdout else "mend apt")
        return
    keyring, users, *lines = asked.stdout.splitlines()
    yield _keyring(Path(keyring))
    if users:
        with tempfile.TemporaryDirectory() as state:
            tried = _archive('private_apt "$1" deb debian13', state)
        yield (Finding(f"the mirror {users}: {_complaint(tried)}", fix) if tried.returncode
               else Finding(f"the mirror {users}, from VHFI_MIRROR"))
    elif mirrors := sorted({line.split()[0] for line in lines}):
        yield Finding(f"the mirror {' and '.join(mirrors)}, from apt's lists")
    else:
        yield Finding("mmdebstrap's default mirror; VHFI_MIRROR chooses another")


def _keyring(file: Path) -> Finding:
    text = f"a key for Debian 13 in {file}"
    if any(key in file.read_bytes() for key in _ARCHIVE_KEYS):
        return Finding(text)
    return Finding(text, "upgrade the package that has that file to version 2023.3 or later, if "
                         "need be with debian-archive-keyring from Debian or a later Ubuntu")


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
