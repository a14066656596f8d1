# SPDX-License-Identifier: GPL-2.0-only
"""Running make in copies of the checkout, and making other systems to use the results on."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from harness.lab import TOP
from harness.stock import PROGRAM_TIMEOUT

VERSION = (TOP / "VERSION").read_text().strip()
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if name not in ("VHFI_LAB", "PREFIX", "DESTDIR", "MAKEFLAGS", "MAKELEVEL", "CC")}
# The row of ib_read_bw's table, with its default size and count.
READ_BW_ROW = r"(?m)^ 65536 +1000 "


def run(*argv, cwd="/", status=0, timeout=PROGRAM_TIMEOUT, **variables):
    result = subprocess.run(argv, cwd=cwd, env={**ENVIRONMENT, **variables}, text=True,
                            stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def make(*words, checkout=TOP, **options):
    return run("make", "-s", "-C", checkout, *words, **options)


def copy_checkout(to):
    shutil.copytree(TOP, to, ignore=shutil.ignore_patterns(".git", "*.deb", "*.tar.xz"))


@contextmanager
def temporary_checkout(directory):
    checkout = directory / "a checkout, café"
    copy_checkout(checkout)
    yield checkout
    shutil.rmtree(checkout)


def with_archive_sh(script, *arguments, **options):
    return run("bash", "-c", f'. "$0"; . "$scripts/archive.sh"; {script}',
               TOP / "tools/build/lib.sh", *arguments, **options)


def bootstrap(archive, distro, variant, packages):
    """Write a new Debian system to the tar archive."""
    with_archive_sh('bootstrap "${@:2}" >"$1"', archive, distro, f"--variant={variant}",
                    f"--include={' '.join(packages)}")
