# SPDX-License-Identifier: GPL-2.0-only
"""IPoIB, and the stock programs that connect with rdma_cm or over TCP."""

import re

import pytest

from harness.diags import await_ipoib
from harness.lab import wait_until
from harness.stock import await_cm_listener, counters, finish, growth, resources
from harness.tiers import slow_except
from harness.verbs import MIB

REPLY_SECONDS = 30
TCP_PORT = 5001
# Prints the checksum of all that one connection brings.
TCP_SINK = f"""
import socket, subprocess
connection, _ = socket.create_server(("", {TCP_PORT})).accept()
subprocess.run("xxh64sum", stdin=connection, check=True)
"""


def await_tcp_listener(node, port):
    wait_until(lambda: node.run("ss", "-Hltn", f"sport = {port}").stdout, f"port {port}")


def ping(node, peer, *options):
    """Send three requests, and check that each gets one reply with the right data."""
    # IPoIB queues only three packets while it resolves a path, and drops any more.
    await_ipoib(node, peer)
    # One run of ping succeeds if any request is answered, so each request has its own run.
    for _ in range(3):
        output = node.run("ping", "-c", 1, "-W", REPLY_SECONDS, "-p", "c0ffee", *options,
                          f"{peer.name}-ib").stdout
        assert "1 packets transmitted, 1 received, 0% packet loss" in output
        assert not re.search("wrong data|truncated|BAD CHECKSUM", output)


@pytest.fixture
def set_mode(pair):
    def set_mode(mode):
        for node in pair.nodes:
            node.run("vhfi-ipoib", mode)

    yield set_mode
    set_mode(" Datagram")


@pytest.mark.slow
@pytest.mark.parametrize("mode, mtu", [("datagram", 4092), ("connected", 65520)])
def test_ipoib_carries_full_frames_and_a_tcp_stream(pair, set_mode, mode, mtu):
    server, client = pair.nodes
    set_mode(mode)
    assert client.run("cat", "/sys/class/net/ib0/mtu").stdout == f"{mtu}\n"
    ping(client, server, "-M", "do", "-s", mtu - 28)

    before = counters(server)
    sink = server.popen("python3", "-c", TCP_SINK)
    await_tcp_listener(server, TCP_PORT)
    sent = client.sh(f"""head -c {8 * MIB} /dev/urandom >/run/stream
        cat /run/stream >/dev/tcp/node1-ib/{TCP_PORT}
        xxh64sum </run/stream
        rm /run/stream""").stdout
    assert finish(sink) == sent
    assert growth(server, before)["rx_bytes"] > 8 * MIB
    connections = resources(client, "qp", type="RC", state="RTS", comm="ib_ipoib")
    assert bool(connections) == (mode == "connected")


@pytest.mark.slow
def test_fragments_go_round_a_ring_of_eight_nodes(cluster):
    nodes = cluster.nodes
    assert len(nodes) == 8
    for node, following in zip(nodes, [*nodes[1:], nodes[0]]):
        ping(node, following, "-s", 20000)


def test_unknown_ipoib_mode_is_refused(pair):
    result = pair.node1.run("vhfi-ipoib", "conected", check=False)
    assert (result.returncode, result.stderr) == (2, "usage: vhfi-ipoib [datagram|connected]\n")


def test_rping_validates_its_reads_and_writes(pair):
    options = ["-C", 20, "-S", 60000, "-V"]
    before = counters(pair.node1)
    server = pair.node1.popen("rping", "-s", "-a", "node1-ib", *options)
    await_cm_listener(pair.node1, "rping")
    client = pair.node2.run("rping", "-c", "-a", "node1-ib", *options)
    finish(server)
    assert "mismatch" not in client.stderr
    assert growth(pair.node1, before)["tid_reads"] == 20


@pytest.mark.slow
def test_ucmatose_exchanges_messages_on_several_connections(pair):
    options = ["-c", 4, "-C", 10, "-S", 1000]
    before = counters(pair.node1)
    server = pair.node1.popen("ucmatose", *options)
    await_cm_listener(pair.node1, "ucmatose")
    client = pair.node2.run("ucmatose", "-s", "node1-ib", *options)
    for output in client.stdout, finish(server):
        assert "data transfers complete" in output and "return status 0" in output
    assert growth(pair.node1, before)["rx_copied_bytes"] >= 4 * 10 * 1000


@pytest.mark.parametrize("kind, size", slow_except(
    [("rc", 16384), ("uc", 16384), ("ud", 4096), ("srq", 16384)], ("rc", 16384)))
def test_pingpong(pair, kind, size):
    # -c makes the server check the data, and -e waits for completion events.
    command = [f"ibv_{kind}_pingpong", "-s", size, "-n", 100, "-c", "-e"]
    server = pair.node1.popen(*command)
    await_tcp_listener(pair.node1, 18515)
    for output in pair.node2.run(*command, "node1").stdout, finish(server):
        assert f"{2 * 100 * size} bytes in" in output and "invalid data" not in output


@pytest.mark.slow
def test_ib_read_bw_connects_with_rdma_cm(pair):
    before = counters(pair.node2)
    report = pair.vhfi("perftest", "--", "ib_read_bw", "-R", "-F", "-n", 100).stdout
    assert re.search(r"rdma_cm QPs\s*: ON", report) and re.search(r"^ 65536 +100 ", report, re.M)
    assert growth(pair.node2, before)["tid_placed_bytes"] == 100 * 65536
