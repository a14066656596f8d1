# SPDX-License-Identifier: GPL-2.0
"""The lint check of layers, on small trees with one mistake each."""

import subprocess

import pytest

from harness.lab import TOP

DRIVER = "drivers/infiniband/hw/vhfi/"


def defines(name, *callees):
    return "".join(f"void {callee}(void);\n" for callee in callees) + (
        f"void {name}(void) {{ {''.join(f'{callee}();' for callee in callees)} }}\n")


SOUND = {
    DRIVER + "main.c": defines("probe", "rc_send"),
    DRIVER + "vhfi.h": '#include "rc/types.h"\n',
    DRIVER + "rc/types.h": "",
    DRIVER + "rc/rc.h": '#include "vhfi.h"\n',
    DRIVER + "rc/send.c": '#include "rc.h"\n' + defines("rc_send", "rc_ack", "post"),
    DRIVER + "rc/ack.c": defines("rc_ack", "post"),
    DRIVER + "dev/ring.c": '#include "vhfi.h"\n#include "rc/types.h"\n' + defines("post"),
    "trace/trace_rc.h": '#include "vhfi.h"\n',
    "qemu-model/core/send.c": defines("send_batch", "commit"),
    "qemu-model/link/port.c": defines("commit", "peek"),
    "qemu-model/link/ring.c": defines("peek"),
}


def check(tree, part, changes):
    """Returns the exit status and the output."""
    files = SOUND | changes
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    for name in files:
        if name.endswith(".c"):
            subprocess.run(["gcc", "-c", "-I", DRIVER, "-I", "trace", "-o", name[:-1] + "o", name],
                           cwd=tree, check=True)
    result = subprocess.run([TOP / "tools" / "check" / "layers.sh", part, tree], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return result.returncode, result.stdout


@pytest.mark.parametrize("part", ["driver", "model"])
def test_sound_layers_pass(tmp_path, part):
    assert check(tmp_path, part, {}) == (0, "")


@pytest.mark.parametrize("file, text, message", [
    ("dev/up.c", defines("up", "rc_ack"), "uses rc_ack of rc/ack.c"),
    ("dev/up.c", '#include "rc/rc.h"\n', "includes rc/rc.h"),
    ("dev/up.c", '#include "../rc/rc.h"\n', "includes rc/rc.h"),
    ("dev/up.c", "#include <trace_rc.h>\n", "includes trace/trace_rc.h"),
    ("verbs/types.h", '#include "rc/rc.h"\n', "includes rc/rc.h")])
def test_going_upwards_fails(tmp_path, file, text, message):
    assert check(tmp_path, "driver", {DRIVER + file: text}) == (
        1, f"{file}: {message}, which is in a higher layer\n")


def test_a_folder_needs_a_layer(tmp_path):
    assert check(tmp_path, "driver", {DRIVER + "xrc/xrc.c": defines("xrc")}) == (
        1, "xrc/xrc.c: in no layer; add it to tools/check/layers.sh\n")


@pytest.mark.parametrize("part, changes, cycle", [
    ("driver", {DRIVER + "rc/ack.c": defines("rc_ack", "rc_send")}, {"rc/ack.c", "rc/send.c"}),
    ("model", {"qemu-model/link/ring.c": defines("peek", "commit")},
     {"link/port.c", "link/ring.c"})])
def test_a_cycle_within_a_layer_fails(tmp_path, part, changes, cycle):
    status, output = check(tmp_path, part, changes)
    heading, _, files = output.partition("\n")
    assert (status, heading, set(files.split())) == (1, "these files form a cycle:", cycle)
