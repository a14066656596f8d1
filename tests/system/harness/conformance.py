# SPDX-License-Identifier: GPL-2.0
"""Runs tests/guest/conformance, which a lab has in /share."""

import re
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

from harness.lab import DISTRO, KERNEL_TROUBLE, SLOWDOWN, TOP, build

ROWS_AT_ONCE = 16
WAIT_SECONDS = 10
# These need what only vhfi's own provider has. It must not pass them by refusing.
EXTENDED = ("wr.", "poll_ex.", "window.", "rereg.")


def _list_rows():
    program = build("tests/guest/build.sh", DISTRO) / "conformance"
    listing = subprocess.check_output([TOP / "tools/build/enter.sh", DISTRO, program, "-l"],
                                      text=True)
    return [line.split("\t")[0] for line in listing.splitlines()]


ROWS = _list_rows()


def run_on_node(node, rows, options, needed=()):
    mark = f"vhfi conformance {uuid.uuid4()}"
    node.sh(f"echo {mark} >/dev/kmsg; cp /share/conformance /tmp")
    result = node.run("xargs", "-r", "/tmp/conformance", "-j", ROWS_AT_ONCE,
                      "-t", round(WAIT_SECONDS * SLOWDOWN), *options,
                      input="\n".join(rows), check=False, timeout=300)
    log = node.run("dmesg").stdout.rpartition(mark)[2]
    assert not KERNEL_TROUBLE.search(log), f"{node}'s kernel complained:{log}"
    found = re.findall(r"^(pass|FAIL) ([\w.]+)(?:: (.*))?$", result.stdout, re.MULTILINE)
    assert sorted(row for _, row, _ in found) == sorted(rows), result.stderr
    return {row: reason if reason and (verdict == "FAIL" or row.startswith(needed)) else None
            for verdict, row, reason in found}


def run(lab, rows, *options, needed=()):
    """Return each row's reason for failing, or None. Those that start with `needed` must work."""
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(run_on_node, lab.nodes, (rows[::2], rows[1::2]), [options] * 2,
                                 [needed] * 2)
    return first | second
