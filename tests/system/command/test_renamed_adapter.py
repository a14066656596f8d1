# SPDX-License-Identifier: GPL-2.0-only
"""The command and the examples, after the adapter and its interface got names as from udev."""

import json
import subprocess

import pytest

from harness.lab import TOP, Lab
from vhfilab.bench import contenders
from vhfilab.lab import state

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def renamed(built, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    try:
        lab.vhfi("up", "--sm", timeout=None)
        for node in lab.nodes:
            node.sh("rdma dev set vhfi_0 name ibp1s0; ip link set ib0 down;"
                    "ip link set ib0 name ibp1s0; ip link set ibp1s0 up")
        # This adapter's directories sort first, and must not be taken for ours.
        lab.node2.run("rdma", "link", "add", "a0", "type", "rxe", "netdev", "eth0")
        yield lab
    finally:
        lab.vhfi("down")


def test_status(renamed):
    assert renamed.vhfi("status").stdout.count("port ACTIVE") == 2


def test_trace_and_explain(renamed):
    renamed.vhfi("fault", "add", "node2", "drop,dir=rx,opcode=TID_READ_RESP,nth=3")
    timeline = renamed.vhfi("trace", "--", "vhfi", "perftest", "--", "ib_read_bw", "-F", "-n", 5,
                            "-d", "ibp1s0").stdout
    renamed.vhfi("fault", "clear")
    assert "node2 vhfi_tid_read_gap: [ibp1s0] qpn" in timeline
    found = json.loads(renamed.vhfi("explain", "--json").stdout)
    assert not found["unread"]
    assert found["incidents"][0]["node"] == "node2"
    assert "on node1" in found["incidents"][0]["summary"]


def test_ipoib_and_what_runs_over_it(renamed):
    for node in renamed.nodes:
        node.run("vhfi-ipoib", "connected")
        assert node.run("cat", "/sys/class/net/ibp1s0/mode").stdout == "connected\n"
    report = renamed.vhfi("perftest", "--", "ib_read_bw", "-R", "-F", "-n", 5, "-d", "ibp1s0")
    assert "BW average" in report.stdout
    output = subprocess.check_output([TOP / "examples" / "nfs.sh"], env=renamed.environment,
                                     text=True, timeout=300)
    assert "read back what was written" in output and "READs by TID RDMA" in output


def test_benchmark_finds_the_name(renamed):
    contender = contenders.Vhfi("vhfi", tid=True)
    contender.prepare(state.Lab(renamed.directory))
    assert contender.device == "ibp1s0"


def test_explain_does_without_an_unplugged_adapter(renamed):
    renamed.node1.unplug()
    try:
        assert json.loads(renamed.vhfi("explain", "--json").stdout)["unread"] == {
            "node1": "has no adapter"}
    finally:
        renamed.node1.replug()
