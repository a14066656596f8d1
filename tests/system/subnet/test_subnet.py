# SPDX-License-Identifier: GPL-2.0-only
"""opensm and the diagnostic tools, on a direct cable and on eight nodes behind the switch."""

import re

import pytest

from harness.diags import (SWITCH_GUID, PortEvents, ask, await_ipoib, fields, guid, known_to_sa,
                           lid, port_counters, routes, switch_lid)
from harness.lab import wait_until

READS, READ_SIZE = 100, 65536
WORDS, PACKETS = READS * READ_SIZE // 4, READS * READ_SIZE // 4096


def read_from_node1(lab):
    # The long timeout keeps a busy host from causing resends.
    lab.vhfi("perftest", "--", "ib_read_bw", "-F", "-u", 22, "-n", READS, "-s", READ_SIZE)


def assert_carried(counters, direction):
    """Check that the READs' data went in `direction` only, allowing for headers and MADs."""
    for name in "Xmit", "Rcv":
        words, packets = counters[f"Port{name}Data"], counters[f"Port{name}Pkts"]
        if name == direction:
            assert WORDS < words < 1.05 * WORDS and PACKETS <= packets < 1.25 * PACKETS
        else:
            assert words < 0.05 * WORDS and packets < 0.25 * PACKETS


def start_opensm(node, *options):
    node.run("vhfi-opensm", *options)
    assert "SUBNET UP" in node.run("cat", "/var/log/opensm.log").stdout


def kill_opensm(node):
    node.sh("pid=$(</run/vhfi-opensm/pid); kill -KILL $pid; tail --pid $pid -s 0.05 -f /dev/null")


class AnySubnet:
    def test_every_node_has_its_manager(self, subnet):
        assert "SUBNET UP" in subnet.node1.run("cat", "/var/log/opensm.log").stdout
        assert re.search(rf"sm guid {int(guid(subnet.node1), 0):#x},.* SMINFO_MASTER",
                         ask(subnet.node2, "sminfo"))
        assert {lid(node, "sm_lid") for node in subnet.nodes} == {lid(subnet.node1)}

    def test_smpquery(self, subnet):
        asker, target = subnet.node1, subnet.nodes[-1]
        address = lid(target)
        assert fields(asker, "smpquery", "nodedesc", address) == {
            "Node Description": f"{target.name} vhfi_0"}
        assert fields(asker, "smpquery", "nodeinfo", address).items() >= {
            "NodeType": "Channel Adapter", "NumPorts": "1", "PortGuid": guid(target)}.items()
        assert fields(asker, "smpquery", "portinfo", address).items() >= {
            "Lid": str(address), "LinkState": "Active", "PhysLinkState": "LinkUp",
            "NeighborMTU": "4096", "SubnetTimeout": "14"}.items()

    def test_saquery(self, subnet):
        lids = {guid(node): lid(node) for node in subnet.nodes}
        assert known_to_sa(subnet.node2).items() >= lids.items()
        source, *_, destination = lids.values()
        path = fields(subnet.node2, "saquery", "--src-to-dst", f"{source}:{destination}")
        # Exactly 4096 bytes and 100 Gb/s
        assert [path[name] for name in ("slid", "dlid", "mtu", "rate")] == [
            str(source), str(destination), "0x85", "0x90"]

    @pytest.mark.slow
    def test_ibping(self, subnet):
        target = subnet.nodes[-1]
        target.popen("ibping", "--Server")
        address = lid(target)
        wait_until(lambda: f"Pong from {target.name}." in subnet.node1.run(
            "ibping", "-c", 1, address, check=False).stdout, "a pong")

    @pytest.mark.slow
    def test_adapters_counters_follow_traffic(self, subnet):
        asker = subnet.node2
        # Without a port number, as most people type it.
        views = [(direction, [*width, lid(node)]) for width in ([], ["--extended"])
                 for node, direction in [(subnet.node1, "Xmit"), (subnet.node2, "Rcv")]]
        for _, args in views:
            ask(asker, "perfquery", "--Reset_only", *args)
        read_from_node1(subnet)
        for direction, args in views:
            assert_carried(port_counters(asker, *args), direction)

    @pytest.mark.slow
    def test_opensm_restarts_and_may_change_partitions(self, subnet, unpreempted):
        manager, node = subnet.node1, subnet.nodes[-1]
        before = known_to_sa(node)
        events = PortEvents(node)
        manager.sh("cat /run/vhfi-opensm/partitions.conf - >/run/partitions.conf",
                   input="Blue=0x12 : ALL=full;\n")
        start_opensm(manager, "--Pconfig", "/run/partitions.conf")

        events.expect("CLIENT_REREGISTER", "PKEY_CHANGE")
        assert "0xffff 0x8012" in ask(manager, "smpquery", "pkeys", lid(node))
        assert known_to_sa(node) == before
        await_ipoib(node, manager)

        start_opensm(manager)
        assert "0x8012" not in ask(manager, "smpquery", "pkeys", lid(node))
        await_ipoib(node, manager)

    @pytest.mark.slow
    def test_opensm_moves_and_reassigns_lids(self, subnet, unpreempted):
        """The manager's own port takes LID 1, so a move changes LIDs."""
        first, last = subnet.node1, subnet.nodes[-1]
        events = PortEvents(last)
        for old, new in (first, last), (last, first):
            assert lid(new) != 1
            kill_opensm(old)
            start_opensm(new, "--reassign_lids")
            assert lid(new) == lid(old, "sm_lid") == 1
            lids = {guid(node): lid(node) for node in subnet.nodes}
            assert len(set(lids.values())) == len(lids)
            assert known_to_sa(old).items() >= lids.items()
            await_ipoib(old, new)
        events.expect("LID_CHANGE")
        read_from_node1(subnet)


class TestDirectCable(AnySubnet):
    @pytest.fixture
    def subnet(self, pair):
        return pair

    def test_topology(self, pair):
        one, two = pair.nodes
        assert re.search(rf"^CA +{lid(two)} +1 {guid(two)} 4x EDR - CA +{lid(one)} +1 {guid(one)} ",
                         ask(two, "ibnetdiscover", "--ports"), re.M)
        assert len(re.findall(r"4X +25\.78125 Gbps Active/ +LinkUp", ask(two, "iblinkinfo"))) == 2
        assert re.findall(r'"(.*)"', ask(two, "ibtracert", lid(two), lid(one))) == [
            "node2 vhfi_0", "node1 vhfi_0", "node1 vhfi_0"]

    @pytest.mark.slow
    def test_second_opensm_stands_by(self, pair):
        pair.node2.run("vhfi-opensm")
        try:
            assert "SMINFO_STANDBY" in ask(pair.node1, "sminfo", lid(pair.node2))
        finally:
            kill_opensm(pair.node2)


@pytest.mark.slow
class TestEightNodes(AnySubnet):
    @pytest.fixture
    def subnet(self, cluster):
        return cluster

    def test_topology(self, cluster):
        asker, switch = cluster.node2, switch_lid(cluster.node2)
        ports = {port: (lid(node), guid(node)) for port, node in enumerate(cluster.nodes, 1)}

        def links(text, pattern):
            return {int(match["port"]): (int(match["lid"]), match["guid"])
                    for match in re.finditer(pattern, text, re.M)}

        assert len(ports) == 8
        assert ports == links(
            ask(asker, "ibnetdiscover", "--ports"),
            rf"^SW +{switch} +(?P<port>\d) {SWITCH_GUID} 4x EDR - "
            r"CA +(?P<lid>\d+) +1 (?P<guid>\w+)")
        assert ports == links(
            ask(asker, "iblinkinfo", "--line"),
            rf"^{SWITCH_GUID} .* (?P<port>\d)\[  \] ==\( 4X +25\.78125 Gbps Active/ +LinkUp\)==> +"
            r"(?P<guid>\w+) +(?P<lid>\d+) ")
        assert routes(asker, switch) == {switch: (0, SWITCH_GUID)} | {
            number: (port, owner) for port, (number, owner) in ports.items()}
        assert re.findall(r'^\[(\d)\] -> .*\[(\d)\] .*"(.*)"',
                          ask(asker, "ibtracert", ports[3][0], ports[8][0]), re.M) == [
            ("1", "3", "vhfi-switch"), ("8", "1", "node8 vhfi_0")]

    def test_switchs_counters_follow_traffic(self, cluster):
        asker, switch = cluster.node2, switch_lid(cluster.node2)
        ask(asker, "perfquery", "--Reset_only", "--all_ports", switch)
        read_from_node1(cluster)
        for port, direction in (1, "Rcv"), (2, "Xmit"), (3, None):
            for width in [], ["--extended"]:
                assert_carried(port_counters(asker, *width, switch, port), direction)
