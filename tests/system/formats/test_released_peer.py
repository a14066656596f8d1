# SPDX-License-Identifier: GPL-2.0-only
"""The driver and the switch of a release, with today's device and today's driver as the peer."""

import shutil
import subprocess

import pytest

from harness.host import PARAMETERS
from harness.lab import TOP, build, wait_until
from harness.rig import SHORT_TIMEOUT, Rig
from harness.verbs import KIB, MIB
from harness.work import read, send, write
from vhfilab.lab import boot, machine, state

RELEASE = "732256e"
SOURCES = ["Kbuild", "drivers", "include", "trace", "qemu-model"]


@pytest.fixture
def released(tmp_path):
    """The release's module and switch. Today's scripts build them, for today's kernel."""
    tree = tmp_path / "release"
    shutil.copytree(TOP / "tools", tree / "tools")
    archive = subprocess.check_output(["git", "-C", TOP, "archive", RELEASE, *SOURCES])
    subprocess.run(["tar", "-xC", tree], input=archive, check=True)
    return (build(tree / "tools/build/module.sh", "6.12") / "vhfi.ko",
            build(tree / "tools/build/switch.sh") / "vhfi-switch")


def exchange(pair):
    for qp in pair:
        qp.run(*(request(size) for size in (5, 12 * KIB + 1, MIB + 3)
                 for request in (send, read, write)))


@pytest.mark.release
def test_released_driver_and_switch(request, monkeypatch, spare_lab, guest_programs, released):
    module, switch = released
    spare_lab.vhfi("up", "--kernel", "6.12", "--switch", "--share", guest_programs, timeout=None)
    lab = state.Lab(spare_lab.directory)
    monkeypatch.setattr(machine, "switch_command",
                        lambda *_: [switch, "--ports=2", "--ethernet=ethernet.sock", "."])
    boot.restart(lab, "switch")
    assert switch.samefile(f"/proc/{lab.switch.pid()}/exe")
    spare_lab.node2.sh("cat >/run/vhfi.ko; rmmod vhfi; insmod /run/vhfi.ko;"
                       f" test ! -e {PARAMETERS}/selective_repeat", input=module.read_bytes())
    wait_until(lambda: spare_lab.vhfi("status").stdout.count("port ACTIVE") == 2, "the ports")

    rig = Rig(spare_lab)
    try:
        with rig.scenario(request.session):
            pair = rig.pair(timeout=SHORT_TIMEOUT)
            exchange(pair)
            # Each flow runs past the end of a generation, where the release needs a sync point.
            for qp in pair:
                qp.run(read(9 * MIB), write(9 * MIB))
            for seed, host in enumerate(rig.hosts, 1):
                rig.fault(host, "drop", dir="tx", rate=0.01, seed=seed)
            exchange(pair)
            for host in rig.hosts:
                assert all(map(host.counter, ["tid_reads", "tid_writes", "tid_gaps", "retries"]))
            assert not rig.node1.counter("tid_repeated_packets")
    finally:
        rig.stop()
