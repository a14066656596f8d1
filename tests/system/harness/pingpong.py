# SPDX-License-Identifier: GPL-2.0-only
"""examples/pingpong.c, as it is or with a bug planted."""

import subprocess

from harness.lab import DISTRO, TOP

_FAILURE = 'warnx("a request has failed: %s", ibv_wc_status_str(wc.status));\n\t\t\treturn false;'
# Each replaces one piece of the source, and shows only once a request has failed.
BUGS = dict(
    hung=(_FAILURE, "poll(NULL, 0, -1);"),
    crashed=(_FAILURE, "*(volatile int *)wc.wr_id = 0;"),
    leaked=(_FAILURE, "ibv_alloc_pd(c->id->verbs);\nreturn false;"))


def build(directory, name="app", bug=None):
    source = (TOP / "examples/pingpong.c").read_text()
    if bug:
        assert source.count(BUGS[bug][0]) == 1
        source = source.replace(*BUGS[bug])
    directory.mkdir(exist_ok=True)
    subprocess.run([TOP / "tools/build/enter.sh", DISTRO, "gcc", "-o", name, "-xc", "-",
                    "-lrdmacm", "-libverbs"], cwd=directory, input=source, text=True, check=True)
