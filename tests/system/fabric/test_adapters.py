# SPDX-License-Identifier: GPL-2.0-only
"""Nodes with two adapters: their names, and failover between them."""

import json
import re

import pytest

from harness.diags import port_counters
from harness.lab import Lab, assert_one_line, wait_until
from harness.rig import SNAPLEN
from harness.stock import example
from harness.wire import Capture

pytestmark = pytest.mark.slow

SECOND = ["ib_write_bw", "-F", "-d", "vhfi_1"]


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory, built):
    lab = Lab(tmp_path_factory.mktemp("rails"))
    with lab.booted("--adapters", 2, "--sm", "--package", "fio", "--link-rate", "2G",
                    "--capture", lab.directory / "lab.pcap", "--capture-at", "node2/1",
                    "--snaplen", SNAPLEN):
        yield lab


@pytest.fixture
def rails(module_lab):
    with module_lab.api.isolated():
        yield module_lab


def test_fault_trace_and_explanation_name_the_second_adapter(rails, tmp_path):
    rails.vhfi("fault", "add", "Node2/1", "drop,dir=tx,opcode=WRITE_ONLY,nth=2")
    recording = tmp_path / "recording"
    rails.vhfi("trace", "--events", "vhfi_post_send", "-o", recording, "--",
               "vhfi", "perftest", "--", *SECOND, "-s", 8, "-n", 5)

    assert re.fullmatch(r"node2/1: drop.* hits=1\n", rails.vhfi("fault", "list", "node2").stdout)
    assert not rails.vhfi("fault", "list", "node2/0").stdout
    for name, count in ("node2/1", 5), ("node2", 5), ("node2/0", 0):
        shown = rails.vhfi("trace", "--input", recording, "--node", name).stdout
        assert len(re.findall(r"node2/1 vhfi_post_send: \[vhfi_1\].*WRITE", shown)) == count
    for name in "node2/1", "node2", "node1/1":
        text = rails.vhfi("explain", name).stdout
        assert text.startswith("node2/1: RDMA_WRITE") and "on node1/1" in text
        assert "'vhfi fault clear node2/1'" in text
    assert rails.vhfi("explain", "node2/0").stdout.startswith("Nothing to explain")
    assert_one_line(rails.vhfi("exec", "node2/1", "--", "true", check=False), "its node, node2")


def test_capture_has_both_directions_of_one_adapter(rails):
    for device in "vhfi_0", "vhfi_1":
        rails.vhfi("perftest", "--", "ib_read_bw", "-F", "-d", device, "-s", 8, "-n", 5)
    routes = {(packet.slid, packet.dlid) for packet in Capture(
        rails.directory / "lab.pcap", from_start=True).packets() if "READ" in packet.opcode}
    assert routes == {(102, 101), (101, 102)}


def test_cable_of_the_second_adapter(rails):
    def ports():
        status = json.loads(rails.vhfi("status", "--json").stdout)
        return [(each["name"], each["port"], each["cable"])
                for each in status["nodes"][1]["adapters"]]

    rails.vhfi("cable", "pull", "switch/4")
    wait_until(lambda: ports() == [("node2", "ACTIVE", "plugged"), ("node2/1", "DOWN", "pulled")],
               "the link to go down")
    rails.vhfi("perftest", "--", "ib_write_bw", "-F", "-d", "vhfi_0", "-n", 5)
    rails.vhfi("cable", "plug", "node2/1")
    wait_until(lambda: ports()[1][1] == "ACTIVE", "the link to return")


def test_full_queue_pushes_back_to_the_senders(rails):
    """Both of node2's adapters send to node1's first, whose link has half of their rate."""
    def waited(*address):
        return port_counters(rails.node1, *address)["PortXmitWait"]

    for address in 2, 102:
        rails.node1.run("perfquery", "--Reset_only", address)
        assert not waited(address)
    for port, device in enumerate(["vhfi_0", "vhfi_1"], 19000):
        argv = ["ib_write_bw", "-F", "-s", 1 << 20, "-p", port, "--run_infinitely", "-d"]
        rails.node1.start([*argv, "vhfi_0"], ready="Waiting for client")
        rails.node2.start([*argv, device, "node1"])
    wait_until(lambda: min(waited(2), waited(102)) > 100_000, "both senders to wait")


def test_ucx_uses_both(rails):
    def sent():
        return [port_counters(rails.node1, "--extended", address)["PortXmitData"] * 4
                for address in (2, 102)]

    before = sent()
    assert "vhfi_1 has sent" in example(rails, "ucx-rails.sh")
    assert all(now - then > 50 << 20 for now, then in zip(sent(), before))


def test_nvme_multipath_outlives_each_cable(rails):
    output = example(rails, "nvme-multipath.sh")
    assert re.findall(r"goes on without the cable of (\S+)", output) == [
        "node2", "node2/1", "node1", "node1/1"]
    # fio's reads are its verification.
    assert "err= 0" in output and re.search(r"READ: .* io=[\d.]+[MG]iB", output)


def test_node_and_switch_restart_with_all_adapters(module_lab):
    for name in "switch", "node2":
        module_lab.vhfi("restart", name, timeout=None)
    module_lab.node2.run("ping", "-c", 1, "-w", 60, "node1-ib1")
    module_lab.vhfi("perftest", "--", *SECOND, "-n", 5)
