# SPDX-License-Identifier: GPL-2.0-only
"""The port as operators see it: sysfs, traps, and coming back to a managed subnet."""

import re
from contextlib import contextmanager

import pytest

from harness.diags import PORT, ask, await_ipoib, fields, lid
from harness.lab import wait_until
from harness.stock import await_cm_listener, fault_hits
from harness.wire import Packet

DEVICE = "/sys/class/infiniband/vhfi_0"
BOARD_ID = "vhfi_0000000001"
GSI_QKEY = 0x80010000
MAD_SIZE = 256


def read(node, path):
    return node.run("cat", path).stdout.strip()


def manager_log(lab):
    return read(lab.node1, "/var/log/opensm.log")


def traps(lab, node, number):
    """The transaction ID of each such trap that opensm has had from the node."""
    return re.findall(rf"num:{number} .*\(Channel Adapter\) from LID:{lid(node)} TID:(\w+)",
                      manager_log(lab))


@contextmanager
def expecting_trap(lab, node, number):
    before = set(traps(lab, node, number))
    yield
    wait_until(lambda: set(traps(lab, node, number)) - before, f"trap {number}", timeout=20)


def port_info(node):
    return fields(node, "smpquery", "-D", "portinfo", 0)


def await_description(lab, node, text):
    wait_until(lambda: ask(lab.node1, "saquery", "-O", lid(node)).strip() == text,
               f"opensm to know {node} as {text}", timeout=20)


@contextmanager
def described(lab, node, text):
    usual = read(node, f"{DEVICE}/node_desc")
    node.run("tee", f"{DEVICE}/node_desc", input=text)
    try:
        yield
    finally:
        node.run("tee", f"{DEVICE}/node_desc", input=usual)
    await_description(lab, node, usual)


def send_to_qp1(sender, target, count=1, **keys):
    packet = Packet.make("UD_SEND_ONLY", slid=lid(sender), dlid=lid(target), qp=1, psn=0,
                         src_qp=0x56, payload=bytes(MAD_SIZE), **{"qkey": GSI_QKEY, **keys})
    sender.qom_set("inject", ";".join([packet.encode().hex()] * count))


def assert_rdma_cm_works(lab):
    """rping compares the data that it has moved by READ and WRITE."""
    server = lab.node1.popen("rping", "-s", "-C", 3, "-V")
    await_cm_listener(lab.node1, "rping")
    output = lab.node2.run("rping", "-c", "-a", "node1-ib", "-C", 3, "-V", "-v").stdout
    assert output.count("ping data: rdma-ping-") == 3
    server.communicate(timeout=60)


def test_tools_find_the_adapters_identity_and_counters(pair):
    assert re.search(rf"board_id:\s+{BOARD_ID}\n", pair.node2.run("ibv_devinfo").stdout)
    assert re.search(r"CA type: vhfi\n.*\n\s+Firmware version: 1.0.0\n\s+Hardware version: 1\n",
                     pair.node2.run("ibstat").stdout)
    lines = pair.node2.sh(f"cd {PORT}/counters; grep . *").stdout.splitlines()
    counters = {name: int(value) for name, value in (line.split(":") for line in lines)}
    assert counters["port_rcv_packets"] > 0 == counters["symbol_error"]


@pytest.mark.slow
def test_node_exporter_collects_the_port(spare_lab):
    spare_lab.vhfi("up", "--nodes", 1, "--package", "prometheus-node-exporter", timeout=None)
    node = spare_lab.node1
    node.popen("prometheus-node-exporter", "--collector.disable-defaults",
               "--collector.infiniband", "--web.listen-address=127.0.0.1:9100")
    scrape = r"exec 3<>/dev/tcp/127.0.0.1/9100; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; cat <&3"
    metrics = wait_until(lambda: node.sh(scrape, check=False).stdout, "node_exporter").splitlines()
    assert {
        'node_scrape_collector_success{collector="infiniband"} 1',
        f'node_infiniband_info{{board_id="{BOARD_ID}",device="vhfi_0",firmware_version="1.0.0",'
        'hca_type="vhfi"} 1',
        'node_infiniband_state_id{device="vhfi_0",port="1"} 4',
        'node_infiniband_rate_bytes_per_second{device="vhfi_0",port="1"} 1.25e+10',
        'node_infiniband_port_data_received_bytes_total{device="vhfi_0",port="1"} 0',
    } <= set(metrics)


def test_opensm_learns_a_new_node_description(pair):
    with described(pair, pair.node2, "rack 7"):
        await_description(pair, pair.node2, "rack 7")


@pytest.mark.slow
def test_port_announces_its_traps(pair):
    assert {"IsTrapSupported", "IsCapabilityMaskNoticeSupported",
            "IsOtherLocalChangesNoticeSupported"} <= set(
                ask(pair.node1, "smpquery", "portinfo", lid(pair.node2)).split())


@pytest.mark.slow
def test_opensm_learns_a_new_capability(cluster):
    """Behind the switch, only a trap makes opensm read a port again."""
    node = cluster.node2

    def known_as_manager():
        return f"EndPortLid..............{lid(node)}\n" in ask(node, "saquery", "-s")

    with expecting_trap(cluster, node, 144):
        holder = node.popen("sh", "-c", "exec sleep infinity </dev/infiniband/issm0")
    wait_until(known_as_manager, "IsSM to be set")
    holder.kill()
    wait_until(lambda: not known_as_manager(), "IsSM to be cleared")


@pytest.mark.slow
@pytest.mark.parametrize("name, number, key", [("P", 257, 0x8765), ("Q", 258, 0x1234)])
def test_packets_with_a_wrong_key_are_counted_and_reported(pair, name, number, key):
    sender, target = pair.nodes
    counter = f"{name}keyViolations"
    before = int(port_info(target)[counter])
    with expecting_trap(pair, target, number):
        send_to_qp1(sender, target, 100, **{f"{name.lower()}key": key})
    wait_until(lambda: int(port_info(target)[counter]) == before + 100, "the count")
    assert (f"Bad {name}_Key:{key:#x} on SL:0 from LID1:{lid(sender)} QP1:0x56 "
            f"to LID2:{lid(target)} QP2:0x1\n") in manager_log(pair) + "\n"


@pytest.mark.slow
def test_set_with_a_wrong_m_key_is_reported(cluster):
    node = cluster.node2
    # At protection level 1 a Get hides the key, so ibportstate cannot pick it up.
    ask(node, "ibportstate", "-D", 0, 1, "mkey", 0x77, "mkeyprot", 1)
    try:
        with expecting_trap(cluster, node, 256):
            assert cluster.node1.run("ibportstate", "-t", 100, "-y", 0x66, lid(node), 1,
                                     "mkeylease", 9, check=False).returncode
    finally:
        ask(node, "ibportstate", "-y", 0x77, "-D", 0, 1, "mkey", 0, "mkeyprot", 0)
    assert port_info(node)["MkeyLeasePeriod"] != "9"


@pytest.mark.slow
def test_trap_is_sent_again_until_it_is_repressed(cluster):
    node = cluster.node2
    cluster.vhfi("fault", "add", node.name, "drop,dir=tx,qpn=0")
    with described(cluster, node, "lost at first"):
        wait_until(lambda: fault_hits(node) >= 2, "the trap to be sent again", timeout=20)
        cluster.vhfi("fault", "clear")
        await_description(cluster, node, "lost at first")
        # Traps take turns, so one that is still due would come between two others.
        counts = []
        for _ in range(3):
            with expecting_trap(cluster, node, 258):
                send_to_qp1(cluster.node1, node, qkey=1)
            counts.append(len(traps(cluster, node, 144)))
        assert counts[1] == counts[2]


class AnySubnet:
    @pytest.mark.slow
    def test_opensm_configures_a_reloaded_driver(self, subnet, unpreempted):
        manager, node = subnet.node1, subnet.node2
        manager.sh("cat /run/vhfi-opensm/partitions.conf - >/run/partitions.conf",
                   input="Green=0x34 : ALL=full;\n")
        manager.run("vhfi-opensm", "--Pconfig", "/run/partitions.conf")
        try:
            with described(subnet, node, "before the reload"):
                await_description(subnet, node, "before the reload")
                node.sh("rmmod vhfi; modprobe vhfi")
                wait_until(lambda: "ACTIVE" in read(node, f"{PORT}/state"), "the port", timeout=20)
                assert lid(node, "sm_lid") == lid(manager)
                assert "0x8034" in node.sh(f"cat {PORT}/pkeys/*").stdout
                await_description(subnet, node, "node2 vhfi_0")
        finally:
            manager.run("vhfi-opensm")
            node.run("vhfi-ipoib")
        assert_rdma_cm_works(subnet)


class TestDirectCable(AnySubnet):
    @pytest.fixture
    def subnet(self, pair):
        return pair


class TestSwitch(AnySubnet):
    @pytest.fixture
    def subnet(self, cluster):
        return cluster


@pytest.mark.slow
def test_reloaded_driver_does_without_a_manager_that_has_gone(pair, unpreempted):
    manager, node = pair.nodes
    manager.sh("pid=$(</run/vhfi-opensm/pid); kill -KILL $pid;"
               "tail --pid $pid -s 0.05 -f /dev/null")
    try:
        state = node.sh(f"rmmod vhfi; modprobe vhfi; cat {PORT}/state {PORT}/sm_lid").stdout
        assert state == "4: ACTIVE\n0x0\n"
        node.run("tee", f"{DEVICE}/node_desc", input="no manager")
    finally:
        manager.run("vhfi-opensm")
        node.run("vhfi-ipoib")
    # The trap has waited for a manager.
    wait_until(lambda: traps(pair, node, 144), "trap 144", timeout=20)
    node.run("tee", f"{DEVICE}/node_desc", input="node2 vhfi_0")
    await_description(pair, node, "node2 vhfi_0")


@pytest.mark.slow
def test_adapter_moves_to_a_network_namespace_and_back(pair):
    node = pair.node2
    node.sh("rdma system set netns exclusive; ip netns add away; ip netns attach home 1")
    try:
        # This trap is still due while its MAD agent is replaced.
        pair.vhfi("fault", "add", node.name, "drop,dir=tx,qpn=0")
        with described(pair, node, "has moved"):
            node.sh(f"rdma dev set vhfi_0 netns away; test ! -e {DEVICE};"
                    "ip netns exec away rdma dev set vhfi_0 netns home")
            pair.vhfi("fault", "clear")
            await_description(pair, node, "has moved")
    finally:
        node.sh("ip netns delete away; ip netns delete home")
        wait_until(lambda: not node.sh("rdma system set netns shared", check=False).returncode,
                   "the namespace to end")
    node.run("vhfi-ipoib")
    await_ipoib(node, pair.node1)
    assert_rdma_cm_works(pair)
