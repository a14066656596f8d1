# SPDX-License-Identifier: GPL-2.0-only
"""The switch: multicast, links that change, nodes that fail, and a subnet without a manager."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from harness.diags import (SWITCH_GUID, PortEvents, ask, await_ipoib, fields, guid, known_to_sa,
                           lid, port_counters, routes, switch_lid)
from harness.lab import TIMEOUT, TOP, assert_program_refuses, wait_until
from vhfilab.lab import products

GROUP = "239.1.2.3"
LAST_PORT = 8


@contextmanager
def undisturbed(node, peer):
    """Ping while the block runs. Datagrams are not resent, so any loss shows as a gap."""
    def replies():
        return [int(number) for number in re.findall(
            r"bytes from .* icmp_seq=(\d+) ", node.run("cat", "/run/pings").stdout)]

    await_ipoib(node, peer)
    node.sh(": >/run/pings")
    node.popen("sh", "-c", f"exec ping -n -i 0.05 {peer.name}-ib >/run/pings")
    wait_until(replies, "the first reply")
    yield
    so_far = len(replies())
    wait_until(lambda: len(replies()) > so_far, "a further reply")
    numbers = replies()
    assert numbers == list(range(1, len(numbers) + 1))


def await_manager(cluster, node, knows):
    wait_until(lambda: (guid(node) in known_to_sa(cluster.node2)) == knows,
               f"opensm to {'find' if knows else 'miss'} {node}")


def link_traps(cluster, switch):
    log = cluster.node1.run("cat", "/var/log/opensm.log").stdout
    return set(re.findall(rf"num:128 .*\(Switch\) from LID:{switch} TID:(\w+)", log))


@pytest.mark.slow
def test_multicast_reaches_only_the_members(cluster):
    sender, *members = cluster.nodes[1:4]
    switch = switch_lid(sender)

    def repliers(count):
        output = sender.run("ping", "-n", "-I", "ib0", "-c", count, "-i", 0.01, "-W", 1, GROUP,
                            check=False).stdout
        return set(re.findall(r"from (10\.[\d.]+):", output))

    try:
        for node in members:
            node.sh(f"""echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts
                ip address add {GROUP}/32 dev ib0 autojoin""")
        wait_until(lambda: repliers(10) == {"10.1.0.3", "10.1.0.4"}, "both members to answer")
        ask(sender, "perfquery", "--Reset_only", "--extended", "--all_ports", switch)
        repliers(50)
        sent = [port_counters(sender, "--extended", switch, port)["PortMulticastXmitPkts"]
                for port in (3, 4, 5)]
        assert min(sent[:2]) >= 50 > 2 * sent[2]
    finally:
        for node in members:
            node.run("ip", "address", "del", f"{GROUP}/32", "dev", "ib0", check=False)


@pytest.mark.slow
def test_pulled_cable_raises_a_trap_and_port_events(cluster):
    asker, victim = cluster.node2, cluster.nodes[-1]
    switch, address = switch_lid(asker), lid(victim)
    events = PortEvents(victim)
    downed = port_counters(asker, switch, LAST_PORT)["LinkDownedCounter"]
    with undisturbed(asker, cluster.nodes[2]):
        for action, event, present in ("pull", "PORT_ERR", False), ("plug", "PORT_ACTIVE", True):
            traps = link_traps(cluster, switch)
            cluster.vhfi("cable", action, victim.name)
            events.expect(event)
            wait_until(lambda: link_traps(cluster, switch) > traps, "trap 128")
            await_manager(cluster, victim, present)
            wait_until(lambda: (address in routes(asker, switch)) == present, "the route to follow")
            assert ("Down/ Polling" not in ask(asker, "iblinkinfo")) == present
        await_ipoib(victim, asker)
    assert port_counters(asker, switch, LAST_PORT)["LinkDownedCounter"] == downed + 1


@pytest.mark.slow
def test_ibportstate_disables_enables_and_retrains_a_port(cluster):
    asker, victim = cluster.node2, cluster.nodes[-1]
    switch = switch_lid(asker)
    ask(asker, "ibportstate", switch, LAST_PORT, "disable")
    await_manager(cluster, victim, False)
    assert "State: Down" in victim.run("ibstat").stdout
    assert fields(asker, "smpquery", "portinfo", switch, LAST_PORT)["PhysLinkState"] == "Disabled"
    for action in "enable", "down":
        ask(asker, "ibportstate", switch, LAST_PORT, action)
        await_ipoib(victim, asker)


@pytest.mark.slow
def test_stopped_node_does_not_disturb_the_others(cluster):
    """The sender's pings to a third node must not wait behind its packets to the stopped one."""
    sender, victim = cluster.node2, cluster.nodes[-1]
    switch = switch_lid(sender)
    ask(sender, "perfquery", "--Reset_only", switch, LAST_PORT)
    with undisturbed(sender, cluster.nodes[2]):
        await_ipoib(sender, victim)
        os.kill(victim.pid(), signal.SIGSTOP)
        try:
            # These are more packets than the stopped node's cable holds.
            sender.sh(f"for i in {{1..700}}; do echo; done >/dev/udp/{victim.name}-ib/9")
            wait_until(lambda: port_counters(sender, switch, LAST_PORT)["PortXmitDiscards"],
                       "the switch to discard")
        finally:
            os.kill(victim.pid(), signal.SIGCONT)
        await_ipoib(sender, victim)


@pytest.mark.slow
def test_node_dies_and_rejoins_without_disturbing_the_others(cluster):
    sender, victim = cluster.node2, cluster.nodes[-1]
    before = known_to_sa(sender)
    with undisturbed(sender, cluster.nodes[2]):
        os.kill(victim.pid(), signal.SIGKILL)
        await_manager(cluster, victim, False)
        assert f"{victim.name}: stopped" in cluster.vhfi("status", check=False).stdout
        cluster.vhfi("restart", victim.name)
    assert known_to_sa(sender) == before
    await_ipoib(sender, victim)


def test_managed_switch_routes_to_a_node_that_restarts(spare_lab):
    spare_lab.vhfi("up", "--switch", "--sm", timeout=None)
    manager, victim = spare_lab.nodes
    switch = switch_lid(manager)
    expected = {lid(manager): (1, guid(manager)), lid(victim): (2, guid(victim)),
                switch: (0, SWITCH_GUID)}
    assert routes(manager, switch) == expected

    os.kill(victim.pid(), signal.SIGKILL)
    wait_until(lambda: guid(victim) not in known_to_sa(manager), f"opensm to miss {victim}")
    spare_lab.vhfi("restart", victim.name)
    await_ipoib(manager, victim)
    assert routes(victim, switch) == expected


def assert_examples_ask_for_a_manager(lab):
    for name in "nfs.sh", "nvme.sh", "mpi.sh":
        result = subprocess.run([TOP / "examples" / name], env=lab.environment, text=True,
                                capture_output=True, timeout=TIMEOUT)
        assert result.returncode == 1 and result.stderr.endswith(" --sm'\n")


def assert_m_key_protects(asker, address):
    ask(asker, "ibportstate", address, 1, "mkey", 0x1234, "mkeyprot", 2)
    assert asker.run("smpquery", "-t", 100, "portinfo", address, check=False).returncode
    assert int(fields(asker, "smpquery", "--m_key", 0x1234, "portinfo", address)["MkeyViolations"])


@pytest.mark.slow
def test_lab_without_a_manager_until_its_switch_dies(spare_lab):
    spare_lab.vhfi("up", "--switch")
    asker = spare_lab.node2
    assert routes(asker, 37) == {
        1: (1, guid(spare_lab.node1)), 2: (2, guid(asker)), 37: (0, SWITCH_GUID)}
    spare_lab.vhfi("perftest", "--", "ib_read_bw", "-F", "-n", 100)
    assert port_counters(asker, 37, 2)["PortXmitData"] > 100 * 65536 // 4
    assert_examples_ask_for_a_manager(spare_lab)
    assert_m_key_protects(asker, 1)

    pid = re.search(r"switch: running, pid (\d+)", spare_lab.vhfi("status").stdout)[1]
    os.kill(int(pid), signal.SIGKILL)
    wait_until(lambda: spare_lab.vhfi("status", check=False).stdout.count("port DOWN") == 2,
               "the links to go down")
    assert "the switch has stopped" in spare_lab.vhfi("restart", "node2", check=False).stderr


@pytest.mark.parametrize("args, status, cause", [
    ([], 2, "one directory"),
    (["--ports=0", "."], 2, "1 to 36 ports"),
    (["--ports=37", "."], 2, "1 to 36 ports"),
    (["--snaplen=-1", "."], 2, "negative"),
    (["missing"], 1, "missing/port1.sock: No such file"),
    (["--capture=missing/file", "."], 1, "missing/file"),
    (["--ethernet=missing/socket", "."], 1, "missing/socket")])
def test_bad_command_line_gets_one_line_and_leaves_nothing(tmp_path, args, status, cause):
    program = products.product("switch") / "vhfi-switch"
    assert_program_refuses(program, args, tmp_path, status, cause)
