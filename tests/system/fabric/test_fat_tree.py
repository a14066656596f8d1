# SPDX-License-Identifier: GPL-2.0-only
"""Several switches: routing, a spine's cable, and a dump that boots again."""

import json
import re
import subprocess

import pytest

from harness.diags import ask, await_ipoib, known_to_sa, lid, port_counters
from harness.lab import TOP, Lab, wait_until
from harness.rig import SHORT_TIMEOUT, SNAPLEN, Rig
from harness.verbs import MIB
from harness.work import read, send, write
from vhfilab.bench.fabric import fat_tree

pytestmark = pytest.mark.slow

# A second a try. The retries together outlast a sweep on a busy host.
PATIENT = 18


@pytest.fixture(scope="module")
def tree(tmp_path_factory, built, guest_programs):
    lab = Lab(tmp_path_factory.mktemp("tree"))
    with lab.booted("--topology", TOP / "examples/fat-tree.topo", "--sm", "--link-rate", "200M",
                    "--share", guest_programs, "--capture", lab.directory / "lab.pcap",
                    "--snaplen", SNAPLEN):
        yield lab


@pytest.fixture
def tree_rig(request, tree):
    rig = Rig(tree)
    try:
        with tree.api.isolated(), rig.scenario(request.session):
            yield rig
    finally:
        rig.stop()


def spine_between(a, b):
    """The spine on the route from a to b, or None while there is no route."""
    trace = a.run("ibtracert", lid(a), lid(b), check=False)
    return None if trace.returncode else re.search(r'"(spine\d)"', trace.stdout)[1]


def discover(node):
    """ibnetdiscover's records, without the date and in a fixed order."""
    text = ask(node, "ibnetdiscover")
    return text, sorted(text.strip().split("\n\n")[1:])


def route_with(lab, engine):
    lab.node1.run("vhfi-opensm", "--routing_engine", f"{engine},no_fallback", timeout=600)
    log = lab.node1.run("cat", "/var/log/opensm.log").stdout
    assert f"{engine} tables configured on all switches" in log


@pytest.mark.parametrize("engine", ["updn", "ftree", "minhop"])
def test_opensm_routes_it(tree, tree_rig, engine, unpreempted):
    route_with(tree, engine)
    assert len(known_to_sa(tree.node2)) == 8 + 4 + 2
    await_ipoib(tree.node2, tree.node1)
    for host in tree_rig.hosts:
        assert host.events(1) == [("CLIENT_REREGISTER", 0)]
    for qp in tree_rig.pair(timeout=PATIENT):
        qp.run(send(5000), write(MIB + 1), read(MIB + 1))


def test_spine_cable_is_pulled_under_traffic(tree, tree_rig):
    sender, receiver = tree.node2, tree.node1
    spine = spine_between(sender, receiver)
    # node2 is on leaf2, whose ports 3 and 4 lead to the spines.
    port = f"leaf2/{2 + int(spine[-1])}"
    _, qp = tree_rig.pair(timeout=PATIENT)
    qp.run(write(MIB))
    qp.post(*(request(3 * MIB + 1) for request in (write, read, write, read)))
    # The manager waits, so that packets are lost however late the pull comes.
    receiver.run("pkill", "-STOP", "opensm")
    try:
        tree.vhfi("cable", "pull", f"{spine}/2")
        qp.post(send(100), write(MIB))
        wait_until(lambda: any(each["outcome"] == "retrying" for each in tree.api.explain(
            last=20).incidents), "a retry")
    finally:
        receiver.run("pkill", "-CONT", "opensm")
    qp.finish()

    assert spine_between(sender, receiver) not in (spine, None)
    assert f"{port}: cable to {spine}/2 pulled" in tree.vhfi("status").stdout
    found = tree.api.explain(last=20)
    assert {each["cause"] for each in found.incidents} == {"link_down"}, str(found)
    assert (f"The cable between {port} and {spine}/2 was down, so port {port[-1]} of leaf2 lost"
            in str(found))

    picture = json.loads(subprocess.check_output(
        ["dot", "-Tjson"], input=tree.vhfi("status", "--dot").stdout, text=True))
    labels = [each["label"] for each in picture["objects"]]
    assert len(labels) == 14 and len(picture["edges"]) == 16
    assert [(labels[edge["tail"]], labels[edge["head"]]) for edge in picture["edges"]
            if edge.get("style") == "dashed"] == [(spine, "leaf2")]

    tree.vhfi("cable", "plug", port.upper())
    assert "pulled" not in tree.vhfi("status").stdout
    assert "Down" not in ask(sender, "iblinkinfo")


@pytest.mark.parametrize("name, cause, why", [
    ("host5", "no_guest", "host5, which has no guest"),
    ("spine1", "wrong_lid", "a switch, spine1")])
def test_request_to_a_lid_without_a_guest(tree, tree_rig, name, cause, why):
    address = int(re.search(rf'"{name}" lid (\d+)', discover(tree.node1)[0])[1])
    assert port_counters(tree.node2, address, 1)["PortRcvPkts"]
    tree_rig.node2.lid, own = address, tree_rig.node2.lid
    try:
        qp, _ = tree_rig.pair(timeout=SHORT_TIMEOUT, retry_cnt=1)
    finally:
        tree_rig.node2.lid = own
    qp.post(write(8))
    qp.gives_up()
    found, = tree.api.explain().incidents
    assert found["cause"] == cause and found["why"].startswith(f"LID {address} is that of {why}")


def test_cable_of_an_adapter_without_a_guest(tree, tree_rig):
    count = len(known_to_sa(tree.node2))
    tree.vhfi("cable", "pull", "host5")
    wait_until(lambda: len(known_to_sa(tree.node2)) == count - 1, "opensm to miss host5")


def test_dump_boots_the_same_fabric(tree, spare_lab, tmp_path):
    text, records = discover(tree.node1)
    (tmp_path / "dump").write_text(text)
    spare_lab.vhfi("up", "--topology", tmp_path / "dump", timeout=None)
    assert discover(spare_lab.node1)[1] == records and len(records) == 14
    # It has routes without a manager.
    spare_lab.vhfi("perftest", "--", "ib_read_bw", "-F", "-n", 100)


def test_dump_of_a_pair_on_a_cable(lab, spare_lab, tmp_path):
    """With one guest, the cable's far end answers management packets."""
    text, records = discover(lab.node1)
    (tmp_path / "dump").write_text(text)
    for nodes in 2, 1:
        spare_lab.vhfi("up", "--topology", tmp_path / "dump", "--nodes", nodes, timeout=None)
        assert discover(spare_lab.node1)[1] == records
        spare_lab.vhfi("down")


@pytest.mark.release
def test_648_adapters(spare_lab, tmp_path):
    (tmp_path / "net").write_text(fat_tree(36, 18))
    spare_lab.vhfi("up", "--topology", tmp_path / "net", "--nodes", 4, "--sm", timeout=None)
    for engine in "updn", "ftree":
        route_with(spare_lab, engine)
        await_ipoib(spare_lab.nodes[3], spare_lab.node2)
    assert len(discover(spare_lab.nodes[3])[1]) == 648 + 36 + 18
